"""Comparing embeddings: cosine, the mean distance between crops, and scoring a list with either."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from pyrfn.data.trials import Pairs, Scores
from pyrfn.errors import UserError
from pyrfn.scoring.embeddings import Embeddings

VALUES_AT_ONCE = 2**21
# A matrix product costs about this many times less for each pair than gathering the pairs does.
MATRIX_ADVANTAGE = 50

Floats = NDArray[np.float64]


class Backend(ABC):
    """A symmetric similarity. It works in float64, so a list's order does not show in scores."""

    @abstractmethod
    def project(self, values: Floats) -> Floats:
        """Prepare embeddings, once each, for `matrix` and `pairs`."""

    def matrix(self, left: Floats, right: Floats) -> Floats:
        """Each of `left` against each of `right`."""
        return left @ right.T

    def pairs(self, left: Floats, right: Floats) -> Floats:
        """Each of `left` against its counterpart in `right`."""
        return np.einsum("nd,nd->n", left, right)

    def prepared(self, embeddings: Embeddings, keys: Sequence[str]) -> Floats:
        rows = embeddings.rows(keys)
        try:
            with np.errstate(invalid="ignore"):
                blocks = row_blocks(len(rows), embeddings.values[0].size)
                parts = [self.project(embeddings.values[rows[b]].astype("f8")) for b in blocks]
        except UserError as reason:
            raise UserError(f"{embeddings.source}: {reason}") from None
        projected = np.concatenate(parts)
        if not (usable := np.isfinite(projected).reshape(len(rows), -1).all(1)).all():
            key = keys[int(usable.argmin())]
            raise UserError(
                f"{embeddings.source}: '{key}' is all zeros, or equal to the mean, so it has no "
                "direction; extract it again, or drop its trials"
            )
        return projected


class Cosine(Backend):
    def __init__(self, mean: Floats | None = None) -> None:
        self.mean = mean

    def project(self, values: Floats) -> Floats:
        require_vectors(values)
        return directions(values, self.mean)


class CropDistance(Backend):
    """Minus the mean Euclidean distance between two files' crops, each of unit length."""

    def __init__(self, mean: Floats | None = None) -> None:
        self.mean = mean

    def project(self, values: Floats) -> Floats:
        return directions(values.reshape(len(values), -1, values.shape[-1]), self.mean)

    def matrix(self, left: Floats, right: Floats) -> Floats:
        flat = right.reshape(-1, right.shape[2])
        total = np.zeros((len(left), len(flat)))
        for crop in left.transpose(1, 0, 2):
            total += _distances(crop @ flat.T)
        return -total.reshape(len(left), len(right), -1).mean(2) / left.shape[1]

    def pairs(self, left: Floats, right: Floats) -> Floats:
        return -_distances(left @ right.transpose(0, 2, 1)).mean((1, 2))


def score(
    pairs: Pairs,
    embeddings: Embeddings,
    backend: Backend | None = None,
    enrolments: Embeddings | None = None,
) -> Scores:
    """Score a list, by default with the cosine. Time and memory are linear in its length.

    Args:
        enrolments: the embeddings of the first column, if they are not among `embeddings`.
    """
    backend, enrolments = backend or Cosine(), enrolments or embeddings
    require_same_size(enrolments, embeddings)
    left = backend.prepared(enrolments, pairs.enrol.names)
    right = backend.prepared(embeddings, pairs.test.names)
    enrol, test, values = pairs.enrol.codes, pairs.test.codes, np.empty(len(pairs))
    if len(left) * len(right) > MATRIX_ADVANTAGE * len(pairs):
        for rows in progress(row_blocks(len(pairs), 8 * left[0].size), "scoring"):
            values[rows] = backend.pairs(left[enrol[rows]], right[test[rows]])
    else:
        order = np.argsort(enrol, kind="stable")
        starts = np.concatenate([[0], np.bincount(enrol, minlength=len(left)).cumsum()])
        for block in progress(row_blocks(len(left), len(right)), "scoring"):
            chosen = order[starts[block.start] : starts[block.stop]]
            matrix = backend.matrix(left[block], right)
            values[chosen] = matrix[enrol[chosen] - block.start, test[chosen]]
    return Scores(pairs.enrol, pairs.test, values, origin=pairs.origin)


def row_blocks(rows: int, width: int) -> list[slice]:
    """Slices of so few rows that a matrix of this width stays small."""
    step = max(VALUES_AT_ONCE // width, 1)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def progress(blocks: list[slice], name: str) -> list[slice]:
    return tqdm(blocks, name, delay=5, mininterval=2)


def directions(values: Floats, mean: Floats | None = None) -> Floats:
    """Centred, and of unit length along the last axis."""
    if mean is not None:
        require_size(values, len(mean), "the mean")
        values = values - mean
    return values / np.sqrt(np.einsum("...d,...d->...", values, values))[..., None]


def require_vectors(values: np.ndarray) -> None:
    if values.ndim != 2:
        raise UserError("holds a matrix for each id, not a vector; crops are scored with --crops")


def require_size(values: np.ndarray, size: int, other: str) -> None:
    if values.shape[-1] != size:
        raise UserError(
            f"embeddings of mixed size: {values.shape[-1]} values here and {size} in {other}; "
            "make them all with one model"
        )


def require_same_size(one: Embeddings, other: Embeddings) -> None:
    try:
        require_size(one.values, other.values.shape[-1], other.source)
    except UserError as reason:
        raise UserError(f"{one.source}: {reason}") from None


def _distances(cosines: Floats) -> Floats:
    return np.sqrt(np.maximum(2 - 2 * cosines, 0))
