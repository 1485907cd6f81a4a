"""`plan.json`: the rows and seeds that one command asks for."""

import json
import tempfile
import time
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from pyrfn.config import RunConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.store import Store
from pyrfn.files import read_record, write_file, write_record
from pyrfn.report.data import PaperFigures, Trial
from pyrfn.settings import Settings
from pyrfn.steps.features import Archives
from pyrfn.tasks.rnorm.config import RowConfig

FORMAT_VERSION = 2


class PlannedRow(Settings):
    label: str
    name: str  # of its experiment folder, before any suffix
    config: RunConfig | RowConfig
    sets: list[tuple[str, Archives]]  # by data directory; the first is trained on, the last tested
    sounds: list[str] = Field(default_factory=list)  # data directories for augmentation
    code: dict[str, dict[str, str]] = Field(default_factory=dict)  # of a user's own classes
    classes: list[str] = Field(default_factory=list)  # those, with the teachers'
    parameters: int = 0
    activations: float = 0  # for a second of an example; counted only for a GPU
    paper: PaperFigures | None = None
    line: int = 0  # of the table; with each domain left out in turn, several rows share one
    left_out: str | None = None
    trials: list[Trial] = Field(default_factory=list)  # that this row's settings were chosen by
    adapt_on: str = ""  # the data directory that --adapt reads

    @property
    def network(self) -> RunConfig:
        assert isinstance(self.config, RunConfig)
        return self.config

    @property
    def without_labels(self) -> list[str | None]:
        """Those of its data directories that it only listens to."""
        is_network = isinstance(self.config, RunConfig)
        return [self.adapt_on, self.network.distillation.unlabelled if is_network else None]


class AdaptedRow(Settings):
    source: int  # the index of the row whose runs it adapts
    method: str


class Plan(Settings):
    name: str
    suffix: str = ""  # of the report's and figures' names, when another set than usual is tested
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
    adapted: list[AdaptedRow] = Field(default_factory=list)
    tuning: str = ""  # how the settings were chosen, for the report
    local: bool = False  # its jobs run on this machine
    allow_heard: bool = False
    checks_limits: bool = False  # DCASE's, in the report
    figure: int | None = None
    figure_stage: int = 1
    sv_run: Path | None = None  # these three are for the embeddings of egs/rnorm
    device: str = "cpu"
    trust_code: bool = False

    def write(self, folder: Path | None = None) -> Path:
        """With each row's settings as a file for the steps. By default, into a new folder."""
        if folder is None:
            (jobs := self.exp_dir / "jobs").mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=jobs))
            folder.chmod(jobs.stat().st_mode)
        for index, row in enumerate(self.rows):
            settings = json.dumps(row.config.model_dump(mode="json"), indent=2, ensure_ascii=False)
            write_file(config_file(folder, index), settings + "\n")
        write_record(folder / "plan.json", FORMAT_VERSION, self.model_dump(mode="json"))
        return folder

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate(read_record(folder / "plan.json", FORMAT_VERSION))

    @property
    def trains_networks(self) -> bool:
        """Otherwise its rows normalise a system's scores."""
        return isinstance(self.rows[0].config, RunConfig)

    @property
    def report(self) -> Path:
        return self.exp_dir / "report" / (self.name + self.suffix)

    def shown(self, path: Path) -> Path:
        """A run's folder as the user knows it: from `exp/` on."""
        return path.relative_to(self.exp_dir.parents[1])

    def stores(self) -> dict[str, list[Store]]:
        """The archives that the rows need, by data directory."""
        wanted = dict.fromkeys(one for row in self.rows for one in row.sets)
        folders = {name: DataDir(self.corpus_dir / name) for name in dict(iter(wanted))}
        stores: dict[str, dict[Path, Store]] = {name: {} for name in folders}
        for name, archives in wanted:
            stores[name] |= {store.path: store for store in archives.stores(folders[name])}
        return {name: list(own.values()) for name, own in stores.items()}


def config_file(plan_dir: Path, row: int) -> Path:
    return plan_dir / "configs" / f"row{row + 1}.json"
