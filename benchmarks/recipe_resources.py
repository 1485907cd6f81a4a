"""Each stage's time and peak memory, for corpora with as many files as the papers' have.

usage: python benchmarks/recipe_resources.py [scenes] [keywords] [speakers]

Each corpus is noise in the real layout, packed into an archive. The recipes use the paper's
settings, but train for a few steps only. `speakers` has CN-Celeb's numbers of speakers, files and
trials, with shorter files. It needs 10 GB of disk, and `keywords` needs 8 GB.
"""

import io
import os
import sys
import tarfile
import tempfile
import time
import wave
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from tqdm import tqdm

from pyrfn.corpora.demo_scenes import SCENES
from pyrfn.corpora.speech_commands import KEYWORDS, NOISE_FOLDER
from pyrfn.report.text import markdown_table

EGS = Path(__file__).parents[1] / "egs"
GENRES = ("drama", "entertainment", "interview", "movie", "singing", "speech", "vlog")
CHANCE = np.random.default_rng(0)
NOISE = CHANCE.normal(0, 3000, 2**24).astype("<i2")
UNPACK = (
    "import sys, pathlib, pyrfn.ingest.download as d; d.unpack(*map(pathlib.Path, sys.argv[1:]))"
)

Files = Iterator[tuple[str, bytes]]


def noise(number: int, seconds: float, rate: int = 16000) -> bytes:
    """A WAV file that no other number gives, since identical audio in two sets is refused."""
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(NOISE[number : number + round(seconds * rate)].tobytes())
    return content.getvalue()


def scenes() -> Files:
    """4,000 ten-second clips in TAU's layout, four fifths of them for training."""
    lines = []
    for number in range(4000):
        scene = SCENES[number % len(SCENES)]
        yield (name := f"audio/{scene}-town-{number}-0-a.wav"), noise(number, 10)
        lines.append(f"{name}\t{scene}\n")
    for name, part in [("train", lines[800:]), ("evaluate", lines[:800])]:
        yield (
            f"evaluation_setup/fold1_{name}.csv",
            "".join(["filename\tscene_label\n", *part]).encode(),
        )


def keywords() -> Files:
    """As many clips, keyword clips and speakers as Speech Commands v0.01 has."""
    for number in range(64_721):
        word = KEYWORDS[number % 10] if number < 23_682 else f"other{number % 20}"
        yield (
            f"{word}/{number % 1881:08x}_nohash_{number}.wav",
            noise(number, 1 - number % 12 // 11 / 4),
        )
    for number in range(6):
        yield f"{NOISE_FOLDER}/{number}.wav", noise(number, 66)


def speakers() -> Files:
    """Most files last 0.3 to 1 s, one in 2,000 lasts a minute, and one in 20 has another rate."""

    def clip(number: int) -> bytes:
        seconds = 60 if number % 2000 == 0 else 0.3 + number % 8 / 10
        return noise(number, seconds, 44100 if number % 20 == 7 else 16000)

    def name(number: int) -> str:
        return f"{GENRES[number // 1000 % len(GENRES)]}-01-{number}.wav"

    for number in range(107_953):
        yield f"data/id{number % 797:05}/{name(number)}", clip(number)
    yield "dev/dev.lst", "".join(f"id{n:05}\n" for n in range(797)).encode()
    models = [f"id{n:05}" for n in range(800, 996)]
    tests = [f"{models[n % len(models)]}-{name(n)}" for n in range(17_777)]
    paths = [*(f"enroll/{one}-enroll.wav" for one in models), *(f"test/{one}" for one in tests)]
    for number, path in enumerate(paths, start=200_000):
        yield f"eval/{path}", clip(number)
    lines = (f"{m}-enroll test/{t} {int(t.startswith(m))}\n" for m in models for t in tests)
    yield "eval/lists/trials.lst", "".join(lines).encode()


# The files, the recipe, the corpus, and what shortens its training or its testing.
CASES = {
    "scenes": (scenes, "asc", "tau2020", "train.max_per_label=50"),
    "keywords": (
        keywords,
        "kws",
        "speech_commands",
        "train.sampling=shuffle train.max_per_label=50",
    ),
    "speakers": (speakers, "sv", "cnceleb", "train.max_per_label=1 scoring.crop_seconds=0.5"),
}


def watch(command: list[object]) -> list[str]:
    """Seconds on the clock and on the CPU, and the most that its processes held at once."""
    started, before, peak = time.monotonic(), os.times(), 0
    with psutil.Popen(list(map(str, command)), stdout=sys.stderr) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{command[0]} failed")
    on_cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return [f"{time.monotonic() - started:.0f}", f"{on_cpu:.0f}", f"{peak / 1e9:.2f}"]


def rehearse(case: str) -> Iterator[list[str]]:
    files, recipe, corpus, shorter = CASES[case]
    with tempfile.TemporaryDirectory() as scratch:
        archive, source = Path(scratch) / "corpus.tar.gz", Path(scratch) / "corpus"
        with tarfile.open(archive, "w:gz", compresslevel=0) as packed:
            for name, content in tqdm(files(), f"writing {case}", mininterval=10):
                member = tarfile.TarInfo(name)
                member.size = len(content)
                packed.addfile(member, io.BytesIO(content))
        yield [case, "0 unpack", *watch([sys.executable, "-c", UNPACK, archive, source])]
        command = [EGS / recipe / "run.sh", "--corpus", corpus, "--corpus-dir", source]
        command += ["--work-dir", scratch, "--config", EGS / recipe / "conf/paper.yaml"]
        command += [
            "--method",
            "rfn",
            "--epochs",
            1,
            "--nj",
            1,
            "--set",
            f"runtime.threads=1 {shorter}",
        ]
        for stage, name in enumerate(["data", "features", "train", "test", "report"], start=1):
            yield [
                case,
                f"{stage} {name}",
                *watch([*command, "--stage", stage, "--stop-stage", stage]),
            ]


def main() -> None:
    cases = sys.argv[1:] or list(CASES)
    if not set(cases) <= CASES.keys():
        sys.exit(__doc__)
    rows = [["Corpus", "Stage", "Seconds", "CPU seconds", "Peak memory (GB)"]]
    for row in (row for case in cases for row in rehearse(case)):
        print(*row, sep="  ", file=sys.stderr)
        rows.append(row)
    print(markdown_table(rows, text_columns=2))


if __name__ == "__main__":
    main()
