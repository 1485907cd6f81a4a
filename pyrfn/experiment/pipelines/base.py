"""All that the planner and the graph know of what a cell's jobs are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from pyrfn.experiment.axes import Axis
from pyrfn.experiment.cells import Cell, Needs
from pyrfn.experiment.command import Command
from pyrfn.experiment.folders import Folders
from pyrfn.experiment.jobs import Columns, Job, PlannedRun, made_at
from pyrfn.experiment.plan import Plan, config_file
from pyrfn.runs import Run
from pyrfn.steps.features import Archives


class Pipeline(ABC):
    """The static methods serve planning. An instance looks at what is on disk, once."""

    axes: ClassVar[Sequence[Axis]] = ()

    def __init__(
        self, plan: Plan, folders: Folders, features: Mapping[tuple[str, Archives], Job]
    ) -> None:
        self.plan, self.folders, self._features = plan, folders, features
        is_forced = plan.options.force and plan.options.stage <= 3
        self.since = max(plan.started * is_forced, 1)  # older work counts as not done

    @staticmethod
    @abstractmethod
    def check_command(cells: list[Cell], command: Command) -> None:
        """Refuse what cannot be run."""

    @staticmethod
    @abstractmethod
    def needs_of(cell: Cell) -> Needs: ...

    @staticmethod  # noqa: B027
    def prepare(plan: Plan) -> None:
        """Runs once, before any job, when the plan's data directories are written."""

    @abstractmethod
    def run_of(self, cell: Cell) -> PlannedRun: ...

    def check_jobs(self, runs: Sequence[PlannedRun]) -> None:  # noqa: B027
        """Runs before these are trained."""

    def launcher_options(self, step: str) -> str:
        """What each job of a list needs."""
        return "--num-threads 1"

    def is_made(self, path: Path, *sources: Path) -> bool:
        return made_at(path) >= max([self.since, *map(made_at, sources)])

    def features_of(self, cell: Cell) -> list[Job]:
        return [self._features[one] for one in cell.needs.sets]

    def columns(self, cell: Cell, run: Run) -> Columns:
        """Those that every line of a run has."""
        corpus_dir = self.plan.options.corpus_dir
        sets = {"TRAIN_DIR": corpus_dir / cell.train, "TEST_DIR": corpus_dir / cell.test}
        return {"CONFIG": config_file(cell), "SEED": cell.seed, **sets, "RUN_DIR": run.path}
