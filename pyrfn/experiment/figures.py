"""Stage 6: draw a plan's figure from its runs' analyses."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyrfn.data.ledger import HEARD_MARK, NOVELTIES, has_heard
from pyrfn.errors import UserError
from pyrfn.experiment.collect import collect
from pyrfn.experiment.experiments import PlannedRun, assign_runs
from pyrfn.experiment.figure_tables import relaxation_of
from pyrfn.experiment.plan import Plan
from pyrfn.files import read_record
from pyrfn.report.figures import Record, write_paper_figure
from pyrfn.report.write import write_report
from pyrfn.runs import ANALYSIS_VERSION, RESULTS_VERSION


def unanalysed(plan: Plan) -> list[PlannedRun]:
    runs = _runs(plan)
    return [] if plan.figure == 3 else [one for one in runs if not _analysis(plan, one).exists()]


def draw(plan: Plan, images: Path | None = None) -> Path:
    """`images` is the record that `pyrfn probe-images` wrote. The report is written again, with the
    figure. Returns the figure's stem.
    """
    assert plan.figure
    if plan.figure == 3:
        records = list(_changes(plan))
    else:
        records = [
            {"model": _name(plan, one.row, labelled=True), "seed": one.seed, **record}
            for one in _runs(plan)
            for record in read_record(_analysis(plan, one), ANALYSIS_VERSION)["records"]
        ]
    if images:
        if "records" not in (stored := read_record(images, ANALYSIS_VERSION)):
            raise UserError(f"{images}: not the JSON file of pyrfn probe-images")
        records += stored["records"]
    stem = plan.exp_dir / "report" / f"figure{plan.figure}{plan.suffix}"
    write_paper_figure(plan.figure, records, f"{plan.corpus} ({plan.description})", stem)
    write_report(collect(plan), plan.report, plan.suffix)
    return stem


def _runs(plan: Plan) -> list[PlannedRun]:
    """All must have finished, since a figure would hide a missing one."""
    runs = sorted(assign_runs(plan, claim=False), key=lambda one: one.row)
    if missing := [one for one in runs if not one.run.results.exists()]:
        raise UserError(
            f"{plan.shown(missing[0].run.path)}: has no result ({len(missing)} such runs), so "
            "there is no figure; run the recipe from --stage 3"
        )
    return [one for one in runs if plan.figure != 2 or one.seed == plan.seeds[0]]


def _analysis(plan: Plan, planned: PlannedRun) -> Path:
    return planned.run.analysis(plan.figure or 0, plan.figure_stage)


def _name(plan: Plan, index: int, *, labelled: bool) -> str:
    row = plan.rows[index]
    speakers = row.network.data.num_speakers
    taught = "distilled" * bool(row.network.distillation.teachers)
    parts = [
        row.config.backbone,
        row.label if labelled else taught,
        f"{speakers} speakers" * bool(speakers),
    ]
    return ", ".join(filter(None, parts))


def _changes(plan: Plan) -> Iterator[Record]:
    """Each run's figure, and its change from the same seed's at λ = 1."""
    results: dict[tuple[str, int, float], dict[str, Any]] = {}
    for row, seed, run, _ in _runs(plan):
        own = read_record(run.results, RESULTS_VERSION)
        model = _name(plan, row, labelled=False) + HEARD_MARK * has_heard(own)
        results[model, seed, relaxation_of(plan.rows[row].network)] = own
    for (model, seed, relaxation), own in results.items():
        groups = [name for name in NOVELTIES if name in own]
        for group in ["overall", *(groups if groups[1:] else [])]:
            yield {
                "model": model, "seed": seed, "relaxation": relaxation, "group": group,
                "metric": own["metric"], "value": own[group],
                "change": own[group] - results[model, seed, 1][group],
            }  # fmt: skip
