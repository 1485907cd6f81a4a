"""The work of stages 3 and 4, cut into jobs for a launcher."""

import sys
from pathlib import Path
from typing import Literal

import torch
from filelock import FileLock

from pyrfn.data.datadir import DataDir
from pyrfn.errors import UserError
from pyrfn.files import read_record, write_record
from pyrfn.recipe.experiments import PlannedRun, assign_runs, require_same_data
from pyrfn.recipe.plan import FORMAT_VERSION, Plan
from pyrfn.recipe.twins import Twins
from pyrfn.training.device import find_device
from pyrfn.training.evaluate import Evaluation, evaluate
from pyrfn.training.model import Model
from pyrfn.training.run import Run
from pyrfn.training.start import train
from pyrfn.training.verify import Verified, verify, write_background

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


def train_job(plan_dir: Path, job: int) -> None:
    plan, planned = Plan.read(plan_dir), _queued(plan_dir, "train")[job - 1]
    require_same_data(plan, planned)
    config = plan.rows[planned.row].config.model_copy(update={"seed": planned.seed})
    train(config, plan.corpus_dir, planned.run)


def evaluate_job(plan_dir: Path, job: int, jobs: int) -> None:
    """Test every `jobs`-th waiting run. One that fails does not hold up the others."""
    plan, faults = Plan.read(plan_dir), []
    for planned in _queued(plan_dir, "evaluate")[job - 1 :: jobs]:
        try:
            _evaluate_run(plan, planned)
        except UserError as error:
            faults.append(f"{planned.run.path}: {error}")
    if faults:
        raise UserError("\n".join(faults))


def _evaluate_run(plan: Plan, planned: PlannedRun) -> None:
    require_same_data(plan, planned)
    config, run = plan.rows[planned.row].config, planned.run
    torch.set_num_threads(config.runtime.threads)
    # The plan's own classes were trusted when it was made; a run that names others is not.
    model = Model.load(run.path, trust_code=config.import_paths())
    model.to(find_device(config.runtime.device))
    test = DataDir(plan.corpus_dir / config.data.test)
    outcome: Evaluation | Verified
    if config.task == "verification":
        write_background(model, run, DataDir(plan.corpus_dir / config.data.train_dir))
        outcome = verify(model, run, test)
    else:
        outcome = evaluate(model, test)
    outcome.results["corpus"] = plan.corpus
    outcome.write(run.path)
    print(f"{'/'.join(run.path.parts[-2:])}: {outcome.results['overall']:.1f}", file=sys.stderr)


def _queued(plan_dir: Path, step: Step) -> list[PlannedRun]:
    record = read_record(plan_dir / f"{step}.json", FORMAT_VERSION)
    return [PlannedRun(row, seed, Run(Path(path))) for row, seed, path in record["runs"]]
