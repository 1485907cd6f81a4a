"""Reading users' text, and writing files so that a reader never sees half of one."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pyrfn.errors import UserError

MAX_TEXT_BYTES = 2**30


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    if not path.exists():
        raise UserError(f"{path}: no such file")
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path}: larger than the limit of {max_bytes // 2**20} MB for such a file")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def numbered_lines(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> Iterator[tuple[int, str]]:
    """The stripped, non-blank lines of a file, each with its line number."""
    for number, line in enumerate(read_text(path, max_bytes).split("\n"), start=1):
        if stripped := line.strip():
            yield number, stripped


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path that takes the place and the mode of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        if existed := path.is_file():
            temporary.touch(0o600)  # the old file may be private
        yield temporary
        if existed:
            with suppress(FileNotFoundError, PermissionError):  # some file systems have no modes
                shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write names no file
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    """Write, then rename. An identical file keeps its date, so nothing made from it goes stale."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def check_version(found: object, supported: int, path: Path | str) -> None:
    if str(found) != str(supported):
        raise UserError(
            f"{path}: has format version {found}, and this pyrfn reads version {supported}; "
            "if a later release wrote it, upgrade pyrfn"
        )


def write_record(path: Path, version: int, record: Mapping[str, Any]) -> None:
    """Write a JSON object that carries its format version."""
    versioned = {"format_version": version, **record}
    write_file(path, json.dumps(versioned, indent=2, ensure_ascii=False) + "\n")


def read_record(path: Path, version: int) -> dict[str, Any]:
    try:
        record = dict(json.loads(read_text(path)))
    except (json.JSONDecodeError, TypeError) as error:
        raise UserError(f"{path}: damaged ({error}); delete it and run its stage again") from None
    check_version(record.pop("format_version", None), version, path)
    return record


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
