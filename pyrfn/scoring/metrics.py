"""EER, detection costs and Cllr. Tied scores share one threshold."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyrfn.errors import UserError
from pyrfn.scoring.backends import Floats


@dataclass(frozen=True)
class Costs:
    """The defaults are Kaldi's. NIST's of 2003 are `Costs(0.01, 10, 1, normalised=False)`."""

    p_target: float = 0.01
    c_miss: float = 1.0
    c_fa: float = 1.0
    normalised: bool = True  # divided by the cost of the better fixed answer

    def __post_init__(self) -> None:
        if not (0 < self.p_target < 1 and 0 < self.c_miss < math.inf and 0 < self.c_fa < math.inf):
            raise UserError("p_target must lie strictly between 0 and 1, and the costs above 0")

    @property
    def weights(self) -> tuple[float, float]:
        """Of the miss rate and the false-alarm rate."""
        miss, false_alarm = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        unit = min(miss, false_alarm) if self.normalised else 1
        return miss / unit, false_alarm / unit

    def description(self) -> str:
        kind = "normalised" if self.normalised else "not normalised"
        return (
            f"{kind}, with P_target {self.p_target:g}, C_miss {self.c_miss:g}, C_fa {self.c_fa:g}"
        )


DEFAULT_COSTS = Costs()


class Detection:
    """A detector's errors. A trial is accepted when its score reaches the threshold.

    Attributes:
        targets, nontargets: their scores, sorted.
        miss, false_alarm: the rates at each corner of the ROC, from accepting all to none.
    """

    def __init__(self, targets: ArrayLike, nontargets: ArrayLike) -> None:
        self.targets = np.sort(np.asarray(targets, dtype=np.float64), axis=None)
        self.nontargets = np.sort(np.asarray(nontargets, dtype=np.float64), axis=None)
        for kind, scores in [("target", self.targets), ("non-target", self.nontargets)]:
            if not len(scores):
                raise UserError(f"there are no {kind} trials, and both kinds are needed")
            if not np.isfinite(scores[[0, -1]]).all():
                raise UserError(f"some {kind} scores are NaN or infinite")
        self.miss, self.false_alarm = self.rates(around(np.unique(self.targets)))

    def rates(self, thresholds: ArrayLike) -> tuple[Floats, Floats]:
        """The miss and false-alarm rates at each threshold."""
        at = np.asarray(thresholds, dtype=np.float64)
        misses = self.targets.searchsorted(at)
        false_alarms = len(self.nontargets) - self.nontargets.searchsorted(at)
        return misses / len(self.targets), false_alarms / len(self.nontargets)

    def eer(self) -> float:
        """In percent, interpolated linearly where the two rates cross."""
        return equal_error(self.miss, self.false_alarm)

    def eer_threshold(self) -> float:
        """Midway between the two scores at which misses overtake false alarms."""
        gap, kinds = self.miss - self.false_alarm, (self.targets, self.nontargets)
        corners, after = around(np.unique(self.targets)), int(np.argmax(gap >= 0))
        between = self.nontargets[
            slice(*self.nontargets.searchsorted(corners[after - 1 : after + 1]))
        ]
        candidates = np.append(between, corners[after])
        first = candidates[np.argmax(np.subtract(*self.rates(candidates)) >= 0)]
        below = [one[at - 1] for one in kinds if (at := one.searchsorted(first))]
        above = [one[at] for one in kinds if (at := one.searchsorted(first)) < len(one)]
        return float((max(below or above) + min(above or below)) / 2)

    def min_dcf(self, costs: Costs = DEFAULT_COSTS) -> float:
        return float(np.min(np.array(costs.weights) @ [self.miss, self.false_alarm]))

    def actual_dcf(self, costs: Costs = DEFAULT_COSTS) -> float:
        """At the Bayes threshold, for scores that are natural-log likelihood ratios."""
        miss, false_alarm = costs.weights
        return float(np.dot(costs.weights, self.rates(math.log(false_alarm / miss))))

    def cllr(self) -> float:
        """In bits, for scores that are natural-log likelihood ratios."""
        nats = _softplus(-self.targets).mean() + _softplus(self.nontargets).mean()
        return float(nats / (2 * math.log(2)))

    def min_cllr(self) -> float:
        """Cllr after the best monotonic calibration."""
        from scipy.optimize import isotonic_regression  # slow to import
        from scipy.special import entr

        # Each stretch of the ROC holds a share of the targets and a share of the non-targets.
        targets, nontargets = np.diff(self.miss), -np.diff(self.false_alarm)
        mass = targets + nontargets
        targets, mass = targets[mass > 0], mass[mass > 0]
        posterior = isotonic_regression(targets / mass, weights=mass).x.clip(0, 1)
        return float(mass @ (entr(posterior) + entr(1 - posterior)) / (2 * math.log(2)))


def around(scores: Floats) -> Floats:
    """Thresholds at and just above each of some sorted, distinct scores, and at both extremes."""
    pairs = np.column_stack([scores, np.nextafter(scores, np.inf)])
    return np.concatenate([[-np.inf], pairs.ravel(), [np.inf]])


def equal_error(miss: Floats, false_alarm: Floats) -> float:
    gap = miss - false_alarm  # rises from -1 to 1
    after = int(np.argmax(gap >= 0))
    crossing = slice(after - 1, after + 1)
    return 100 * float(np.interp(0, gap[crossing], miss[crossing]))


def _softplus(x: Floats) -> Floats:
    """Several times as fast as np.logaddexp(0, x)."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
