"""The passes of `eager.py`, and RFN's, as calls into `kernels.c`."""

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

from pyrfn.nn.cpu.eager import Block

FLAGS = ["-O3", "-march=native", "-fno-trapping-math", "-fopenmp", "-shared", "-fPIC"]
MIN_FRAMES = 16  # the widest vector
MAX_BINS = 4096  # sums for each live on a thread's stack

_wanted = ContextVar("wanted", default=False)


@contextmanager
def compiled_kernels(enabled: bool = True) -> Iterator[None]:
    """Within this, a forward pass on the CPU uses kernels in C, and so does its backward pass.

    They are compiled at first use, in about a second. Without a compiler, that is a warning.
    """
    token = _wanted.set(enabled)
    try:
        yield
    finally:
        _wanted.reset(token)


def takes(x: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and _wanted.get()
        and x.is_cpu
        and x.dtype == torch.float32
        and x.is_contiguous()
        and x.numel() > 0
        and x.shape[2] <= MAX_BINS
        and x.shape[3] >= MIN_FRAMES
        and library() is not None
    )


@cache
def library() -> ctypes.CDLL | None:
    """Built anew by each process, since the next may run on another kind of processor."""
    with tempfile.TemporaryDirectory(prefix="pyrfn") as folder:
        source, built = Path(__file__).with_name("kernels.c"), f"{folder}/kernels.so"
        command = [*shlex.split(os.environ.get("CC") or "cc"), *FLAGS, str(source), "-o", built]
        try:
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(built)
        except (OSError, subprocess.CalledProcessError):
            notice = f"training on the CPU is slower, since this failed: {shlex.join(command)}"
            warnings.warn(notice, stacklevel=1)
            return None


def moments(x: Tensor, taps: Tensor | None, bands: int) -> tuple[Tensor, Tensor, Tensor]:
    sums, squares = _band_tables(x, bands)
    _call("moments", x, bands, x, _or_identity(taps, x), sums, squares)
    return x, sums, squares  # z is never stored


def rectify(block: Block) -> Tensor:
    y = torch.empty_like(block.x)
    _call_on("rectify", block, y)
    return y


def table_gradients(block: Block, y: Tensor, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    grad, (grad_shift, grad_scale) = grad.contiguous(), _band_tables(y, block.bands)
    _call_on("table_gradients", block, grad, grad_scale, grad_shift)
    return grad, grad_scale, grad_shift


def input_gradients(
    block: Block, grad: Tensor, slope: Tensor, offset: Tensor
) -> tuple[Tensor, Tensor | None]:
    grad_x, grad_taps = torch.empty_like(block.x), grad.new_empty(*grad.shape[:2], 3)
    _call_on("input_gradients", block, grad, slope, offset, grad_x, grad_taps)
    return grad_x, None if block.taps is None else grad_taps.sum(0)


def halve(x: Tensor) -> Tensor:
    y = x.new_empty(*x.shape[:2], x.shape[2] // 2, x.shape[3] // 2)
    _call("halve", x, 1, x, y)
    return y


def halve_gradient(grad: Tensor, x: Tensor) -> Tensor:
    grad_x = torch.empty_like(x)
    _call("halve_gradient", x, 1, grad, x, grad_x)
    return grad_x


def frequency_sums(x: Tensor, centre: Tensor, weights: Tensor | None = None) -> Tensor:
    """Σ weights and Σ weights·(x − centre), (2, N, 1, F, 1). By default, weights = x − centre."""
    sums = x.new_empty(2, len(x), 1, x.shape[2], 1)
    _call("frequency_sums", x, 1, x, weights, centre, *sums)
    return sums


def frequency_affine(
    x: Tensor,
    centre: Tensor,
    slope: Tensor,
    offset: Tensor,
    other: Tensor | None = None,
    gain: Tensor | None = None,
) -> Tensor:
    """slope·(x − centre) + offset + gain·other, with tables of shape (N, 1, F, 1)."""
    y = torch.empty_like(x)
    _call("frequency_affine", x, 1, x, centre, slope, offset, other, gain, y)
    return y


def _band_tables(x: Tensor, bands: int) -> tuple[Tensor, Tensor]:
    return x.new_empty(*x.shape[:2], bands, 1, x.shape[3]), x.new_empty(*x.shape[:2], bands)


def _or_identity(taps: Tensor | None, x: Tensor) -> Tensor:
    return x.new_tensor([0, 1, 0]).expand(x.shape[1], 3) if taps is None else taps


def _call_on(name: str, block: Block, *arguments: Tensor) -> None:
    x, taps, _, scale, shift, shortcut = block
    _call(name, x, block.bands, x, _or_identity(taps, x), scale, shift, shortcut, *arguments)


def _call(name: str, x: Tensor, bands: int, *arguments: Tensor | bool | None) -> None:
    """An output must be contiguous float32 already. An input is made so."""
    size = (ctypes.c_long * 6)(*x.shape, bands, torch.get_num_threads())
    held = [one.float().contiguous() if isinstance(one, Tensor) else one for one in arguments]
    words = [one.data_ptr() if isinstance(one, Tensor) else int(bool(one)) for one in held]
    getattr(library(), name)(size, *map(ctypes.c_void_p, words))
