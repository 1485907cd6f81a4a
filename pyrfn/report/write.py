"""Writing a report in every format."""

from pathlib import Path

from pyrfn.files import replacing, write_file
from pyrfn.report.data import Report
from pyrfn.report.formats import as_csv, as_latex, as_markdown, as_terminal
from pyrfn.report.overviews import overviews
from pyrfn.report.page import as_html
from pyrfn.report.style import styled
from pyrfn.report.summary import Summary

FORMATS = {"md": as_markdown, "tex": as_latex, "csv": as_csv, "html": as_html}


def write_report(report: Report, stem: Path) -> str:
    """Write `<stem>.md` and the rest, and return the text for a terminal."""
    summary = Summary(report)
    for suffix, render in FORMATS.items():
        write_file(stem.with_name(f"{stem.name}.{suffix}"), render(summary))
    for overview in overviews(summary):
        with styled(), replacing(stem.with_name(f"{stem.name}_{overview.name}.png")) as temporary:
            overview.draw(summary).savefig(temporary, format="png", dpi=150)
    return as_terminal(summary)
