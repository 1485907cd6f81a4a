"""Models and checkpoints on disk: safetensors with a JSON record, so loading runs no code."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from pyrfn.errors import UserError
from pyrfn.files import check_version, replacing

RECORD_KEY = "pyrfn"


def save_tensors(
    path: Path, version: int, tensors: Mapping[str, Tensor], record: Mapping[str, Any]
) -> None:
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    metadata = {RECORD_KEY: json.dumps({"format_version": version, **record})}
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(safetensors.torch.save(copies, metadata))
        file.flush()
        os.fsync(file.fileno())  # hours of training must not depend on the page cache


def load_tensors(
    path: Path, version: int, *, record_only: bool = False
) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            record = dict(json.loads(file.metadata()[RECORD_KEY]))
            names = [] if record_only else file.offset_keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise UserError(
            f"{path}: damaged, or not written by pyrfn; restore it, or retrain with --force true"
        ) from None
    check_version(record.pop("format_version", None), version, path)
    return tensors, record


def is_tensor_file(path: Path) -> bool:
    """Whether pyrfn wrote it, in whichever version."""
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            return RECORD_KEY in (file.metadata() or {})
    except (safetensors.SafetensorError, OSError):
        return False
