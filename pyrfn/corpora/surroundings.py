"""Generated rooms and noises, to augment with where the user gives no real ones."""

from pathlib import Path

import numpy as np

from pyrfn.corpora.common import write_unlabelled
from pyrfn.data.audio import Audio, write_audio

RATE = 16000
ROOMS, NOISES = 200, 50
NOISE_SECONDS = 5


def write_surroundings(corpus_dir: Path) -> None:
    """The data directories `generated_rooms` and `generated_noise`."""
    chance = np.random.default_rng(0)
    for name, draw, count in [("rooms", room_response, ROOMS), ("noise", noise, NOISES)]:
        files = [corpus_dir / f"generated/{name}_{n:03d}.wav" for n in range(count)]
        for file in files:
            samples = draw(chance)
            write_audio(file, Audio(0.9 * samples / np.abs(samples).max(), RATE))
        write_unlabelled(corpus_dir / f"generated_{name}", files)


def room_response(chance: np.random.Generator) -> np.ndarray:
    """The direct sound, then a dull tail that is 0 to 15 dB weaker and lasts 0.1 to 0.7 s."""
    length = round(RATE * chance.uniform(0.1, 0.7))
    tail = _coloured(chance, length, chance.uniform(-3, 0)) * np.logspace(0, -3, length)
    return np.concatenate([[10 ** (chance.uniform(0, 15) / 20)], tail / np.linalg.norm(tail)])


def noise(chance: np.random.Generator) -> np.ndarray:
    """From a rumble to a hiss, at a level that wanders by up to 6 dB four times a second."""
    length = RATE * NOISE_SECONDS
    decibels = chance.normal(0, chance.uniform(0, 6), 4 * NOISE_SECONDS + 1)
    level = np.interp(np.arange(length), np.linspace(0, length, len(decibels)), decibels)
    return _coloured(chance, length, chance.uniform(-9, 3)) * 10 ** (level / 20)


def _coloured(chance: np.random.Generator, length: int, db_an_octave: float) -> np.ndarray:
    octaves = np.log2(np.maximum(np.fft.rfftfreq(length, 1 / RATE), 100))
    spectrum = np.fft.rfft(chance.normal(size=length)) * 10 ** (db_an_octave * octaves / 20)
    return np.fft.irfft(spectrum, length)
