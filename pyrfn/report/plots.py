"""The plots of one row."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyrfn.report.data import Row
from pyrfn.report.detection import draw_histograms
from pyrfn.report.style import INK, SEEN, UNSEEN
from pyrfn.report.summary import RowSummary, Summary

PANEL_INCHES = (3.5, 2.7)
MAX_NAMED_CLASSES = 35


def domain_bars(summary: Summary, one: RowSummary) -> Figure:
    """A row's metric on each domain, with its baseline's marked on every bar."""
    figure, axes = _panel(summary, one.row)
    names = [name for name in summary.domains if name in one.domains]
    places = np.arange(len(names))
    axes.bar(
        places,
        [one.domains[name].mean for name in names],
        yerr=[one.domains[name].std or 0 for name in names],
        color=[UNSEEN if name in one.unseen_domains else SEEN for name in names],
        error_kw={"elinewidth": 0.8, "ecolor": INK},
    )
    baseline = summary.rows[one.row.baseline]
    if baseline is not one and baseline.domains:
        axes.hlines(
            [baseline.domains[name].mean for name in names], places - 0.4, places + 0.4, INK
        )
    axes.set_xticks(places, names, rotation=90 if sum(map(len, names)) > 30 else 0)
    axes.set(ylim=(0, _axis_top(summary)), ylabel=f"{summary.measure.heading} (%)")
    return figure


def learning_curves(summary: Summary, one: RowSummary) -> Figure:
    losses = [own.losses for run in one.row.runs.values() for own in run.trainings()]
    return _by_epoch(summary, one.row, losses, "Training loss")


def validation_curves(summary: Summary, one: RowSummary) -> Figure:
    figures = [own.validations for run in one.row.runs.values() for own in run.trainings()]
    return _by_epoch(summary, one.row, figures, f"Validation {summary.measure.noun} (%)")


def _by_epoch(summary: Summary, row: Row, curves: Sequence[Sequence[float]], label: str) -> Figure:
    figure, axes = _panel(summary, row)
    for values in curves:
        axes.plot(range(1, len(values) + 1), values, ".-", color=SEEN, lw=1, markersize=2)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="Epoch", ylabel=label, ylim=(0, None))
    return figure


def confusion_matrix(summary: Summary, one: RowSummary) -> Figure:
    """The share of each true class that got each answer, over all seeds and domains."""
    pairs = Counter((o.label, o.predicted) for run in one.row.runs.values() for o in run.outcomes)
    classes = sorted({name for pair in pairs for name in pair})
    position = {name: index for index, name in enumerate(classes)}
    counts = np.zeros((len(classes), len(classes)))
    for (label, predicted), count in pairs.items():
        counts[position[label], position[predicted]] = count
    shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)

    figure, axes = _panel(summary, one.row, (PANEL_INCHES[0], PANEL_INCHES[0] + 0.2))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="none")
    if len(classes) <= MAX_NAMED_CLASSES:
        names = [shortened(name, 18) for name in classes]
        size = min(7, math.floor(150 / len(classes)))
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
        axes.set_yticks(range(len(names)), names, fontsize=size)
    if len(classes) <= 12:
        for true, answer in np.argwhere(shares > 0.5):
            share = shares[true, answer]
            colour = "white" if share > 55 else INK
            axes.text(answer, true, f"{share:.0f}", ha="center", va="center", size=6, c=colour)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


def score_histograms(summary: Summary, one: RowSummary) -> Figure:
    figure, axes = _panel(summary, one.row)
    curves = next(iter(one.row.runs.values())).curves
    assert curves
    draw_histograms(axes, curves)
    return figure


def _axis_top(summary: Summary) -> float:
    """The same in every row's panel, so that heights compare."""
    tops = [v.mean + (v.std or 0) for one in summary.rows for v in one.domains.values()]
    return summary.measure.axis_top or 1.05 * max([1, *tops])


def _panel(
    summary: Summary, row: Row, inches: tuple[float, float] = PANEL_INCHES
) -> tuple[Figure, Axes]:
    figure = Figure(figsize=inches, layout="constrained")
    figure.suptitle(shortened(summary.name_of(row), 40), fontsize=10)
    return figure, figure.subplots()


def shortened(name: str, length: int) -> str:
    return name if len(name) <= length else name[: length - 1] + "…"
