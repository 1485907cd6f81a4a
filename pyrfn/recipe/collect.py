"""Gathering a plan's results for the report."""

from pyrfn.corpora.leaks import leak_sentence
from pyrfn.files import numbered_lines
from pyrfn.recipe.experiments import PlannedRun, assign_runs
from pyrfn.recipe.plan import Plan
from pyrfn.report.data import Report, Row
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
            test_dir=plan.corpus_dir / tested, runs_pipes=True,
        ))  # fmt: skip
    methods = [row.config.method for row in plan.rows]
    for one, baseline in zip(rows, baselines(groups, methods), strict=True):
        one.baseline = baseline
    for planned in runs:
        if planned.run.results.exists():
            rows[planned.row].runs[planned.seed] = read_result(planned.run.path)
        else:
            rows[planned.row].failures.append(f"{plan.shown(planned.run.path)}: {_state(planned)}")
    used = list(dict.fromkeys(name for row in plan.rows for name, _ in row.sets))
    task = TASKS[plan.rows[0].config.task if plan.trains_networks else "verification"]
    return Report(
        plan.title, plan.columns, plan.corpus, plan.description, plan.command, plan.seeds, rows,
        task.measure(), plan.domain_is_speaker, [leak_sentence(plan.corpus_dir, used)],
    )  # fmt: skip


def _state(planned: PlannedRun) -> str:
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
