import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize, rosen, rosen_der
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge as TheirRidge

from pyrfn.scoring.rnorm import lbfgs
from pyrfn.scoring.rnorm.regressors import Ridge, ideal_1, ideal_2
from pyrfn.scoring.rnorm.tgp import TwinGp

LABELS = np.r_[np.arange(5).repeat([9, 7, 0, 8, 6]), [-1] * 4]  # one client has no probe
CHANCE = np.random.default_rng(0)
INPUTS = CHANCE.normal(ideal_1(LABELS, 5), 0.4)
PROBES = CHANCE.normal(np.eye(5)[[0, 1, 3, 4, 0, 1]], 0.4)
GAMMA_X, GAMMA_Y, LAMBDA = 0.3, 0.5, 0.01


def literal_objective(probe, ideal, neighbours):
    """As Bo and Sminchisescu state it."""

    def kernel(left, right, gamma):
        return np.exp(-gamma * cdist(np.atleast_2d(left), right, "sqeuclidean")).squeeze()

    near = np.argsort(np.linalg.norm(INPUTS - probe, axis=1))[:neighbours]
    x, targets, ridge = INPUTS[near], ideal[near], LAMBDA * np.eye(len(near))
    u = np.linalg.inv(kernel(x, x, GAMMA_X) + ridge) @ kernel(probe, x, GAMMA_X)
    eta = 1 + LAMBDA - kernel(probe, x, GAMMA_X) @ u
    inverse = np.linalg.inv(kernel(targets, targets, GAMMA_Y) + ridge)

    def objective(y):
        q = kernel(y, targets, GAMMA_Y)
        return -2 * u @ q - eta * np.log(1 + LAMBDA - q @ inverse @ q)

    return objective


@pytest.mark.parametrize("neighbours", [None, 12])
@pytest.mark.parametrize("ideal", [None, ideal_2(INPUTS, LABELS)], ids=["Ideal 1", "Ideal 2"])
def test_objective_gradient_and_minimum_equal_the_literal_ones(ideal, neighbours):
    model = TwinGp(INPUTS, LABELS, ideal, GAMMA_X, GAMMA_Y, LAMBDA, neighbours)
    starts, outputs = model.start.predict(PROBES), model.predict(PROBES)
    values, gradients, _ = model.objective(PROBES)(starts, np.arange(len(PROBES)))
    for n, probe in enumerate(PROBES):
        literal = literal_objective(
            probe, ideal_1(LABELS, 5) if ideal is None else ideal, neighbours
        )
        assert values[n] == pytest.approx(literal(starts[n]))
        np.testing.assert_allclose(gradients[n], approx_fprime(starts[n], literal, 1e-7), atol=1e-4)
        assert literal(outputs[n]) <= minimize(literal, starts[n]).fun + 1e-8


def test_the_start_is_scikit_learns_ridge_regression():
    design, ideal = np.c_[np.ones(len(INPUTS)), INPUTS], ideal_1(LABELS, 5)
    strength = 1e-5 * np.diag(design.T @ design).mean()
    theirs = TheirRidge(strength, fit_intercept=False).fit(design, ideal)
    np.testing.assert_allclose(Ridge(INPUTS, ideal).predict(INPUTS), theirs.predict(design))


def test_ideal_2_adds_the_mean_of_each_kind():
    found = ideal_2(np.array([[4.0, -1], [-3, 2]]), np.array([0, 1]))
    assert found.tolist() == [[7, -3], [-5, 5]]


def test_the_optimiser_finds_the_bottom_of_rosenbrocks_valley(monkeypatch):
    def objective(points, _):
        return rosen(points.T), np.array([*map(rosen_der, points)]), np.full(len(points), 1e-3)

    monkeypatch.setattr(lbfgs, "MAX_ITERATIONS", 500)
    starts = np.random.default_rng(0).uniform(-2, 2, (20, 2))
    np.testing.assert_allclose(lbfgs.minimise(objective, starts), 1, atol=1e-4)
