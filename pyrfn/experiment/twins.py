"""Runs that differ only in how they are tested share one training."""

import shutil
from pathlib import Path

from filelock import FileLock

from pyrfn.experiment.experiments import PlannedRun, find_experiments, stored_experiments
from pyrfn.experiment.plan import Plan
from pyrfn.files import digest, replacing
from pyrfn.runs import Run
from pyrfn.steps.identity import Record, training_part


class Twins:
    def __init__(self, plan: Plan, records: list[Record]) -> None:
        self._plan = plan
        self._records = records
        self._stored = stored_experiments(plan.exp_dir)
        self._folders: dict[int, list[Path]] = {}

    def training_of(self, planned: PlannedRun) -> str:
        """Equal for twins."""
        return digest([training_part(self._records[planned.row]), planned.seed])

    def trained(self, planned: PlannedRun) -> Run | None:
        """The twin that finished last, so that a forced training is the one that is shared."""
        if planned.row not in self._folders:
            found = find_experiments(self._stored, self._records[planned.row], training_part)
            self._folders[planned.row] = list(found)
        runs = (Run(folder / planned.run.path.name) for folder in self._folders[planned.row])
        finished = [run for run in runs if run.is_trained]
        return max(finished, key=lambda run: run.model.stat().st_mtime_ns, default=None)

    def adopt(self, planned: PlannedRun, twin: Run) -> None:
        """Give a run its twin's weights, under its own settings."""
        from pyrfn.model.model import FORMAT_VERSION  # these import torch
        from pyrfn.model.tensor_files import load_tensors, save_tensors

        run = planned.run
        config = self._plan.rows[planned.row].network.model_copy(update={"seed": planned.seed})
        run.path.mkdir(exist_ok=True)
        with FileLock(run.lock):
            config.write(run.config)
            for source, copy in [(twin.history, run.history), (twin.log, run.log)]:
                if source.exists():
                    with replacing(copy) as temporary:
                        shutil.copyfile(source, temporary)
            weights, record = load_tensors(twin.model, FORMAT_VERSION)
            record["config"] = config.model_dump()
            save_tensors(run.model, FORMAT_VERSION, weights, record)
            run.checkpoint.unlink(missing_ok=True)
