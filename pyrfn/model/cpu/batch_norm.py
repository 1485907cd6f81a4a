"""A batch norm of a channels-last map with its ReLUs, gates and shortcut, by `batch_norm.c`.

As in `fused_norm.py`, two passes touch the map each way, and between them autograd works on tables.
"""

from dataclasses import dataclass, field
from typing import Any, cast

import torch
from torch import Tensor, nn

from pyrfn.model.cpu.fused_norm import track
from pyrfn.model.cpu.layers import has_hooks
from pyrfn.model.cpu.maps import call, channels_last, first_order
from pyrfn.model.layers.batch_instance import BatchInstanceNorm

SOURCE = "batch_norm.c"


def batch_norm_of(layer: nn.Module) -> nn.Module:
    """The one inside a layer that `normalise` can stand for, or else the layer itself."""
    is_gated = type(layer) is BatchInstanceNorm and not (layer.per_frequency or has_hooks(layer))
    return layer.get_submodule("batch_norm") if is_gated else layer


def normalise(
    x: Tensor,
    layer: nn.BatchNorm2d | BatchInstanceNorm,
    relu_before: bool,
    relu_after: bool,
    shortcut: Tensor | None = None,
    excitation: nn.Module | None = None,
) -> Tensor:
    """relu(y·excitation(y's mean over the map) + shortcut), where y = layer(relu(x))."""
    norm = cast(nn.BatchNorm2d, batch_norm_of(layer))
    x = channels_last(x)
    # Moments are taken about a guess at the mean, so that one pass loses no digits.
    sample = x.detach()[:, :, x.shape[2] // 2, :: x.shape[3] // 8 + 1]
    link = _Link((sample.relu() if relu_before else sample).mean((0, 2)), relu_before, relu_after)
    handed_on, sums, squares = _Moments.apply(link, x)  # (N, C)

    count = x.numel() // x.shape[1]
    mean = sums.sum(0) / count
    variance = (squares.sum(0) / count - mean.square()).clamp(min=0)
    track(norm, link.centre + mean.detach(), variance.detach() * count / (count - 1))
    scale = norm.weight * (variance + norm.eps).rsqrt()
    shift = norm.bias - mean * scale
    if isinstance(layer, BatchInstanceNorm):
        own_mean, own_square = sums * (len(x) / count), squares * (len(x) / count)
        own_scale = norm.weight * ((own_square - own_mean.square()).clamp(min=0) + norm.eps).rsqrt()
        shift = (norm.bias - own_mean * own_scale).lerp(shift, layer.gate)
        scale = own_scale.lerp(scale, layer.gate)
    if excitation is not None:
        gates = excitation(sums * (scale * len(x) / count) + shift)
        scale, shift = gates * scale, gates * shift
    shortcut = None if shortcut is None else channels_last(shortcut)
    return _Normalise.apply(link, handed_on, shortcut, scale.expand_as(sums), shift.expand_as(sums))


@dataclass
class _Link:
    """`_Normalise` leaves x's gradient unfinished, and `_Moments` finishes it."""

    centre: Tensor
    relu_before: bool
    relu_after: bool
    tables: list[Tensor] = field(init=False)  # scale and shift
    relu_is_left: bool = False  # the unfinished gradient has yet to pass the last ReLU

    def call(self, name: str, relu_after: bool, x: Tensor, *others: Tensor | None) -> None:
        size = (len(x), *x.shape[2:], x.shape[1], self.relu_before, relu_after)
        call(SOURCE, name, size, x, self.centre, *others)


def _row_sums(x: Tensor) -> Tensor:
    return x.new_zeros(2, len(x), x.shape[2], x.shape[1])


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, link: _Link, x: Tensor) -> tuple[Tensor, ...]:
        rows = _row_sums(x)
        link.call("moments", False, x, *rows)
        ctx.link = link
        ctx.save_for_backward(x)
        return x.view_as(x), *rows.sum(2)

    @staticmethod
    @first_order
    def backward(
        ctx: Any, unfinished: Tensor, grad_sums: Tensor, grad_squares: Tensor
    ) -> tuple[None, Tensor]:
        link, (x,) = ctx.link, ctx.saved_tensors
        grad_x, unfinished = torch.empty_like(x), channels_last(unfinished)
        parts = (unfinished, (2 * grad_squares).contiguous(), grad_sums.contiguous())
        link.call("input_gradient", link.relu_is_left, x, *link.tables, *parts, grad_x)
        return None, grad_x


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, link: _Link, x: Tensor, shortcut: Tensor | None, *tables: Tensor
    ) -> Tensor:
        link.tables = [table.detach().contiguous() for table in tables]
        link.relu_is_left = link.relu_after and shortcut is None
        y = torch.empty_like(x)
        link.call("normalise", link.relu_after, x, *link.tables, shortcut, y)
        ctx.link = link
        ctx.save_for_backward(x, shortcut)
        return y

    @staticmethod
    @first_order
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        link, (x, shortcut) = ctx.link, ctx.saved_tensors
        grad, rows = channels_last(grad), _row_sums(x)
        passed = None if shortcut is None else torch.empty_like(x)
        link.call(
            "table_gradients", link.relu_after, x, *link.tables, shortcut, grad, *rows, passed
        )
        return None, grad if passed is None else passed, passed, *rows.sum(2)
