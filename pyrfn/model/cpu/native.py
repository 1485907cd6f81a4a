"""The passes of `eager.py`, and RFN's, as calls into `kernels.c`."""

import ctypes

import torch
from torch import Tensor

from pyrfn.model.cpu import compiler
from pyrfn.model.cpu.compiler import compiled_kernels as compiled_kernels
from pyrfn.model.cpu.eager import Block

SOURCE = "kernels.c"
MIN_FRAMES = 16  # the widest vector
MAX_BINS = 4096  # sums for each live on a thread's stack


def takes(x: Tensor) -> bool:
    return (
        compiler.wanted_for(x)
        and x.is_contiguous()
        and x.numel() > 0
        and x.shape[2] <= MAX_BINS
        and x.shape[3] >= MIN_FRAMES
        and compiler.library(SOURCE) is not None
    )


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
    getattr(compiler.library(SOURCE), name)(size, *map(ctypes.c_void_p, words))
