"""A folder of embeddings, which may also say how the run that made them is scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyrfn.data.tables import write_table
from pyrfn.files import read_record, write_record
from pyrfn.runs import BACKGROUND_FILES
from pyrfn.scoring.adaptation import Adaptation
from pyrfn.scoring.config import ScoringConfig
from pyrfn.scoring.embeddings import Embeddings
from pyrfn.scoring.protocol import Background

FORMAT_VERSION = 1


@dataclass(frozen=True)
class EmbeddingFolder:
    """`embeddings.ark`, with these optional files. A run's `embeddings/` is one too."""

    path: Path

    @property
    def train(self) -> Path:
        return self.path / "train.ark"

    @property
    def train_utt2spk(self) -> Path:
        return self.path / "train.utt2spk"

    @property
    def record(self) -> Path:
        return self.path / "embeddings.json"

    @property
    def _adaptation(self) -> Path:
        """Names the methods, and the archive of the same name has the new domain's embeddings."""
        return self.path / "new_domain.json"

    def files(self) -> list[Path]:
        names = ("embeddings.ark", "embeddings.scp", *BACKGROUND_FILES)
        return [self.record, *(self.path / name for name in names)]

    def write(
        self,
        embeddings: Embeddings,
        config: ScoringConfig,
        background: Background | None,
        facts: Mapping[str, Any],
    ) -> None:
        """`facts` are for results.json: `seen_domains`, `parameters`, `macs`, `corpus`."""
        embeddings.write(self.path / "embeddings.ark")
        if background:
            self.write_background(background)
        write_record(self.record, FORMAT_VERSION, {"scoring": config.model_dump(), **facts})

    def read_record(self) -> dict[str, Any]:
        return read_record(self.record, FORMAT_VERSION) if self.record.exists() else {}

    def write_background(self, background: Background) -> None:
        background.embeddings.write(self.train)
        write_table(self.train_utt2spk, background.utt2spk or {})
        self._adaptation.unlink(missing_ok=True)
        if own := background.adaptation:
            own.embeddings.write(self._adaptation.with_suffix(".ark"))
            write_record(self._adaptation, FORMAT_VERSION, {"methods": list(own.methods)})

    def read_adaptation(self) -> Adaptation | None:
        if not self._adaptation.exists():
            return None
        methods = read_record(self._adaptation, FORMAT_VERSION)["methods"]
        return Adaptation(methods, Embeddings.read(self._adaptation.with_suffix(".ark")))
