"""The report for a terminal, and as Markdown, LaTeX and CSV."""

import csv
import io
import re
import textwrap
from collections.abc import Mapping, Sequence

from pyrfn.report import text
from pyrfn.report.document import MISSING, Document
from pyrfn.report.reproduction import Reproduction, distance
from pyrfn.report.statistics import Difference, Spread
from pyrfn.report.summary import RowSummary, Summary

FORMAT_VERSION = 1  # of the CSV's columns


def as_terminal(document: Document) -> str:
    parts = [f"{document.title}, on {document.corpus}"]
    for grid in document.grids:
        parts.append(f"{grid.caption}\n{text.plain_table(grid.cells, grid.text_columns)}")
    parts.append(textwrap.fill(" ".join(document.notes), 100))
    if document.conclusion:
        parts.append("\n".join(textwrap.fill(one, 100) for one in document.conclusion))
    if failures := document.failures:
        parts.append("\n  ".join([MISSING, *failures]))
    if document.reproduction:
        parts.append(document.reproduction)
    return "\n\n".join(parts)


def as_markdown(document: Document) -> str:
    escape = text.markdown_text
    parts = [f"## {escape(document.title)}", f"Corpus: {escape(document.corpus)}."]
    if document.conclusion:
        parts.append(textwrap.fill(escape(" ".join(document.conclusion)), 100))
    if document.reproduction:
        parts.append(f"**{escape(document.reproduction)}**")
    for grid in document.grids:
        parts += [f"{escape(grid.caption)}:", text.markdown_table(grid.cells, grid.text_columns)]
    parts.append(textwrap.fill(escape(" ".join(document.notes)), 100))
    for grid in document.details:
        parts += [f"{escape(grid.caption)}:", text.markdown_table(grid.cells, grid.text_columns)]
    if failures := document.failures:
        parts += [f"**{MISSING}**", "\n".join(f"- {escape(failure)}" for failure in failures)]
    return "\n\n".join([*parts, text.markdown_code(document.command)]) + "\n"


def as_latex(document: Document, name: str) -> str:
    """`table` environments that need no package."""
    lines = [f"% {line}" for line in document.command.splitlines()]
    notes = list(filter(None, [document.reproduction, *document.notes]))
    if failures := document.failures:
        notes += [MISSING, "; ".join(failures) + "."]
    grids = [document.for_papers] if document.for_papers else document.grids
    label = re.sub(r"[^A-Za-z0-9]+", "-", name)
    for number, grid in enumerate(grids):
        caption = f"{document.title}. {grid.caption}. Corpus: {document.corpus}."
        lines += [
            r"\begin{table}",
            rf"\caption{{{text.latex_text(' '.join([caption, *notes]))}}}",
            rf"\label{{tab:{label}{f'-{number + 1}' * bool(number)}}}",
            r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
            text.latex_table(grid.cells, grid.text_columns, grid.bold),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def as_csv(summary: Summary) -> str:
    verdict = Reproduction(summary).verdict()
    records = [_record(summary, row) | {"reproduction": verdict} for row in summary.rows]
    for record, one in zip(records, summary.rows, strict=True):
        record |= {key: one.row.mean_of(key, "overall") for key in summary.measure.csv_overalls}
        record["verdict"] = one.gain and one.gain.verdict(summary.measure.lower_is_better)
        record["worst"], record["worst_std"] = one.worst or (None, None)
        record |= _delta("unseen_delta", one.unseen_gain) | _delta("worst_delta", one.worst_gain)
        record["outside_data"] = "; ".join(one.row.outside_data)
    return csv_text(records)


def trials_csv(summary: Summary) -> str:
    """Every trial of --tune."""
    return csv_text([
        {"corpus": summary.report.corpus, "method": row.label, "backbone": row.backbone}
        | {"num_speakers": row.num_speakers, **trial.model_dump(), "chosen": int(trial.chosen)}
        | {"format_version": FORMAT_VERSION}
        for row in summary.report.rows
        for trial in row.trials
    ])  # fmt: skip


def _delta(name: str, gain: Difference | None) -> dict[str, object]:
    low, high = (gain and gain.bounds()) or (None, None)
    return {name: gain and gain.mean, f"{name}_low": low, f"{name}_high": high}


def csv_text(records: Sequence[Mapping[str, object]]) -> str:
    """One line for each record, with one plain number in each numeric cell."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(records[0])
    writer.writerows(map(_cell, record.values()) for record in records)
    return output.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return text.spreadsheet_text(value)
    return round(value, 4) if isinstance(value, float) else value


def _record(summary: Summary, one: RowSummary) -> dict[str, object]:
    report, row, gain = summary.report, one.row, one.gain
    record: dict[str, object] = {
        "corpus": report.corpus,
        "metric": report.measure.metric,
        "method": row.label,
        "backbone": row.backbone,
        "num_speakers": row.num_speakers,
        "parameters": one.parameters,
        "macs": one.macs,
        "seeds": len(row.runs),
    }
    figures: dict[str, Spread | None] = {name: one.groups.get(name) for name in summary.groups}
    figures |= {f"domain:{name}": one.domains.get(name) for name in summary.domains}
    for name, figure in (figures | {summary.measure.companion: one.companion}).items():
        record[name], record[f"{name}_std"] = figure or (None, None)
    record |= _delta("delta", gain)
    results = next((run.results for run in row.runs.values()), {})
    record |= {key: results.get(key) for key in summary.measure.csv_keys}
    return record | {
        "paper_overall": row.paper and row.paper.overall,
        "missing_runs": "; ".join(row.failures),
        "command": report.command,
        "format_version": FORMAT_VERSION,
        "paper_spreads": distance(one),
        "folder": row.folder,
        "test_set": row.test_set,
    }
