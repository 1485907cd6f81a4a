import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.listener import Event
from pyrfn.scoring.spotting import Spotting


def test_hits_confusions_and_false_alarms_counted_by_hand():
    reference = [Event(10, 11, "a"), Event(10.5, 12, "b"), Event(20, 21, "a"), Event(30, 31, "a")]
    found = [
        Event(10, 10.4, "a", 0.9),
        Event(10.6, 11, "a", 0.8),  # the same event again
        Event(11.5, 13, "b", 0.6),
        Event(20, 21, "b", 0.9),  # confused
        Event(40, 41, "a", 0.7),
    ]
    (spotting := Spotting(0.5)).add(found, reference, 1804)
    assert spotting.at(0.5) == {
        "threshold": 0.5, "found": 2, "miss_rate": 50, "confusions": 1, "false_alarms": 2,
        "false_alarms_per_hour": 4,
    }  # fmt: skip
    assert spotting.at({"a": 0.85, "b": 0.5}) | {"threshold": 0} == spotting.at(0.5) | {
        "threshold": 0, "false_alarms": 0, "false_alarms_per_hour": 0,
    }  # fmt: skip
    assert spotting.threshold_for(2) == 0.700001 and spotting.threshold_for(4) == 0.5


SCORES = st.lists(st.integers(50, 100).map(lambda n: n / 100), max_size=20)


@given(SCORES, SCORES, st.floats(0, 12))
def test_the_chosen_threshold_is_the_lowest_that_meets_the_rate(hits, alarms, wanted):
    hits, alarms = ([Event(0, 1, "a", score) for score in own] for own in (hits, alarms))
    spotting = Spotting(0.5, 20, 2, hits, [], alarms)
    threshold = spotting.threshold_for(wanted)
    assert spotting.at(threshold)["false_alarms_per_hour"] <= wanted
    assert threshold == 0.5 or spotting.at(threshold - 2e-6)["false_alarms_per_hour"] > wanted
    curve = spotting.curve()
    for at, miss_rate in zip(curve["threshold"], curve["miss_rate"], strict=True):
        assert miss_rate == pytest.approx(spotting.at(at)["miss_rate"])
