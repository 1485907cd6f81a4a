"""Detection metrics for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyrfn.report.text import plain_table

COLUMNS = {
    "eer": ("EER (%)", ".2f"),
    "min_dcf": ("minDCF", ".4f"),
    "actual_dcf": ("actDCF", ".4f"),
    "cllr": ("Cllr", ".3f"),
    "min_cllr": ("minCllr", ".3f"),
    "targets": ("Targets", ","),
    "nontargets": ("Non-targets", ","),
}


def detection_table(rows: Sequence[tuple[str, Mapping[str, Any]]]) -> str:
    header = ["Trials", *(title for title, _ in COLUMNS.values())]
    body = [
        [name, *(format(figures[key], form) for key, (_, form) in COLUMNS.items())]
        for name, figures in rows
    ]
    return plain_table([header, *body], text_columns=1)


def detection_notes(record: Mapping[str, Any]) -> list[str]:
    notes = []
    if left_out := record.get("left_out"):
        names = ", ".join(f"{name} ({count})" for name, count in left_out.items())
        notes.append(
            f"Counted only overall, having under {record['min_targets']} target trials "
            f"or no others: {names}."
        )
    if interval := record.get("eer_interval"):
        notes.append("The EER's 95% interval over speakers: {:.2f} to {:.2f}.".format(*interval))
    elif "eer_interval" in record:
        notes.append("The speakers are too few for an interval.")
    return notes
