"""The report of `egs/rnorm`: for each system a table, DET curves and score histograms."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pyrfn.report.data import Report, Row
from pyrfn.report.detection import draw_det, draw_histograms
from pyrfn.report.document import Document, Grid, Picture
from pyrfn.report.formats import FORMAT_VERSION, csv_text
from pyrfn.report.grids import ABSENT, fixed, interval, with_std
from pyrfn.report.plots import shortened
from pyrfn.report.statistics import Spread, difference, spread
from pyrfn.report.style import styled
from pyrfn.report.write import write_document

FIGURES = {  # by CSV column, the place in results.json
    "overall": ("closed_set", "eer"),
    "min_dcf": ("closed_set", "min_dcf"),
    "open_set": ("open_set", "eer"),
    "open_set_developed": ("open_set_developed", "eer"),
    "closed_set_developed": ("closed_set_developed", "eer"),
}


def write_rnorm_report(report: Report, stem: Path) -> str:
    """Write `<stem>.md` and the rest, and return the text for a terminal."""
    systems = defaultdict(list)
    for row in report.rows:
        systems[row.backbone].append(row)
    grids, pictures = [], []
    for name, rows in systems.items():
        grids.append(_figures(report, name, rows))
        if chosen := [row for row in rows if row.runs and "choice" in _first(row)]:
            grids.append(_choices(name, chosen))
        if finished := [row for row in rows if row.runs]:
            title = shortened(f"{name} on {report.corpus} ({report.description})", 90)
            pictures += _pictures(name, title, finished)
    folders = [[row.label, row.folder] for row in report.rows]
    grids.append(Grid("Where each row's runs are", [["Method", "Folder"], *folders]))
    failures = [failure for row in report.rows for failure in row.failures]
    corpus = f"{report.corpus} ({report.description})"
    document = Document(report.title, corpus, report.command, grids, _notes(report), failures)
    records = [_record(report, row) for row in report.rows]
    return write_document(document, stem, csv_text(records), pictures)


def _first(row: Row) -> dict[str, Any]:
    return next(iter(row.runs.values())).results


def _figure(row: Row, name: str) -> Spread | None:
    group, key = FIGURES[name]
    values = [run.results[group][key] for run in row.runs.values() if group in run.results]
    return spread(values) if values else None


def _figures(report: Report, system: str, rows: list[Row]) -> Grid:
    cells = [["Method", "EER", "Δ [95%]", "minDCF", "Open", "Open, developed"]]
    for row in rows:
        baseline, cost = report.rows[row.baseline], _figure(row, "min_dcf")
        short = f" ({len(row.runs)} of {len(report.seeds)} seeds)" if row.failures else ""
        cells.append([
            row.label + short, with_std(_figure(row, "overall")),
            "baseline" if row is baseline else interval(difference(row, baseline), True),
            fixed(cost.mean if cost else None, 4),
            with_std(_figure(row, "open_set")), with_std(_figure(row, "open_set_developed")),
        ])  # fmt: skip
    kept = [
        n for n in range(len(cells[0])) if n < 4 or any(line[n] != ABSENT for line in cells[1:])
    ]
    caption = f"EER (%) of {system} on {report.corpus}"
    return Grid(caption, [[line[n] for n in kept] for line in cells], 1)


def _choices(system: str, rows: list[Row]) -> Grid:
    """Without the cross-validated EER, which flatters where the folds share sessions."""
    cells = [["Method", "Settings"]]
    for row in rows:
        choice = _first(row)["choice"]
        verdict = "" if choice["eer"] < choice["raw_eer"] else "; no gain predicted"
        cells.append([row.label, choice["description"] + verdict])
    return Grid(f"Chosen for {system} on the development probes, first seed", cells)


def _notes(report: Report) -> list[str]:
    results = next((_first(row) for row in report.rows if row.runs), None)
    if results is None:
        return []
    clients, seeds = results["clients"], ", ".join(map(str, report.seeds))
    notes = [
        f"Mean ± standard deviation over seeds {seeds}." if report.seeds[1:] else f"Seed {seeds}.",
        f"The closed set is {clients:,} clients against {results['closed_set']['targets']:,} of "
        "their own probes. Δ is its EER less the first row's, with a paired 95% interval over "
        "seeds and speakers. minDCF has NIST 2003's costs, and is not normalised.",
        f"The cohorts are {results['cohort_utterances']} utterances and {results['cohort_models']} "
        "models.",
    ]
    if "open_set" in results:
        strangers = results["open_set"]["nontargets"] // clients
        notes.append(
            f"Open is the EER of the same targets against {strangers:,} probes of speakers who are "
            "not enrolled. Developed means that R-Norm was also fitted on other such speakers."
        )
    unheard = max(len(_first(row).get("unheard_clients", [])) for row in report.rows if row.runs)
    if unheard:
        notes.append(f"Clients with no development probe, whom R-Norm only calibrates: {unheard}.")
    return [
        *notes,
        *report.checks,
        "R-Norm uses more audio of the clients, so no figure compares with an official list's.",
    ]


def _record(report: Report, row: Row) -> dict[str, object]:
    record: dict[str, object] = {"corpus": report.corpus, "metric": report.measure.metric}
    record |= {"method": row.label, "backbone": row.backbone, "seeds": len(row.runs)}
    for name in FIGURES:
        record[name], record[f"{name}_std"] = _figure(row, name) or (None, None)
    gain = None if row is report.rows[row.baseline] else difference(row, report.rows[row.baseline])
    low, high = (gain and gain.bounds()) or (None, None)
    record |= {"delta": gain and gain.mean, "delta_low": low, "delta_high": high}
    return record | {
        "missing_runs": "; ".join(row.failures),
        "command": report.command,
        "format_version": FORMAT_VERSION,
        "folder": row.folder,
    }


def _pictures(system: str, title: str, rows: list[Row]) -> list[Picture]:
    lines = "One line a seed. The open set's impostors are speakers who are not enrolled."
    bars = "The closed set, for the first seed."
    with styled():
        return [
            Picture(f"{system}_det", f"DET curves of {system}", lines, _det(title, rows)),
            Picture(f"{system}_scores", f"Scores of {system}", bars, _histograms(title, rows)),
        ]


def _det(title: str, rows: list[Row]) -> Figure:
    closed = [[run.curves for run in row.runs.values() if run.curves] for row in rows]
    panels = {"Closed set": closed}
    if "open_set" in closed[0][0]:
        panels["Open set"] = [[curves["open_set"] for curves in runs] for runs in closed]
    figure = Figure(figsize=(2.8 + 3.8 * len(panels), 4.3), layout="constrained")
    for index, (name, curves) in enumerate(panels.items(), start=1):
        lines = draw_det(figure.add_subplot(1, len(panels), index, title=name), curves)
    names = [shortened(row.label, 40) for row in rows]
    figure.legend(lines, names, loc="outside right center", frameon=False, fontsize=8)
    figure.suptitle(title, fontsize=9)
    return figure


def _histograms(title: str, rows: list[Row]) -> Figure:
    columns = min(len(rows), 4)
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(max(2.7 * columns, 5), 0.3 + 2.1 * lines), layout="constrained")
    for index, row in enumerate(rows, start=1):
        axes = figure.add_subplot(lines, columns, index, title=shortened(row.label, 30))
        draw_histograms(axes, next(iter(row.runs.values())).curves or {})
    figure.suptitle(title, fontsize=9)
    return figure
