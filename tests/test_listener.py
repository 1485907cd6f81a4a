from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.listener import Listener, Sliding

LEAD = np.full(9, 0.001)


def listener(threshold, fires_at_peak=True):
    """At ten samples a second. The last of each window is its probability of the word."""

    def logits(span):
        return np.log(np.stack([span, 1 - span], 1)[9:])

    sliding = Sliding(10, 10, 1, 0, 1, fires_at_peak)
    return Listener(logits, ["word", "other"], sliding, {"word": threshold})


def heard(scores, threshold=0.5, **options):
    return list(listener(threshold).events([LEAD, np.array(scores)], **options))


def test_a_word_is_given_one_step_after_its_peak():
    unread = iter(np.array([0.1, 0.6, 0.9, 0.95, 0.94, 0.97, 0.9, 0.1])[:, None])
    events = listener(0.7).events(chain([LEAD], unread))
    first = next(events)
    assert len([*unread]) == 3 and first.score == pytest.approx(0.95)
    assert (first.start + first.end) / 2 == pytest.approx(0.8) and not [*events]


def test_a_valley_parts_two_words_and_a_ripple_does_not():
    assert len(heard([0.9, 0.3, 0.9, 0.2, 0.9])) == 3
    assert len(heard([0.9, 0.6, 0.95, 0.4, 0.55, 0.1])) == 1


def test_a_word_that_lasts_too_long_is_several():
    assert [len(heard([0.99] * steps + [0.1])) for steps in (5, 10, 14, 22)] == [1, 1, 2, 3]


def test_a_sound_is_given_with_its_length():
    scores = np.array([0.1] * 10 + [0.9, 0.6] * 20 + [0.1] * 5)
    [event] = listener(0.7, fires_at_peak=False).events([LEAD, scores])
    assert event[:2] == pytest.approx((1.5, 5.4))


@given(st.lists(st.floats(0.01, 0.99), min_size=1, max_size=40), st.floats(0.3, 0.99))
def test_the_best_scores_say_how_many_events_any_threshold_gives(scores, threshold):
    candidates = heard(scores, 0.001, at_best=True)
    assert len(heard(scores, threshold)) == sum(one.score >= threshold for one in candidates)
