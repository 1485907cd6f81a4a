"""Handing channels-last maps to the kernels in C, which see (N, C, F, T) as (N, F, T, C)."""

import ctypes
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

import torch
from torch import Tensor

from pyrfn.errors import UserError
from pyrfn.model.cpu import compiler

PANEL = 16  # as in maps.h

Backward = TypeVar("Backward", bound=Callable[..., Any])


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def new_map(like: Tensor, channels: int) -> Tensor:
    shape = (len(like), channels, *like.shape[2:])
    return torch.empty(shape, dtype=like.dtype, device="cpu", memory_format=torch.channels_last)


def call(source: str, name: str, size: Sequence[int], *tensors: Tensor | None) -> None:
    """The function takes the size, which ends with the number of threads, and then addresses."""
    numbers = (ctypes.c_long * (len(size) + 1))(*size, torch.get_num_threads())
    addresses = (ctypes.c_void_p(None if one is None else one.data_ptr()) for one in tensors)
    getattr(compiler.library(source), name)(numbers, *addresses)


def first_order(backward: Callable[..., Any]) -> Callable[..., Any]:
    """torch's `once_differentiable` drops a second derivative in silence if `inputs` are named."""

    @wraps(backward)
    def checked(*arguments: Any) -> Any:
        if torch.is_grad_enabled():
            raise UserError(
                "the kernels in C have no second derivative; set runtime.compiled_kernels=false"
            )
        return backward(*arguments)

    return checked


def without_autocast(backward: Backward) -> Backward:
    """CrossGrad takes a gradient within the forward pass, where products would be in bfloat16."""
    return torch.autocast("cpu", enabled=False)(backward)
