"""`steps/train_ubm.sh`: the background model, by k-means and then EM spread over jobs."""

import sys
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pyrfn.data.archives import read_entry
from pyrfn.data.array_files import load_arrays, save_arrays
from pyrfn.data.store import Store
from pyrfn.files import write_file
from pyrfn.scoring.gmm import Gmm, Statistics
from pyrfn.tasks.rnorm.system import System

FORMAT_VERSION = 1
WRITER = "egs/rnorm"


def frames_of(store: Store, keys: Sequence[str]) -> Iterator[np.ndarray]:
    entries = store.entries()
    for key in tqdm(keys, store.data.path.name, delay=5, mininterval=5):
        yield read_entry(entries[key], entries.place(key))


def load_ubm(system: System) -> tuple[Gmm, int]:
    """The model, and the iterations of EM that it has had."""
    with load_arrays(system.ubm, FORMAT_VERSION, WRITER) as (arrays, record):
        return Gmm(**arrays), record["iterations"]


def is_waiting(system: System) -> bool:
    if system.config.backbone != "gmm_ubm":
        return False
    return not system.ubm.exists() or load_ubm(system)[1] < system.config.ubm.iterations


def mark_progress(system: System) -> None:
    """For the script, which goes on while the file is there."""
    if is_waiting(system):
        write_file(system.path / "unfinished", "")
    else:
        (system.path / "unfinished").unlink(missing_ok=True)


def initialise(system: System) -> None:
    if system.ubm.exists():
        return
    config, store = system.config.ubm, system.stores["background"]
    chance = np.random.default_rng(system.seed)
    keys = chance.permutation(store.data.ids)[: config.kmeans_frames].tolist()
    each = config.kmeans_frames // len(keys)
    sample = np.concatenate([chance.permutation(f)[:each].copy() for f in frames_of(store, keys)])
    _save(system, Gmm.from_kmeans(sample, config.mixtures, system.seed), 0)


def accumulate(system: System, job: int, jobs: int) -> None:
    (ubm, done), store = load_ubm(system), system.stores["background"]
    statistics = ubm.accumulate(frames_of(store, store.data.ids[job - 1 :: jobs]))
    save_arrays(_part(system, done, job), FORMAT_VERSION, statistics._asdict())


def update(system: System, jobs: int) -> None:
    """Finish an iteration of EM."""
    ubm, done = load_ubm(system)
    parts = [_part(system, done, job) for job in range(1, jobs + 1)]
    if not all(map(Path.exists, parts)):
        return  # another command has moved this model on
    total = reduce(Statistics.plus, map(_load_statistics, parts))
    _save(system, ubm.updated(total), done + 1)
    for part in parts:
        part.unlink()
    mean = total.log_likelihood[0] / total.counts.sum()
    line = f"iteration {done + 1}/{system.config.ubm.iterations}: log-likelihood {mean:.4f}"
    with (system.path / "train.log").open("a") as log:
        print(line, file=log)
    print(f"{'/'.join(system.path.parts[-2:])}: {line}", file=sys.stderr)


def _save(system: System, ubm: Gmm, iterations: int) -> None:
    arrays = {"weights": ubm.weights, "means": ubm.means, "variances": ubm.variances}
    save_arrays(system.ubm, FORMAT_VERSION, arrays, {"iterations": iterations})


def _part(system: System, done: int, job: int) -> Path:
    return system.path / f"sums{done}.{job}"


def _load_statistics(path: Path) -> Statistics:
    with load_arrays(path, FORMAT_VERSION, WRITER) as (arrays, _):
        return Statistics(**arrays)
