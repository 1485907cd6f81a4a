"""Judging each clip's label by the other clips, with kernel ridge regression."""

import numpy as np
from tqdm import tqdm

FOLDS = 10
LANDMARKS = 1500  # clips that the kernel is taken to, so that time is linear in their number
RIDGE = 0.3
BLOCK = 4096


def held_out_votes(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(clips, classes): near 1 for the class of like clips in other groups, else near 0.

    Squared error is used since, unlike cross-entropy, it is little swayed by a wrong label.
    """
    chance = np.random.default_rng(0)
    points = (features - features.mean(0)) / (features.std(0) + 1e-6) / np.sqrt(features.shape[1])
    landmarks = points[chance.permutation(len(points))[:LANDMARKS]].astype(np.float64)
    values, vectors = np.linalg.eigh(_kernel(landmarks, landmarks))
    basis = (vectors / np.sqrt(np.maximum(values, 1e-6))).astype(np.float32)

    def mapped(rows: np.ndarray) -> np.ndarray:
        return _kernel(points[rows], landmarks.astype(np.float32)) @ basis

    counts = np.bincount(labels)
    # A rare class weighs more, or all its clips would look mislabelled.
    weights = np.sqrt(np.median(counts) / counts).astype(np.float32)
    fold_of = (chance.permutation(groups.max() + 1) % FOLDS)[groups]
    folds = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    blocks = [np.array_split(rows, len(rows) // BLOCK + 1) for rows in folds]
    scatters = np.zeros((len(folds), len(basis), len(basis)))
    sums = np.zeros((len(folds), len(counts), len(basis)))
    for fold, own in enumerate(tqdm(blocks, "learning the classes", delay=5, mininterval=2)):
        for rows in own:
            weighted = (x := mapped(rows)) * weights[labels[rows], None]
            scatters[fold] += x.T @ weighted
            np.add.at(sums[fold], labels[rows], weighted)
    votes = np.empty((len(points), len(counts)), np.float32)
    scatter, total = scatters.sum(0) + RIDGE * np.eye(len(basis)), sums.sum(0)
    for fold, own in enumerate(tqdm(blocks, "judging the labels", delay=5, mininterval=2)):
        solution = np.linalg.solve(scatter - scatters[fold], (total - sums[fold]).T)
        for rows in own:
            votes[rows] = mapped(rows) @ solution
    return votes


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    squares = np.square(points).sum(1)[:, None] + np.square(landmarks).sum(1)
    return np.exp(points @ landmarks.T - squares / 2)
