"""The impostor statistics that score normalisation needs, from embeddings or from score files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pyrfn.data.columns import Words
from pyrfn.data.keys import locate
from pyrfn.data.trials import Scores
from pyrfn.errors import UserError
from pyrfn.scoring.backends import (
    Backend,
    Cosine,
    Floats,
    progress,
    require_same_size,
    row_blocks,
    score,
)
from pyrfn.scoring.embeddings import Embeddings


class Moments(NamedTuple):
    """The mean and the population standard deviation of each id's cohort scores."""

    mean: Floats
    std: Floats

    def standardise(self, values: Floats, column: Words) -> Floats:
        if not (varied := self.std > 1e-12 * np.abs(self.mean)).all():
            raise UserError(
                f"the cohort scores of '{column.names[varied.argmin()]}' do not vary; "
                "give a cohort of several different speakers"
            )
        return (values - self.mean[column.codes]) / self.std[column.codes]


class Cohort(ABC):
    """`top` keeps only each id's highest scores; with fewer than that, all are kept."""

    @abstractmethod
    def of_enrolments(self, keys: Sequence[str], top: int | None = None) -> Moments:
        """Of each enrolled model against the cohort's utterances."""

    @abstractmethod
    def of_tests(self, keys: Sequence[str], top: int | None = None) -> Moments:
        """Of the cohort's models against each test utterance."""

    @abstractmethod
    def z_normalised(self) -> Self:
        """The same cohort with its own models z-normalised, as zt-norm needs them."""


@dataclass(frozen=True)
class EmbeddingCohort(Cohort):
    """Scores `members`, one for each cohort speaker, a block at a time."""

    members: Embeddings
    embeddings: Embeddings
    backend: Backend | None = None
    enrolments: Embeddings | None = None  # if they are not among `embeddings`
    own: Moments | None = None  # of each member against the others, in zt-norm

    def of_enrolments(self, keys: Sequence[str], top: int | None = None) -> Moments:
        return self._moments(self.enrolments or self.embeddings, keys, top, None)

    def of_tests(self, keys: Sequence[str], top: int | None = None) -> Moments:
        return self._moments(self.embeddings, keys, top, self.own)

    def z_normalised(self) -> Self:
        if len(self.members.keys) < 3:
            raise UserError(f"{self.members.source}: zt-norm needs a cohort of three or more")
        own = self._moments(self.members, self.members.keys, None, None, without_self=True)
        return replace(self, own=own)

    def require_source_of(self, scores: Scores) -> None:
        """Rescore a few trials: statistics from another back end would give nonsense, silently."""
        rows = np.linspace(0, len(scores) - 1, min(len(scores), 20)).astype(int).tolist()
        sample = Scores.of((scores.enrol.at(n), scores.test.at(n), scores.values[n]) for n in rows)
        again = score(sample, self.embeddings, self.backend, self.enrolments).values
        if not (close := np.isclose(sample.values, again, rtol=1e-3, atol=1e-3)).all():
            if np.allclose(sample.values, -again, rtol=1e-3, atol=1e-3):
                raise UserError(f"{scores.origin.name}: its scores are negated; change their sign")
            at = int(close.argmin())
            raise UserError(
                f"{scores.origin.place(rows[at])}: {sample.name(at)} scores "
                f"{sample.values[at]:.4g}, but {again[at]:.4g} from these embeddings; give the "
                "--mean, --plda, --crops or --enrol-map with which the list was scored"
            )

    def _moments(
        self,
        side: Embeddings,
        keys: Sequence[str],
        top: int | None,
        own: Moments | None,
        *,
        without_self: bool = False,
    ) -> Moments:
        require_same_size(self.members, side)
        backend, names = self.backend or Cosine(), self.members.keys
        cohort, rows = backend.prepared(self.members, names), backend.prepared(side, keys)
        moments = Moments(*np.empty((2, len(rows))))
        for block in progress(row_blocks(len(rows), len(cohort)), "scoring the cohort"):
            scores = backend.matrix(rows[block], cohort)
            if own:
                scores = own.standardise(scores, Words(names, np.arange(len(names), dtype="i4")))
            if without_self:
                others = ~np.eye(len(scores), len(cohort), k=block.start, dtype=bool)
                scores = scores[others].reshape(len(scores), -1)
            if top and top < len(cohort):
                scores.partition(-top, axis=1)
                scores = scores[:, -top:]
            moments.mean[block], moments.std[block] = scores.mean(1), scores.std(1)
        return moments


@dataclass(frozen=True)
class ScoreCohort(Cohort):
    """Any system's scores, each list with the model first. A method needs only some of them."""

    enrol_cohort: Scores | None = None
    cohort_test: Scores | None = None
    cohort_cohort: Scores | None = None
    utt2spk: Mapping[str, str] | None = None  # of the cohort; an id not in it is its own speaker

    def of_enrolments(self, keys: Sequence[str], top: int | None = None) -> Moments:
        scores = _given(self.enrol_cohort, "enrol-cohort")
        return _grouped(scores, scores.enrol, keys, top)

    def of_tests(self, keys: Sequence[str], top: int | None = None) -> Moments:
        scores = _given(self.cohort_test, "cohort-test")
        return _grouped(scores, scores.test, keys, top)

    def z_normalised(self) -> Self:
        own = _given(self.cohort_cohort, "cohort-cohort")
        tests = _given(self.cohort_test, "cohort-test")
        ids = [*own.enrol.names, *own.test.names]
        speakers = Words.of([(self.utt2spk or {}).get(key, key) for key in ids]).codes
        impostors = speakers[own.enrol.codes] != speakers[len(own.enrol.names) + own.test.codes]
        moments = _grouped(own, own.enrol, tests.enrol.names, None, impostors)
        normalised = tests.with_values(moments.standardise(tests.values, tests.enrol))
        return replace(self, cohort_test=normalised)


def _given(scores: Scores | None, option: str) -> Scores:
    if scores is None:
        raise UserError(f"this method needs --{option} scores, or else --embeddings and --cohort")
    return scores


def _grouped(
    scores: Scores,
    column: Words,
    keys: Sequence[str],
    top: int | None,
    kept: np.ndarray | slice = slice(None),
) -> Moments:
    wanted = locate(keys, column.names, f"{scores.origin.name}: has no cohort scores")
    groups, values, size = column.codes[kept], scores.values[kept], len(column.names)
    if top:
        order = np.lexsort((values, groups))
        groups, values = groups[order], values[order]
        highest = np.bincount(groups).cumsum()[groups] - np.arange(len(groups)) <= top
        groups, values = groups[highest], values[highest]
    counts = np.maximum(np.bincount(groups, minlength=size), 1)
    mean = np.bincount(groups, values, size) / counts
    variance = np.bincount(groups, (values - mean[groups]) ** 2, size) / counts
    return Moments(mean[wanted], np.sqrt(variance[wanted]))
