"""Plots that show every row at once."""

from matplotlib.figure import Figure

from pyrfn.report.detection import draw_det
from pyrfn.report.document import Picture
from pyrfn.report.plots import shortened
from pyrfn.report.style import INK, SEEN, styled
from pyrfn.report.summary import Summary

MARKERS = "osD^vP*X"


def overviews(summary: Summary) -> list[Picture]:
    """Those that this report has the figures for."""
    curves = (
        "speakers",
        "Accuracy against the number of training speakers",
        "Whiskers are the standard deviation over seeds.",
        speaker_curves,
    )
    boxes = (
        "spread",
        f"Spread over the {summary.test_set} {summary.domain_noun}",
        "Boxes hold the middle half, and whiskers reach the worst and the best.",
        domain_boxes,
    )
    wanted = [
        (curves, len(summary.speaker_counts) > 1 and summary.domains),
        (boxes, summary.shows_spread and summary.domains),
    ]
    if own := summary.measure.overview:
        wanted.append(((own[0], *own[1]), summary.groups))
    with styled():
        return [Picture(*one[:3], one[3](summary)) for one, applies in wanted if applies]


def det_curves(summary: Summary) -> Figure:
    figure = Figure(figsize=(7, 4.6), layout="constrained")
    axes = figure.subplots()
    rows = [one.row for one in summary.rows if one.row.runs]
    lines = draw_det(axes, [[run.curves for run in r.runs.values() if run.curves] for r in rows])
    axes.set_title(shortened(summary.corpus, 80), loc="left", fontsize=9)
    names = [shortened(summary.name_of(row), 30) for row in rows]
    figure.legend(lines, names, loc="outside right center", frameon=False)
    return figure


def speaker_curves(summary: Summary) -> Figure:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    handles, names = [], []
    for index, line in enumerate(summary.series()):
        points = {n: one.groups["overall"] for n, one in sorted(line.items()) if one.groups}
        means, errors = [p.mean for p in points.values()], [p.std or 0 for p in points.values()]
        marker = MARKERS[index % len(MARKERS)]
        drawn = axes.errorbar(list(points), means, errors, marker=marker, ms=4, lw=1)
        handles.append(drawn.lines[0])
        names.append(shortened(summary.series_of(next(iter(line.values())).row), 30))
    axes.set(xscale="log", xlabel="Training speakers", ylabel=f"{summary.measure.heading} (%)")
    axes.set_title(shortened(summary.corpus, 75), loc="left")
    axes.set_xticks(summary.speaker_counts, map(str, summary.speaker_counts))
    axes.minorticks_off()
    figure.legend(handles, names, loc="outside right center", frameon=False)
    return figure


def domain_boxes(summary: Summary) -> Figure:
    rows = [one for one in summary.rows if one.real_domain_means()]
    figure = Figure(figsize=(7, min(1 + 0.22 * len(rows), 60)), layout="constrained")
    axes = figure.subplots()
    if rows:
        axes.boxplot(
            [one.real_domain_means() for one in rows],
            tick_labels=[shortened(summary.name_of(one.row), 45) for one in rows],
            orientation="horizontal",
            whis=(0, 100),
            widths=0.6,
            patch_artist=True,
            boxprops={"facecolor": SEEN, "alpha": 0.5},
            medianprops={"color": INK},
        )
    axes.invert_yaxis()
    axes.set_xlim(-1, summary.measure.axis_top and summary.measure.axis_top + 1)
    axes.set_xlabel(
        f"{summary.measure.heading} (%) on each of the {summary.test_set} {summary.domain_noun}"
    )
    axes.set_title(shortened(summary.corpus, 65), loc="left")
    return figure
