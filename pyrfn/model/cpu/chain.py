"""Running a residual network's stock layers through the kernels in C, where those do the same.

It is decided layer by layer, at each call. So a layer that a method has swapped, or that has a
hook, is simply called, and its neighbours stay fast.
"""

from collections.abc import Iterator
from typing import TypeGuard, TypeVar

import torch
from torch import Tensor, nn

from pyrfn.model.cpu import batch_norm, compiler, fused_norm, winograd
from pyrfn.model.cpu.layers import has_hooks
from pyrfn.model.cpu.maps import PANEL, channels_last
from pyrfn.model.layers.batch_instance import BatchInstanceNorm

Layer = TypeVar("Layer", bound=nn.Module)

# torch's own norm is good with channels last, so ours gains only on maps that outgrow the cache.
NORM_OVERHEAD = 15  # times FEWEST_TO_FUSE values


class Chain(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        if not _kernels_wanted(self, x):
            return super().forward(x)
        return _run([layer for child in self for layer in _unnested(child)], x)


def residual_block(
    residual: nn.Module, x: Tensor, shortcut: Tensor, excitation: nn.Module | None = None
) -> Tensor:
    """relu(y·excitation(y's mean over the map) + shortcut), where y = residual(x)."""
    if _kernels_wanted(residual, x):
        *layers, last = _unnested(residual)
        y = _run(layers, x)
        alike = (y.shape, y.dtype) == (shortcut.shape, shortcut.dtype)
        if alike and _norm_fuses(last, y):
            return batch_norm.normalise(y, last, False, True, shortcut, excitation)
        y = last(y)
    else:
        y = residual(x)
    if excitation is None:
        return y.add_(shortcut).relu_()
    # The gradient of `mean` would be a whole map, in the other layout.
    means = y.sum((2, 3)) / (y.shape[2] * y.shape[3])
    return shortcut.addcmul(y, excitation(means)[..., None, None]).relu_()


def _run(layers: list[nn.Module], x: Tensor) -> Tensor:
    while layers:
        relu_before = len(layers) > 1 and _is_stock(layers[0], nn.ReLU)
        if _norm_fuses(norm := layers[relu_before], x):
            layers = layers[1 + relu_before :]
            relu_after = bool(layers) and _is_stock(layers[0], nn.ReLU)
            x, layers = batch_norm.normalise(x, norm, relu_before, relu_after), layers[relu_after:]
        elif _suits_winograd(conv := layers[0], x):
            x, layers = winograd.Convolve.apply(channels_last(x), conv.weight), layers[1:]
        else:
            x, layers = layers[0](x), layers[1:]
    return x


def _unnested(module: nn.Module) -> Iterator[nn.Module]:
    if _is_stock(module, nn.Sequential) or _is_stock(module, Chain):
        for child in module:
            yield from _unnested(child)
    else:
        yield module


def _is_stock(module: nn.Module, kind: type[Layer]) -> TypeGuard[Layer]:
    return type(module) is kind and not has_hooks(module)


def _kernels_wanted(module: nn.Module, x: Tensor) -> bool:
    return module.training and compiler.wanted_for(x) and not torch.is_autocast_enabled("cpu")


def _takes(source: str, x: Tensor, weight: Tensor, overhead: int = 1) -> bool:
    return (
        x.dim() == 4
        and x.dtype == weight.dtype == torch.float32
        and x.shape[1] % PANEL == len(weight) % PANEL == 0
        and x.numel() > max(overhead * fused_norm.FEWEST_TO_FUSE, x.shape[1])
        and compiler.library(source) is not None
    )


def _norm_fuses(layer: nn.Module, x: Tensor) -> TypeGuard[nn.BatchNorm2d | BatchInstanceNorm]:
    norm = batch_norm.batch_norm_of(layer)
    return (
        _is_stock(norm, nn.BatchNorm2d)
        and norm.training
        and norm.track_running_stats
        and all(part is not None for part in (norm.weight, norm.bias, norm.momentum))
        and norm.num_features == x.shape[1]
        and _takes(batch_norm.SOURCE, x, norm.weight, NORM_OVERHEAD if norm is layer else 1)
    )


def _suits_winograd(conv: nn.Module, x: Tensor) -> TypeGuard[nn.Conv2d]:
    return (
        _is_stock(conv, nn.Conv2d)
        and conv.weight.shape[1:] == (x.shape[1], 3, 3)
        and conv.stride == conv.padding == conv.dilation == (1, 1)
        and (conv.groups, conv.padding_mode) == (1, "zeros")
        and conv.bias is None
        and _takes(winograd.SOURCE, x, conv.weight)
    )
