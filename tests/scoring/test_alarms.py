import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

from pyrfn.errors import UserError
from pyrfn.scoring.alarms import AlarmThresholds

PEAKS_AN_HOUR = 2000


@pytest.mark.parametrize("tail", [stats.expon(-6, 2), stats.norm(-6, 4), stats.gumbel_r(-5, 1.5)])
@pytest.mark.parametrize(("hours", "rate"), [(0.25, 0.5), (2, 0.5), (2, 10)])
def test_a_threshold_gives_about_the_rate_that_was_asked_for(tail, hours, rate):
    chance, true_rates = np.random.default_rng(0), []
    for _ in range(200):
        peaks = expit(tail.rvs(int(PEAKS_AN_HOUR * hours), random_state=chance))
        threshold = AlarmThresholds.fit({"a": peaks}, hours, {}).at(rate)["a"]
        true_rates.append(PEAKS_AN_HOUR * tail.sf(logit(threshold)))
    assert rate / 5 < np.median(true_rates) < 1.5 * rate


@pytest.mark.parametrize("peaks", [[], [0.9], [1, 1, 1], [1e-5] * 30, np.linspace(0.1, 0.99, 300)])
def test_thresholds_are_majorities_that_fall_as_the_rate_rises(peaks):
    fitted = AlarmThresholds.fit({"a": peaks}, 1, {})
    thresholds = [fitted.at(rate)["a"] for rate in np.geomspace(0.011, 99, 40)]
    assert thresholds[-1] >= 0.5 and thresholds[0] < 1 and (np.diff(thresholds) <= 1e-12).all()
    with pytest.raises(UserError, match="to 100 false alarms"):
        fitted.at(0)
