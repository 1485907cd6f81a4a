"""Whether a table came out as its paper's did. Only rows that carry `paper` figures take part."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from pyrfn.errors import some_of
from pyrfn.report.data import Row
from pyrfn.report.document import Document, Grid
from pyrfn.report.grids import ABSENT, with_std
from pyrfn.report.statistics import Spread
from pyrfn.report.summary import RowSummary, Summary

TOLERANCE = 2  # in spreads
FEWEST_SEEDS = 3  # a standard deviation of two values says too little


def in_spreads(ours: Spread | None, theirs: Spread) -> float | None:
    """The difference of two means, over the root of the sum of their variances.

    Where the paper gives no standard deviation, it is taken to equal ours.
    """
    if ours is None or ours.std is None:
        return None
    unit = math.hypot(ours.std, ours.std if theirs.std is None else theirs.std)
    return (ours.mean - theirs.mean) / unit if unit else None


def distance(one: RowSummary) -> float | None:
    """Of a row's overall figure from the paper's, in spreads."""
    paper = one.row.paper
    if paper is None or paper.overall is None:
        return None
    return in_spreads(one.groups.get("overall"), Spread(paper.overall, paper.std))


class Judged(NamedTuple):
    row: Row
    ours: Spread
    theirs: Spread
    distance: float


class Reproduction:
    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._published = [
            (one, Spread(paper.overall, paper.std))
            for one in summary.rows
            if (paper := one.row.paper) and paper.overall is not None
        ]
        self._judged = [
            Judged(one.row, one.groups["overall"], theirs, far)
            for one, theirs in self._published
            if len(one.row.runs) >= FEWEST_SEEDS and (far := distance(one)) is not None
        ]
        self._far = [one for one in self._judged if abs(one.distance) > TOLERANCE]
        self._pairs = list(_ordered_pairs(self._judged))
        self._swapped = [(a, b) for a, b in self._pairs if a.ours.mean <= b.ours.mean]

    def verdict(self) -> str:
        """One line, or nothing where no row has the paper's figures."""
        if not self._published:
            return ""
        if not self._judged:
            return f"No verdict on reproduction: no row has {FEWEST_SEEDS} seeds and a spread."
        judged, pairs = len(self._judged), len(self._pairs)
        waiting = len(self._published) - judged
        if not self._far and not self._swapped:
            word = "Reproduced so far" if waiting else "Reproduced"
        elif not self._far or (pairs and not self._swapped):
            word = "Partly reproduced"
        else:
            word = "Not reproduced"
        facts = [
            f"{judged - len(self._far)} of {judged} rows within {TOLERANCE} spreads of the paper",
            f"{pairs - len(self._swapped)} of {pairs} pairs in its order"
            if pairs
            else "no order to check",
        ]
        if waiting:
            facts.append(f"{waiting} more not judged for lack of seeds")
        return f"{word}: {'; '.join(facts)}."

    def grids(self) -> list[Grid]:
        return [*self._overall(), *self._parts()] if self._published else []

    def notes(self) -> list[str]:
        if not self._published:
            return []
        notes = [
            "A spread is the root of the summed squares of our standard deviation and the paper's; "
            "where the paper gives none, ours stands in for it. The verdict rests on the overall "
            f"figures of rows with {FEWEST_SEEDS} seeds or more. Order is checked for the pairs of "
            f"rows that the paper sets over {TOLERANCE} spreads apart."
        ]
        if self._swapped:
            name = self._summary.name_of
            pairs = [f"[{name(a.row)}] > [{name(b.row)}]" for a, b in self._swapped]
            notes.append(f"True of the paper's figures and not of ours: {some_of(pairs, 6)}.")
        return notes

    def _overall(self) -> Iterator[Grid]:
        cells = [["Row", "Seeds", "Here", "Paper", "Difference", "In spreads", "Agrees"]]
        for one, theirs in self._published:
            ours, agrees = one.groups.get("overall"), ABSENT
            if any(one.row is judged.row for judged in self._judged):
                agrees = "no" if any(one.row is far.row for far in self._far) else "yes"
            cells.append([
                self._summary.name_of(one.row), str(len(one.row.runs)), with_std(ours),
                with_std(theirs), _signed(ours.mean - theirs.mean if ours else None),
                _signed(distance(one)), agrees,
            ])  # fmt: skip
        yield Grid(f"Overall {self._summary.measure.noun} (%) against the paper", cells, 1)

    def _parts(self) -> Iterator[Grid]:
        """The paper's other cells: its domains, and the seen and the unseen pooled."""
        rows = [(one, _parts_of(one)) for one, _ in self._published]
        names = list(dict.fromkeys(name for _, parts in rows for name in parts))
        cells = [
            [self._summary.name_of(one.row), *(_signed(parts.get(name)) for name in names)]
            for one, parts in rows
            if any(far is not None for far in parts.values())
        ]
        if cells:
            yield Grid("Difference from the paper, in spreads", [["Row", *names], *cells], 1)


def with_reproduction(document: Document, summary: Summary) -> Document:
    compared = Reproduction(summary)
    return document._replace(
        details=[*compared.grids(), *document.details],
        notes=[*document.notes, *compared.notes()],
        reproduction=compared.verdict(),
    )


def _parts_of(one: RowSummary) -> dict[str, float | None]:
    paper = one.row.paper
    assert paper
    parts = [(name, one.domains.get(name), theirs) for name, theirs in paper.domains.items()]
    for group, theirs in (("seen", paper.seen), ("unseen", paper.unseen)):
        if theirs is not None:
            parts.append((group.capitalize(), one.groups.get(group), theirs))
    return {name: in_spreads(ours, Spread(theirs, None)) for name, ours, theirs in parts}


def _ordered_pairs(rows: list[Judged]) -> Iterator[tuple[Judged, Judged]]:
    """Comparable rows that the paper tells apart, the one with its higher figure first."""
    for a, b in combinations(sorted(rows, key=lambda one: -one.theirs.mean), 2):
        alike = (a.row.backbone, a.row.num_speakers) == (b.row.backbone, b.row.num_speakers)
        unit = math.hypot(*(one.theirs.std or one.ours.std or 0 for one in (a, b)))
        if alike and a.theirs.mean - b.theirs.mean > TOLERANCE * unit:
            yield a, b


def _signed(value: float | None) -> str:
    return ABSENT if value is None else f"{value:+z.1f}"
