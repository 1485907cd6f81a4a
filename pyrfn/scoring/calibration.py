"""Calibration and fusion by logistic regression: scores in, log-likelihood ratios out."""

import math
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
        from scipy.optimize import minimize  # slow to import
        from scipy.special import expit

        mean, std = raw.mean(1), raw.std(1)
        inputs = np.vstack([(raw - mean[:, None]) / std[:, None], np.ones(len(is_target))])
        inputs *= np.where(is_target, 1, -1)  # so that a positive margin is a right answer
        shares = np.where(is_target, prior / is_target.sum(), (1 - prior) / (~is_target).sum())
        shares /= min(prior, 1 - prior)

        def loss(w: Floats) -> tuple[float, Floats]:
            margins = w @ inputs
            gradient = RIDGE * w - inputs @ (shares * expit(-margins))
            return shares @ np.logaddexp(0, -margins) + RIDGE * (w @ w) / 2, gradient

        def hessian(w: Floats) -> Floats:
            right = expit(w @ inputs)
            return (inputs * (shares * right * (1 - right))) @ inputs.T + RIDGE * np.eye(len(w))

        start, options = np.zeros(len(inputs)), {"gtol": 1e-8}
        best = minimize(loss, start, method="trust-exact", jac=True, hess=hessian, options=options)
        weights = best.x[:-1] / std
        offset = best.x[-1] - weights @ mean - math.log(prior / (1 - prior))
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
