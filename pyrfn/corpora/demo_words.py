"""A small synthetic corpus in Speech Commands' layout. It shows that the recipe works, no more.

A word is a glide between two vowels. A speaker is a pitch, a vocal-tract length and a microphone.
"""

from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyrfn.corpora.base import MB, SetSize, Size
from pyrfn.corpora.speech_commands import KEYWORDS, LISTS, NOISE_FOLDER, RATE, SpeechCommands
from pyrfn.data.audio import Audio, Samples, write_audio
from pyrfn.files import write_file

WORDS = [*KEYWORDS, "bed", "bird"]
SPEAKERS = {"train": 12, "validation": 2, "test": 8}  # each says every word once
VOWELS = [(300, 2300), (750, 1200), (320, 800), (550, 1800)]  # two formants, in hertz
FORMANT_WIDTH_HZ = 120


class Speaker(NamedTuple):
    pitch: float
    formant_scale: float
    tilt: float
    gain: float


class DemoWords(SpeechCommands):
    name = "demo"
    key = "demo-words"
    imitation = "synthetic vowel glides by synthetic speakers"
    notice = ""
    size = Size(
        0,
        17 * MB,
        {"train": SetSize(144, 144), "validation": SetSize(24, 24), "test": SetSize(96, 96)},
        training_speakers=12,
    )

    def get(self, folder: Path, mirror: str) -> None:
        chance = np.random.default_rng(0)
        for split, count in SPEAKERS.items():
            names = []
            for _ in range(count):
                speaker = Speaker(*chance.uniform([90, 0.7, 0, 0.02], [260, 1.4, 1.5, 0.3]))
                code = f"{chance.integers(2**32):08x}"
                for word, vowels in zip(WORDS, permutations(VOWELS, 2), strict=True):
                    names.append(f"{word}/{code}_nohash_0.wav")
                    write_audio(folder / names[-1], Audio(say(vowels, speaker, chance), RATE))
            if split in LISTS:
                write_file(folder / LISTS[split], "".join(f"{name}\n" for name in sorted(names)))
        hiss = chance.normal(0, 0.05, 5 * RATE)
        for name, noise in [("hiss", hiss), ("rumble", np.convolve(hiss, np.ones(16) / 4, "same"))]:
            write_audio(
                folder / NOISE_FOLDER / f"{name}.wav", Audio(noise.astype(np.float32), RATE)
            )


def say(
    vowels: Sequence[tuple[int, int]], speaker: Speaker, chance: np.random.Generator
) -> Samples:
    length = int(RATE * chance.uniform(0.45, 0.6))
    progress = np.linspace(0, 1, length)
    pitch = speaker.pitch * chance.uniform(0.95, 1.05)
    harmonics = np.arange(pitch, 3800, pitch)[:, None]  # (harmonics, 1), in hertz

    glide = np.clip(3 * progress - 1, 0, 1)
    strength = np.zeros((len(harmonics), length))
    for start, end in zip(*vowels, strict=True):
        formant = speaker.formant_scale * (start + (end - start) * glide)
        strength += 1 / (1 + ((harmonics - formant) / FORMANT_WIDTH_HZ) ** 2)
    tones = np.sin(2 * np.pi * harmonics * np.arange(length) / RATE)
    voice = (strength * tones / harmonics**speaker.tilt).sum(0) * np.sqrt(progress * (1 - progress))

    # As in the real corpus, some clips are shorter than a second.
    clip = chance.normal(0, 0.002, RATE if chance.random() > 0.08 else int(0.9 * RATE))
    onset = int(RATE * chance.uniform(0.15, 0.3))
    clip[onset : onset + length] += speaker.gain * voice / np.abs(voice).max()
    return clip.astype(np.float32)
