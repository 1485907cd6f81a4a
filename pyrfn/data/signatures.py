"""Telling whether two models give the same outputs, from what each gives for one fixed sound."""

from collections.abc import Sequence

import numpy as np

from pyrfn.data.audio import Audio

TOLERANCE = 2e-3  # of their length; another device's rounding moves them far less


def probe_sound(rate: int, seconds: float) -> Audio:
    """A pulsing sweep in noise. Stored signatures depend on it, so it must never change."""
    time = np.arange(round(rate * seconds)) / rate
    sweep = np.sin(np.pi * 0.45 * rate * time**2 / seconds) * np.sin(5 * time) ** 2
    noise = np.random.RandomState(0).uniform(-1, 1, len(time))  # NumPy keeps this stream fixed
    return Audio((0.3 * sweep + 0.02 * noise).astype(np.float32), rate)


def agree(stored: Sequence[float] | None, found: Sequence[float]) -> bool:
    """A file that has stored no signature agrees with any."""
    if stored is None or len(stored) != len(found):
        return stored is None
    return not np.linalg.norm(np.subtract(stored, found)) > TOLERANCE * np.linalg.norm(stored)
