"""TGP for all probes together, against one SciPy search a probe; and R-Norm's memory at scale.

usage: python benchmarks/rnorm_speed.py [speed] [memory]

The scores are synthetic: noisy probes of random voices, against noisy models of them.
"""

import resource
import statistics
import sys
import time

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from pyrfn.scoring import RNorm, ScoreMatrix, Trials
from pyrfn.scoring.rnorm.regressors import Ridge, ideal_1
from pyrfn.scoring.rnorm.tgp import TwinGp

GAMMA_Y, REGULARISER = 0.5, 0.1


def make_scores(clients: int, probes: int) -> tuple[np.ndarray, np.ndarray]:
    chance = np.random.default_rng(0)
    voices, errors = chance.normal(size=(2, clients, 60))
    labels = np.arange(probes) % clients
    heard = voices[labels] + chance.normal(0, 2, (probes, 60))
    return heard @ (voices + errors).T / 60, labels


def one_search_a_probe(
    inputs: np.ndarray, ideal: np.ndarray, probes: np.ndarray, gamma_x: float
) -> np.ndarray:
    """The objective that L-BFGS-B reaches for each, from the same start and in 50 iterations."""
    ridge = REGULARISER * np.eye(len(inputs))
    a = np.linalg.inv(np.exp(-gamma_x * cdist(inputs, inputs, "sqeuclidean")) + ridge)
    b = np.linalg.inv(np.exp(-GAMMA_Y * cdist(ideal, ideal, "sqeuclidean")) + ridge)

    def objective(y: np.ndarray, u: np.ndarray, eta: float) -> tuple[float, np.ndarray]:
        offsets = ideal - y
        q = np.exp(-GAMMA_Y * np.einsum("nd,nd->n", offsets, offsets))
        v = b @ q
        rest = 1 + REGULARISER - q @ v
        return -2 * u @ q - eta * np.log(rest), 4 * GAMMA_Y * ((eta * v / rest - u) * q) @ offsets

    reached = []
    kernels = np.exp(-gamma_x * cdist(probes, inputs, "sqeuclidean"))
    for kernel, start in zip(kernels, Ridge(inputs, ideal).predict(probes), strict=True):
        u = a @ kernel
        terms, options = (u, 1 + REGULARISER - kernel @ u), {"maxiter": 50}
        reached.append(minimize(objective, start, terms, "L-BFGS-B", True, options=options).fun)
    return np.array(reached)


@threadpool_limits.wrap(1)  # NumPy's and SciPy's own threads would slow the baseline by contention
def speed(rounds: int = 3) -> None:
    scores, labels = make_scores(207, 1899)
    inputs, labels, probes = scores[:1000], labels[:1000], scores[1000:]
    gamma_x = 1 / np.median(cdist(inputs, inputs, "sqeuclidean"))
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        theirs = one_search_a_probe(inputs, ideal_1(labels, 207), probes, gamma_x)
        between = time.perf_counter()
        model = TwinGp(inputs, labels, None, gamma_x, GAMMA_Y, REGULARISER)
        outputs = model.predict(probes)
        times.append((between - started, time.perf_counter() - between))
    slow, fast = map(statistics.median, zip(*times, strict=True))
    gaps = model.objective(probes)(outputs, np.arange(len(probes)))[0] - theirs
    print(f"One search a probe: {slow:.2f} s. Together: {fast:.2f} s, {slow / fast:.0f}× as fast.")
    print(
        f"Mean objective: {theirs.mean():.6f} and {theirs.mean() + gaps.mean():.6f}. Together, "
        f"it is over 1e-6 lower for {(gaps < -1e-6).sum()} probes "
        f"and higher for {(gaps > 1e-6).sum()}."
    )


def memory(clients: int = 1000, development: int = 10_000) -> None:
    scores, labels = make_scores(clients, development + 1000)
    names, probes = [f"c{n}" for n in range(clients)], [f"p{n}" for n in range(len(labels))]
    dev = ScoreMatrix(probes[:development], names, scores[:development]).scores()
    test = ScoreMatrix(probes[development:], names, scores[development:]).scores()
    trials = Trials.of((names[labels[n]], probes[n], True) for n in range(development))
    for settings in ({}, {"regressor": "tgp"}):
        started = time.perf_counter()
        RNorm(**settings).fit(dev, trials).transform(test)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"RNorm({settings}): {time.perf_counter() - started:.0f} s, peak so far {peak:.2f} GB"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["speed", "memory"]:
        {"speed": speed, "memory": memory}[part]()
