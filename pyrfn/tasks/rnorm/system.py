"""One seed of the GMM-UBM or of the embeddings: its folder, its data and what identifies it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pyrfn import identity
from pyrfn.corpora.probes import SESSIONS
from pyrfn.data.cepstra import CepstraConfig
from pyrfn.data.datadir import DataDir, domains_of
from pyrfn.data.features import make_missing
from pyrfn.data.store import Store
from pyrfn.files import digest
from pyrfn.outputs import check_folder, is_record
from pyrfn.runs import Run
from pyrfn.tasks.rnorm.config import RowConfig
from pyrfn.tasks.rnorm.separation import check_separation

DATA_DIRS = ("background", "enrol", "dev", "test")


@dataclass(frozen=True)
class System:
    path: Path
    config: RowConfig
    seed: int
    corpus_dir: Path
    sv_run: Path | None = None  # the network, for the backbone `embeddings`

    @cached_property
    def stores(self) -> dict[str, Store[CepstraConfig]]:
        return {n: Store(DataDir(self.corpus_dir / n), self.config.features) for n in DATA_DIRS}

    def data(self, name: str) -> DataDir:
        return self.stores[name].data

    @property
    def ubm(self) -> Path:
        return self.path / "ubm.safetensors"

    @property
    def models(self) -> Path:
        return self.path / "models.safetensors"

    @property
    def summary(self) -> Path:
        """Exists only once every score file does."""
        return self.path / "system.json"

    def record(self) -> identity.Record:
        data = digest([_fingerprint(store) for store in self.stores.values()])
        record: identity.Record = {"config": self.config.system(), "data": data}
        if self.sv_run and self.config.backbone == "embeddings":
            record["network"] = identity.file_digest(Run(self.sv_run).model)
        return record

    def open(self, *, force: bool = False) -> None:
        """Make the missing features, check the sets, and refuse a folder of other settings."""
        is_ours = identity.planned_record(self.path) or is_record(Run(self.path).experiment, "seed")
        files = [path for path in self.path.glob("[!.]*") if path.name != "log"]
        check_folder(self.path, files, "a system of egs/rnorm", is_ours=bool(is_ours))
        check_separation([make_missing([store]) for store in self.stores.values()])
        started = not force and (self.ubm.exists() or self.summary.exists())
        unnamed = {} if self.sv_run else {"network": None}  # a later step need not name it again
        record = self.record()
        identity.claim(self.path, record, self.seed, started=started, view=lambda r: r | unnamed)
        if force:
            for file in (self.summary, self.models, self.ubm):
                file.unlink(missing_ok=True)


def _fingerprint(store: Store) -> list[Any]:
    store.require_current()
    data = store.data
    sessions = data.column(SESSIONS) if SESSIONS in data.names else None
    return [store.digests(), data.column("utt2spk"), domains_of(data), sessions]
