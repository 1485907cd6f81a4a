"""A diagonal Gaussian mixture as a background model: EM, MAP adaptation and top-C scoring."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pyrfn.errors import UserError
from pyrfn.scoring.backends import Floats, row_blocks

VARIANCE_FLOOR = 0.1  # of the components' mean variance
LEAST_VARIANCE = 1e-10  # for a feature that never varies
LEAST_COUNT = 1e-3  # a component with fewer frames keeps its mean and variance


class Statistics(NamedTuple):
    """Sums over frames, weighted by each component's posterior. Those of several jobs add up."""

    counts: Floats  # (mixtures,)
    sums: Floats  # (mixtures, size)
    squares: Floats  # (mixtures, size)
    log_likelihood: Floats  # (1,)

    def plus(self, other: Self) -> Self:
        return type(self)(*map(np.add, self, other))


@dataclass(frozen=True, eq=False)
class Gmm:
    weights: Floats  # (mixtures,)
    means: Floats  # (mixtures, size)
    variances: Floats  # (mixtures, size)

    @classmethod
    def from_kmeans(cls, frames: np.ndarray, mixtures: int, seed: int) -> Self:
        """Each cluster's share, mean and variance."""
        from sklearn.cluster import KMeans  # slow to import

        if (distinct := len(np.unique(frames, axis=0))) < 2 * mixtures:
            raise UserError(
                f"{distinct:,} different frames are too few for {mixtures:,} mixtures; "
                "give more background audio, or lower ubm.mixtures"
            )
        mean, std = frames.mean(0, dtype="f8"), frames.std(0, dtype="f8") + LEAST_VARIANCE
        search = KMeans(mixtures, n_init=1, max_iter=20, random_state=seed)
        clusters = search.fit_predict((frames - mean) / std)
        sums, squares = np.zeros((2, mixtures, frames.shape[1]))
        np.add.at(sums, clusters, frames)
        np.add.at(squares, clusters, np.square(frames, dtype="f8"))
        counts = np.bincount(clusters, minlength=mixtures).astype("f8")
        flat = cls(counts, np.tile(mean, (mixtures, 1)), np.tile(std**2, (mixtures, 1)))
        return flat.updated(Statistics(counts, sums, squares, np.zeros(1)))

    def accumulate(self, utterances: Iterable[np.ndarray]) -> Statistics:
        """Only a block of frames is in memory at a time."""
        counts, total = np.zeros(len(self.weights)), np.zeros(1)
        moments = np.zeros((len(counts), 2 * self.means.shape[1]))
        for frames in utterances:
            for powers, joint in self._joint(frames, len(counts)):
                top = joint.max(1, keepdims=True)
                posteriors = np.exp(joint - top)
                evidence = posteriors.sum(1, keepdims=True)
                posteriors /= evidence
                counts += posteriors.sum(0)
                moments += posteriors.T @ powers
                total += (np.log(evidence) + top).sum()
        sums, squares = np.hsplit(moments, 2)
        return Statistics(counts, sums, squares, total)

    def updated(self, statistics: Statistics) -> Self:
        """EM's maximisation step."""
        counts = np.maximum(statistics.counts, LEAST_COUNT)[:, None]
        weights, used = counts[:, 0] / counts.sum(), counts > LEAST_COUNT
        means = np.where(used, statistics.sums / counts, self.means)
        variances = np.where(used, statistics.squares / counts - means**2, self.variances)
        floor = np.maximum(VARIANCE_FLOOR * weights @ variances, LEAST_VARIANCE)
        return type(self)(weights, means, np.maximum(variances, floor))

    def adapted_means(self, statistics: Statistics, relevance: float) -> Floats:
        """One pass of MAP, of the means alone."""
        return (statistics.sums + relevance * self.means) / (statistics.counts[:, None] + relevance)

    def scores(self, models: Floats, probes: Iterable[np.ndarray], top: int) -> Iterator[Floats]:
        """Each probe's mean log-likelihood ratio for each of `models`, (models, mixtures, size).

        A frame is scored on the `top` components that suit it best in this background model.
        """
        top = min(top, len(self.weights))
        # A model's component adds slope·x + offset to the background's log-likelihood.
        slopes = (models - self.means) / self.variances
        offsets = -np.einsum("mkd,mkd->km", slopes, models + self.means) / 2
        slopes = np.ascontiguousarray(slopes.transpose(1, 2, 0))  # (mixtures, size, models)
        for frames in probes:
            total = np.zeros(len(models))
            for powers, joint in self._joint(frames, max(top * len(models), len(self.weights))):
                best = np.argpartition(joint, -top, axis=1)[:, -top:]
                background = np.take_along_axis(joint, best, 1)  # (frames, top)
                adapted = offsets[best] + background[..., None]  # (frames, top, models)
                for component in np.unique(best):
                    rows, ranks = np.nonzero(best == component)
                    adapted[rows, ranks] += powers[rows, : frames.shape[1]] @ slopes[component]
                total += _log_sum_exp(adapted).sum(0) - _log_sum_exp(background).sum()
            yield total / len(frames)

    def _joint(self, frames: np.ndarray, width: int) -> Iterator[tuple[Floats, Floats]]:
        """By blocks: [x, x²], and the log of each component's weight times its density."""
        factors, constants = self._quadratic
        for block in row_blocks(len(frames), width):
            x = frames[block].astype("f8")
            powers = np.hstack([x, x**2])
            yield powers, powers @ factors + constants

    @cached_property
    def _quadratic(self) -> tuple[Floats, Floats]:
        factors = np.hstack([self.means, np.full_like(self.means, -0.5)]) / np.tile(
            self.variances, 2
        )
        spread = np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        return factors.T, np.log(self.weights) - spread.sum(1) / 2


def _log_sum_exp(values: Floats) -> Floats:
    """Over the second axis."""
    top = values.max(1)
    return np.log(np.exp(values - top[:, None]).sum(1)) + top
