"""A system is trained and scores every probe. Its rows each normalise those scores."""

from collections.abc import Mapping
from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell, Needs
from pyrfn.experiment.command import Command
from pyrfn.experiment.folders import Folders
from pyrfn.experiment.jobs import Columns, Job, PlannedRun
from pyrfn.experiment.pipelines.base import Pipeline
from pyrfn.experiment.plan import Plan
from pyrfn.files import digest
from pyrfn.identity import Record
from pyrfn.runs import Run
from pyrfn.steps.features import Archives
from pyrfn.tasks.rnorm import ubm
from pyrfn.tasks.rnorm.config import RowConfig
from pyrfn.tasks.rnorm.system import DATA_DIRS, System


class Systems(Pipeline):
    def __init__(
        self, plan: Plan, folders: Folders, features: Mapping[tuple[str, Archives], Job]
    ) -> None:
        super().__init__(plan, folders, features)
        self._records: dict[str, Record] = {}
        self._shared: dict[Path, list[Job]] = {}  # by the system's folder

    @staticmethod
    def check_command(cells: list[Cell], command: Command) -> None:
        sv_run = command.options.sv_run
        if any(cell.config.backbone == "embeddings" for cell in cells) != bool(sv_run):
            raise UserError(
                "the backbone embeddings and --sv-run go together; give both or neither"
            )
        if sv_run and not Run(sv_run).model.exists():
            raise UserError(
                f"--sv-run {sv_run}: has no model; name a run of egs/sv, such as .../seed0"
            )

    @staticmethod
    def needs_of(cell: Cell) -> Needs:
        return Needs(sets=[(name, Archives.of(cell.config, training=False)) for name in DATA_DIRS])

    def run_of(self, cell: Cell) -> PlannedRun:
        config, options, seed = cell.config, self.plan.options, f"seed{cell.seed}"
        assert isinstance(config, RowConfig)

        def system_in(folder: Path) -> System:
            return System(folder, config, cell.seed, options.corpus_dir, options.sv_run)

        if (key := digest(config.system())) not in self._records:
            self._records[key] = system_in(options.exp_dir).record()
        shared = self.folders.of(config.backbone, self._records[key])
        record = self._records[key] | {"config": config.row(), "system": shared.name}
        system, run = system_in(shared / seed), Run(self.folders.of(cell.name, record) / seed)
        device = "cuda" if options.ngpu and config.backbone == "embeddings" else "cpu"
        columns = {**self.columns(cell, run), "SYSTEM_DIR": system.path, "DEVICE": device}
        if system.path not in self._shared:
            self._shared[system.path] = self._scoring(cell, system, columns)
        jobs = self._shared[system.path]
        is_tested = self.is_made(run.results, system.summary)
        test = Job("untested", columns, run.path, is_tested, jobs)
        return PlannedRun(cell, run, [*jobs, test], shared.name, shared)

    def _scoring(self, cell: Cell, system: System, columns: Columns) -> list[Job]:
        has_ubm = system.config.backbone == "gmm_ubm"
        is_trained = not has_ubm or (self.is_made(system.ubm) and not ubm.is_waiting(system))
        training = Job("untrained", columns, system.path, is_trained, self.features_of(cell))
        is_scored = self.is_made(system.summary)
        return [training, Job("unscored", columns, system.path, is_scored, [training])]
