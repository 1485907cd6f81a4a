"""Stock layers, with faster ways to train on the CPU."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from pyrfn.model.cpu import eager, native

# With fewer inputs to each output, converting a map to bfloat16 takes longer than it saves.
FEWEST_FOR_BFLOAT16 = 48


def trains_on_cpu(module: nn.Module, x: Tensor) -> bool:
    """Whether the fast paths apply. torch.compile is better served by stock operations."""
    return module.training and x.is_cpu and x.dim() == 4 and not torch.compiler.is_compiling()


def has_hooks(module: nn.Module) -> bool:
    """Whether a fast path that does the module's work, without calling it, would skip a hook."""
    forward = module._forward_hooks or module._forward_pre_hooks
    return bool(forward or module._backward_hooks or module._backward_pre_hooks)


def passes_for(x: Tensor) -> ModuleType:
    return native if native.takes(x) else eager


class NarrowConv(nn.Conv2d):
    """Has no bias. A 1×1 kernel is a matrix product, which spares oneDNN's changes of layout."""

    def __init__(self, in_channels: int, channels: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__(in_channels, channels, kernel, stride, kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if not trains_on_cpu(self, x):
            return super().forward(x)
        if self.weight[0].numel() >= FEWEST_FOR_BFLOAT16 or not torch.is_autocast_enabled("cpu"):
            return self._convolve(x)
        with torch.autocast("cpu", enabled=False):
            return self._convolve(x.to(self.weight.dtype))

    def _convolve(self, x: Tensor) -> Tensor:
        if (self.kernel_size, self.stride) != ((1, 1), (1, 1)):
            return super().forward(x)
        weight = self.weight.flatten(1).expand(len(x), -1, -1)
        return torch.bmm(weight, x.flatten(2)).unflatten(2, x.shape[2:])


class HalvingPool(nn.MaxPool2d):
    """torch's kernel is not vectorised unless channels come last."""

    def __init__(self) -> None:
        super().__init__(2)

    def forward(self, x: Tensor) -> Tensor:
        if trains_on_cpu(self, x) and x.is_contiguous() and min(x.shape[2:]) >= 2:
            return _Halve.apply(x)
        return super().forward(x)


class _Halve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.passes = passes_for(x)
        ctx.save_for_backward(x)
        return ctx.passes.halve(x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return ctx.passes.halve_gradient(grad, *ctx.saved_tensors)
