"""The time and memory of `pyrfn adapt` for more and more audio, against `pyrfn predict`.

usage: python benchmarks/adaptation_speed.py RUN_DIR

The audio is noise in files of ten seconds, since its content changes no cost. Each time includes
starting Python.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pyrfn.data.audio import Audio, write_audio
from pyrfn.report.text import markdown_table

RATE = 16000
CASES = [(5, "auto"), (5, "tent"), (5, "batch_norm+self_training"), (20, "auto"), (60, "auto")]


def measured(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak memory in GB."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(["pyrfn", *map(str, arguments)], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"pyrfn {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def main(run_dir: Path, work: Path) -> None:
    chance, audio, files = np.random.default_rng(0), work / "audio", 0
    rows = [["Minutes", "Command", "Seconds", "Against predict", "Memory (GB)"]]
    reference = None
    for minutes, method in CASES:
        for number in range(files, files := 6 * minutes):
            samples = chance.normal(0, 0.05, 10 * RATE).astype("f4")
            write_audio(audio / f"{number}.wav", Audio(samples, RATE))
        reference = reference or measured("predict", run_dir, audio)[0]
        seconds, memory = measured("adapt", run_dir, audio, work / "out", "--method", method)
        figures = f"{seconds:.0f}", f"{seconds / reference:.1f}×", f"{memory:.2f}"
        rows.append([str(minutes), method, *figures])
    print(markdown_table(rows, 2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
