"""Gathering a plan's results for the report."""

from statistics import fmean

from pyrfn.data.leaks import leak_sentence
from pyrfn.data.parts import lineage
from pyrfn.experiment.axes import trials
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.graph import Graph
from pyrfn.experiment.jobs import PlannedRun, made_at
from pyrfn.experiment.plan import STORED, Plan
from pyrfn.files import digest, read_record, write_record
from pyrfn.report.data import Report, Row
from pyrfn.steps.corpus.sources import PACKAGE
from pyrfn.steps.report import RowPart, publish, read_result, tabulate
from pyrfn.tasks import TASKS

FORMAT_VERSION = 1


def report(plan: Plan) -> None:
    """Drawing takes seconds, so a report of which nothing has changed is only printed again."""
    record, runs = plan.report.with_name(f".{plan.report.name}.json"), Graph(plan).required_runs()
    stored = read_record(record, FORMAT_VERSION) if record.exists() else {}
    if stored.get("state") == _state(plan, runs) and all(one.is_tested for one in runs):
        print(stored["text"])
        return
    text = publish(TASKS[plan.cells[0].config.task], collect(plan), plan.report)
    write_record(record, FORMAT_VERSION, {"state": _state(plan, runs), "text": text})


def _state(plan: Plan, runs: list[PlannedRun]) -> str:
    """Of all that a report is made from, pyrfn's own code included, and of its files."""
    folders = [plan.report.parent, plan.data.path, *(one.run.path for one in runs)]
    files = [file for folder in folders for file in folder.glob("[!.]*") if file.is_file()]
    files += (file for kind in ("*.py", "*.html") for file in PACKAGE.rglob(kind))
    settings = STORED.dump_python(plan, mode="json", exclude={"started"})
    settings["options"]["stage"] = None  # a repeated command skips stages 0 and 1
    return digest([settings, sorted((str(file), made_at(file)) for file in files)])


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
        checks=[leak_sentence(options.corpus_dir, list(used)), *_adaptation_note(runs, rows[0])],
        in_turn="left_out" in runs[0].cell.at,
        tuning=trials.description(options, plan.seeds[0]),
        suffix=plan.suffix,
    )  # fmt: skip


def _row_part(plan: Plan, planned: PlannedRun) -> RowPart:
    cell, run = planned.cell, planned.run
    row = Row(
        cell.label, planned.backbone, 0, cell.paper, cell.speakers, trials=cell.trials,
        folder=str(plan.shown(run.path.parent if plan.seeds[1:] else run.path)),
        test_set=cell.test, halved_from=_halved_set(plan, cell),
        test_dir=plan.options.corpus_dir / cell.test, runs_pipes=True,
    )  # fmt: skip
    result = (
        read_result(run.path) if planned.is_tested else f"{plan.shown(run.path)}: {run.state()}"
    )
    return RowPart(
        row, cell.key("seed", "left_out", "trial"), cell.seed, result, planned.peers,
        cell.config.method, str(cell.at.get("left_out", "")),
    )  # fmt: skip


def _halved_set(plan: Plan, cell: Cell) -> str:
    """The set that both its audio to adapt on and its test set were cut from, if there is one."""
    if not cell.adapt_on:
        return ""
    _, source, *_ = lineage(plan.data.path, cell.adapt_on)
    return source if source in lineage(plan.data.path, cell.test) else ""


def _adaptation_note(runs: list[PlannedRun], row: Row) -> list[str]:
    parts = [part for one in runs for part in one.run.read_adaptation().get("parts", [])]
    if not parts:
        return []
    seconds, kept = fmean(p["seconds"] for p in parts), sum(not p["methods"] for p in parts)
    half = "half of the test set, which no row is tested on"
    origin = half if row.halved_from else "the training set"
    keeping = f" In {kept} of them, auto kept the original model." * bool(kept)
    return [
        f"Rows marked 'adapted' have heard the unseen domains, without labels: {seconds:.0f} s on "
        f"average for each of {len(parts)} adaptations, from {origin}.{keeping}"
    ]
