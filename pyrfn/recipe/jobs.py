"""The work of stages 3 and 4, cut into jobs for a launcher."""

import sys
from pathlib import Path

import torch

from pyrfn.data.datadir import DataDir
from pyrfn.errors import UserError
from pyrfn.recipe.experiments import PlannedRun, require_same_data
from pyrfn.recipe.plan import Plan
from pyrfn.recipe.waiting import queued
from pyrfn.training.device import find_device
from pyrfn.training.evaluate import Evaluation, evaluate
from pyrfn.training.model import Model
from pyrfn.training.start import train
from pyrfn.training.verify import Verified, verify, write_background


def train_job(plan_dir: Path, job: int) -> None:
    plan, planned = Plan.read(plan_dir), queued(plan_dir, "train")[job - 1]
    require_same_data(plan, planned)
    config = plan.rows[planned.row].config.model_copy(update={"seed": planned.seed})
    train(config, plan.corpus_dir, planned.run)


def evaluate_job(plan_dir: Path, job: int, jobs: int) -> None:
    """Test every `jobs`-th waiting run. One that fails does not hold up the others."""
    plan, faults = Plan.read(plan_dir), []
    for planned in queued(plan_dir, "evaluate")[job - 1 :: jobs]:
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
