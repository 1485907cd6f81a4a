"""The scoring back end at CN-Celeb's size, against one scikit-learn cosine call a trial.

usage: python benchmarks/scoring_speed.py [--rounds N]

Each step is the whole `pyrfn` command, from start-up and files to files. The embeddings are random.
The list ten times as long needs 6 GB of disk.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

import kaldiio
import numpy as np
from sklearn.metrics.pairwise import cosine_similarity

from pyrfn.data.columns import Words
from pyrfn.report.text import markdown_table
from pyrfn.scoring import Embeddings, Trials

MODELS, TESTS, COHORT, SIZE = 196, 17_777, 797, 512
BASELINE_TRIALS = 10_000  # all would take half an hour; its time a trial is constant
STEPS = {
    "score": "score test.scp trials scores",
    "asnorm": "normalize asnorm --embeddings test.scp --cohort cohort.scp scores normed",
    "metrics": "metrics --utt2domain utt2domain scores trials",
}


def write_task(folder: Path, models: int, tests: int, sparse: int = 0) -> int:
    """Every model against every test, or against `sparse` of them. Returns the trials' number."""
    chance = np.random.default_rng(0)
    voices = chance.standard_normal((models, SIZE), np.float32)
    speaker = np.arange(tests) * models // tests
    heard = voices[speaker] + 3 * chance.standard_normal((tests, SIZE), np.float32)
    enrol = [f"id{n:05d}-enroll" for n in range(models)]
    test = [f"id{own:05d}-interview-01-{n:06d}" for n, own in enumerate(speaker)]
    Embeddings([*enrol, *test], np.vstack([voices, heard])).write(folder / "test.ark")
    cohort = chance.standard_normal((COHORT, SIZE), np.float32)
    Embeddings([f"c{n}" for n in range(COHORT)], cohort).write(folder / "cohort.ark")
    (folder / "utt2domain").write_text("".join(f"{t} g{n % 11}\n" for n, t in enumerate(test)))
    rows, columns = np.indices((models, sparse or tests), np.int32).reshape(2, -1)
    if sparse:
        columns = (rows + 997 * columns) % tests
    trials = Trials(Words(enrol, rows), Words(test, columns), speaker[columns] == rows)
    trials.write(folder / "trials")
    return len(trials)


def one_call_a_trial(folder: Path) -> float:
    """Trials a second, without the time to start or to read the embeddings."""
    vectors = dict(kaldiio.load_ark(str(folder / "test.ark")))
    started = time.perf_counter()
    with (folder / "trials").open() as trials, (folder / "baseline").open("w") as out:
        for enrol, test, _ in map(str.split, islice(trials, BASELINE_TRIALS)):
            value = cosine_similarity(vectors[enrol][None], vectors[test][None])[0, 0]
            out.write(f"{enrol} {test} {value:.5f}\n")
    return BASELINE_TRIALS / (time.perf_counter() - started)


def run(step: str, folder: Path) -> tuple[float, float]:
    """Seconds and peak GB. The peak is polled: a child's own count starts from its parent's."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(["pyrfn", *step.split()], cwd=folder, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            status = Path(f"/proc/{job.pid}/status").read_text().partition("VmHWM:")[2].split()
            peak = int(status[0]) if status else peak
            time.sleep(0.01)
    if job.returncode:
        raise SystemExit(f"pyrfn {step} failed")
    return time.perf_counter() - started, peak / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    lists = {
        "CN-Celeb's size": (MODELS, TESTS),
        "Ten times that": (MODELS, 10 * TESTS),
        "Sparse, 100,000 files": (50_000, 50_000, 12),
    }
    cells = [["List", "Step", "Trials", "Seconds", "× scoring", "× baseline's speed", "Peak GB"]]
    for name, sizes in lists.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            trials = write_task(folder, *sizes)
            baseline = one_call_a_trial(folder)
            taken = [[run(step, folder) for step in STEPS.values()] for _ in range(rounds)]
            ours, theirs = (
                np.loadtxt(folder / file, usecols=2, max_rows=BASELINE_TRIALS)
                for file in ("scores", "baseline")
            )
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
        scoring = statistics.median(one[0][0] for one in taken)
        for step, (seconds, peak) in zip(STEPS, np.median(taken, axis=0), strict=True):
            speed_up = f"{trials / seconds / baseline:,.0f}" if step == "score" else ""
            figures = [f"{seconds:.1f}", f"{seconds / scoring:.2f}", speed_up, f"{peak:.2f}"]
            cells.append([name, step, f"{trials:,}", *figures])
        print(f"{name}: the baseline scores {baseline:,.0f} trials a second", flush=True)
    print(f"\n{os.cpu_count()} cores\n\n{markdown_table(cells, text_columns=2)}")


if __name__ == "__main__":
    main()
