"""`plan.json`: the runs that one command asks for. Every later stage reads it."""

from pathlib import Path
from typing import Literal, Self

from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.files import read_record, write_record
from pyrfn.report.data import PaperFigures
from pyrfn.settings import Settings
from pyrfn.training.config import RunConfig

FORMAT_VERSION = 1


class PlannedRow(Settings):
    label: str
    name: str  # of its experiment folder, before any suffix
    config: RunConfig
    features: FeatureConfig  # as the methods left them
    waveforms: bool  # training reads audio
    data_dirs: list[str]  # further ones that it reads
    paper: PaperFigures | None = None


class Plan(Settings):
    name: str
    title: str
    columns: Literal["domains", "summary"]
    command: str
    corpus: str
    description: str
    domain_is_speaker: bool
    corpus_dir: Path
    exp_dir: Path
    seeds: list[int]
    rows: list[PlannedRow]
    figure: int | None = None
    figure_stage: int = 1

    def write(self, folder: Path) -> None:
        write_record(folder / "plan.json", FORMAT_VERSION, self.model_dump(mode="json"))

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(read_record(folder / "plan.json", FORMAT_VERSION))

    def shown(self, path: Path) -> Path:
        """A run's folder as the user knows it: from `exp/` on."""
        return path.relative_to(self.exp_dir.parents[1])

    def stores(self) -> list[list[Store]]:
        """The archives that the runs need, grouped by data directory."""
        directories: dict[str, DataDir] = {}
        stores: dict[str, dict[Path, Store]] = {}
        for row in self.rows:
            train, test = row.config.data.train_dir, row.config.data.test
            for name, waveforms in [(train, False), (train, row.waveforms), (test, False)]:
                if name not in directories:
                    directories[name] = DataDir(self.corpus_dir / name)
                store = Store(directories[name], row.features, waveforms)
                stores.setdefault(name, {})[store.path] = store
        return [list(group.values()) for group in stores.values()]
