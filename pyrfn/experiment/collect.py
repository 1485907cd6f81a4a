"""Gathering a plan's results for the report."""

from statistics import fmean

from pyrfn.data.leaks import leak_sentence
from pyrfn.data.parts import lineage
from pyrfn.experiment.axes import trials
from pyrfn.experiment.graph import Graph
from pyrfn.experiment.jobs import PlannedRun
from pyrfn.experiment.plan import Plan
from pyrfn.report.data import Report, Row
from pyrfn.steps.report import RowPart, publish, read_result, tabulate
from pyrfn.tasks import TASKS


def report(plan: Plan) -> None:
    publish(TASKS[plan.cells[0].config.task], collect(plan), plan.report)


def collect(plan: Plan) -> Report:
    options, info, runs = plan.options, plan.info, Graph(plan).required_runs()
    rows, measure = tabulate(
        [_row_part(plan, one) for one in runs], TASKS[plan.cells[0].config.task]
    )
    used = dict.fromkeys(name for one in runs for name in one.cell.labelled_sets)
    return Report(
        plan.title, plan.columns, options.corpus, info.description if info else options.corpus,
        options.command, plan.seeds, rows, measure,
        domain_is_speaker=bool(info and info.training_speakers is not None),
        checks=[leak_sentence(options.corpus_dir, list(used)), *_adaptation_note(plan, runs)],
        in_turn="left_out" in runs[0].cell.at,
        tuning=trials.description(options, plan.seeds[0]),
        checks_limits=options.recipe == "asc",
        suffix=plan.suffix,
    )  # fmt: skip


def _row_part(plan: Plan, planned: PlannedRun) -> RowPart:
    cell, run = planned.cell, planned.run
    row = Row(
        cell.label, planned.backbone, 0, cell.paper, cell.speakers, trials=cell.trials,
        folder=str(plan.shown(run.path.parent if plan.seeds[1:] else run.path)),
        test_set=cell.test, test_dir=plan.options.corpus_dir / cell.test, runs_pipes=True,
    )  # fmt: skip
    result = (
        read_result(run.path) if planned.is_tested else f"{plan.shown(run.path)}: {run.state()}"
    )
    return RowPart(
        row, cell.key("seed", "left_out", "trial"), cell.seed, result, planned.peers,
        cell.config.method, str(cell.at.get("left_out", "")),
    )  # fmt: skip


def _adaptation_note(plan: Plan, runs: list[PlannedRun]) -> list[str]:
    parts = [part for one in runs for part in one.run.read_adaptation().get("parts", [])]
    if not parts:
        return []
    seconds, kept = fmean(p["seconds"] for p in parts), sum(not p["methods"] for p in parts)
    heard, tested = (
        lineage(plan.data.path, name) for name in (runs[0].cell.adapt_on, runs[0].cell.test)
    )
    is_split = heard[1] in tested
    origin = "half of the test set, which no row is tested on" if is_split else "the training set"
    keeping = f" In {kept} of them, auto kept the original model." * bool(kept)
    return [
        f"Rows marked 'adapted' have heard the unseen domains, without labels: {seconds:.0f} s on "
        f"average for each of {len(parts)} adaptations, from {origin}.{keeping}"
    ]
