"""What makes an experiment the same as an earlier one: its settings, its data and its code."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyrfn import migrations
from pyrfn.errors import UserError, some_of
from pyrfn.files import read_record, write_record
from pyrfn.runs import Run

FORMAT_VERSION = 1
RECORD = "experiment.json"

Record = dict[str, Any]  # config, data and, with a user's own classes, code
View = Callable[[Record], Record]


def training_part(record: Record) -> Record:
    """A record without what only testing reads."""
    config = record["config"] | {"scoring": None, "data": record["config"]["data"] | {"test": None}}
    return record | {"config": config, "data": record["data"] | {"test": None}}


def read_experiment(folder: Path) -> Record | None:
    for path in (folder / RECORD, folder / migrations.EXPERIMENT_FILE):
        if path.exists():
            return migrations.experiment(read_record(path, FORMAT_VERSION))
    return None


def write_experiment(folder: Path, record: Record) -> None:
    write_record(folder / RECORD, FORMAT_VERSION, record)


def differences(stored: Record, wanted: Record) -> list[str]:
    """The dotted names of what differs."""
    return _differences(migrations.with_code_of(wanted, stored), wanted, "")


def _differences(stored: Record, wanted: Record, prefix: str) -> list[str]:
    names = []
    for key in dict.fromkeys([*wanted, *stored]):
        old, new = stored.get(key), wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            names += _differences(old, new, f"{prefix}{key}.")
        elif old != new:
            names.append(prefix + key)
    return names


def claim(folder: Path, record: Record, seed: int, *, started: bool, view: View = dict) -> None:
    """Refuse to go on in a folder whose work is of other settings, data or code.

    A recipe keeps the record beside its seeds' folders. A step called by hand keeps it in its own.
    """
    home = Run(folder).home
    if check_planned(home, record, seed, view):
        return
    record = record | {"seed": seed}
    if not started:
        write_experiment(folder, record)
    elif not (stored := read_experiment(folder)):
        raise UserError(f"{home}: holds work of unknown settings; name another, or use --force")
    elif changed := differences(view(stored), view(record)):
        raise UserError(
            f"{home}: holds work for another {described(changed)}; name another folder, or "
            "start this one again with --force"
        )


def check_planned(folder: Path, record: Record, seed: int, view: View) -> bool:
    """Whether it is a recipe's folder. Refuses one that is for other work."""
    if planned := planned_record(folder):
        changed = differences(view(planned), view(record))
        if changed := changed + ["seed"] * (folder.name != f"seed{seed}"):
            raise UserError(
                f"{folder}: is a recipe's folder for another {described(changed)}. If that "
                "changed after this job was queued, run the recipe again; or name another folder"
            )
    return bool(planned)


def planned_record(folder: Path) -> Record | None:
    """That of the experiment which a recipe made this seed's folder for."""
    return read_experiment(folder.parent) if folder.name.startswith("seed") else None


def file_digest(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def described(names: list[str]) -> str:
    words = {"data.train": "training set", "data.augmentation": "set of sounds", "data": "corpus"}
    words |= {"data.validation": "validation set", "data.teachers": "teacher"}
    words |= {"data.unlabelled": "set of unlabelled audio", "data.test": "test set"}
    plain = (
        words.get(name, name.removeprefix("config.").replace("code.", "source of "))
        for name in names
    )
    return some_of(plain)
