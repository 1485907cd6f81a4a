"""A plan's jobs, and which of them are done. Building it reads the disk, and writes nothing."""

from pyrfn.config import RunConfig
from pyrfn.data.features import missing
from pyrfn.errors import MissingFeatures, UserError
from pyrfn.experiment.axes.trials import chosen
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.folders import Folders
from pyrfn.experiment.jobs import Job, PlannedRun
from pyrfn.experiment.pipelines.base import Pipeline
from pyrfn.experiment.pipelines.network import Networks
from pyrfn.experiment.pipelines.system import Systems
from pyrfn.experiment.plan import Plan, config_file
from pyrfn.files import read_record
from pyrfn.runs import HISTORY_VERSION, Run
from pyrfn.steps.features import Archives
from pyrfn.tasks.base import Validated


def pipeline_of(cells: list[Cell]) -> type[Pipeline]:
    return Networks if isinstance(cells[0].config, RunConfig) else Systems


class Graph:
    """It grows as jobs end. A run is known by its audio, so none has a folder before the features
    are there. With --tune, the runs are known once the trials have chosen their settings.

    Attributes:
        waits_for: why there are no runs yet.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.folders = plan, Folders(plan.options.exp_dir)
        self.features = _feature_jobs(plan)
        self.pipeline = pipeline_of(plan.cells)(plan, self.folders, self.features)
        self.trials: list[PlannedRun] = []
        self.runs: list[PlannedRun] = []
        self.waits_for = ""
        try:
            self.trials = [self.pipeline.run_of(cell) for cell in plan.trials]
            if late := [one.run for one in self.trials if not one.jobs[0].is_done]:
                state = f"{plan.shown(late[0].path)}: {late[0].state()}"
                self.waits_for = f"{state}; --tune needs every trial to choose"
                return
            judged = [(one.cell, _outcome(one.run)) for one in self.trials]
            cells = chosen(plan.candidates, judged) if judged else plan.cells
            self.runs = [self.pipeline.run_of(cell) for cell in plan.with_seeds(cells)]
        except MissingFeatures as error:
            self.waits_for = str(error)

    def ready(self) -> list[Job]:
        """The first cell's features come last, so that `feats.scp` lists them."""
        later = (job for one in [*self.trials, *self.runs] for job in one.jobs)
        return [
            job
            for job in dict.fromkeys([*reversed(self.features.values()), *later])
            if job.is_ready
        ]

    def required_runs(self) -> list[PlannedRun]:
        if self.waits_for:
            raise UserError(self.waits_for)
        return self.runs


def _feature_jobs(plan: Plan) -> dict[tuple[str, Archives], Job]:
    cells = {one: cell for cell in reversed(plan.cells) for one in cell.needs.sets}
    jobs = {}
    for (name, archives), stores in plan.stores().items():
        cell, folder = cells[name, archives], stores[0].data.path
        columns: dict[str, object] = {"CONFIG": config_file(cell), "DATA_DIR": folder}
        columns |= {
            "CLASSES": ",".join(cell.needs.classes),
            "TRAINING": str(archives.waveforms).lower(),
        }
        jobs[name, archives] = Job("features", columns, folder, not missing(stores))
    return jobs


def _outcome(trial: Run) -> Validated | None:
    """Of one that is done, so without a model it has diverged."""
    if not trial.model.exists():
        return None
    kept = read_record(trial.history, HISTORY_VERSION)["kept"]
    return Validated(*(kept[name] for name in Validated._fields))
