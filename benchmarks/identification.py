"""How well and how fast a gallery names LibriSpeech's speakers, across chapters.

usage: python benchmarks/identification.py RUN_DIR LIBRISPEECH

RUN_DIR is a verification run, and LIBRISPEECH holds <speaker>/<chapter>/<file>. A speaker with
several chapters is enrolled from the first and tested on the others. The speakers with one chapter
are strangers. The time is that of one answer from 10,000 random speakers, after the embedding.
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
from pyrfn.scoring.identification import Voices

SPEAKERS, SIZE = 10_000, 512


def measure(run: str, corpus: Path, path: Path) -> list[list[str]]:
    enrolment, probes, truth = {}, [], {}
    for speaker in sorted(one for one in corpus.iterdir() if one.is_dir()):
        first, *others = map(recordings_in, sorted(speaker.glob("*/")))
        if others:
            enrolment[speaker.name] = [one.id for one in first]
        probes += (own := [one for chapter in others or [first] for one in chapter])
        truth |= {one.id: speaker.name if others else None for one in own}
    gallery = Gallery(run, path)
    gallery.enrol(enrolment)
    print(gallery.enrolled.description(), end="\n\n")

    answers, limit = dict(gallery.identify_all(probes, -1)), gallery.enrolled.rule.threshold
    is_known = np.array([truth[key] is not None for key in answers])
    is_right = np.array([truth[key] == one.speaker for key, one in answers.items()])
    passes = np.array([one.score >= limit for one in answers.values()])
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


def main(run: str, corpus: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rows = measure(run, Path(corpus), Path(scratch) / "speakers.gallery")
    print(markdown_table([["Measure", "Clips", "Share (%)"], *rows], 1))
    print(f"One answer from {SPEAKERS:,} speakers: {milliseconds_for_an_answer():.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
