import numpy as np
import pytest
from scipy.special import softmax
from sklearn.calibration import calibration_curve

from pyrfn.scoring.confidence import calibration_error, fit_temperature


@pytest.mark.parametrize("temperature", [0.5, 3])
def test_a_known_temperature_is_recovered(temperature):
    chance = np.random.default_rng(0)
    logits = chance.normal(0, 2, (20_000, 5))
    labels = chance.multinomial(1, softmax(logits, 1)).argmax(1)
    assert fit_temperature(temperature * logits, labels) == pytest.approx(temperature, rel=0.03)


def test_flawless_validation_does_not_give_certainty():
    logits = np.eye(3).repeat(10, 0)
    temperature = fit_temperature(logits, logits.argmax(1))
    assert softmax(logits / temperature, 1).max() == pytest.approx(31 / 32, abs=1e-3)


def test_calibration_error_agrees_with_scikit_learns_curve():
    chance = np.random.default_rng(0)
    stated = chance.uniform(size=3000)
    is_right = chance.uniform(size=3000) < stated**2
    accuracy, mean = calibration_curve(is_right, stated, n_bins=15)
    expected = np.average(np.abs(accuracy - mean), weights=np.histogram(stated, 15, (0, 1))[0])
    assert calibration_error(stated, is_right) == pytest.approx(100 * expected)
