"""Writing a report in every format."""

from collections.abc import Sequence
from pathlib import Path

from pyrfn.files import write_file
from pyrfn.report.alarms import alarm_pictures
from pyrfn.report.conclusion import conclusion, ranking
from pyrfn.report.data import Report
from pyrfn.report.document import Document, Picture, PlotGrid
from pyrfn.report.figures import HEADINGS
from pyrfn.report.formats import as_csv, as_latex, as_markdown, as_terminal, trials_csv
from pyrfn.report.galleries import galleries
from pyrfn.report.grids import further_grids, grids, paper_grid
from pyrfn.report.overviews import overviews
from pyrfn.report.page import as_html
from pyrfn.report.reproduction import with_reproduction
from pyrfn.report.style import write_figure
from pyrfn.report.summary import Summary


def write_report(report: Report, stem: Path) -> str:
    """Write `<stem>.md` and the rest, and return the text for a terminal."""
    stored = Summary(report)  # the CSV's columns keep their meaning
    summary = stored if (shown := report.measure.as_shown(report)) is report else Summary(shown)
    document = Document(
        report.title, summary.corpus, report.command, grids(summary), summary.notes(),
        summary.failures(), conclusion(summary), details=further_grids(summary),
        for_papers=paper_grid(summary),
    )  # fmt: skip
    document = with_reproduction(document, summary)
    if report.measure.details:
        document = report.measure.details(document, summary)
    if report.tuning:
        write_file(stem.with_name(f"{stem.name}_trials.csv"), trials_csv(summary))
    pictures = [*ranking(summary), *alarm_pictures(summary), *overviews(summary)]
    for number, heading in HEADINGS.items():
        if (path := stem.with_name(f"figure{number}{report.suffix}.png")).exists():
            explanation = f"As last drawn by --figure {number}; the numbers are in {path.stem}.csv."
            pictures.append(Picture(path.stem, heading, explanation, path))
    return write_document(document, stem, as_csv(stored), pictures, galleries(summary))


def write_document(
    document: Document,
    stem: Path,
    csv: str,
    pictures: Sequence[Picture],
    small_plots: Sequence[PlotGrid] = (),
) -> str:
    page = as_html(document, pictures, small_plots)
    latex = as_latex(document, stem.name)
    texts = {"md": as_markdown(document), "tex": latex, "csv": csv, "html": page}
    for suffix, text in texts.items():
        write_file(stem.with_name(f"{stem.name}.{suffix}"), text)
    for picture in pictures:
        if not isinstance(picture.figure, Path):
            write_figure(picture.figure, stem.with_name(f"{stem.name}_{picture.name}.png"))
    return as_terminal(document)
