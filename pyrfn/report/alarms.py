"""A recipe's detectors: the words that they miss at each rate of false alarms."""

import numpy as np
from matplotlib.figure import Figure

from pyrfn.report.document import Grid, Picture
from pyrfn.report.grids import fixed
from pyrfn.report.style import line_style, styled
from pyrfn.report.summary import Summary
from pyrfn.scoring.alarms import RATES, USUAL_RATE, is_extrapolated

HEADING = "Misses against false alarms"
MOST_LOST, MOST_NOTES = 50, 3  # the first is in points


def alarm_grids(summary: Summary) -> list[Grid]:
    if not (missed := _missed(summary)):
        return []
    cells = [["Method", *(f"{rate:g}" for rate in RATES)]]
    cells += [[name, *map(fixed, own)] for name, own in missed]
    caption = f"Missed (%) at so many false alarms an hour of each class, on {summary.tested_on}"
    return [Grid(caption, cells, 1)]


def alarm_notes(summary: Summary) -> list[str]:
    tested = (one for row in summary.report.rows for one in row.results if "detection" in one)
    if not (hours := min((one["detection"]["hours"] for one in tested), default=0)):
        return []
    guessed = [f"{rate:g}" for rate in RATES if is_extrapolated(rate, hours)]
    return [
        f"The detector's thresholds come from {60 * hours:,.0f} minutes of held-out negatives, and "
        f"pyrfn detect uses those for {USUAL_RATE:g} false alarms an hour. Each test clip is heard "
        "amid silence."
        + f" The rates {', '.join(guessed)} are too rare for that much audio, so their thresholds "
        "are extrapolated." * bool(guessed),
        *_deaf_words(summary),
    ]


def _deaf_words(summary: Summary) -> list[str]:
    """Those that the network knows, but whose threshold leaves few of them."""
    notes, usual = {}, RATES.index(USUAL_RATE)
    for row in summary.report.rows:
        for own in (one["detection"] for one in row.results if "detection" in one):
            for word, missed in own["missed"].items():
                if missed[usual] - missed[-1] > MOST_LOST:
                    notes[word] = (
                        f"The threshold of '{word}' misses {missed[usual]:.0f}% of its clips. Give "
                        "more negatives, and check that they do not hold that word: it scores "
                        f"highest in {', '.join(own['highest'][word])}."
                    )
    return list(notes.values())[:MOST_NOTES]


def alarm_pictures(summary: Summary) -> list[Picture]:
    if not (missed := _missed(summary)):
        return []
    with styled():
        figure = Figure(figsize=(5.5, 3.6), layout="constrained")
        axes = figure.subplots()
        lines = [axes.plot(RATES, own, **line_style(n))[0] for n, (_, own) in enumerate(missed)]
        axes.set(xscale="log", xlabel="False alarms an hour, of each class", ylabel="Missed (%)")
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.legend(lines, [name for name, _ in missed], frameon=False)
    return [Picture("alarms", HEADING, "The mean over the classes and the seeds.", figure)]


def _missed(summary: Summary) -> list[tuple[str, list[float]]]:
    found = []
    for row in summary.report.rows:
        own = [[*one["detection"]["missed"].values()] for one in row.results if "detection" in one]
        if curves := [curve for run in own for curve in run]:
            found.append((summary.name_of(row), np.mean(curves, 0).tolist()))
    return found
