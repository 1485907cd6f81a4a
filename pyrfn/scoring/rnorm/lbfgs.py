"""L-BFGS for many independent problems at once. Each has its own history, steps and end."""

from collections import deque
from collections.abc import Callable

import numpy as np

from pyrfn.scoring.backends import Floats

HISTORY = 5
MAX_ITERATIONS = 50  # as in Bo and Sminchisescu's code
MAX_HALVINGS = 30
STEP_TOLERANCE, VALUE_TOLERANCE = 1e-7, 1e-12
SUFFICIENT_DECREASE = 1e-4

# (points, their problems' indices) → values, gradients, and a safe step for each unit of gradient
Objective = Callable[[Floats, np.ndarray], tuple[Floats, Floats, Floats]]


def minimise(objective: Objective, start: Floats) -> Floats:
    """`start` has a row for each problem."""
    found, rows = start.copy(), np.arange(len(start))
    x = start
    value, gradient, scale = objective(x, rows)
    history: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=HISTORY)
    for _ in range(MAX_ITERATIONS):
        step = -_inverse_hessian_times(gradient, scale, history)
        new_value, new_gradient = _backtrack(objective, rows, x, step, value, gradient)
        change = new_gradient - gradient
        curvature = dots(step, change)
        convex = curvature > 1e-100
        history.append((step, change, np.divide(1, curvature, np.zeros(len(x)), where=convex)))
        # Where the objective curves downwards, longer steps are safe.
        scale = np.divide(curvature, dots(change, change), 2 * scale, where=convex)
        going = value - new_value > VALUE_TOLERANCE * np.abs(value)
        going &= dots(step, step) > STEP_TOLERANCE**2
        x, value, gradient = x + step, new_value, new_gradient
        if not going.all():
            found[rows] = x
            rows = rows[going]
            x, value, gradient, scale = (one[going] for one in (x, value, gradient, scale))
            history = deque(((s[going], y[going], r[going]) for s, y, r in history), HISTORY)
        if not len(rows):
            break
    found[rows] = x
    return found


def dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("...d,...d->...", left, right)


def _inverse_hessian_times(
    gradient: Floats, scale: Floats, history: deque[tuple[Floats, Floats, Floats]]
) -> Floats:
    result, weights = gradient.copy(), []
    for step, change, inverse in reversed(history):
        weights.append(inverse * dots(step, result))
        result -= weights[-1][:, None] * change
    result *= scale[:, None]
    for (step, change, inverse), weight in zip(history, reversed(weights), strict=True):
        result += (weight - inverse * dots(change, result))[:, None] * step
    return result


def _backtrack(
    objective: Objective, rows: np.ndarray, x: Floats, step: Floats, value: Floats, gradient: Floats
) -> tuple[Floats, Floats]:
    """Shorten each step, in place, until it descends. Returns the value and gradient there."""
    new_value, new_gradient, _ = objective(x + step, rows)
    for _ in range(MAX_HALVINGS):
        wanted = value + SUFFICIENT_DECREASE * dots(step, gradient)
        if not len(long := np.flatnonzero(~(new_value <= wanted))):
            return new_value, new_gradient
        step[long] /= 2
        new_value[long], new_gradient[long], _ = objective(x[long] + step[long], rows[long])
    step[long], new_value[long], new_gradient[long] = 0, value[long], gradient[long]
    return new_value, new_gradient
