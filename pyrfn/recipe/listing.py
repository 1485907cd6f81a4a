"""The dry run's list of a plan's runs."""

from pyrfn.errors import UserError
from pyrfn.recipe.experiments import assign_runs
from pyrfn.recipe.plan import Plan
from pyrfn.training.run import Run


def list_runs(plan: Plan) -> str:
    if _has_features(plan):
        runs = [one.run for one in sorted(assign_runs(plan, claim=False), key=lambda one: one.row)]
        lines = [f"{plan.shown(run.path)}  {_state(run)}" for run in runs]
    else:  # only the features can tell whether an earlier run had the same data
        folders = [plan.shown(plan.exp_dir / row.name) for row in plan.rows]
        lines = [f"{folder}/seed{seed}  planned" for folder in folders for seed in plan.seeds]
    return "\n".join([*lines, f"{len(lines)} runs on {plan.corpus}"])


def _has_features(plan: Plan) -> bool:
    try:
        return all(any(store.is_current() for store in stores) for stores in plan.stores())
    except UserError:
        return False


def _state(run: Run) -> str:
    if run.model.exists():
        return "finished"
    return "to resume" if run.checkpoint.exists() else "to train"
