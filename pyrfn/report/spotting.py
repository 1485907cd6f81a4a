"""Misses against false alarms an hour, as a table and as a plot."""

from typing import Any

from matplotlib.figure import Figure

from pyrfn.report.style import SEEN, UNSEEN, styled
from pyrfn.report.text import plain_table
from pyrfn.scoring.spotting import Spotting, Threshold

RATES = (1, 10, 100)  # false alarms an hour


def spotting_text(spotting: Spotting, threshold: Threshold) -> str:
    others = sorted({spotting.lowest, *map(spotting.threshold_for, RATES)})
    cells = [["Threshold", "Found", "Missed (%)", "Confused", "False alarms", "An hour"]]
    for point in map(spotting.at, [threshold, *(one for one in others if one != threshold)]):
        cells.append([
            _name(point["threshold"]) + " *" * (point["threshold"] == threshold),
            f"{point['found']:,}", f"{point['miss_rate']:.1f}", f"{point['confusions']:,}",
            f"{point['false_alarms']:,}", f"{point['false_alarms_per_hour']:.1f}",
        ])  # fmt: skip
    return f"{_extent(spotting)}\n{plain_table(cells, 1)}\n* is the threshold in use."


def spotting_plot(spotting: Spotting, threshold: Threshold) -> Figure:
    curve, point = spotting.curve(), spotting.at(threshold)
    marked: dict[str, Any] = {
        "color": UNSEEN,
        "label": f"Threshold: {_name(threshold)}",
        "zorder": 3,
    }
    with styled():
        figure = Figure(figsize=(5.5, 3.8), layout="constrained")
        axes = figure.subplots()
        axes.plot(curve["false_alarms_per_hour"], curve["miss_rate"], color=SEEN, clip_on=False)
        axes.scatter(point["false_alarms_per_hour"], point["miss_rate"], clip_on=False, **marked)
        axes.set_xscale("symlog", linthresh=10)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="False alarms an hour", ylabel="Missed (%)", ylim=(0, 100))
        axes.set_xlim(0, max(10, *curve["false_alarms_per_hour"]))
        axes.set_title(_extent(spotting), loc="left")
        axes.legend(frameon=False)
    return figure


def _extent(spotting: Spotting) -> str:
    return f"{spotting.events:,} events, among {60 * spotting.hours:,.1f} minutes of other audio"


def _name(threshold: Threshold) -> str:
    return "each class's" if isinstance(threshold, dict) else f"{threshold:.6f}"
