"""Gathering a plan's results for the report."""

from itertools import groupby

from pyrfn.corpora.leaks import leak_sentence
from pyrfn.files import numbered_lines
from pyrfn.recipe.experiments import PlannedRun, assign_runs
from pyrfn.recipe.plan import Plan
from pyrfn.report.data import Report, Row
from pyrfn.report.folds import pooled, pooled_measure
from pyrfn.steps.report import baselines, publish, read_result
from pyrfn.steps.rnorm.normalise import FAILURE
from pyrfn.tasks import TASKS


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
    for planned in runs:
        if planned.run.results.exists():
            rows[planned.row].runs[planned.seed] = read_result(planned.run.path)
        else:
            rows[planned.row].failures.append(
                f"{plan.shown(planned.run.path)}: {state_of(planned)}"
            )
    lines = [list(own) for _, own in groupby(range(len(rows)), lambda n: plan.rows[n].line)]
    task = TASKS[plan.rows[0].config.task if plan.trains_networks else "verification"]
    measure, firsts = task.measure(), [own[0] for own in lines]
    if in_turn := any(row.left_out for row in plan.rows):
        folds = [{str(plan.rows[n].left_out): rows[n] for n in own} for own in lines]
        rows, measure = [pooled(own, measure) for own in folds], pooled_measure(measure)
    methods = [plan.rows[n].config.method for n in firsts]
    for one, baseline in zip(rows, baselines([groups[n] for n in firsts], methods), strict=True):
        one.baseline = baseline
    used = list(dict.fromkeys(name for row in plan.rows for name, _ in row.sets))
    return Report(
        plan.title, plan.columns, plan.corpus, plan.description, plan.command, plan.seeds, rows,
        measure, plan.domain_is_speaker, [leak_sentence(plan.corpus_dir, used)],
        in_turn, plan.tuning,
    )  # fmt: skip


def state_of(planned: PlannedRun) -> str:
    run = planned.run
    if (failure := run.path / FAILURE).exists():
        return failure.read_text()
    if run.model.exists():
        return "trained but not tested"
    if not run.log.exists():
        return "not started"
    lines = [line for _, line in numbered_lines(run.log)]
    _, failed, cause = (lines[-1] if lines else "").partition("failed: ")
    return failed + cause if failed else "interrupted"
