"""Models without torch on disk: safetensors with a JSON record, so loading runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from pyrfn.errors import UserError
from pyrfn.files import check_version, write_file

RECORD_KEY = "pyrfn"


def save_arrays(
    path: Path,
    version: int,
    arrays: Mapping[str, np.ndarray],
    record: Mapping[str, Any] | None = None,
) -> None:
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {RECORD_KEY: json.dumps({"format_version": version, **(record or {})})}
    write_file(path, safetensors.numpy.save(contiguous, metadata))


@contextmanager
def load_arrays(
    path: Path, version: int, writer: str, noun: str = "model"
) -> Iterator[tuple[dict[str, np.ndarray], dict[str, Any]]]:
    """The arrays and the record. If the block misses one, the file is of another kind."""
    if not path.is_file():
        raise UserError(f"{path}: no such file")
    try:
        with safetensors.safe_open(path, framework="np") as file:
            record = json.loads(file.metadata()[RECORD_KEY])
            check_version(record["format_version"], version, path)
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        yield arrays, record
    except UserError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(f"{path}: not a {noun} written by {writer}") from None
