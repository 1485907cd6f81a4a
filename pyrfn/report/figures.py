"""The RFN paper's three figures. Each is drawn from flat records, which are also its CSV."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pyrfn.files import write_file
from pyrfn.report.formats import FORMAT_VERSION, csv_text
from pyrfn.report.plots import shortened
from pyrfn.report.statistics import spread
from pyrfn.report.style import INK, styled, write_figure

Record = dict[str, Any]

HEADINGS = {
    1: "Figure 1: what instance statistics tell of the domain and the class",
    2: "Figure 2: t-SNE of instance statistics, by domain",
    3: "Figure 3: the degree of relaxation",
}
MEASURES = {"information": "information (nats)", "accuracy": "accuracy (%)"}
MARKERS = "os^Dv"


def write_paper_figure(number: int, records: Sequence[Record], source: str, stem: Path) -> None:
    """`<stem>.png`, `.pdf` and `.csv`. `source` names the corpus."""
    with styled():
        figure = {1: _information, 2: _maps, 3: _relaxations}[number](records)
        seeds = sorted({one["seed"] for one in records})
        bars = "Mean and standard deviation over seeds" if seeds[1:] else "Seed"
        caption = f"{shortened(source, 160)}. {bars} {', '.join(map(str, seeds))}."
        caption = textwrap.fill(caption, int(14 * figure.get_figwidth()))
        figure.suptitle(caption, fontsize=9)
    for suffix in ("png", "pdf"):
        write_figure(figure, stem.with_name(f"{stem.name}.{suffix}"))
    lines = [{"corpus": source, **one, "format_version": FORMAT_VERSION} for one in records]
    write_file(stem.with_name(f"{stem.name}.csv"), csv_text(lines))


def grouped(records: Iterable[Record], key: str) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[record[key]].append(record)
    return groups


def _error_bars(axes: Axes, records: list[Record], x: str, y: str, index: int) -> Any:
    points = {
        at: spread([one[y] for one in own]) for at, own in sorted(grouped(records, x).items())
    }
    means, errors = [p.mean for p in points.values()], [p.std or 0 for p in points.values()]
    marker = MARKERS[index % len(MARKERS)]
    return axes.errorbar(list(points), means, errors, marker=marker, ms=4, lw=1.2, capsize=2)


def _information(records: Sequence[Record]) -> Figure:
    """A column of both measures for each model, and a row for each target."""
    models, targets = grouped(records, "model"), list(grouped(records, "target"))
    figure = Figure(figsize=(7.4, 0.6 + 4.3 * len(models)), layout="constrained")
    parts = figure.subfigures(len(models), 1, squeeze=False)[:, 0]
    for part, (model, own) in zip(parts, models.items(), strict=True):
        part.suptitle(shortened(model, 70), fontweight="bold", fontsize=10)
        grid = part.subplots(len(targets), len(MEASURES), sharex=True, squeeze=False)
        for row, target in zip(grid, targets, strict=True):
            by_axis = grouped(grouped(own, "target")[target], "axis")
            for axes, (measure, label) in zip(row, MEASURES.items(), strict=True):
                lines = [
                    _error_bars(axes, one, "stage", measure, n)
                    for n, one in enumerate(by_axis.values())
                ]
                chance = spread([one["chance"] for one in grouped(own, "target")[target]]).mean
                lines.append(
                    axes.axhline(chance if measure == "accuracy" else 0, color=INK, lw=0.8, ls=":")
                )
                stages = sorted(grouped(own, "stage"))
                axes.set_xticks(stages, [f"Stage {n}" if n else "Input" for n in stages])
                axes.set_ylabel(f"{target.capitalize()}\n{label}")
        names = [*(axis.capitalize() for axis in by_axis), "Chance"]
        part.legend(lines, names, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _maps(records: Sequence[Record]) -> Figure:
    models, domains = grouped(records, "model"), sorted(grouped(records, "domain"))
    figure = Figure(figsize=(7.6, 0.5 + 3.2 * len(models)), layout="constrained")
    grid = figure.subplots(len(models), 2, squeeze=False)
    for row, (model, own) in zip(grid, models.items(), strict=True):
        for axes, (axis, points) in zip(row, grouped(own, "axis").items(), strict=True):
            by_domain, dots = grouped(points, "domain"), []
            for n, name in enumerate(domains):
                x, y = ([one[key] for one in by_domain[name]] for key in "xy")
                marker = MARKERS[n // 10 % len(MARKERS)]
                dots.append(axes.scatter(x, y, 10, f"C{n % 10}", marker=marker, linewidths=0))
            place = f"stage {points[0]['stage']}" if points[0]["stage"] else "the input"
            axes.set_title(f"{shortened(model, 40)}\n{axis} statistics at {place}", fontsize=9)
            axes.set(xticks=[], yticks=[])
    names = [shortened(name, 16) for name in domains]
    figure.legend(dots, names, loc="outside right center", frameon=False, markerscale=2)
    return figure


def _relaxations(records: Sequence[Record]) -> Figure:
    models, groups = grouped(records, "model"), grouped(records, "group")
    figure = Figure(figsize=(max(3.6 * len(groups), 5.5), 3.8), layout="constrained")
    change = "EER less" if records[0]["metric"] == "eer" else "Accuracy less"
    row = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (group, own) in zip(row, groups.items(), strict=True):
        by_model = grouped(own, "model")
        lines = [
            _error_bars(axes, by_model[name], "relaxation", "change", n)
            for n, name in enumerate(models)
        ]
        axes.axhline(0, color=INK, lw=0.8, ls=":")
        axes.set(
            title=group.capitalize(),
            xlabel="λ (0 is IFN, and 1 is LN)",
            xticks=sorted(grouped(own, "relaxation")),
        )
    row[0].set_ylabel(f"{change} that at λ = 1 (points)")
    names = [shortened(name, 30) for name in models]
    figure.legend(lines, names, loc="outside lower center", ncols=3, frameon=False)
    return figure
