"""A 3×3 convolution of channels-last maps, and its gradients, as calls into `winograd.c`."""

from typing import Any

import torch
from torch import Tensor

from pyrfn.model.cpu.maps import PANEL, call, channels_last, first_order, new_map

SOURCE = "winograd.c"
POINTS = 49
TILES_AT_ONCE = 24


class Convolve(torch.autograd.Function):
    """With a stride of 1 and a padding of 1."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _convolve(x, weight)

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (x, weight), grad = ctx.saved_tensors, channels_last(grad)
        grad_x = grad_weight = None
        if ctx.needs_input_grad[0]:
            grad_x = _convolve(grad, weight.transpose(0, 1).flip(2, 3))
        if ctx.needs_input_grad[1]:
            panels = x.new_empty(3, 3, len(weight) // PANEL, x.shape[1], PANEL)
            _run("kernel_gradient", x, panels, grad)
            grad_weight = panels.permute(2, 4, 3, 0, 1).flatten(0, 1)
        return grad_x, grad_weight


def _convolve(x: Tensor, weight: Tensor) -> Tensor:
    panels = weight.unflatten(0, (-1, PANEL)).permute(3, 4, 0, 2, 1)  # (3, 3, K / PANEL, C, PANEL)
    y = new_map(x, len(weight))
    _run("convolve", x, panels.contiguous(), y)
    return y


def _run(name: str, x: Tensor, panels: Tensor, y: Tensor) -> None:
    (batch, inputs, bins, frames), outputs = x.shape, y.shape[1]
    u = x.new_empty(POINTS, inputs + 1, outputs)
    v, m = (x.new_empty(POINTS, TILES_AT_ONCE + 1, width) for width in (inputs, outputs))
    size = (batch, bins, frames, inputs, outputs, TILES_AT_ONCE)
    call(SOURCE, name, size, x, panels, u, v, m, y)
