"""The dry run's list of a plan's runs."""

from pyrfn.errors import UserError
from pyrfn.recipe.experiments import PlannedRun, assign_runs
from pyrfn.recipe.plan import Plan
from pyrfn.training.run import Run


def list_runs(plan: Plan) -> str:
    try:
        runs, known = assign_runs(plan, claim=False), True
    except UserError:  # only the features can tell whether an earlier run had the same data
        folders = [plan.exp_dir / row.name for row in plan.rows]
        runs, known = [
            PlannedRun(index, seed, Run(folder / f"seed{seed}"))
            for seed in plan.seeds
            for index, folder in enumerate(folders)
        ], False  # fmt: skip
    lines = [
        f"{one.run.path.relative_to(plan.exp_dir.parents[1])}  {_state(one.run) if known else 'planned'}"
        for one in sorted(runs, key=lambda one: one.row)
    ]
    return "\n".join([*lines, f"{len(runs)} runs on {plan.corpus}"])


def _state(run: Run) -> str:
    if run.model.exists():
        return "finished"
    return "to resume" if run.checkpoint.exists() else "to train"
