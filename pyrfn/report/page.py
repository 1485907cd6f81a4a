"""A report as one HTML page that needs no other file."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from pyrfn.report.document import MISSING, Document, Picture, PlotGrid
from pyrfn.report.style import styled


def as_html(
    document: Document, pictures: Sequence[Picture] = (), galleries: Sequence[PlotGrid] = ()
) -> str:
    drawn = [(picture, data_url(picture.figure)) for picture in pictures]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("pyrfn.report", ""), autoescape=True)
    page = templates.get_template("page.html")
    return page.render(document=document, pictures=drawn, galleries=galleries, missing=MISSING)


def data_url(figure: Figure | Path) -> str:
    if isinstance(figure, Path):
        return "data:image/png;base64," + base64.b64encode(figure.read_bytes()).decode()
    svg = io.BytesIO()
    with styled():
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
