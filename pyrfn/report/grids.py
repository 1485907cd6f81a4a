"""A report's tables as text cells. Each is narrow enough for a terminal and a page."""

import re

import numpy as np

from pyrfn.report.data import Row
from pyrfn.report.document import Grid
from pyrfn.report.statistics import Difference, Spread
from pyrfn.report.summary import RowSummary, Summary

ABSENT = "–"
PERCENTILES = {"Worst": 0, "10%": 10, "25%": 25, "Median": 50, "75%": 75, "Best": 100}
DCASE_BYTES, DCASE_MACS = 128_000, 30_000_000
DCASE_CORPORA = ("tau2020", "dcase2021", "tau2022")
PAPER_MARK = " (paper)"
PRECISIONS = {"float32": 4, "float16": 2, "int8": 1}  # in bytes


def grids(summary: Summary) -> list[Grid]:
    wanted = [
        (_by_speaker_count, summary.speaker_counts),
        (_by_domain, summary.shows_domains and summary.domains),
        (_overall, True),
        (_limits, summary.report.corpus in DCASE_CORPORA and any(map(_dcase_macs, summary.rows))),
        (_choices, summary.report.tuning),
    ]
    return [make(summary) for make, applies in wanted if applies]


def further_grids(summary: Summary) -> list[Grid]:
    wanted = [
        (_hardest, any(one.worst or one.unseen_gain for one in summary.rows)),
        (_over_domains, summary.shows_spread and summary.domains),
        (_folders, any(row.folder for row in summary.report.rows)),
    ]
    return [make(summary) for make, applies in wanted if applies]


def paper_grid(summary: Summary) -> Grid:
    """One table, as the papers lay theirs out, with the best of our figures in each column."""
    if summary.speaker_counts:
        grid = _by_speaker_count(summary)
    else:
        grid = _by_domain(summary, with_overall=True)
    ours = [n for n, line in enumerate(grid.cells) if n and not line[0].endswith(PAPER_MARK)]
    best, bold = min if summary.measure.lower_is_better else max, set()
    for column in range(grid.text_columns, len(grid.cells[0])):
        texts = {n: grid.cells[n][column].split()[0] for n in ours}
        figures = {n: float(text) for n, text in texts.items() if text != ABSENT}
        bold |= {(n, column) for n, one in figures.items() if one == best(figures.values())}
    return grid._replace(bold=frozenset(bold if ours[1:] else ()))


def _folders(summary: Summary) -> Grid:
    rows = ([*_names(summary, row), row.folder] for row in summary.report.rows)
    cells = [[*_heads(summary), "Folder"], *rows]
    return Grid("Where each row's runs are", cells, len(cells[0]))


def _by_speaker_count(summary: Summary) -> Grid:
    def ours(one: RowSummary | None) -> str:
        if one is None:
            return ABSENT
        return with_std(one.groups.get("overall")) + _shortfall(summary, one.row)

    counts = summary.speaker_counts
    cells = [["Method", "Backbone", *map(str, counts)]]
    for line in summary.series():
        row = next(iter(line.values())).row
        cells.append([row.label, row.marked_backbone, *(ours(line.get(count)) for count in counts)])
        if theirs := {n: _paper_overall(one.row) for n, one in line.items() if one.row.paper}:
            cells.append([*_paper_names(row), *(theirs.get(count, ABSENT) for count in counts)])
    return Grid(
        f"{summary.measure.heading} (%) by number of training speakers on {summary.tested_on}",
        cells,
    )


def _by_domain(summary: Summary, with_overall: bool = False) -> Grid:
    names = summary.domains if summary.shows_domains else []
    marked = () if summary.report.in_turn else summary.unseen
    heads = [name + "*" * (name in marked) for name in names]
    cells = [["Method", "Backbone", *heads, *["Overall"] * with_overall]]
    for one in summary.rows:
        row, means = one.row, {name: value.mean for name, value in one.domains.items()}
        cells.append([
            row.label + _shortfall(summary, row), row.marked_backbone,
            *(fixed(means.get(name)) for name in names),
            *[with_std(one.groups.get("overall"))] * with_overall,
        ])  # fmt: skip
        if row.paper and (row.paper.domains or with_overall):
            theirs = (fixed(row.paper.domains.get(name)) for name in names)
            cells.append([*_paper_names(row), *theirs, *[_paper_overall(row)] * with_overall])
    by = " by domain" * bool(names)
    return Grid(f"{summary.measure.heading} (%){by} on {summary.tested_on}", cells)


def _overall(summary: Summary) -> Grid:
    names = {"overall": "Left out"} if summary.report.in_turn else {}
    groups = [names.get(group, group.capitalize()) for group in summary.groups]
    companion = summary.measure.companion_heading
    cells = [[*_heads(summary), "Params", "MACs", "Seeds", *groups, "Δ [95%]", companion]]
    for one in summary.rows:
        row = one.row
        cells.append([
            *_names(summary, row), _count(one.parameters), _count(one.macs), _seeds(summary, row),
            *(with_std(one.groups.get(group)) for group in summary.groups),
            _gain(summary, row, one.gain),
            fixed(one.companion.mean if one.companion else None, 3),
        ])  # fmt: skip
        if (paper := row.paper) and paper.overall is not None and not summary.speaker_counts:
            theirs = {"seen": fixed(paper.seen), "unseen": fixed(paper.unseen)}
            figures = [theirs.get(group) or _paper_overall(row) for group in summary.groups]
            cells.append([*_paper_names(row), "", "", "", *figures, "", ""])
    if control := summary.control:
        cells.append(["Control", *[""] * (len(cells[0]) - 4), fixed(control[1]), "", ""])
    return Grid(f"{summary.measure.heading} (%) on {summary.tested_on}", cells)


def _hardest(summary: Summary) -> Grid:
    unseen = any(one.unseen_gain for one in summary.rows)
    worst = any(one.worst for one in summary.rows)
    kind = "new" if "adapted" in summary.groups else "unseen"
    heads = [*[f"{kind.capitalize()} Δ [95%]"] * unseen, *["Worst domain", "Worst Δ [95%]"] * worst]
    cells = [[*_heads(summary), *heads]]
    for one in summary.rows:
        cells.append([
            *_names(summary, one.row),
            *[_gain(summary, one.row, one.unseen_gain)] * unseen,
            *[with_std(one.worst), _gain(summary, one.row, one.worst_gain)] * worst,
        ])  # fmt: skip
    parts = [f"the {kind} domains"] * unseen + ["each run's worst domain"] * worst
    return Grid(f"{summary.measure.heading} (%) on {' and on '.join(parts)}", cells)


def _limits(summary: Summary) -> Grid:
    cells = [[*_heads(summary), "Parameters", "MACs for 1 s", "Within the limits"]]
    for one in summary.rows:
        if (macs := _dcase_macs(one)) and (parameters := one.parameters):
            verdict = dcase_verdict(parameters, macs)
            cells.append([*_names(summary, one.row), f"{parameters:,}", f"{macs:,}", verdict])
    return Grid(f"Against DCASE's limits of {DCASE_BYTES:,} bytes and {DCASE_MACS:,} MACs", cells)


def _dcase_macs(one: RowSummary) -> int | None:
    trainings = (own for run in one.row.runs.values() for own in run.trainings())
    return next((own.results.get("dcase_macs") for own in trainings), None)


def dcase_verdict(parameters: int, macs: int) -> str:
    fitting = [name for name, size in PRECISIONS.items() if parameters * size <= DCASE_BYTES]
    faults = ["parameters"] * (not fitting) + ["MACs"] * (macs > DCASE_MACS)
    return f"no: too many {' and '.join(faults)}" if faults else f"yes, in {fitting[0]}"


def _choices(summary: Summary) -> Grid:
    in_turn = summary.report.in_turn
    cells = [["Method", *["Left out"] * in_turn, "Chosen settings", "Trial", "Figure"]]
    for row in summary.report.rows:
        for best in (trial for trial in row.trials if trial.chosen):
            count = sum(trial.left_out == best.left_out for trial in row.trials)
            settings = re.sub(r"\b(train|methods)\.", "", best.settings) or "as configured"
            cells.append([
                summary.name_of(row), *[str(best.left_out)] * in_turn, settings,
                f"{best.number} of {count}", fixed(best.figure),
            ])  # fmt: skip
    caption = f"The settings that tuning chose, and their {summary.measure.noun} (%) in the trial"
    return Grid(caption, cells, 2 + in_turn)


def _gain(summary: Summary, row: Row, gain: Difference | None) -> str:
    is_baseline = row is summary.report.rows[row.baseline]
    return "baseline" if is_baseline else interval(gain, summary.measure.lower_is_better)


def _over_domains(summary: Summary) -> Grid:
    cells, most = [[*_heads(summary), *PERCENTILES]], 0
    for one in summary.rows:
        if means := one.real_domain_means():
            label, *names = _names(summary, one.row)
            figures = [*map(fixed, np.percentile(means, list(PERCENTILES.values())))]
            if summary.measure.lower_is_better:
                figures[0], figures[-1] = figures[-1], figures[0]
            cells.append([label + _shortfall(summary, one.row), *names, *figures])
            most = max(most, len(means))
    subject = f"the {most} {summary.test_set} {summary.domain_noun} of {summary.report.corpus}"
    caption = f"Spread of {summary.measure.noun} (%) over {subject}, each averaged over the seeds"
    return Grid(caption, cells)


def _heads(summary: Summary) -> list[str]:
    return ["Method", "Backbone", *(["Speakers"] if summary.speaker_counts else [])]


def _names(summary: Summary, row: Row) -> list[str]:
    speakers = [str(row.num_speakers or "all")] if summary.speaker_counts else []
    return [row.label, row.marked_backbone, *speakers]


def _paper_names(row: Row) -> list[str]:
    return [row.label + PAPER_MARK, row.backbone]


def _paper_overall(row: Row) -> str:
    if row.paper is None or row.paper.overall is None:
        return ABSENT
    return with_std(Spread(row.paper.overall, row.paper.std))


def _seeds(summary: Summary, row: Row) -> str:
    return f"{len(row.runs)} of {len(summary.report.seeds)}" if row.failures else str(len(row.runs))


def _shortfall(summary: Summary, row: Row) -> str:
    return f" ({_seeds(summary, row)} seeds)" if row.failures else ""


def fixed(value: float | None, decimals: int = 1) -> str:
    return ABSENT if value is None else f"{value:.{decimals}f}"


def with_std(value: Spread | None) -> str:
    if value is None:
        return ABSENT
    return fixed(value.mean) + ("" if value.std is None else f" ± {fixed(value.std)}")


def interval(gain: Difference | None, lower_is_better: bool) -> str:
    if gain is None:
        return ABSENT
    bounds = gain.bounds()
    span = "[{:+z.1f}, {:+z.1f}]".format(*bounds) if bounds else ""
    return f"{gain.mean:+z.1f} {span} {gain.verdict(lower_is_better)}".rstrip()


def _count(number: int | None) -> str:
    """Three significant figures or so, as papers give them: 8.1k, 315k, 19.4M."""
    if number is None:
        return ABSENT
    for size, suffix in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.{0 if number >= 100 * size else 1}f}{suffix}"
    return str(number)
