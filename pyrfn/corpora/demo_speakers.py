"""A small synthetic corpus in CN-Celeb's layout. It shows that the recipe works, no more.

A speaker is a pitch and a vocal-tract length. A genre is a filter and a noise floor.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyrfn.corpora.base import MB, SetSize, Size
from pyrfn.corpora.cnceleb import CnCeleb
from pyrfn.corpora.demo_words import RATE, VOWELS, Speaker, say
from pyrfn.data.audio import Audio, Samples, write_audio
from pyrfn.files import write_file

TRAINING_SPEAKERS, EVALUATION_SPEAKERS = 20, 12
ENROLMENT_GENRES = ["interview", "speech"]
RARE = "play"  # one speaker has it, so it is too small for a column of its own


class Genre(NamedTuple):
    pole: float  # of a first-order filter: above 0 it dulls, and below 0 it brightens
    noise: float
    pitch: float = 1.0


GENRES = {
    "drama": Genre(0.5, 0.003),
    "entertainment": Genre(-0.3, 0.004),
    "interview": Genre(0, 0.001),
    "live_broadcast": Genre(0.7, 0.002),
    "movie": Genre(0.9, 0.006),
    "singing": Genre(-0.7, 0.002, pitch=1.1),
    "speech": Genre(0.2, 0.001),
    "vlog": Genre(-0.5, 0.003),
    RARE: Genre(0.4, 0.005),
}


class DemoSpeakers(CnCeleb):
    name = "demo"
    key = "demo-speakers"
    imitation = "synthetic speakers in synthetic genres"
    notice = ""
    size = Size(
        0,
        32 * MB,
        {"train": SetSize(160, 200), "test": SetSize(133, 181)},
        training_speakers=20,
        trials=1164,
    )

    def get(self, folder: Path, mirror: str) -> None:
        chance = np.random.default_rng(0)
        training = [f"id{n:05d}" for n in range(TRAINING_SPEAKERS)]
        evaluation = [f"id{800 + n:05d}" for n in range(EVALUATION_SPEAKERS)]
        tests, pieces = [], {}
        for name in [*training, *evaluation]:
            voice = draw_voice(chance)
            for genre in (genre for genre in GENRES if genre != RARE or name == evaluation[0]):
                audio = Audio(utterance(voice, GENRES[genre], chance), RATE)
                write_audio(folder / f"data/{name}/{genre}-01-001.wav", audio)
                if name in evaluation:
                    tests.append(f"test/{name}-{genre}-01-001.wav")
                    write_audio(folder / "eval" / tests[-1], audio)
            if name in evaluation:
                own = {
                    f"{name}/{g}-02-001.wav": utterance(voice, GENRES[g], chance)
                    for g in ENROLMENT_GENRES
                }
                for piece, samples in own.items():
                    write_audio(folder / "data" / piece, Audio(samples, RATE))
                joined = Audio(np.concatenate(list(own.values())), RATE)
                write_audio(folder / f"eval/enroll/{name}-enroll.wav", joined)
                pieces[name] = " ".join(own)

        lists = {
            "dev/dev.lst": training,
            "eval/lists/enroll.lst": [f"{n}-enroll enroll/{n}-enroll.wav" for n in evaluation],
            "eval/lists/enroll.map": [f"{n}-enroll {pieces[n]}" for n in evaluation],
            "eval/lists/test.lst": tests,
            "eval/lists/trials.lst": [
                f"{n}-enroll {t} {int(n in t)}" for n in evaluation for t in tests
            ],
        }
        for path, lines in lists.items():
            write_file(folder / path, "".join(f"{line}\n" for line in lines))


def draw_voice(chance: np.random.Generator) -> Speaker:
    return Speaker(*chance.uniform([90, 0.7, 0.5, 0.1], [280, 1.4, 1.0, 0.3]))


def utterance(voice: Speaker, genre: Genre, chance: np.random.Generator) -> Samples:
    """Two or three words, without the pauses around them."""
    from scipy.signal import lfilter  # slow to import

    voice = voice._replace(pitch=voice.pitch * genre.pitch)
    words = (chance.permutation(VOWELS)[:2].tolist() for _ in range(chance.integers(2, 4)))
    dry = np.concatenate([say(word, voice, chance)[RATE // 4 : 3 * RATE // 4] for word in words])
    coloured = lfilter([1 - abs(genre.pole)], [1, -genre.pole], dry)
    return (coloured + chance.normal(0, genre.noise, len(dry))).astype(np.float32)
