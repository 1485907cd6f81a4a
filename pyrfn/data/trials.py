"""Trial lists and score files. They are joined by their ids, never by the order of their lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyrfn.data.columns import Origin, Words, read_columns, write_columns
from pyrfn.data.keys import positions
from pyrfn.data.score_layouts import LABELS, TARGET, find_layout
from pyrfn.errors import UserError

TRIALS, ENROLMENT_MAP = "trials", "enroll.map"  # in a data directory
TRIAL_FORMS = "'enrol test target|nontarget', 'enrol test 1|0' or '1|0 enrol test'"
MAX_SCORE_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Pairs:
    """Distinct pairs of an enrolment id and a test id."""

    enrol: Words
    test: Words
    origin: Origin = field(default=Origin(), kw_only=True)

    def __len__(self) -> int:
        return len(self.enrol.codes)

    def name(self, row: int) -> str:
        return f"'{self.enrol.at(row)} {self.test.at(row)}'"

    def cells(self) -> NDArray[np.int64]:
        """Each pair's index in the flattened matrix of enrolments × tests."""
        return self.enrol.codes.astype(np.int64) * len(self.test.names) + self.test.codes

    def _refuse_repeats(self, values: np.ndarray | None, noun: str) -> None:
        ordered = np.sort(self.cells())
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            first, second = map(int, np.flatnonzero(self.cells() == repeated[0])[:2])
            differ = values is not None and values[first] != values[second]
            kind, remedy = ("conflicting", "keep one") if differ else ("duplicate", "use sort -u")
            raise UserError(
                f"{self.origin.place(second)}: {kind} {noun} {self.name(second)}, also on line "
                f"{self.origin.line(first)} ({len(repeated):,} repeated in all); {remedy}"
            )


@dataclass(frozen=True, eq=False)
class Trials(Pairs):
    labels: NDArray[np.bool_] | None = None  # true for a target; a list to score needs none

    @classmethod
    def of(cls, rows: Iterable[tuple[str, str, bool]]) -> Self:
        enrol, test, labels = zip(*rows, strict=True)
        trials = cls(Words.of(enrol), Words.of(test), np.array(labels, dtype=bool))
        trials._refuse_repeats(trials.labels, "trial")
        return trials

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """A list in Kaldi's, CN-Celeb's or VoxCeleb's form, or of bare `enrol test` lines."""
        columns, _, origin = read_columns(Path(path), range(2, 4), TRIAL_FORMS)
        labels = None
        if len(columns) == 3:
            labels = _labels(columns.pop(_label_column(columns, origin)), origin)
        trials = cls(columns[0], columns[1], labels, origin=origin)
        trials._refuse_repeats(labels, "trial")
        return trials

    def write(self, path: str | Path) -> None:
        """In Kaldi's form."""
        columns = [self.enrol, self.test]
        if self.labels is not None:
            columns.append(Words(["nontarget", "target"], self.labels.astype(np.int32)))
        write_columns(Path(path), columns)

    def subset(self, rows: np.ndarray) -> Self:
        labels = None if self.labels is None else self.labels[rows]
        origin = Origin(f"a part of {self.origin.name}")
        return type(self)(self.enrol.subset(rows), self.test.subset(rows), labels, origin=origin)

    @property
    def is_target(self) -> NDArray[np.bool_]:
        """The labels, which must be of both kinds."""
        if self.labels is None:
            raise UserError(f"{self.origin.name}: has no labels; write {TRIAL_FORMS}")
        if self.labels.all() or not self.labels.any():
            kind = "non-target" if self.labels.any() else "target"
            raise UserError(f"{self.origin.name}: has no {kind} trials, and both kinds are needed")
        return self.labels


@dataclass(frozen=True, eq=False)
class Scores(Pairs):
    values: NDArray[np.float64]  # higher means the same speaker

    @classmethod
    def of(cls, rows: Iterable[tuple[str, str, float]]) -> Self:
        enrol, test, values = zip(*rows, strict=True)
        scores = cls(Words.of(enrol), Words.of(test), np.array(values, dtype=np.float64))
        scores._refuse_repeats(scores.values, "score for")
        return scores

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Lines of `enrol test score`, or in SpeechBrain's, WeSpeaker's or VoxSRC's layout."""
        widths, form = range(3, MAX_SCORE_COLUMNS + 1), "'enrol test score'"
        (enrol, test), values, origin = read_columns(Path(path), widths, form, find_layout)
        scores = cls(enrol, test, values, origin=origin)
        scores._refuse_repeats(values, "score for")
        return scores

    def write(self, path: str | Path) -> None:
        write_columns(Path(path), [self.enrol, self.test], self.values)

    def subset(self, rows: np.ndarray) -> Self:
        origin = Origin(f"a part of {self.origin.name}")
        columns = self.enrol.subset(rows), self.test.subset(rows), self.values[rows]
        return type(self)(*columns, origin=origin)

    def with_values(self, values: NDArray[np.float64]) -> Self:
        return type(self)(self.enrol, self.test, values, origin=self.origin)

    def for_pairs(self, wanted: Pairs) -> NDArray[np.float64]:
        """The score of each wanted pair, in its order. Scores of other pairs are left aside."""
        enrol = positions(wanted.enrol.names, self.enrol.names)[wanted.enrol.codes]
        test = positions(wanted.test.names, self.test.names)[wanted.test.codes]
        asked = np.where((enrol < 0) | (test < 0), -1, enrol * len(self.test.names) + test)
        cells = self.cells()
        if np.array_equal(asked, cells):
            return self.values
        # Both sides sorted, since a search in random order misses the cache at every step.
        order, asked_order = np.argsort(cells), np.argsort(asked)
        rows = np.empty_like(asked_order)
        rows[asked_order] = order.take(cells[order].searchsorted(asked[asked_order]), mode="clip")
        if len(missing := np.flatnonzero(cells[rows] != asked)):
            first = int(missing[0])
            raise UserError(
                f"{self.origin.name}: has no score for {len(missing):,} of the {len(wanted):,} "
                f"trials, the first being {wanted.name(first)} ({wanted.origin.place(first)}); "
                "score the whole list"
            )
        return self.values[rows]


def _is_label(word: str) -> bool:
    return word.lower() in LABELS


def _label_column(columns: list[Words], origin: Origin) -> int:
    first, _, last = columns
    if {*first.names, *last.names} <= {"0", "1"}:
        raise UserError(
            f"{origin.name}: the label could be the first column or the last; "
            "write 'enrol test target|nontarget'"
        )
    if all(map(_is_label, last.names)):
        return 2
    # A faulty list goes by its first line, so that the message points to the odd one.
    leads = all(map(_is_label, first.names)) or _is_label(first.at(0)) > _is_label(last.at(0))
    return 0 if leads else 2


def _labels(column: Words, origin: Origin) -> NDArray[np.bool_]:
    known = np.array([_is_label(name) for name in column.names])[column.codes]
    if not known.all():
        row = int(np.argmin(known))
        raise UserError(
            f"{origin.place(row)}: '{column.at(row)}' is not a label; write {TRIAL_FORMS}"
        )
    return np.array([name.lower() in TARGET for name in column.names])[column.codes]


def all_pairs(enrolments: Mapping[str, str], tests: Mapping[str, str]) -> Trials:
    """Every enrolment against every test. Both give each id's speaker."""
    rows, columns = np.indices((len(enrolments), len(tests)), np.int32).reshape(2, -1)
    is_target = np.equal.outer(list(enrolments.values()), list(tests.values())).ravel()
    return Trials(Words(list(enrolments), rows), Words(list(tests), columns), is_target)
