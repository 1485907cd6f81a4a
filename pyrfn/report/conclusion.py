"""What a report opens with: which row is best, how sure that is, and what went wrong."""

from statistics import fmean

from matplotlib.figure import Figure

from pyrfn.errors import all_of, some_of
from pyrfn.report.control import unbeaten_control
from pyrfn.report.data import RunResult
from pyrfn.report.document import Picture
from pyrfn.report.plots import shortened
from pyrfn.report.statistics import difference
from pyrfn.report.style import INK, SEEN, styled
from pyrfn.report.summary import RowSummary, Summary

STILL_FALLING = 0.02  # of the first epoch's loss, between the last two fifths of training
DIVERGED = 0.25  # of that loss, by which the last lies above the lowest
ROWS_NAMED = 8


def conclusion(summary: Summary) -> list[str]:
    if not (rows := [one for one in summary.rows if one.groups]):
        return []
    return [*_best(summary, rows), *_faults(summary, rows)]


def _best(summary: Summary, rows: list[RowSummary]) -> list[str]:
    """It is compared with its baseline or, if it is one, with the next best on the same test."""
    measure, sign = summary.measure, 1 if summary.measure.lower_is_better else -1
    best, *others = sorted(rows, key=lambda one: sign * one.groups["overall"].mean)
    name, figure = summary.name_of(best.row), f"{best.groups['overall'].mean:.1f}%"
    intervals = [run.results.get("eer_interval") for run in best.row.runs.values()]
    if known := [one for one in intervals if one]:
        low, high = map(fmean, zip(*known, strict=True))
        figure += f" (95% interval over the speakers: {low:.1f} to {high:.1f})"
    if not others:
        return [f"The {measure.noun} of {name} is {figure}."]
    opening = f"The best row is {name}, whose {measure.noun} is {figure}."
    baseline = summary.report.rows[best.row.baseline]
    peers = [one.row for one in others if one.row.baseline == best.row.baseline]
    if not peers:
        return [opening]
    rival = peers[0] if baseline is best.row else baseline
    if not (gain := difference(best.row, rival)):
        return [opening]
    bounds = sorted(-sign * one for one in gain.bounds() or ())
    span = f" (95% interval: {bounds[0]:+z.1f} to {bounds[1]:+z.1f})" if bounds else ""
    if round(gain.mean, 1) == 0:
        return [opening, f"It ties with {summary.name_of(rival)}{span}."]
    if gain.verdict(measure.lower_is_better) == "better":
        sureness = "which is unlikely to be chance"
    elif gain.seeds == 1:
        sureness = "but one seed cannot show that this will repeat"
    else:
        sureness = "which may be chance"
    lead = f"{-sign * gain.mean:z.1f} points{span}"
    return [opening, f"It leads {summary.name_of(rival)} by {lead}, {sureness}."]


def _faults(summary: Summary, rows: list[RowSummary]) -> list[str]:
    found: dict[str, list[str]] = {}
    for row in (one.row for one in rows):
        runs = [one for run in row.runs.values() for one in run.trainings()]
        faults = [f for one in runs for f in (unbeaten_control(one.results), _course(one)) if f]
        for fault in dict.fromkeys(faults):
            count = faults.count(fault)
            share = f" ({count} of {len(runs)} runs)" * (count < len(runs))
            found.setdefault(fault, []).append(summary.name_of(row) + share)
    return [f"{_subject(names)} {fault}." for fault, names in found.items()]


def _subject(names: list[str]) -> str:
    if len(names) == 1:
        return f"The row {names[0]}"
    listed = all_of(names) if len(names) <= ROWS_NAMED else some_of(names, ROWS_NAMED)
    return f"Each of the rows {listed}"


def _course(run: RunResult) -> str | None:
    losses = run.losses[run.easier_epochs :]
    if len(losses) < 2:
        return None
    fifth = min(max(len(run.losses) // 5, 1), len(losses) // 2)
    before, last = fmean(losses[-2 * fifth : -fifth]), fmean(losses[-fifth:])
    if last - min(losses) > DIVERGED * abs(run.losses[0]):
        return "diverged: its loss ended far above its lowest, so lower train.learning_rate"
    if before - last > STILL_FALLING * abs(run.losses[0]):
        return "was still improving at its end, so more --epochs may change the result"
    return None


def ranking(summary: Summary) -> list[Picture]:
    rows, measure = [one for one in summary.rows if one.groups], summary.measure
    if not rows:
        return []
    with styled():
        figure = Figure(figsize=(7, min(1 + 0.25 * len(rows), 60)), layout="constrained")
        axes = figure.subplots()
        for at, one in enumerate(rows):
            mean, error = one.groups["overall"].mean, one.gain and one.gain.half_width
            axes.errorbar(mean, at, xerr=error, marker="o", color=SEEN, capsize=3)
        if control := summary.control:
            axes.axvline(control[1], color=INK, ls="--", lw=1)
        names = [shortened(summary.name_of(one.row), 45) for one in rows]
        axes.set_yticks(range(len(rows)), names)
        low, high = axes.get_xlim()
        axes.set(xlim=(max(low, -1), min(high, 101)), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel(f"{measure.heading} (%)")
        axes.set_title(shortened(summary.corpus, 65), loc="left")
    explanation = "Whiskers are the 95% interval of a row's difference from its baseline."
    explanation += " The dashed line is the control." * bool(control)
    return [Picture("ranking", f"{measure.heading} of each row", explanation, figure, leads=True)]
