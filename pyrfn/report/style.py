"""The style of all plots, and writing them in it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from pyrfn.files import replacing

# Names are the users' own, so a "$" in one must not start a formula.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "pyrfn",
}
SEEN, UNSEEN, INK = "#4c78a8", "#f2a14b", "#333333"


def line_style(index: int) -> dict[str, Any]:
    """Thirty lines that can be told apart."""
    return {"color": f"C{index % 10}", "ls": ["-", "--", ":"][index // 10 % 3], "lw": 1}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # in the page, the browser's fonts draw the text
        yield


def write_figure(figure: Figure, path: Path) -> None:
    """In the format that the path's suffix names."""
    with styled(), replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), dpi=150)
