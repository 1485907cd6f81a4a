"""What a report says, before it is written in any format."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

MISSING = "These runs have no result, and are left out of every figure:"


class Grid(NamedTuple):
    caption: str
    cells: list[list[str]]  # the header first
    text_columns: int = 2  # the leading columns that hold names rather than numbers
    bold: frozenset[tuple[int, int]] = frozenset()  # lines and columns, in LaTeX


class Playlist(NamedTuple):
    """A table for the page alone, with a clip to play on each line."""

    grid: Grid
    sounds: list[str]  # data URLs; empty where a clip cannot be read
    explanation: str = ""


class Document(NamedTuple):
    title: str
    corpus: str
    command: str
    grids: list[Grid]
    notes: list[str]
    failures: list[str]
    conclusion: Sequence[str] = ()  # a verdict, then its reasons
    reproduction: str = ""  # one line on whether the figures are the paper's
    details: Sequence[Grid] = ()  # for the page and for Markdown
    playlists: Sequence[Playlist] = ()
    for_papers: Grid | None = None  # the LaTeX has this alone, or else all the grids


class Picture(NamedTuple):
    name: str  # ends the name of its PNG file
    heading: str
    explanation: str
    figure: Figure | Path  # or a PNG file that is already drawn
    leads: bool = False  # it comes before the tables


class PlotGrid(NamedTuple):
    """Small plots for the page alone."""

    heading: str
    explanation: str
    images: list[tuple[str, str]]  # each one's name, and its data URL
