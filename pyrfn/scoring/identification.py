"""Choosing among enrolled speakers: by the cosine or by R-Norm, with a threshold for strangers."""

from functools import cached_property

import numpy as np

from pyrfn.scoring.backends import row_blocks
from pyrfn.scoring.rnorm.config import RNormConfig
from pyrfn.scoring.rnorm.regression import Development, Regression
from pyrfn.scoring.rnorm.selection import Choice, choose
from pyrfn.settings import Settings

STRANGERS_PASSED = 5.0  # in percent
DRAWS, SURENESS = 200, 0.8  # of the speakers; in this share of them, the threshold must be enough
MOST_TRIED = 1000  # clips that stand in for strangers
JOINED = 3  # clips that stand for one stranger; chosen on dev-clean, with recordings of over 10 s
FEWEST_CLIPS = 5  # of each speaker, for R-Norm: one in three is held out, and three must be left
RNORM_SPEAKERS = range(3, 501)
MOST_PROBES = 2000


class Contest(Settings):
    """How many held-out enrolment clips each way of scoring gave to the wrong speaker."""

    clips: int
    cosine_errors: int
    rnorm_errors: int


class Voices:
    """Enrolled clips. A speaker's model is the mean direction of their clips.

    Args:
        clips: (clips, size), each of unit length.
        labels: each clip's speaker, from 0 up with none missing.
    """

    def __init__(self, clips: np.ndarray, labels: np.ndarray, rnorm: Choice | None = None) -> None:
        self.clips, self.labels, self.rnorm = clips, labels, rnorm
        self.counts = np.bincount(labels)
        self._starts = self.counts.cumsum() - self.counts
        self._sums = np.add.reduceat(clips[labels.argsort(kind="stable")], self._starts)
        self.models = _unit(self._sums)

    def best(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The speaker of each of (probes, size), and the cosine with that speaker's model."""
        cosines = ranks = probes @ self.models.T
        if self.rnorm:
            inputs, ranks = self._regression(cosines.astype(np.float64))
            if self.rnorm.competition:
                ranks = self.rnorm.competition(inputs, ranks)
        chosen = ranks.argmax(1)
        return chosen, cosines[np.arange(len(probes)), chosen]

    def threshold(self, percent: float = STRANGERS_PASSED) -> float:
        """Each clip stands for a stranger to the other speakers.

        A long recording scores higher than a short one, so the clip is joined to more of its
        speaker's. A speaker's clips score alike, so the speakers are drawn again to see how far to
        trust the share that passes.
        """
        chance = np.random.default_rng(0)
        rows = chance.permutation(len(self.clips))[:MOST_TRIED]
        own, by_speaker = self.labels[rows, None], self.labels.argsort(kind="stable")
        ranks = (self._ranks()[rows, None] + np.arange(JOINED)) % self.counts[own]
        joined = _unit(self.clips[by_speaker[self._starts[own] + ranks]].sum(1))
        strangers = np.empty(len(rows))
        for block in row_blocks(len(rows), len(self.models)):
            scores = joined[block] @ self.models.T
            scores[np.arange(len(scores)), self.labels[rows[block]]] = -1
            strangers[block] = scores.max(1)
        order = strangers.argsort()[::-1]
        _, speakers, sizes = np.unique(
            self.labels[rows][order], return_inverse=True, return_counts=True
        )
        copies = chance.multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), DRAWS)
        passed = 100 * (copies / sizes / len(sizes))[:, speakers].cumsum(1)  # (draws, clips)
        limit = np.quantile(strangers[order][(passed > percent).argmax(1)], SURENESS)
        # The closest two of n speakers show a share of about 2 / n. Past that, the tail is taken
        # to fall exponentially.
        tail = strangers[order][: len(rows) // 4 + 1]
        beyond = max(np.log(200 / (len(sizes) + 1) / percent), 0)
        return float(np.nextafter(limit + beyond * (tail.mean() - tail[-1]), np.inf))

    def contest(self) -> Contest | None:
        """None where R-Norm has too little to learn from, or nothing to mend."""
        if len(self.counts) not in RNORM_SPEAKERS or self.counts.min() < FEWEST_CLIPS:
            return None
        tested = 3 * self._ranks() >= 2 * self.counts[self.labels]  # the last third of each
        rest = Voices(self.clips[~tested], self.labels[~tested])
        clips, labels = self.clips[tested][:MOST_PROBES], self.labels[tested][:MOST_PROBES]
        if not (cosine := int((rest.best(clips)[0] != labels).sum())):
            return None
        rnorm = int((rest.with_rnorm().best(clips)[0] != labels).sum())
        return Contest(clips=len(labels), cosine_errors=cosine, rnorm_errors=rnorm)

    def with_rnorm(self) -> "Voices":
        return Voices(self.clips, self.labels, choose(RNormConfig(), self._development(), None))

    @cached_property
    def _regression(self) -> Regression:
        assert self.rnorm
        return Regression(self.rnorm.config, self._development())

    def _development(self) -> Development:
        rows = np.flatnonzero(self._ranks() < MOST_PROBES // len(self.counts))
        return Development(self._held_out(rows).astype(np.float64), self.labels[rows])

    def _held_out(self, rows: np.ndarray) -> np.ndarray:
        """These clips against every speaker, each left out of its own speaker's model."""
        clips, labels = self.clips[rows], self.labels[rows]
        scores = clips @ self.models.T
        scores[np.arange(len(rows)), labels] = (clips * _unit(self._sums[labels] - clips)).sum(1)
        return scores

    def _ranks(self) -> np.ndarray:
        """Each clip's place among its speaker's."""
        return self.labels.argsort(kind="stable").argsort() - self._starts[self.labels]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
