"""The ideal matrices, and the linear regressors. Matrices are probes × clients."""

import numpy as np

from pyrfn.scoring.backends import Floats

RIDGE = 1e-5  # of the mean diagonal, as at the start of Bo and Sminchisescu's search
TILE = 48  # rows; a multiple of the sizes that BLAS kernels work in


def product(probes: Floats, matrix: Floats) -> Floats:
    """`probes @ matrix`, in tiles of one shape, so that a row is rounded alike in any company.

    An ill-conditioned search would turn a difference in the last bit into a different score.
    """
    padded = np.zeros((-(-len(probes) // TILE), TILE, probes.shape[1]))
    padded.reshape(-1, probes.shape[1])[: len(probes)] = probes
    return (padded @ matrix).reshape(-1, matrix.shape[1])[: len(probes)]


def ideal_1(labels: np.ndarray, clients: int) -> Floats:
    """1 for targets and 0 for impostors."""
    return np.equal.outer(labels, np.arange(clients)).astype(np.float64)


def ideal_2(scores: Floats, labels: np.ndarray) -> Floats:
    """Each score plus the mean of its own kind."""
    is_target = ideal_1(labels, scores.shape[1]) > 0
    return scores + np.where(is_target, scores[is_target].mean(), scores[~is_target].mean())


class Ridge:
    def __init__(self, inputs: Floats, ideal: Floats) -> None:
        design = np.column_stack([np.ones(len(inputs)), inputs])
        scatter = design.T @ design
        scatter += RIDGE * scatter.diagonal().mean() * np.eye(len(scatter))
        self.weights = np.linalg.solve(scatter, design.T @ ideal)

    def predict(self, probes: Floats) -> Floats:
        return self.weights[0] + product(probes, self.weights[1:])


class Lda:
    """The cosine with each client's mean score vector, after whitening the scatter within clients.

    `shrinkage` draws that scatter towards a multiple of the identity.
    """

    def __init__(self, inputs: Floats, labels: np.ndarray, shrinkage: float) -> None:
        clients, own = inputs.shape[1], labels >= 0
        self.centre = inputs.mean(0)
        centred, labels = inputs[own] - self.centre, labels[own]
        means = np.zeros((clients, clients))
        np.add.at(means, labels, centred)
        means /= np.maximum(np.bincount(labels, minlength=clients), 1)[:, None]
        residuals = centred - means[labels]
        within = residuals.T @ residuals
        level = np.trace(within) / clients or 1  # 0 where no client has two probes
        within = (1 - shrinkage) * within / level + shrinkage * np.eye(clients)
        self.whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        self.means = self._directions(means)

    def predict(self, probes: Floats) -> Floats:
        return self._directions(probes - self.centre) @ self.means.T

    def _directions(self, centred: Floats) -> Floats:
        white = centred @ self.whitening
        return white / np.maximum(np.linalg.norm(white, axis=1, keepdims=True), 1e-300)
