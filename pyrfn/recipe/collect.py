"""Gathering a plan's results for the report."""

import json
from operator import attrgetter

from pyrfn.files import numbered_lines, read_record
from pyrfn.recipe.experiments import assign_runs
from pyrfn.recipe.plan import Plan, PlannedRow
from pyrfn.report.data import Outcome, Report, Row, RunResult
from pyrfn.training.run import HISTORY_VERSION, RESULTS_VERSION, Run


def collect(plan: Plan) -> Report:
    rows = [
        Row(
            row.label, row.config.backbone, _baseline(plan.rows, row), row.paper,
            row.config.data.num_speakers,
        )
        for row in plan.rows
    ]  # fmt: skip
    for index, seed, run in assign_runs(plan, claim=False):
        if run.results.exists():
            rows[index].runs[seed] = _read(run)
        else:
            rows[index].failures.append(f"{plan.shown(run.path)}: {_state(run)}")
    return Report(
        plan.title, plan.columns, plan.corpus, plan.description, plan.command, plan.seeds, rows,
        plan.domain_is_speaker, plan.rows[0].config.metric,
    )  # fmt: skip


def _baseline(rows: list[PlannedRow], row: PlannedRow) -> int:
    """Among the rows with this one's backbone, data and scoring: vanilla, or else the first."""
    shared = attrgetter("config.backbone", "config.data", "config.scoring")
    peers = [index for index, other in enumerate(rows) if shared(other) == shared(row)]
    return next((index for index in peers if rows[index].config.method == "vanilla"), peers[0])


def _read(run: Run) -> RunResult:
    results = read_record(run.results, RESULTS_VERSION)
    losses = [epoch["loss"] for epoch in read_record(run.history, HISTORY_VERSION)["epochs"]]
    if results["metric"] == "eer":
        return RunResult(results, [], losses, read_record(run.curves, RESULTS_VERSION))
    predictions = (json.loads(line) for _, line in numbered_lines(run.predictions))
    outcomes = [Outcome(one["recording"], one["label"], one["predicted"]) for one in predictions]
    return RunResult(results, outcomes, losses)


def _state(run: Run) -> str:
    if run.model.exists():
        return "trained but not tested"
    if not run.log.exists():
        return "not started"
    lines = [line for _, line in numbered_lines(run.log)]
    _, failed, cause = (lines[-1] if lines else "").partition("failed: ")
    return failed + cause if failed else "interrupted"
