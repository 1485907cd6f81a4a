"""`plan.json`: the cells that one command asks for."""

import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import yaml
from pydantic import TypeAdapter

from pyrfn.corpora.common import CorpusInfo
from pyrfn.data.parts import CorpusDirs
from pyrfn.data.store import Store
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.options import Options
from pyrfn.files import digest, read_record, write_file, write_record
from pyrfn.steps.features import Archives

FORMAT_VERSION = 3


@dataclass
class Plan:
    options: Options
    name: str  # of its report
    suffix: str  # of the report's and figures' names, when another set than usual is tested
    title: str
    columns: Literal["domains", "summary"]
    seeds: list[int]
    cells: list[Cell]  # without the seeds; with --tune, every candidate
    started: int = 0  # when it was written, by the file system's clock, in nanoseconds

    @cached_property
    def data(self) -> CorpusDirs:
        return CorpusDirs(self.options.corpus_dir)

    @cached_property
    def info(self) -> CorpusInfo | None:
        return CorpusInfo.read(self.options.corpus_dir)

    @property
    def trials(self) -> list[Cell]:
        """The cells that judge --tune's candidates, with the first seed."""
        return [cell.moved("seed", self.seeds[0]) for cell in self.cells if "fold" in cell.at]

    @property
    def candidates(self) -> list[Cell]:
        """All the others."""
        return [cell for cell in self.cells if "fold" not in cell.at]

    def with_seeds(self, cells: list[Cell]) -> list[Cell]:
        """Seed by seed, so that an interrupted table has every row."""
        return [cell.moved("seed", seed) for seed in self.seeds for cell in cells]

    @property
    def report(self) -> Path:
        return self.options.exp_dir / "report" / (self.name + self.suffix)

    def shown(self, path: Path) -> Path:
        """A run's folder as the user knows it: from `exp/` on."""
        return path.relative_to(self.options.work_dir)

    def stores(self) -> dict[tuple[str, Archives], list[Store]]:
        """The archives that the cells need, by data directory and kind. The first cell's lead."""
        wanted = dict.fromkeys(one for cell in self.cells for one in cell.needs.sets)
        return {(name, archives): archives.stores(self.data[name]) for name, archives in wanted}

    def write(self) -> Path:
        """Into a new folder, with each cell's settings as a file for the steps."""
        (jobs := self.options.exp_dir / "jobs").mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=jobs))
        folder.chmod(jobs.stat().st_mode)
        self.started = folder.stat().st_mtime_ns
        for path, cell in {config_file(cell): cell for cell in self.cells}.items():
            settings = cell.config.model_dump(mode="json")
            write_file(folder / path, yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))
        write_record(folder / "plan.json", FORMAT_VERSION, STORED.dump_python(self, mode="json"))
        return folder


STORED = TypeAdapter(Plan)


def read_plan(folder: Path) -> Plan:
    return STORED.validate_python(read_record(folder / "plan.json", FORMAT_VERSION))


def config_file(cell: Cell) -> Path:
    """Within the plan's folder."""
    return Path("configs", f"{cell.name}_{digest(cell.config.model_dump(mode='json'))[:8]}.yaml")
