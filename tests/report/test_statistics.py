import numpy as np
import pytest
from scipy import stats

from pyrfn.report.statistics import paired_difference

CHANCE = np.random.default_rng


def t_half_width(values):
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return (high - low) / 2


def test_with_one_source_of_variation_it_is_the_t_interval():
    gains = CHANCE(0).normal(size=7)
    over_recordings = paired_difference(gains[None], list("abcdefg"))
    over_seeds = paired_difference(gains[:, None], ["a"])
    assert over_recordings.half_width == pytest.approx(t_half_width(gains))
    assert over_seeds.half_width == pytest.approx(t_half_width(gains))


def test_copies_of_a_recording_count_as_one():
    gains, names = CHANCE(0).normal(size=(3, 5)), list("abcde")
    assert paired_difference(np.tile(gains, 9), names * 9) == pytest.approx(
        paired_difference(gains, names)
    )


@pytest.mark.parametrize(("seed_std", "recording_std"), [(1, 3), (0.1, 5), (2, 1)])
def test_the_interval_covers_the_truth_about_95_times_in_100(seed_std, recording_std):
    chance, recordings, covered = CHANCE(1), np.repeat(np.arange(40), 3), 0
    for _ in range(1000):
        gains = chance.normal(0, seed_std, (5, 1)) + chance.normal(0, recording_std, 40)[recordings]
        found = paired_difference(gains + chance.normal(0, 3, gains.shape), recordings)
        covered += abs(found.mean) <= found.half_width
    assert 925 <= covered <= 985
