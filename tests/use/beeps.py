"""Sounds that a small network learns in seconds."""

import json

import numpy as np
import pytest

from pyrfn.listener import Event
from tests.helpers import tone, write_wav

PITCHES = {"low": 400, "mid": 1100, "high": 2800}


def hiss(seconds, chance):
    return chance.normal(0, 0.01, round(16000 * seconds))


def beep(label, chance):
    """0.6 s, with the beep in the middle half."""
    sound = tone(PITCHES[label] * chance.uniform(0.97, 1.03), 0.3) * chance.uniform(0.3, 1)
    return np.pad(sound, 2400) + hiss(0.6, chance)


def recorded(folder, takes, gain, labels=PITCHES, seed=5):
    """Beeps through a device of this gain, as <label>/<file>."""
    chance = np.random.default_rng(seed)
    for label in labels:
        for take in range(takes):
            sound = hiss(0.6, chance) if label == "_unknown_" else beep(label, chance)
            write_wav(folder / label / f"{take}.wav", gain * sound, subtype="FLOAT")
    return folder


def recording(labels):
    """The nth beep is centred at 2n + 1.7 s."""
    chance = np.random.default_rng(1)
    parts = [part for label in labels for part in (hiss(1.4, chance), beep(label, chance))]
    return np.concatenate([*parts, hiss(1, chance)]).astype("f4")


def events_of(printed):
    return [Event(**one) for one in json.loads(printed)]


def assert_same(events, others):
    """A batch of another size rounds differently."""
    assert [one[:3] for one in events] == [one[:3] for one in others]
    assert [one.score for one in events] == pytest.approx([one.score for one in others], abs=1e-4)
