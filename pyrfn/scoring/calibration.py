"""Calibration and fusion by logistic regression: scores in, log-likelihood ratios out."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyrfn.data.trials import Pairs, Scores, Trials
from pyrfn.errors import UserError
from pyrfn.scoring.backends import Floats

# On standardised scores. It keeps the weights finite where the development scores never err.
RIDGE = 1e-8


@dataclass(frozen=True)
class Calibration:
    """Σ weight·score + offset, with one weight for each system."""

    weights: tuple[float, ...]
    offset: float

    @classmethod
    def fit(cls, systems: Sequence[Scores], trials: Trials, prior: float = 0.5) -> Self:
        """Minimise the cross-entropy, with the targets weighted to `prior` of the trials."""
        if not 0 < prior < 1:
            raise UserError(f"the prior must lie strictly between 0 and 1, not {prior}")
        is_target = trials.is_target
        raw = np.array([system.for_pairs(trials) for system in systems])  # (systems, trials)
        if not (varied := np.ptp(raw, axis=1) > 0).all():
            raise UserError(f"{systems[varied.argmin()].origin.name}: its scores are all equal")
        return cls.fit_arrays(raw, is_target, prior)

    @classmethod
    def fit_arrays(cls, raw: Floats, is_target: np.ndarray, prior: float = 0.5) -> Self:
        from sklearn.linear_model import LogisticRegression  # slow to import

        mean, std = raw.mean(1), raw.std(1)
        shares = np.where(is_target, prior / is_target.sum(), (1 - prior) / (~is_target).sum())
        fitted = LogisticRegression(C=1 / RIDGE, solver="newton-cholesky", tol=1e-8)
        with warnings.catch_warnings(action="ignore"):  # about scores that never err
            fitted.fit((raw.T - mean) / std, is_target, shares / min(prior, 1 - prior))
        weights = fitted.coef_[0] / std
        offset = fitted.intercept_[0] - weights @ mean - math.log(prior / (1 - prior))
        return cls(tuple(weights.tolist()), float(offset))

    def apply(self, systems: Sequence[Scores]) -> Scores:
        """For the first system's pairs, which every other must have too."""
        return systems[0].with_values(self.combine(systems, systems[0]))

    def combine(self, systems: Sequence[Scores], pairs: Pairs) -> Floats:
        """The ratio of each of `pairs`, in its order."""
        if len(systems) != len(self.weights):
            raise UserError(f"fitted on {len(self.weights)} systems, but given {len(systems)}")
        values = np.array([system.for_pairs(pairs) for system in systems])
        return np.array(self.weights) @ values + self.offset
