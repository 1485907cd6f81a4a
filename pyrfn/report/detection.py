"""DET curves and score histograms, from the curves that `Assessment.curves` gives."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from pyrfn.errors import UserError
from pyrfn.report.style import SEEN, UNSEEN, line_style, styled, write_figure

TICKS = [0.1, 1, 5, 10, 20, 40, 60, 80, 95]  # in percent
PLOT_FORMATS = (".png", ".pdf", ".svg")

Curves = Mapping[str, Any]


def draw_det(axes: Axes, systems: Sequence[Sequence[Curves]]) -> list[Line2D]:
    """A colour for each system, and a line for each of its runs. Returns one line of each."""
    lines = []
    for index, runs in enumerate(systems):
        points = [_deviates(run[key]) for run in runs for key in ("false_alarm", "miss")]
        lines.append(axes.plot(*points, **line_style(index))[0])
    ticks, labels = _deviates(np.array(TICKS) / 100), [f"{tick:g}" for tick in TICKS]
    axes.axline((0, 0), slope=1, color="0.6", lw=0.6, ls=":")  # meets each curve at its EER
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]], aspect="equal")
    axes.set(xlabel="False alarms (%)", ylabel="Misses (%)")
    axes.grid(color="0.9", lw=0.5)
    return lines


def draw_histograms(axes: Axes, curves: Curves) -> None:
    kinds = [("nontargets", "Non-targets", UNSEEN), ("targets", "Targets", SEEN)]
    for key, label, colour in kinds:
        shares = 100 * np.array(curves[key])
        axes.stairs(shares, curves["edges"], fill=True, alpha=0.6, color=colour, label=label)
    axes.set(xlabel="Score", ylabel="Trials (%)", ymargin=0.25)
    axes.legend(frameon=False, fontsize=8, ncols=2, loc="upper center")


def write_plot(path: Path, curves: Curves, title: str) -> None:
    """One system's DET curve and histograms, side by side."""
    if path.suffix.lower() not in PLOT_FORMATS:
        raise UserError(f"{path}: a plot's name must end in {', '.join(PLOT_FORMATS)}")
    with styled():
        figure = Figure(figsize=(8, 3.9), layout="constrained")
        left, right = figure.subplots(1, 2)
        draw_det(left, [[curves]])
        draw_histograms(right, curves)
        figure.suptitle(title, fontsize=10)
    write_figure(figure, path)


def _deviates(rates: Sequence[float] | np.ndarray) -> np.ndarray:
    return ndtri(np.clip(rates, 1e-9, 1 - 1e-9))
