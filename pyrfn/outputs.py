"""The guard before a command writes: it replaces only what pyrfn wrote for the same purpose."""

import json
from collections.abc import Iterable
from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.files import read_text
from pyrfn.runs import Run


def check_output(path: Path, *inputs: Path | str | None) -> Path:
    """For a file that the user names. It may replace no input, folder, device or part of a run.

    Returns the path to write: of a link, the file that it leads to.
    """
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise UserError(f"{path}: the output must be a file; name one")
    whole = path.resolve()
    if any(one and Path(one).resolve() == whole for one in inputs):
        raise UserError(f"{path}: is also an input, and would be lost; name another output")
    if any(run.model.exists() and whole in run.files() for run in map(Run, whole.parents[:2])):
        raise UserError(f"{path}: is part of a trained run; name another output")
    return whole if path.is_symlink() else path


def check_folder(folder: Path, files: Iterable[Path], purpose: str, *, is_ours: bool) -> None:
    """For `files` whose names pyrfn chooses. `is_ours` says that it wrote them before.

    `purpose` completes "the files of ...".
    """
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder}: is a file; name a folder")
    if not is_ours and (taken := next((path for path in files if path.exists()), None)):
        raise UserError(
            f"{taken}: would be replaced, and is not one of the files of {purpose}; "
            "move it, or name another folder"
        )


def is_record(path: Path, key: str) -> bool:
    """Whether this is one of pyrfn's JSON files, of the kind that has `key`."""
    try:
        record = json.loads(read_text(path))
    except (ValueError, OSError):
        return False
    return isinstance(record, dict) and {"format_version", key} <= record.keys()


def has_columns(path: Path, *names: str) -> bool:
    """Whether this is a CSV file with these among its columns."""
    try:
        return set(names) <= set(read_text(path).partition("\n")[0].split(","))
    except (ValueError, OSError):
        return False
