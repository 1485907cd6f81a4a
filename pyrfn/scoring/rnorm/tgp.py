"""Twin Gaussian Process regression (Bo and Sminchisescu), for a block of probes at a time.

With u = (Kx + λI)⁻¹kx and η = 1 + λ − kxᵀu, a probe's output y minimises

    L(y) = −2uᵀq − η·ln(1 + λ − qᵀ(Ky + λI)⁻¹q),  where q is y's kernel vector.
"""

import numpy as np

from pyrfn.errors import UserError
from pyrfn.scoring.backends import Floats, progress
from pyrfn.scoring.rnorm.lbfgs import Objective, dots, minimise
from pyrfn.scoring.rnorm.regressors import TILE, Ridge, ideal_1, product


class TwinGp:
    """Without an `ideal` matrix the targets are Ideal 1, and an iteration is linear in the clients.

    Args:
        inputs: (probes, clients).
        labels: each probe's client, or -1.
        neighbours: use only so many development probes, the nearest to each new one.
    """

    def __init__(
        self,
        inputs: Floats,
        labels: np.ndarray,
        ideal: Floats | None,
        gamma_x: float,
        gamma_y: float,
        regulariser: float,
        neighbours: int | None = None,
    ) -> None:
        self.inputs, self.labels, self.ideal = inputs, labels, ideal
        self.gamma_x, self.gamma_y, self.regulariser = gamma_x, gamma_y, regulariser
        self.start = Ridge(inputs, ideal_1(labels, inputs.shape[1]) if ideal is None else ideal)
        self._lengths = dots(inputs, inputs)
        self.neighbours = neighbours if neighbours and neighbours < len(inputs) else None
        if not self.neighbours:
            self._input_inverse = _inverse(self._gram(inputs, gamma_x))
            if ideal is not None:
                self._output_inverse = _inverse(self._gram(ideal, gamma_y))

    def predict(self, probes: Floats) -> Floats:
        size = TILE if self.neighbours else 4 * TILE  # the optimiser's history stays in the cache
        outputs = np.empty_like(probes)
        for block in progress([slice(n, n + size) for n in range(0, len(probes), size)], "TGP"):
            outputs[block] = minimise(
                self.objective(probes[block]), self.start.predict(probes[block])
            )
        return outputs

    def objective(self, probes: Floats) -> Objective:
        distances = self._lengths - 2 * product(probes, self.inputs.T)
        distances += dots(probes, probes)[:, None]
        if self.neighbours:
            near = np.argpartition(distances, self.neighbours - 1, axis=1)[:, : self.neighbours]
            kernel = np.exp(-self.gamma_x * np.take_along_axis(distances, near, 1))
            grams = np.array([self._gram(self.inputs[own], self.gamma_x) for own in near])
            u = np.linalg.solve(grams, kernel[..., None])[..., 0]
        else:
            near = np.broadcast_to(np.arange(len(self.inputs)), distances.shape)
            kernel = np.exp(-self.gamma_x * distances)
            u = product(kernel, self._input_inverse)
        eta = np.maximum(1 + self.regulariser - dots(kernel, u), self.regulariser)
        if self.ideal is None:
            return self._blockwise(u, eta, self.labels[near])
        if self.neighbours:
            targets = self.ideal[near]  # (probes, neighbours, clients)
            inverses = np.asarray(np.linalg.inv(self._gram(targets, self.gamma_y)), np.float64)
            return self._general(u, eta, targets, inverses)
        return self._general(u, eta, self.ideal, self._output_inverse)

    def _general(self, u: Floats, eta: Floats, targets: Floats, inverse: Floats) -> Objective:
        """`targets` and `inverse` are shared by the probes, or have one more axis for them."""
        lengths, shared = dots(targets, targets), targets.ndim == 2

        def times(vectors: Floats, matrices: Floats, rows: np.ndarray) -> Floats:
            if shared:
                return product(vectors, matrices)
            return np.array([one @ matrices[row] for one, row in zip(vectors, rows, strict=True)])

        def objective(y: Floats, rows: np.ndarray) -> tuple[Floats, Floats, Floats]:
            cross = times(y, targets.swapaxes(-1, -2), rows)
            distances = dots(y, y)[:, None] - 2 * cross + (lengths if shared else lengths[rows])
            q = np.exp(-self.gamma_y * distances)
            value, pull, step = self._terms(q, times(q, inverse, rows), u[rows], eta[rows])
            return value, times(pull, targets, rows) - pull.sum(1)[:, None] * y, step

        return objective

    def _blockwise(self, u: Floats, eta: Floats, labels: np.ndarray) -> Objective:
        """A client's probes share one target, and the targets are orthogonal.

        So q has one value a client, and one for the unenrolled, whose target is zero. Summed over
        those blocks, (Ky + λI)⁻¹ is the inverse of a diagonal plus wwᵀ, with w = exp(−γ‖target‖²).
        """
        groups = self.inputs.shape[1] + 1
        cells = (labels % groups + groups * np.arange(len(u))[:, None]).ravel()
        summed = np.bincount(cells, u.ravel(), len(u) * groups).reshape(-1, groups)
        counts = np.bincount(cells, minlength=len(u) * groups).reshape(-1, groups)
        lengths = np.r_[np.ones(groups - 1), 0]
        w = np.exp(-self.gamma_y * lengths)
        diagonal = counts / (self.regulariser - counts * np.expm1(-2 * self.gamma_y * lengths))
        rank_one = diagonal * w / np.sqrt(1 + dots(diagonal, w**2))[:, None]

        def objective(y: Floats, rows: np.ndarray) -> tuple[Floats, Floats, Floats]:
            q = np.zeros((len(y), groups))
            q[:, :-1] = 2 * y - 1
            q -= dots(y, y)[:, None]
            np.exp(self.gamma_y * q, out=q)
            own = rank_one[rows]
            v = diagonal[rows] * q - own * dots(own, q)[:, None]
            value, pull, step = self._terms(q, v, summed[rows], eta[rows])
            return value, pull[:, :-1] - pull.sum(1)[:, None] * y, step

        return objective

    def _terms(self, q: Floats, v: Floats, u: Floats, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """L, each target's weight in ∇L = Σ weight·(target − y), and a mean-shift step."""
        b = np.maximum(1 + self.regulariser - dots(q, v), self.regulariser)
        pull = (v * (eta / b)[:, None] - u) * q
        pull *= 4 * self.gamma_y
        return -2 * dots(u, q) - eta * np.log(b), pull, 1 / (np.abs(pull).sum(1) + 1e-100)

    def _gram(self, points: Floats, gamma: float) -> Floats:
        gram = squared_distances(points)
        gram *= -gamma
        np.exp(gram, out=gram)
        np.einsum("...ii->...i", gram)[...] = 1 + self.regulariser
        return gram


def _inverse(gram: Floats) -> Floats:
    """By Cholesky's factor, in under half the work of a general inverse."""
    from scipy.linalg import lapack  # scoring commands start without SciPy

    factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise UserError("TGP's kernel matrix is singular; raise the regulariser")
    upper, _ = lapack.dpotri(factor, overwrite_c=True)
    return np.triu(upper, 1).T + upper


def squared_distances(points: Floats) -> Floats:
    distances, lengths = points @ points.swapaxes(-1, -2), dots(points, points)
    distances *= -2
    distances += lengths[..., :, None]
    distances += lengths[..., None, :]
    return np.maximum(distances, 0, out=distances)
