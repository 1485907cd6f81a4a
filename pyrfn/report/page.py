"""The report as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Callable
from typing import NamedTuple

import jinja2
from matplotlib.figure import Figure
from tqdm import tqdm

from pyrfn.report import plots
from pyrfn.report.formats import MISSING
from pyrfn.report.grids import grids
from pyrfn.report.overviews import overviews
from pyrfn.report.style import styled
from pyrfn.report.summary import RowSummary, Summary


class Gallery(NamedTuple):
    """One plot for each row."""

    heading: str
    explanation: str
    draw: Callable[[Summary, RowSummary], Figure]


def galleries_of(summary: Summary) -> list[Gallery]:
    bars = Gallery(
        f"{summary.measure.heading} by domain",
        "Blue domains were seen in training and orange ones were not. Whiskers are the standard "
        "deviation over seeds, and the black rule is the baseline.",
        plots.domain_bars,
    )
    losses = Gallery(
        "Learning curves",
        "One line a seed. Each method has its own loss, so heights do not compare across methods.",
        plots.learning_curves,
    )
    confusions = Gallery(
        "Confusion matrices",
        "Percent of each true class, over all seeds and domains.",
        plots.confusion_matrix,
    )
    histograms = Gallery(
        "Scores", "Percent of each kind of trial, for the first seed.", plots.score_histograms
    )
    errors = histograms if summary.verifies else confusions
    return (
        [bars, losses, errors] if summary.domains and not summary.shows_spread else [losses, errors]
    )


def as_html(summary: Summary) -> str:
    finished = [one for one in summary.rows if one.row.runs]
    galleries = []
    with styled():
        drawn = [(overview, _data_url(overview.draw(summary))) for overview in overviews(summary)]
        for gallery in galleries_of(summary):
            rows = tqdm(finished, gallery.heading, delay=3, mininterval=2, leave=False)
            images = [(summary.name_of(r.row), _data_url(gallery.draw(summary, r))) for r in rows]
            galleries.append((gallery, images))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("pyrfn.report", ""), autoescape=True)
    page = templates.get_template("page.html")
    return page.render(
        summary=summary, grids=grids(summary), overviews=drawn, galleries=galleries, missing=MISSING
    )


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
