"""Means over seeds, and the paired interval of a difference between two rows."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pyrfn.data.datadir import is_dummy
from pyrfn.report.data import Row, RunResult

BALANCED = "balanced_accuracy"
REPLICATES = 400
ROUNDING = 1e-18  # a variance below this is zero

Pairs = list[tuple[RunResult, RunResult]]  # a row's run and its baseline's, for each seed


class Spread(NamedTuple):
    mean: float
    std: float | None  # the sample standard deviation; None for one seed


class Difference(NamedTuple):
    mean: float
    half_width: float | None  # of the 95% interval; None if nothing varies to estimate it from
    seeds: int  # the trainings of each row that the interval draws on

    def bounds(self) -> tuple[float, float] | None:
        """No difference of two percentages lies outside ±100."""
        if self.half_width is None:
            return None
        return max(self.mean - self.half_width, -100), min(self.mean + self.half_width, 100)

    def verdict(self, lower_is_better: bool) -> str:
        """Empty if the interval holds zero, or leaves out how trainings differ."""
        if self.half_width is None or self.seeds < 2 or abs(self.mean) <= self.half_width:
            return ""
        return "better" if (self.mean < 0) == lower_is_better else "worse"


def spread(values: Sequence[float]) -> Spread:
    return Spread(
        float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None
    )


def difference(row: Row, baseline: Row, group: str = "overall") -> Difference | None:
    """A group's metric less the baseline's, in points, over the seeds that both have finished."""
    if not (pairs := _pairs(row, baseline)):
        return None
    first = pairs[0][0]
    if first.folds:  # each domain is one draw, with trainings of its own
        names = sorted(first.results["domains"])
        figures = np.array([[_by_domain(run, names) for run in pair] for pair in pairs])
        found = paired_difference(figures[:, 0] - figures[:, 1], names)
        return found._replace(seeds=len(pairs) * len(names))
    if first.curves:
        key = "bootstrap_eers" if group == "overall" else f"bootstrap_{group}"
        return _from_replicates(
            pairs,
            lambda run: run.results.get(group, run.results.get("adapted", np.nan)),
            lambda run: (run.curves or {}).get(key),
        )
    seen = set(first.results["seen_domains"] if group == "unseen" else ())
    kept = np.array([outcome.domain not in seen for outcome in first.outcomes])
    gains = np.array([_scores(ours, kept) - _scores(theirs, kept) for ours, theirs in pairs])
    return paired_difference(gains, _units(pairs)[kept])


def worst_of(run: RunResult, lower_is_better: bool) -> float:
    return (max if lower_is_better else min)(_by_domain(run, real_domains(run)))


def real_domains(run: RunResult) -> list[str]:
    return sorted(name for name in run.results["domains"] if not is_dummy(name))


def worst_difference(row: Row, baseline: Row, lower_is_better: bool) -> Difference | None:
    """As `difference`, for each run's figure on its own worst domain."""
    if not (pairs := _pairs(row, baseline)):
        return None
    first, names = pairs[0][0], real_domains(pairs[0][0])
    sampler = None if first.curves else _Sampler(first, _units(pairs), names)

    def replicates(run: RunResult) -> np.ndarray | None:
        if sampler:
            draws = sampler.accuracies(run)
        elif set(names) <= (stored := (run.curves or {}).get("bootstrap_domains", {})).keys():
            draws = np.array([stored[name] for name in names], dtype=float)
        else:
            return None
        return (np.fmax if lower_is_better else np.fmin).reduce(draws)  # these pass over NaN

    units = sampler.count if sampler else None
    return _from_replicates(pairs, lambda run: worst_of(run, lower_is_better), replicates, units)


def paired_difference(gains: np.ndarray, units: Sequence[str] | np.ndarray) -> Difference:
    """The mean of gains, (seeds, utterances), in which the utterances of one unit are one draw."""
    _, unit_of = np.unique(units, return_inverse=True)
    shares = np.array([np.bincount(unit_of, own - own.mean()) for own in gains]) / gains.shape[1]
    return _with_interval(gains.mean(1), shares, shares.shape[1])


def bootstrapped_difference(gains: np.ndarray, replicates: np.ndarray, units: int) -> Difference:
    """The same for each seed's gain, given its bootstrap replicates, (seeds, replicates)."""
    usable = replicates[:, np.isfinite(replicates).all(0)]
    if not usable.size:
        return _with_interval(gains, usable, 1)
    deviations = (usable - usable.mean(1, keepdims=True)) / np.sqrt(usable.shape[1])
    return _with_interval(gains, deviations, units)


def _with_interval(gains: np.ndarray, deviations: np.ndarray, units: int) -> Difference:
    """A 95% interval that takes both the seeds and the test's units as random.

    Args:
        deviations: (seeds, any); a row's sum of squares is its gain's variance over test sets.
    """
    from scipy.special import stdtrit  # slow to import

    mean, seeds = float(gains.mean()), len(gains)
    unbiased = units / (units - 1) if units > 1 else 0
    of_units = unbiased * np.square(deviations.mean(0)).sum()
    of_seeds = of_both = 0.0
    if seeds > 1:
        of_seeds = gains.var(ddof=1) / seeds
        of_both = unbiased * deviations.var(0, ddof=1).sum() / seeds
    if (total := of_seeds + of_units) < ROUNDING:
        return Difference(mean, None, seeds)
    # Noise of one seed on one unit is in both terms. Its estimate can overshoot, hence the floor.
    variance = max(total - of_both, of_units / 2)
    # Cochran and Cox's weighted t. Welch's is too small when three seeds happen to agree.
    t_seeds, t_units = (stdtrit(max(count - 1, 1), 0.975) for count in (seeds, units))
    quantile = (t_seeds * of_seeds + t_units * of_units) / total
    return Difference(mean, float(quantile * np.sqrt(variance)), seeds)


def _pairs(row: Row, baseline: Row) -> Pairs:
    return [
        (row.runs[seed], baseline.runs[seed]) for seed in sorted(row.runs.keys() & baseline.runs)
    ]


def _by_domain(run: RunResult, names: Sequence[str]) -> list[float]:
    return [run.results["domains"][name] for name in names]


def _units(pairs: Pairs) -> np.ndarray:
    """Results of the first release name only recordings, so any later run's units serve."""
    runs = [run for pair in pairs for run in pair]
    named = next((run for run in runs if run.outcomes[0].unit), runs[0])
    return np.array([outcome.unit or outcome.recording for outcome in named.outcomes])


def _from_replicates(
    pairs: Pairs,
    figure: Callable[[RunResult], float],
    replicates: Callable[[RunResult], Any],
    units: int | None = None,
) -> Difference:
    """With no interval if a run has not stored its replicates."""
    gains = np.array([figure(ours) - figure(theirs) for ours, theirs in pairs])
    found = [[replicates(run) for run in pair] for pair in pairs]
    if any(own is None for pair in found for own in pair):
        return Difference(float(gains.mean()), None, len(pairs))
    draws = np.array(found, dtype=float)  # (seeds, 2, replicates)
    count = units or (pairs[0][0].curves or {})["speakers"]
    return bootstrapped_difference(gains, draws[:, 0] - draws[:, 1], count)


class _Sampler:
    """Bootstrap draws of a classifier's test set, the same for every run."""

    def __init__(self, run: RunResult, units: np.ndarray, names: Sequence[str]) -> None:
        domains = np.array([outcome.domain for outcome in run.outcomes])
        # Where a domain is one speaker, the figure is about those speakers, and their clips vary.
        if all(len(set(units[domains == name])) == 1 for name in names):
            units = np.array([outcome.recording for outcome in run.outcomes])
        self._unit_of = np.unique(units, return_inverse=True)[1]
        self.count = int(self._unit_of.max()) + 1
        self._members = [domains == name for name in names]
        shares, chance = np.full(self.count, 1 / self.count), np.random.default_rng(0)
        self._copies = chance.multinomial(self.count, shares, REPLICATES).T.astype(np.float32)
        self._sizes = self._totals([None] * len(names))

    def accuracies(self, run: RunResult) -> np.ndarray:
        """(domains, replicates); NaN where a draw has nothing of a domain."""
        with np.errstate(invalid="ignore"):
            return self._totals([_scores(run, own) for own in self._members]) / self._sizes

    def _totals(self, by_domain: Sequence[np.ndarray | None]) -> np.ndarray:
        pairs = zip(self._members, by_domain, strict=True)
        sums = [np.bincount(self._unit_of[own], values, self.count) for own, values in pairs]
        return np.array(sums, np.float32) @ self._copies


def clip_scores(labels: Sequence[str], predicted: Sequence[str], balanced: bool) -> np.ndarray:
    """Their mean is the accuracy, or the balanced one, and they vary as much as it does."""
    hits = 100.0 * (np.array(labels) == np.array(predicted))
    if not balanced:
        return hits
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    recalls = np.bincount(classes, hits) / sizes
    return recalls.mean() + (hits - recalls[classes]) * (sizes.mean() / sizes)[classes]


def _scores(run: RunResult, among: np.ndarray) -> np.ndarray:
    own = [*compress(run.outcomes, among)]
    labels, predicted = [one.label for one in own], [one.predicted for one in own]
    return clip_scores(labels, predicted, run.results.get("metric") == BALANCED)
