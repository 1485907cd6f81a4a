"""How well and how fast a gallery names LibriSpeech's speakers, across chapters.

usage: python benchmarks/identification.py RUN LIBRISPEECH [STRANGERS]

RUN is a verification run, and LIBRISPEECH holds <speaker>/<chapter>/<file>. A speaker with several
chapters is enrolled from the first and tested on the others. The strangers are the recordings in
STRANGERS, or else the speakers with one chapter. The times are for galleries of random vectors.
"""

import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

from pyrfn import Gallery
from pyrfn.ingest.given import recordings_in
from pyrfn.report.text import markdown_table
from pyrfn.scoring.backends import directions
from pyrfn.scoring.gallery import Enrolled, remove_speakers
from pyrfn.scoring.identification import Voices

SPEAKERS, SIZE = 10_000, 512


def measure(run: str, corpus: Path, strangers: str, path: Path) -> list[list[str]]:
    enrolment, probes, truth = {}, [], {}
    for speaker in sorted(one for one in corpus.iterdir() if one.is_dir()):
        first, *others = map(recordings_in, sorted(speaker.glob("*/")))
        if others:
            enrolment[speaker.name] = [one.id for one in first]
        elif strangers:
            continue
        probes += (own := [one for chapter in others or [first] for one in chapter])
        truth |= {one.id: speaker.name if others else None for one in own}
    probes += recordings_in(Path(strangers)) if strangers else []
    gallery = Gallery(run, path)
    gallery.enrol(enrolment)
    print(gallery.enrolled.description(), end="\n\n")

    answers, limit = dict(gallery.identify_all(probes, -1)), gallery.enrolled.rule.threshold
    is_known = np.array([truth.get(key) is not None for key in answers])
    is_right = np.array([truth.get(key) == one.speaker for key, one in answers.items()])
    passes = np.array([one.score is not None and one.score >= limit for one in answers.values()])
    shares = {
        "Top-1 accuracy, with no threshold": is_right[is_known],
        "Enrolled speakers who are called nobody known": ~passes[is_known],
        "Enrolled speakers who are given another's name": (passes & ~is_right)[is_known],
        "Strangers who are given a name": passes[~is_known],
        "Open-set error: any of those three": np.where(is_known, ~(passes & is_right), passes),
    }
    return [[name, f"{len(one):,}", f"{100 * one.mean():.1f}"] for name, one in shares.items()]


def milliseconds_for_an_answer() -> float:
    vectors = directions(np.random.default_rng(0).normal(size=(SPEAKERS + 1, SIZE)))
    probe, clips = np.split(vectors.astype(np.float32), [1])
    voices = Voices(clips, np.arange(SPEAKERS))
    return 1000 * statistics.median(timeit.repeat(lambda: voices.best(probe), number=1, repeat=51))


def seconds_to_drop_one(speakers: int, path: Path) -> float:
    """With six clips a speaker, so alike that the cosine errs and R-Norm is tried."""
    chance = np.random.default_rng(0)
    clips = chance.normal(size=(speakers, 1, 64)) + chance.normal(0, 1.5, (speakers, 6, 64))
    names = [f"s{n // 6}" for n in range(6 * speakers)]
    vectors = directions(clips.reshape(-1, 64)).astype(np.float32)
    Enrolled("", None, vectors, names, names).decided().save(path)
    return timeit.timeit(lambda: remove_speakers(path, ["s0"]), number=1)


def main(run: str, corpus: str, strangers: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = measure(run, Path(corpus), strangers, Path(scratch) / "speakers.gallery")
        dropping = seconds_to_drop_one(500, Path(scratch) / "random.gallery")
    print(markdown_table([["Measure", "Clips", "Share (%)"], *rows], 1))
    print(f"One answer from {SPEAKERS:,} speakers: {milliseconds_for_an_answer():.1f} ms")
    print(f"Dropping one of 500 speakers: {dropping:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
