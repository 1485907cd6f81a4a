"""How well and how fast `pyrfn detect` finds keywords placed among read speech.

usage: python benchmarks/spotting.py RUN_DIR DATA_DIR SPEECH_FOR_THRESHOLD [SPEECH_FOR_TEST]

DATA_DIR is data/speech_commands. The keywords of its validation speakers are placed in the first
folder's speech, which chooses the threshold for 10 false alarms an hour. Those of its test speakers
are then placed in the second's. Neither folder may share a speaker with the run's negatives.
Each stream is also measured at the default threshold.
"""

import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import SILENCE, UNKNOWN, DataDir
from pyrfn.data.events import Event, write_labels
from pyrfn.ingest.given import recordings_in
from pyrfn.report.text import markdown_table

RATE = 16000
PER_HOUR = 10


def write_stream(words: DataDir, speech: Path, stem: Path) -> None:
    """The speech is used once, and is cut wherever a keyword goes in."""
    labels, chance = words.names_in("utt2label"), np.random.default_rng(0)
    keywords = [one for one in words.utterances if labels[one.id] not in (SILENCE, UNKNOWN)]
    clips = [(labels[one.id], audio.resampled(RATE)) for one, audio in read_utterances(keywords)]
    talk = [audio.resampled(RATE) for _, audio in read_utterances(recordings_in(speech))]
    first, *pieces = np.array_split(np.concatenate(talk), len(clips) + 1)
    events = []
    with soundfile.SoundFile(stem.with_suffix(".wav"), "w", RATE, 1) as file:
        file.write(first)
        for index, piece in zip(chance.permutation(len(clips)), pieces, strict=True):
            label, clip = clips[index]
            events.append(Event(file.frames / RATE, (file.frames + len(clip)) / RATE, label))
            file.write(np.concatenate([clip, piece]))
    write_labels(stem.with_suffix(".txt"), events)


def measure(run: str, stem: Path, *options: str) -> tuple[dict, list[str]]:
    audio = stem.with_suffix(".wav")
    command = ["pyrfn", "detect", run, audio, "--reference", stem.with_suffix(".txt"), "--json"]
    started = time.monotonic()
    found = json.loads(
        subprocess.run([*command, *options], stdout=subprocess.PIPE, check=True).stdout
    )
    seconds, minutes = time.monotonic() - started, soundfile.info(audio).duration / 60
    return found, [
        stem.name, f"{found['events']:,}", f"{60 * found['hours']:.1f}",
        f"{found['threshold']:.3f}", f"{100 - found['miss_rate']:.1f}", f"{found['confusions']}",
        f"{found['false_alarms']}", f"{found['false_alarms_per_hour']:.1f}",
        f"{math.ceil(60 * seconds / minutes)}",
    ]  # fmt: skip


def main(run: str, data: str, *speech: str) -> None:
    rows = [["Speakers", "Keywords", "Speech (min)", "Threshold", "Found (%)", "Confused"]]
    rows[0] += ["False alarms", "An hour", "Seconds for an hour"]
    options = ["--false-alarms-per-hour", str(PER_HOUR)]
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder in zip(["validation", "test"], speech, strict=False):
            write_stream(DataDir(Path(data) / name), Path(folder), stem := Path(scratch) / name)
            found, row = measure(run, stem, *options)
            options = ["--threshold", str(found["threshold"])]
            rows += [row, measure(run, stem)[1]]
    print(markdown_table(rows, 1))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (4, 5) else sys.exit(__doc__)
