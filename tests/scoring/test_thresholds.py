import numpy as np
import pytest
from scipy.stats import norm

from pyrfn.scoring.backends import directions
from pyrfn.scoring.identification import Voices
from pyrfn.scoring.metrics import Detection
from pyrfn.scoring.thresholds import Thresholds


def fitted(count):
    chance = np.random.default_rng(0)
    return Thresholds.fit(Detection(chance.normal(2, 1, count), chance.normal(0, 1, count)), "here")


@pytest.mark.parametrize("percent", [0.1, 0.5, 1, 5, 30])
def test_a_threshold_passes_the_share_that_was_asked_for(percent):
    assert 100 * norm.sf(fitted(200_000).at(percent)[0]) == pytest.approx(percent, rel=0.15)


def test_few_trials_state_the_lowest_rate_that_they_can_show():
    assert fitted(49).at(0.01)[1] == "for 2% false accepts here"


def test_the_probability_is_that_of_the_likelihood_ratio():
    thresholds = fitted(20_000)
    for score in (-1, 1, 2.5):
        same, other = norm.pdf(score, [2, 0])
        assert thresholds.probability(score) == pytest.approx(same / (same + other), abs=0.015)


@pytest.mark.parametrize(("count", "percent"), [(30, 5), (30, 1), (100, 5)])
def test_a_gallery_passes_about_as_many_strangers_as_was_asked_for(count, percent):
    shares = []
    for seed in range(40):
        chance = np.random.default_rng(seed)
        clips = directions(chance.normal(size=(600, 1, 32)) + chance.normal(0, 0.4, (600, 6, 32)))
        voices = Voices(clips[:count].reshape(-1, 32), np.arange(count).repeat(6))
        scores = voices.best(directions(clips[count:, :3].sum(1)))[1]
        shares.append(100 * np.mean(scores >= voices.threshold(percent)))
    assert 0.4 * percent < np.mean(shares) < 1.3 * percent
