"""Mutual information between statistics and a label, as far as a linear probe finds it."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from tqdm import tqdm

from pyrfn.analysis.statistics import Statistics
from pyrfn.errors import UserError

FOLDS = 5
MIN_RECORDINGS = 3  # of a label, so that each fit has one
STRENGTHS = (1e-3, 1e-2, 1e-1, 1, 10)  # scikit-learn's C, from the most regularised
SMOOTHING = 0.01  # the prior's share of a prediction, which bounds the cost of one surprise


class Estimate(NamedTuple):
    information: float  # H(y) less the held-out cross-entropy, in nats
    accuracy: float  # in percent
    entropy: float  # H(y), the most that the information can be
    chance: float  # the accuracy of always naming the largest class


def probe(
    values: np.ndarray, labels: Sequence[str], recordings: Sequence[str], seed: int = 0
) -> Estimate:
    """Every example is predicted by a logistic regression that has not seen its recording.

    Of five folds, three fit, one chooses the regularisation and one is predicted, in turn.
    Labels of too few recordings are left out.
    """
    if not can_probe(labels, recordings):
        raise UserError(f"a probe needs two labels with {MIN_RECORDINGS} recordings each")
    kept = probed(labels, recordings)
    _, y = np.unique(np.array(labels)[kept], return_inverse=True)
    _, first, group = np.unique(np.array(recordings)[kept], return_index=True, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(first)), y[first]))
    fold_of = (np.argsort(order) % FOLDS)[group]  # each label's recordings are dealt round

    x, prior = values[kept].astype("f8"), np.bincount(y) / len(y)
    predicted = np.empty((len(y), len(prior)))
    for fold in range(FOLDS):
        tested, chosen_on = fold_of == fold, fold_of == (fold + 1) % FOLDS
        best = np.inf
        for candidate in _predictions(x, y, ~tested & ~chosen_on, prior):
            if (loss := _cross_entropy(candidate[chosen_on], y[chosen_on])) < best:
                best, predicted[tested] = loss, candidate[tested]
            elif loss > best + 0.05:  # past the best, weaker regularisation only costs time
                break
    entropy = float(-prior @ np.log(prior))
    accuracy = 100 * float(np.mean(predicted.argmax(1) == y))
    return Estimate(
        entropy - _cross_entropy(predicted, y), accuracy, entropy, 100 * prior.max().item()
    )


def probed(labels: Sequence[str], recordings: Sequence[str]) -> np.ndarray:
    """Whether each example's label has enough recordings for a probe."""
    pairs = set(zip(labels, recordings, strict=True))
    names, counts = np.unique([label for label, _ in pairs], return_counts=True)
    return np.isin(labels, names[counts >= MIN_RECORDINGS])


def can_probe(labels: Sequence[str], recordings: Sequence[str]) -> bool:
    kept = probed(labels, recordings)
    return len(set(np.array(labels)[kept])) > 1 and len(set(np.array(recordings)[kept])) >= FOLDS


def probe_all(
    statistics: Statistics,
    targets: Mapping[str, Sequence[str]],
    recordings: Sequence[str],
    seed: int,
) -> list[dict[str, Any]]:
    """A record for each target, stage and axis."""
    cases = [(target, *key) for target in targets for key in statistics]
    return [
        {"target": target, "stage": stage, "axis": axis}
        | probe(statistics[stage, axis], targets[target], recordings, seed)._asdict()
        for target, stage, axis in tqdm(cases, "probes", delay=5, mininterval=5)
    ]


def standardised(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Columns that vary only by rounding, as a normalised mean does, become zeros."""
    std = reference.std(0)
    varies = std > 1e-5 * max(np.abs(reference).max(), 1e-30)
    return (values - reference.mean(0)) * varies / np.where(varies, std, 1)


def _predictions(
    x: np.ndarray, y: np.ndarray, fitted: np.ndarray, prior: np.ndarray
) -> Iterator[np.ndarray]:
    """Of all examples: first the prior, then ever less regularised fits."""
    yield np.tile(prior, (len(y), 1))
    if len(np.unique(y[fitted])) < 2:
        return
    x, model = standardised(x, x[fitted]), LogisticRegression(warm_start=True, tol=1e-3)
    for model.C in STRENGTHS:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.filterwarnings("ignore", "The number of unique classes")
            model.fit(x[fitted], y[fitted])
        predicted = np.tile(SMOOTHING * prior, (len(y), 1))
        predicted[:, model.classes_] += (1 - SMOOTHING) * model.predict_proba(x)
        yield predicted


def _cross_entropy(predicted: np.ndarray, y: np.ndarray) -> float:
    return float(-np.log(predicted[np.arange(len(y)), y]).mean())
