"""Peak memory and data wait of whole recipes, with the paper's settings, for one epoch.

usage: python benchmarks/recipe_resources.py [scenes] [scenes_x10] [keywords]

The corpora are noise, in the real layouts and at the stated sizes. `keywords` needs 3 GB of disk.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import soundfile

from pyrfn.corpora.demo_scenes import SCENES
from pyrfn.corpora.speech_commands import KEYWORDS, NOISE_FOLDER
from pyrfn.report.text import markdown_table

EGS = Path(__file__).parents[1] / "egs"
RATE = 16000


def write_noise(path: Path, seconds: int) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, seconds * RATE), RATE)
    return path


def link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def scenes(folder: Path, clips: int) -> list[str]:
    """Ten-second clips in TAU's layout, four fifths of them for training."""
    noise = write_noise(folder / "noise.wav", 10)
    lines = []
    for number in range(clips):
        scene = SCENES[number % len(SCENES)]
        name = f"audio/{scene}-town-0-{number}-a.wav"
        link(folder / name, noise)
        lines.append(f"{name}\t{scene}\n")
    (folder / "evaluation_setup").mkdir()
    for name, part in [("train", lines[clips // 5 :]), ("evaluate", lines[: clips // 5])]:
        text = "".join(["filename\tscene_label\n", *part])
        (folder / "evaluation_setup" / f"fold1_{name}.csv").write_text(text)
    return [
        str(EGS / "asc/run.sh"),
        "--corpus",
        "tau2020",
        "--config",
        f"{EGS}/asc/conf/paper.yaml",
    ]


def keywords(folder: Path) -> list[str]:
    """As many clips, keyword clips and speakers as Speech Commands v0.01 has."""
    noise = write_noise(folder / "noise.wav", 1)
    for number in range(64_721):
        word = KEYWORDS[number % 10] if number < 23_682 else f"other{number % 20}"
        link(folder / word / f"{number % 1881:08x}_nohash_{number}.wav", noise)
    for number in range(6):
        write_noise(folder / NOISE_FOLDER / f"{number}.wav", 66)
    return [str(EGS / "kws/run.sh"), "--corpus", "speech_commands"]


CASES: dict[str, Callable[[Path], list[str]]] = {
    "scenes": partial(scenes, clips=400),
    "scenes_x10": partial(scenes, clips=4000),
    "keywords": keywords,
}


def peak_bytes(command: list[str]) -> int:
    """The most that a command's processes held at once. Pages that they share count once each."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as recipe:
        while recipe.poll() is None:
            with suppress(psutil.NoSuchProcess):
                held = (child.memory_info().rss for child in recipe.children(recursive=True))
                peak = max(peak, sum(held))
            time.sleep(0.05)
    if recipe.returncode:
        sys.exit(f"{command[0]} failed")
    return peak


def measure(case: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch) / "corpus"
        # With no loader workers, all the time spent reading is time spent waiting.
        runtime = f"runtime.threads={min(os.cpu_count() or 1, 4)} runtime.loader_workers=0"
        options = ["--method", "rfn", "--epochs", "1", "--nj", "1", "--set", runtime]
        places = ["--corpus-dir", str(corpus), "--work-dir", scratch]
        peak = peak_bytes([*CASES[case](corpus), *options, *places])
        (history,) = Path(scratch).glob("exp/*/*/seed0/history.json")
        (labels,) = Path(scratch).glob("data/*/train/utt2label")
        epoch = json.loads(history.read_text())["epochs"][0]
        clips = len(labels.read_text().splitlines())
    wait = epoch["data_seconds"] / (epoch["compute_seconds"] + epoch["data_seconds"])
    return [case, f"{clips:,}", f"{peak / 1e9:.2f}", f"{wait:.1%}"]


def main() -> None:
    cases = sys.argv[1:] or list(CASES)
    if not set(cases) <= CASES.keys():
        sys.exit(__doc__)
    header = ["Case", "Training clips", "Peak memory (GB)", "Data wait"]
    print(markdown_table([header, *map(measure, cases)], text_columns=1))


if __name__ == "__main__":
    main()
