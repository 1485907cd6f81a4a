"""The page of `pyrfn diagnose`, from the content of `diagnosis.json`."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pyrfn.errors import some_of
from pyrfn.report.document import Document, Grid, Picture
from pyrfn.report.page import as_html
from pyrfn.report.plots import shortened
from pyrfn.report.style import INK, SEEN, UNSEEN, line_style, styled

Diagnosis = dict[str, Any]

VERDICTS = {
    "likely": "RFN is likely to help.",
    "unlikely": "RFN is unlikely to help much.",
    "confounded": "These data cannot tell whether RFN will help.",
}
STATISTICS = {"frequency": "Frequency", "channel": "Channel (the level)", "time": "Time"}
RANGES = {
    "below 300 Hz": (0, 300),
    "at 0.3 to 1 kHz": (300, 1000),
    "at 1 to 4 kHz": (1000, 4000),
    "above 4 kHz": (4000, np.inf),
}


def conclusion(found: Diagnosis) -> list[str]:
    """The verdict, and then its reasons."""
    shift, spread = found["shift_db"], found["spread_db"]
    lines = [VERDICTS[found["verdict"]]]
    if found["verdict"] != "confounded":
        size = "large" if found["verdict"] == "likely" else "small"
        alike = "domain" if found["confounding"] is None else "domain and class"
        lines.append(
            f"A typical domain's spectrum lies {shift:.1f} dB from the average. Recordings of one "
            f"{alike} differ by {spread:.1f} dB, so the shift is {size}: "
            f"{shift / max(spread, 1e-6):.2f} of that spread, where {found['large_shift']:g} "
            "counts as large."
        )
        name = max(found["domains"], key=lambda one: _rms(found["domains"][one]["offset_db"]))
        level, _, where = _describe(found, name)
        lines.append(
            f"{name} differs most: by {level:+.1f} dB in level, and in shape mostly {where}."
        )
    read = next(p for p in found["probes"] if (p["target"], p["axis"]) == ("domain", "frequency"))
    lines.append(
        f"From a clip's frequency statistics, a probe names its domain in {read['accuracy']:.0f}% "
        f"of cases; chance is {read['chance']:.0f}%."
    )
    if found["confounded"]:
        lines.append(
            f"Warning: domain and class are confounded ({found['confounding']:.2f}, from 0 to 1). "
            "A model can score well by recognising the domain, and removing it may then lower the "
            "accuracy on such data. Record each class in several domains."
        )
    return lines


def diagnosis_page(found: Diagnosis, name: str, command: str) -> str:
    corpus = f"{name}, {found['sampled']:,} of its {found['utterances']:,} utterances"
    notes = [
        f"Log-Mel features of each clip's first {found['seconds']} s. Probes are tested on "
        "recordings that they were not fitted on. The verdict is a rule of thumb: train with and "
        "without RFN to know."
    ]
    if found["confounding"] is None:
        notes.append(
            "With no utt2label, or too few recordings a class, differences between classes count "
            "as the domains'."
        )
    if found["left_out"]:
        notes.append(f"Domains left out as too small: {some_of(found['left_out'], 8)}.")
    grids = [_domains(found), _probes(found)]
    document = Document(
        "Diagnosis of domain shift", corpus, command, grids, notes, [], conclusion(found)
    )
    offsets = (
        "On the right, less the average clip and with the classes held equal. Parallel lines "
        "differ only in level."
    )
    across = (
        "Probes on the frequency statistics after RFN, seen through a little noise. λ = 1 removes "
        "only the level, and λ = 0 the whole mean spectrum. A good λ loses more of the domain than "
        "of the class."
    )
    with styled():
        pictures = [
            Picture("spectra", "Mean spectrum of each domain", offsets, _spectra(found)),
            Picture("relaxations", "Domain and class across λ", across, _across(found)),
        ]
    return as_html(document, pictures)


def _rms(values: Any) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def _describe(found: Diagnosis, name: str) -> tuple[float, float, str]:
    """A domain's offset as a level, a colouration, and where that is largest."""
    offset, hertz = np.array(found["domains"][name]["offset_db"]), np.array(found["hertz"])
    shape = offset - offset.mean()
    sizes = {
        text: _rms(shape[(low <= hertz) & (hertz < high)]) for text, (low, high) in RANGES.items()
    }
    return offset.mean(), _rms(shape), max(sizes, key=sizes.__getitem__)


def _domains(found: Diagnosis) -> Grid:
    cells = [["Domain", "Shape differs most", "Clips", "Level (dB)", "Shape (dB, RMS)"]]
    for name, own in found["domains"].items():
        level, shape, where = _describe(found, name)
        cells.append([name, where, f"{own['clips']:,}", f"{level:+z.1f}", f"{shape:.1f}"])
    return Grid("How each domain differs from the average clip", cells)


def _probes(found: Diagnosis) -> Grid:
    cells = [
        ["Target", "Statistics", "Accuracy (%)", "Chance (%)", "Information (nats)", "At most"]
    ]
    for one in found["probes"]:
        figures = [f"{one[key]:.1f}" for key in ("accuracy", "chance")]
        figures += [f"{one[key]:z.2f}" for key in ("information", "entropy")]
        cells.append([one["target"].capitalize(), STATISTICS[one["axis"]], *figures])
    return Grid("What each kind of statistic tells", cells)


def _spectra(found: Diagnosis) -> Figure:
    figure = Figure(figsize=(9.5, 3.8), layout="constrained")
    panels = {"spectrum_db": "Level (dB)", "offset_db": "Offset (dB)"}
    for axes, (key, label) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        domains = enumerate(found["domains"].values())
        lines = [axes.plot(found["hertz"], own[key], **line_style(n))[0] for n, own in domains]
        axes.set(xscale="log", xlabel="Frequency (Hz)", ylabel=label)
        axes.set_xticks([50, 200, 1000, 4000], ["50", "200", "1,000", "4,000"])
    names = [shortened(name, 20) for name in found["domains"]]
    figure.legend(lines, names, loc="outside right center", frameon=False, fontsize=8)
    return figure


def _across(found: Diagnosis) -> Figure:
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    for plain in (one for one in found["probes"] if one["axis"] == "frequency"):
        target = plain["target"]
        own = [one for one in found["across_relaxations"] if one["target"] == target]
        colour = UNSEEN if target == "domain" else SEEN
        shares = [100 * one["information"] / one["entropy"] for one in own]
        axes.plot(
            [one["relaxation"] for one in own],
            shares,
            "o-",
            color=colour,
            label=target.capitalize(),
        )
        before = 100 * plain["information"] / plain["entropy"]
        axes.axhline(before, color=colour, ls=":", label=f"{target.capitalize()}, without RFN")
    axes.axhline(0, color=INK, lw=0.6)
    axes.set(xlabel="λ", ylabel="Information (% of the entropy)")
    figure.legend(loc="outside right center", frameon=False)
    return figure
