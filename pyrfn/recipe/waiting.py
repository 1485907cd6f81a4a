"""Which of a plan's runs wait for stage 3 or 4. Listing them seldom needs torch."""

import sys
from pathlib import Path
from typing import Literal

from filelock import FileLock

from pyrfn.files import read_record, write_record
from pyrfn.recipe.experiments import PlannedRun, assign_runs
from pyrfn.recipe.plan import FORMAT_VERSION, Plan
from pyrfn.recipe.twins import Twins
from pyrfn.training.run import Run

Step = Literal["train", "evaluate"]


def queue(plan_dir: Path, step: Step, *, force: bool = False) -> int:
    """List the runs that still need a step, and count them."""
    plan = Plan.read(plan_dir)
    runs, twins = assign_runs(plan, claim=step == "train"), Twins(plan)
    if force:
        for planned in runs:
            if planned.run.path.exists():
                with FileLock(planned.run.lock):
                    planned.run.clear()
    elif any(not one.run.model.exists() and twins.trained(one) for one in runs):
        runs = assign_runs(plan, claim=True)
        for planned in runs:
            if not planned.run.model.exists() and (twin := twins.trained(planned)):
                twins.adopt(planned, twin)
    if step == "train":
        # Of several twins the first is trained, and the others take its model before the test.
        trainings: dict[str, PlannedRun] = {}
        for planned in runs:
            if not planned.run.model.exists():
                trainings.setdefault(twins.training_of(planned), planned)
        waiting = list(trainings.values())
        print(f"{len(waiting)} of {len(runs)} runs to train", file=sys.stderr)
    else:
        waiting = [one for one in runs if one.run.model.exists() and not one.run.results.exists()]
    jobs = [[one.row, one.seed, str(one.run.path)] for one in waiting]
    write_record(plan_dir / f"{step}.json", FORMAT_VERSION, {"runs": jobs})
    return len(jobs)


def queued(plan_dir: Path, step: Step) -> list[PlannedRun]:
    record = read_record(plan_dir / f"{step}.json", FORMAT_VERSION)
    return [PlannedRun(row, seed, Run(Path(path))) for row, seed, path in record["runs"]]
