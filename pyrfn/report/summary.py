"""A report's figures, and the tables and notes that every format shows."""

from dataclasses import dataclass
from typing import NamedTuple

from pyrfn.errors import some_of
from pyrfn.report.data import Report, Row
from pyrfn.report.statistics import Difference, Spread, difference, spread

MAX_DOMAIN_COLUMNS = 16
GROUPS = ("seen", "unseen", "overall")
ABSENT = "–"


@dataclass(frozen=True)
class RowSummary:
    row: Row
    domains: dict[str, Spread]
    groups: dict[str, Spread]  # those of GROUPS that the row has
    log_loss: Spread | None
    gain: Difference | None  # None for a baseline
    parameters: int | None
    macs: int | None
    unseen_domains: set[str]


class Grid(NamedTuple):
    caption: str
    cells: list[list[str]]  # the header first
    text_columns: int  # the leading columns that hold names rather than numbers


class Summary:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.rows = [_summarise(row, report.rows[row.baseline]) for row in report.rows]
        self.unseen = set().union(*(row.unseen_domains for row in self.rows))
        names = {name for row in self.rows for name in row.domains}
        self.domains = sorted(names, key=lambda name: (name in self.unseen, name))
        self.groups = [group for group in GROUPS if any(group in row.groups for row in self.rows)]
        self.shows_domains = report.columns == "domains" and len(names) <= MAX_DOMAIN_COLUMNS

    @property
    def corpus(self) -> str:
        return f"{self.report.corpus} ({self.report.description})"

    def name_of(self, row: Row) -> str:
        """A row's label, with its backbone where the table has several."""
        several = len({other.backbone for other in self.report.rows}) > 1
        return f"{row.label}, {row.backbone}" if several else row.label

    def grids(self) -> list[Grid]:
        """The figures are split over narrow tables, so that each fits a terminal and a page."""
        grids = [self._by_domain()] if self.shows_domains and self.domains else []
        return [*grids, self._overall()]

    def notes(self) -> list[str]:
        seeds = self.report.seeds
        notes = [
            f"Mean ± standard deviation over seeds {', '.join(map(str, seeds))}."
            if len(seeds) > 1
            else f"One seed ({seeds[0]}), so the spread over seeds is unknown."
        ]
        if self.unseen:
            marked = " (*)" if self.shows_domains else ""
            notes.append(f"Unseen in training{marked}: {some_of(sorted(self.unseen), 8)}.")
        if gains := [row.gain for row in self.rows if row.gain]:
            lone = " (with one seed, recordings alone)" if any(g.seeds == 1 for g in gains) else ""
            notes.append(
                "Δ is overall accuracy above the baseline with the same backbone, with a paired "
                f"95% interval over seeds and test recordings{lone}."
            )
        if any(row.paper for row in self.report.rows):
            notes.append("Rows marked 'paper' are the paper's own figures, not measured here.")
        return notes

    def failures(self) -> list[str]:
        return [failure for row in self.report.rows for failure in row.failures]

    def _by_domain(self) -> Grid:
        marked = [name + "*" * (name in self.unseen) for name in self.domains]
        cells = [["Method", "Backbone", *marked]]
        for one in self.rows:
            row, means = one.row, {name: value.mean for name, value in one.domains.items()}
            cells.append(
                [self._label(row), row.backbone, *(_fixed(means.get(n)) for n in self.domains)]
            )
            if row.paper and row.paper.domains:
                theirs = [_fixed(row.paper.domains.get(name)) for name in self.domains]
                cells.append([f"{row.label} (paper)", row.backbone, *theirs])
        return Grid(f"Accuracy (%) by domain on {self.report.corpus}", cells, text_columns=2)

    def _overall(self) -> Grid:
        groups = [group.capitalize() for group in self.groups]
        cells = [["Method", "Backbone", "Params", "MACs", "Seeds", *groups, "Δ [95%]", "Log loss"]]
        for one in self.rows:
            row = one.row
            cells.append([
                row.label, row.backbone, _count(one.parameters), _count(one.macs), self._seeds(row),
                *(_with_std(one.groups.get(group)) for group in self.groups),
                "baseline" if row is self.report.rows[row.baseline] else _interval(one.gain),
                _fixed(one.log_loss.mean if one.log_loss else None, 3),
            ])  # fmt: skip
            if (paper := row.paper) and paper.overall is not None:
                theirs = {"seen": _fixed(paper.seen), "unseen": _fixed(paper.unseen)}
                theirs["overall"] = _with_std(Spread(paper.overall, paper.std))
                figures = [theirs[group] for group in self.groups]
                cells.append([f"{row.label} (paper)", row.backbone, "", "", "", *figures, "", ""])
        return Grid(f"Accuracy (%) on {self.report.corpus}", cells, text_columns=2)

    def _seeds(self, row: Row) -> str:
        return (
            f"{len(row.runs)} of {len(self.report.seeds)}" if row.failures else str(len(row.runs))
        )

    def _label(self, row: Row) -> str:
        return f"{row.label} ({self._seeds(row)} seeds)" if row.failures else row.label


def _summarise(row: Row, baseline: Row) -> RowSummary:
    results = [run.results for run in row.runs.values()]
    if not results:
        return RowSummary(row, {}, {}, None, None, None, None, set())
    first = results[0]
    return RowSummary(
        row,
        domains={name: spread([r["domains"][name] for r in results]) for name in first["domains"]},
        groups={name: spread([r[name] for r in results]) for name in GROUPS if name in first},
        log_loss=spread([r["log_loss"]["overall"] for r in results]),
        gain=None if row is baseline else difference(row, baseline),
        parameters=first["parameters"],
        macs=first["macs"],
        unseen_domains=first["domains"].keys() - first["seen_domains"],
    )


def _fixed(value: float | None, decimals: int = 1) -> str:
    return ABSENT if value is None else f"{value:.{decimals}f}"


def _with_std(value: Spread | None) -> str:
    if value is None:
        return ABSENT
    return _fixed(value.mean) + ("" if value.std is None else f" ± {_fixed(value.std)}")


def _interval(gain: Difference | None) -> str:
    if gain is None:
        return ABSENT
    if gain.half_width is None:
        return f"{gain.mean:+z.1f}"
    low, high = gain.mean - gain.half_width, gain.mean + gain.half_width
    return f"{gain.mean:+z.1f} [{low:+z.1f}, {high:+z.1f}]"


def _count(number: int | None) -> str:
    """Three significant figures or so, as papers give them: 8.1k, 315k, 19.4M."""
    if number is None:
        return ABSENT
    for size, suffix in ((10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.{0 if number >= 100 * size else 1}f}{suffix}"
    return str(number)
