"""Means over seeds, and the paired interval of a difference between two rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pyrfn.report.data import Row, RunResult


class Spread(NamedTuple):
    mean: float
    std: float | None  # the sample standard deviation; None for one seed


class Difference(NamedTuple):
    mean: float
    half_width: float | None  # of the 95% interval; None if nothing varies to estimate it from
    seeds: int

    def bounds(self) -> tuple[float, float] | None:
        if self.half_width is None:
            return None
        return self.mean - self.half_width, self.mean + self.half_width


def spread(values: Sequence[float]) -> Spread:
    return Spread(
        float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None
    )


def difference(row: Row, baseline: Row) -> Difference | None:
    """The metric less the baseline's, in points, over the seeds that both have finished."""
    seeds = sorted(row.runs.keys() & baseline.runs.keys())
    if not seeds:
        return None
    if curves := row.runs[seeds[0]].curves:
        gains = np.array([_eers(row.runs[seed]) - _eers(baseline.runs[seed]) for seed in seeds])
        return bootstrapped_difference(gains[:, 0], gains[:, 1:], curves["speakers"])
    gains = np.array([_scores(row.runs[seed]) - _scores(baseline.runs[seed]) for seed in seeds])
    return paired_difference(gains, [outcome.recording for outcome in row.runs[seeds[0]].outcomes])


def paired_difference(gains: np.ndarray, recordings: Sequence[str]) -> Difference:
    """The mean of gains, (seeds, utterances), with a 95% t interval.

    Seeds and recordings are both random, so the variance of the mean is the sum of one term for
    each, and Welch's formula gives the degrees of freedom. Utterances of one recording count as one
    draw. Noise particular to a seed and a recording enters both terms, which errs on the wide side.
    """
    _, recording_of = np.unique(recordings, return_inverse=True)
    shares = np.bincount(recording_of, gains.mean(0) - gains.mean()) / gains.shape[1]
    return _with_interval(gains.mean(1), np.square(shares).sum(), len(shares))


def bootstrapped_difference(gains: np.ndarray, replicates: np.ndarray, speakers: int) -> Difference:
    """The same for each seed's difference in EER, given its replicates, (seeds, replicates)."""
    means = replicates.mean(0)
    usable = means[np.isfinite(means)]
    return (
        _with_interval(gains, usable.var(), speakers)
        if len(usable)
        else _with_interval(gains, 0, 1)
    )


def _with_interval(gains: np.ndarray, biased_variance: float, units: int) -> Difference:
    """From each seed's gain, and the variance of their mean from drawing the test's units."""
    mean, seeds = float(gains.mean()), len(gains)
    terms = []  # (variance, degrees of freedom)
    if seeds > 1:
        terms.append((gains.var(ddof=1) / seeds, seeds - 1))
    if units > 1:
        terms.append((biased_variance * units / (units - 1), units - 1))
    if not terms:
        return Difference(mean, None, seeds)
    variance = sum(term for term, _ in terms)
    if variance == 0:
        return Difference(mean, 0.0, seeds)
    freedom = variance**2 / sum(term**2 / degrees for term, degrees in terms)
    return Difference(mean, float(stdtrit(freedom, 0.975) * np.sqrt(variance)), seeds)


def _eers(run: RunResult) -> np.ndarray:
    """The EER, and then each replicate's."""
    assert run.curves
    return np.array([run.results["overall"], *run.curves["bootstrap_eers"]], dtype=float)


def _scores(run: RunResult) -> np.ndarray:
    return np.array([100.0 * (outcome.label == outcome.predicted) for outcome in run.outcomes])
