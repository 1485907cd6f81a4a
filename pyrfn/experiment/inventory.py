"""`pyrfn runs`: the runs below some folders, and the settings that tell them apart."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyrfn.data.ledger import has_heard
from pyrfn.errors import UserError
from pyrfn.files import digest, read_record
from pyrfn.identity import planned_record, read_experiment
from pyrfn.runs import RESULTS_VERSION, Run

UNSEARCHED = ("archives", "downloads", "jobs", "log")  # large, and never the home of a run


class ListedRun(NamedTuple):
    run: str
    state: str
    metric: str | None
    overall: float | None
    has_heard_test: bool
    bytes: int
    settings: dict[str, str]  # those in which it differs from another


def list_runs(folders: Sequence[Path]) -> list[ListedRun]:
    runs = list(dict.fromkeys(run for folder in folders for run in runs_in(folder)))
    if not runs:
        raise UserError(f"{folders[0]}: holds no run; name a recipe's exp/, or a folder in it")
    settings = [_settings(run) for run in runs]
    keys = dict.fromkeys(key for own in settings for key in own)
    # One that only some have, such as a method's, is told by what brings it.
    telling = [key for key in keys if len({own[key] for own in settings if key in own}) > 1]
    return [
        _listed(run, {key: own[key] for key in telling if key in own})
        for run, own in zip(runs, settings, strict=True)
    ]


def folders_in(folder: Path) -> Iterator[Path]:
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder")
    for place, inner, _ in os.walk(folder):
        inner[:] = sorted(name for name in inner if name not in UNSEARCHED and name[0] != ".")
        yield Path(place)


def runs_in(folder: Path) -> Iterator[Run]:
    for run in map(Run, folders_in(folder)):
        has_started = run.config.exists() and (run.log.exists() or run.results.exists())
        if has_started or run.model.exists():
            yield run


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _settings(run: Run) -> dict[str, str]:
    """With a short fingerprint of each data set, since two runs may differ in nothing else."""
    record = planned_record(run.path) or read_experiment(run.path) or {}
    sets = record["data"] if isinstance(record.get("data"), dict) else {}
    audio = {name: digest(value)[:6] for name, value in sets.items()}
    adapted = {"adapt": run.read_adaptation().get("method", "none")}
    return dict(_flat(record.get("config", {}) | {"audio": audio} | adapted))


def _flat(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, f"[{', '.join(map(str, value))}]"
        else:
            yield prefix + key, "null" if value is None else str(value)


def is_locked(run: Run) -> bool:
    with suppress(FileNotFoundError, PermissionError), run.lock.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _listed(run: Run, settings: dict[str, str]) -> ListedRun:
    results = read_record(run.results, RESULTS_VERSION) if run.results.exists() else {}
    state = "finished" if results and not run.is_being_replaced else run.state()
    state = "training" if is_locked(run) else state
    figure = results.get("metric"), results.get("overall")
    return ListedRun(str(run.path), state, *figure, has_heard(results), size_of(run.path), settings)
