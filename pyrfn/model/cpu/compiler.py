"""Compiling the C files of this folder, and choosing whether to use them."""

import ctypes
import os
import shlex
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

FLAGS = ["-O3", "-march=native", "-fno-trapping-math", "-fopenmp", "-shared", "-fPIC"]

_wanted = ContextVar("wanted", default=False)


@contextmanager
def compiled_kernels(enabled: bool = True) -> Iterator[None]:
    """Within this, a forward pass on the CPU uses kernels in C, and so does its backward pass.

    They are compiled at first use, in a few seconds. Without a compiler, that is a warning.
    """
    token = _wanted.set(enabled)
    try:
        yield
    finally:
        _wanted.reset(token)


def wanted_for(x: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and _wanted.get()
        and x.is_cpu
        and x.dtype == torch.float32
    )


@cache
def library(name: str, *flags: str) -> ctypes.CDLL | None:
    """Built anew by each process, since the next may run on another kind of processor."""
    with tempfile.TemporaryDirectory(prefix="pyrfn") as folder:
        source, built = Path(__file__).with_name(name), f"{folder}/kernels.so"
        compiler = shlex.split(os.environ.get("CC") or "cc")
        command = [*compiler, *FLAGS, *flags, str(source), "-o", built]
        try:
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(built)
        except (OSError, subprocess.CalledProcessError):
            notice = f"training on the CPU is slower, since this failed: {shlex.join(command)}"
            warnings.warn(notice, stacklevel=1)
            return None
