"""Stage 6: draw a plan's figure from its runs' analyses."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyrfn.data.ledger import HEARD_MARK, NOVELTIES, has_heard
from pyrfn.errors import UserError
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.collect import collect
from pyrfn.experiment.figure_tables import relaxation_of
from pyrfn.experiment.graph import Graph
from pyrfn.experiment.jobs import PlannedRun
from pyrfn.experiment.plan import Plan
from pyrfn.files import read_record
from pyrfn.report.figures import Record, write_paper_figure
from pyrfn.report.write import write_report
from pyrfn.runs import ANALYSIS_VERSION, RESULTS_VERSION


def draw(plan: Plan) -> Path:
    """The report is written again, with the figure. Returns the figure's stem."""
    options, figure, runs = plan.options, int(plan.options.figure), _runs(plan)
    if figure == 3:
        records = list(_changes(runs))
    else:
        analyses = [(one.cell, one.run.analysis(figure, options.figure_stage)) for one in runs]
        records = [
            {"model": _name(cell, labelled=True), "seed": cell.seed, **record}
            for cell, path in analyses
            if figure == 1 or cell.seed == plan.seeds[0]
            for record in read_record(path, ANALYSIS_VERSION)["records"]
        ]
    if options.images:
        if "records" not in (stored := read_record(options.images, ANALYSIS_VERSION)):
            raise UserError(f"{options.images}: not the JSON file of pyrfn probe-images")
        records += stored["records"]
    stem, report = plan.report.with_name(f"figure{figure}{plan.suffix}"), collect(plan)
    write_paper_figure(figure, records, f"{report.corpus} ({report.description})", stem)
    write_report(report, plan.report)
    return stem


def _runs(plan: Plan) -> list[PlannedRun]:
    """Row by row. All must have finished, since a figure would hide a missing one."""
    runs, rows = Graph(plan).required_runs(), [cell.key() for cell in plan.cells]
    if missing := [one for one in runs if not one.is_tested]:
        raise UserError(
            f"{plan.shown(missing[0].run.path)}: has no result ({len(missing)} such runs), so "
            "there is no figure; run the recipe from --stage 3"
        )
    return sorted(runs, key=lambda one: rows.index(one.cell.key("seed")))


def _name(cell: Cell, *, labelled: bool) -> str:
    kind = cell.label if labelled else str(cell.at.get("teachers", ""))
    speakers = f"{cell.speakers} speakers" * bool(cell.speakers)
    return ", ".join(filter(None, [cell.config.backbone, kind, speakers]))


def _changes(runs: list[PlannedRun]) -> Iterator[Record]:
    """Each run's figure, and its change from the same seed's at λ = 1."""
    results: dict[tuple[str, int, float], dict[str, Any]] = {}
    for cell, run, *_ in runs:
        own = read_record(run.results, RESULTS_VERSION)
        model = _name(cell, labelled=False) + HEARD_MARK * has_heard(own)
        results[model, cell.seed, relaxation_of(cell.network)] = own
    for (model, seed, relaxation), own in results.items():
        groups = [name for name in NOVELTIES if name in own]
        for group in ["overall", *(groups if groups[1:] else [])]:
            yield {
                "model": model, "seed": seed, "relaxation": relaxation, "group": group,
                "metric": own["metric"], "value": own[group],
                "change": own[group] - results[model, seed, 1][group],
            }  # fmt: skip
