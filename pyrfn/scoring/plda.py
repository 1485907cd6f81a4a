"""LDA, length normalisation and two-covariance PLDA."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pyrfn.data.array_files import load_arrays, save_arrays
from pyrfn.errors import UserError
from pyrfn.scoring.backends import (
    Backend,
    Floats,
    directions,
    require_size,
    require_vectors,
    row_blocks,
)
from pyrfn.scoring.embeddings import Embeddings

FORMAT_VERSION = 1
ITERATIONS = 50  # ten leave a bias of some percent where speakers have few utterances
# Directions with less than this share of the largest variance hold only rounding error.
RANK_TOLERANCE = 1e-9
WITHIN_FLOOR = 1e-6  # of the total variance, for directions in which no speaker varies


@dataclass(frozen=True, eq=False)
class Plda(Backend):
    """Scores are log-likelihood ratios of one speaker against two."""

    mean: Floats  # (size,)
    lda: Floats  # (size, dimension)
    centre: Floats  # (dimension,): the mean after length normalisation
    rotation: Floats  # (dimension, dimension): makes the covariance within speakers the identity
    between: Floats  # (dimension,): the variance between speakers after it

    @classmethod
    def fit(cls, embeddings: Embeddings, utt2spk: Mapping[str, str], lda_dim: int = 128) -> Self:
        """LDA keeps at most `lda_dim` directions, and fewer than there are speakers."""
        _, speakers = np.unique(embeddings.speakers(utt2spk), return_inverse=True)
        values, mean = embeddings.values, embeddings.mean()
        if (
            values.ndim != 2
            or not 2 <= speakers.max() + 1 < len(speakers)
            or not np.ptp(values, 0).any()
        ):
            raise UserError(
                f"{embeddings.source}: PLDA needs differing vectors from two speakers or more, "
                "with several from one speaker"
            )
        counts, means, total = _statistics(values, mean, speakers)
        _, axes = diagonalise((means.T * counts) @ means, total)
        lda = axes[:, ::-1][:, : min(lda_dim, len(counts) - 1)] * np.sqrt(len(values))

        blocks = row_blocks(*values.shape)
        reduced = np.concatenate([_reduce(values[block], mean, lda) for block in blocks])
        centre = reduced.mean(0)
        between, rotation = _two_covariances(*_statistics(reduced, centre, speakers))
        return cls(mean, lda, centre, rotation, between)

    def project(self, values: Floats) -> Floats:
        """(N, size) → (N, dimension + 1): the cross term's factor, then the vector's own term."""
        x, b = (self.reduce(values) - self.centre) @ self.rotation, self.between
        constant = np.sum(np.log1p(b) - np.log1p(2 * b) / 2)
        own = constant / 2 - x**2 @ (b**2 / ((1 + b) * (1 + 2 * b))) / 2
        return np.column_stack([x * np.sqrt(b / (1 + 2 * b)), own])

    def reduce(self, values: np.ndarray) -> Floats:
        """(N, size) → (N, dimension), after centring, LDA and length normalisation."""
        require_vectors(values)
        require_size(values, len(self.mean), "the PLDA model")
        return _reduce(values, self.mean, self.lda)

    def covariances(self) -> tuple[Floats, Floats]:
        """Within speakers and between them, of what `reduce` gives."""
        back = np.linalg.pinv(self.rotation)
        return back.T @ back, back.T * self.between @ back

    def matrix(self, left: Floats, right: Floats) -> Floats:
        return super().matrix(left[:, :-1], right[:, :-1]) + left[:, -1:] + right[:, -1]

    def pairs(self, left: Floats, right: Floats) -> Floats:
        return super().pairs(left[:, :-1], right[:, :-1]) + left[:, -1] + right[:, -1]

    def save(self, path: str | Path) -> None:
        save_arrays(Path(path), FORMAT_VERSION, vars(self))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with load_arrays(Path(path), FORMAT_VERSION, "pyrfn train-plda") as (arrays, _):
            return cls(**arrays)


def _reduce(values: np.ndarray, mean: Floats, lda: Floats) -> Floats:
    return directions((values - mean) @ lda)


def _statistics(
    values: np.ndarray, mean: Floats, speakers: np.ndarray
) -> tuple[np.ndarray, Floats, Floats]:
    """Each speaker's count and centred mean, and the total scatter."""
    counts, size = np.bincount(speakers), values.shape[1]
    sums, scatter = np.zeros((len(counts), size)), np.zeros((size, size))
    for block in row_blocks(*values.shape):
        centred = values[block] - mean
        np.add.at(sums, speakers[block], centred)
        scatter += centred.T @ centred
    return counts, sums / counts[:, None], scatter


def diagonalise(matrix: Floats, metric: Floats) -> tuple[Floats, Floats]:
    """Rising eigenvalues of `matrix`, and axes that also turn `metric` into the identity.

    A singular `metric` is usual: a linear last layer that widens gives embeddings of lower rank.
    """
    variances, axes = np.linalg.eigh(metric)
    kept = variances > RANK_TOLERANCE * variances[-1]
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    values, turn = np.linalg.eigh(whitening.T @ matrix @ whitening)
    return np.maximum(values, 0), whitening @ turn


def _two_covariances(counts: np.ndarray, means: Floats, total: Floats) -> tuple[Floats, Floats]:
    """Estimate both covariances by EM. Returns them diagonalised."""
    examples, n = counts.sum(), counts[:, None]
    scatter = total - (means * n).T @ means  # around each speaker's own mean
    floor = WITHIN_FLOOR * np.trace(total) / examples / len(total) * np.eye(len(total))
    between, within = means.T @ means / len(means), scatter / (examples - len(counts))
    for _ in range(ITERATIONS):
        b, rotation = diagonalise(between, within + floor)
        observed, back = means @ rotation, np.linalg.inv(rotation)
        variances = b / (1 + n * b)  # (speakers, dimension): of each speaker's true mean
        estimates = n * variances * observed
        offsets = observed - estimates
        spread = estimates.T @ estimates + np.diag(variances.sum(0))
        residual = (n * offsets).T @ offsets + np.diag((n * variances).sum(0))
        between = back.T @ spread @ back / len(counts)
        within = (scatter + back.T @ residual @ back) / examples
    return diagonalise(between, within + floor)
