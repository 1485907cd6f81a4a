"""Log posterior odds among the clients, given that a probe has one speaker."""

from typing import NamedTuple, Self

import numpy as np

from pyrfn.scoring.backends import Floats

RIDGE = 1e-4  # on standardised features; it keeps the weights finite where no probe is mistaken


class Competition(NamedTuple):
    """A softmax over a·output + b·input of each client, and a constant for "none of them"."""

    output_weight: float
    input_weight: float
    nobody: float | None  # None if every development probe was a client's

    @classmethod
    def fit(cls, inputs: Floats, outputs: Floats, labels: np.ndarray) -> Self:
        """From held-out probes. A client whose output is NaN takes no part."""
        from scipy.optimize import minimize  # slow to import

        heard, rows = ~np.isnan(outputs), np.arange(len(labels))
        own = (labels >= 0) & heard[rows, labels]
        raw = np.array([np.nan_to_num(outputs), inputs])  # (2, probes, clients)
        mean, std = raw.mean((1, 2)), raw.std((1, 2)) + 1e-300
        features = (raw - mean[:, None, None]) / std[:, None, None]
        wanted = np.r_[features[:, own, labels[own]].sum(1), (~own).sum()] / len(labels)

        def loss(w: Floats) -> tuple[float, Floats]:
            logits = np.where(heard, np.tensordot(w[:2], features, 1), -np.inf)
            shares, top = _exponentials(logits, None if own.all() else w[2])
            totals = shares.sum(1)
            shares /= totals[:, None]
            expected = np.r_[np.einsum("fpc,pc->f", features, shares[:, :-1]), shares[:, -1].sum()]
            value = (np.log(totals) + top).mean() - w @ wanted + RIDGE * (w @ w) / 2
            return value, expected / len(labels) - wanted + RIDGE * w

        w = minimize(loss, np.ones(3), jac=True, method="BFGS").x
        a, b = (w[:2] / std).tolist()
        return cls(a, b, None if own.all() else float(w[2] + [a, b] @ mean))

    def __call__(self, inputs: Floats, outputs: Floats) -> Floats:
        logits = self.output_weight * outputs + self.input_weight * inputs
        finite = np.where(np.isnan(logits), -np.inf, logits)
        shares, top = _exponentials(finite, self.nobody)
        with np.errstate(divide="ignore"):
            rest = np.log(shares.sum(1, keepdims=True) - shares[:, :-1]) + top[:, None]
        # For the winner that subtraction would leave only rounding error.
        winners = np.arange(len(logits)), finite.argmax(1)
        finite[winners] = -np.inf
        others, second = _exponentials(finite, self.nobody)
        rest[winners] = np.log(others.sum(1)) + second
        return logits - rest


def _exponentials(logits: Floats, nobody: float | None) -> tuple[Floats, Floats]:
    """exp(logit − the row's highest), with a last column for nobody; and that highest."""
    joined = np.column_stack([logits, np.full(len(logits), -np.inf if nobody is None else nobody)])
    top = joined.max(1)
    return np.exp(joined - top[:, None]), top
