"""Gathering a plan's results for the report."""

from dataclasses import replace
from itertools import groupby
from statistics import fmean

from pyrfn.data.leaks import leak_sentence
from pyrfn.experiment.experiments import PlannedRun, adapted_runs, assign_runs
from pyrfn.experiment.plan import Plan
from pyrfn.files import numbered_lines
from pyrfn.report.data import Report, Row
from pyrfn.report.folds import pooled, pooled_measure
from pyrfn.runs import Run
from pyrfn.steps.report import adapted_label, baselines, publish, read_result
from pyrfn.tasks import TASKS
from pyrfn.tasks.rnorm.normalise import FAILURE


def report(plan: Plan) -> None:
    publish(collect(plan), plan.report, plan.suffix, normalised=not plan.trains_networks)


def collect(plan: Plan) -> Report:
    runs = assign_runs(plan, claim=False)
    rows, groups = [], list[object]()
    for row, (_, _, run, system) in zip(plan.rows, runs, strict=False):  # the first seed's runs
        if system:
            backbone, speakers = system.path.parent.name, None
            groups.append(backbone)
        else:
            backbone, speakers = row.network.backbone, row.network.data.num_speakers
            groups.append((backbone, row.network.data, row.network.scoring))
        folder = str(plan.shown(run.path.parent if plan.seeds[1:] else run.path))
        tested = row.sets[-1][0]
        rows.append(Row(
            row.label, backbone, 0, row.paper, speakers, folder=folder, test_set=tested,
            test_dir=plan.corpus_dir / tested, runs_pipes=True, trials=row.trials,
        ))  # fmt: skip
    adapted = [one._replace(row=len(rows) + one.row) for one, _ in adapted_runs(plan, claim=False)]
    sources = [*range(len(rows)), *(one.source for one in plan.adapted)]
    ways = [*[""] * len(rows), *(one.method for one in plan.adapted)]
    for index, _, run, _ in adapted[:: len(plan.seeds)]:
        source = rows[sources[index]]
        folder = str(plan.shown(run.path.parent if plan.seeds[1:] else run.path))
        label = adapted_label(source.label, ways[index])
        rows.append(
            replace(source, label=label, folder=folder, runs={}, failures=[], paper=None, trials=())
        )
    for planned in [*runs, *adapted]:
        if planned.run.results.exists() and not planned.run.is_being_replaced:
            rows[planned.row].runs[planned.seed] = read_result(planned.run.path)
        else:
            rows[planned.row].failures.append(
                f"{plan.shown(planned.run.path)}: {state_of(planned.run)}"
            )
    planned_rows = [plan.rows[n] for n in sources]
    order = sorted(range(len(rows)), key=lambda n: planned_rows[n].line)  # adapted ones follow
    lines = [list(own) for _, own in groupby(order, lambda n: (planned_rows[n].line, ways[n]))]
    task = TASKS[plan.rows[0].config.task if plan.trains_networks else "verification"]
    measure, firsts = task.measure(), [own[0] for own in lines]
    if in_turn := any(row.left_out for row in plan.rows):
        folds = [{str(planned_rows[n].left_out): rows[n] for n in own} for own in lines]
        rows, measure = [pooled(own, measure) for own in folds], pooled_measure(measure)
    else:
        rows = [rows[n] for n in firsts]
    methods = [planned_rows[n].config.method for n in firsts]
    peers = [groups[sources[n]] for n in firsts]
    for one, baseline in zip(rows, baselines(peers, methods), strict=True):
        one.baseline = baseline
    used = dict.fromkeys(
        name for row in plan.rows for name, _ in row.sets if name not in row.without_labels
    )
    checks = [leak_sentence(plan.corpus_dir, list(used)), *_adaptation_note(plan, adapted)]
    return Report(
        plan.title, plan.columns, plan.corpus, plan.description, plan.command, plan.seeds, rows,
        measure, plan.domain_is_speaker, checks, in_turn, plan.tuning, plan.checks_limits,
    )  # fmt: skip


def _adaptation_note(plan: Plan, runs: list[PlannedRun]) -> list[str]:
    parts = [part for one in runs for part in one.run.read_adaptation().get("parts", [])]
    if not parts:
        return []
    seconds, kept = fmean(p["seconds"] for p in parts), sum(not p["methods"] for p in parts)
    is_split = not plan.rows[0].adapt_on.startswith("train_adapt")
    origin = "half of the test set, which no row is tested on" if is_split else "the training set"
    return [
        f"Rows marked 'adapted' have heard the unseen domains, without labels: {seconds:.0f} s on "
        f"average for each of {len(parts)} adaptations, from {origin}."
        + f" In {kept} of them, auto kept the original model."
        * bool(kept)
    ]


def state_of(run: Run) -> str:
    """Of one that has no result."""
    if (failure := run.path / FAILURE).exists():
        return failure.read_text()
    if run.is_trained:
        return "trained but not tested"
    if not run.log.exists():
        return "not started"
    lines = [line for _, line in numbered_lines(run.log)]
    _, failed, cause = (lines[-1] if lines else "").partition("failed: ")
    return failed + cause if failed else "interrupted"
