"""A convolution over frequency, a batch or sub-spectral norm, and the sums and ReLU that follow.

Each way, two passes touch the feature map. Between them, autograd works on small tables.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from pyrfn.model.cpu.eager import Block
from pyrfn.model.cpu.layers import has_hooks, passes_for, trains_on_cpu
from pyrfn.model.cpu.maps import without_autocast
from pyrfn.model.layers.subspectral import SubSpectralNorm

# On a map of fewer values, the work on the tables takes longer than the passes that it saves.
FEWEST_TO_FUSE = 100_000


def can_fuse(x: Tensor, norm: nn.Module, conv: nn.Module | None = None) -> bool:
    """Not if a method has swapped a layer, nor if one has a hook that would not be run."""
    layers = [norm] if conv is None else [norm, conv]
    return (
        trains_on_cpu(norm, x)
        and type(norm) is SubSpectralNorm
        and (conv is None or type(conv) is nn.Conv2d)
        and norm.momentum is not None
        and x.shape[2] % norm.bands == 0
        and x.numel() > max(FEWEST_TO_FUSE, norm.num_features)
        and not any(map(has_hooks, layers))
    )


@torch.autocast("cpu", enabled=False)
def norm_relu(
    x: Tensor,
    norm: SubSpectralNorm,
    conv: nn.Conv2d | None = None,
    broadcast: Callable[[Tensor], Tensor] | None = None,
    shortcut: bool = False,
) -> Tensor:
    """relu(y + broadcast(y's mean over frequency) + shortcut·x), where y = norm(conv(x))."""
    own_type = norm.weight.dtype
    x = x.to(torch.promote_types(own_type, torch.float32)).contiguous()
    taps = None if conv is None else conv.weight.to(x.dtype).view(x.shape[1], 3)
    link = _BandLink(passes_for(x), norm.bands, shortcut)
    handed_on, z, sums, squares = _BandMoments.apply(link, x, taps)

    count = x.numel() // norm.num_features
    mean = sums.sum(4, keepdim=True).double().sum(0) / count  # (C, S, 1, 1)
    variance = (squares.double().sum(0).view_as(mean) / count - mean.square()).clamp(min=0)
    track(norm, mean.detach(), variance.detach() * count / (count - 1))
    scale = norm.weight.view_as(mean) * (variance + norm.eps).rsqrt()
    scale, shift = scale.to(x.dtype), (norm.bias.view_as(mean) - mean * scale).to(x.dtype)
    if broadcast is not None:
        profile = (sums * (scale / x.shape[2])).sum(2) + shift.mean(1)  # (N, C, 1, T)
        shift = shift + broadcast(profile.to(own_type)).unsqueeze(2)
    return _Rectify.apply(link, handed_on, taps, z, scale, shift.expand_as(sums)).to(own_type)


def track(norm: nn.BatchNorm2d, mean: Tensor, variance: Tensor) -> None:
    assert norm.momentum is not None and norm.num_batches_tracked is not None
    for running, new in [(norm.running_mean, mean), (norm.running_var, variance)]:
        assert running is not None
        running.lerp_(new.flatten().to(running.dtype), norm.momentum)
    norm.num_batches_tracked.add_(1)


@dataclass
class _BandLink:
    """The two functions are halves of one. `_Rectify` leaves x's gradient unfinished, and
    `_BandMoments` finishes it in the pass that adds its own part."""

    passes: ModuleType
    bands: int
    shortcut: bool
    scale: Tensor = field(init=False)
    shift: Tensor = field(init=False)

    def block(self, x: Tensor, taps: Tensor | None, z: Tensor) -> Block:
        return Block(x, taps, z, self.scale, self.shift, self.shortcut)


class _BandMoments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, link: _BandLink, x: Tensor, taps: Tensor | None) -> tuple[Tensor, ...]:
        z, sums, squares = link.passes.moments(x, taps, link.bands)
        ctx.link, z = link, z.detach()
        ctx.mark_non_differentiable(z)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, taps, z)
        return x.view_as(x), z, sums, squares

    @staticmethod
    @once_differentiable
    @without_autocast
    def backward(
        ctx: Any, unfinished: Tensor, _: None, grad_sums: Tensor, grad_squares: Tensor
    ) -> tuple[Tensor | None, ...]:
        block = ctx.link.block(*ctx.saved_tensors)
        slope = 2 * grad_squares[0].view_as(block.scale)  # the same for every instance
        return None, *ctx.link.passes.input_gradients(block, unfinished, slope, grad_sums)


class _Rectify(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, link: _BandLink, x: Tensor, taps: Tensor | None, z: Tensor, *tables: Tensor
    ) -> Tensor:
        link.scale, link.shift = (table.detach().contiguous() for table in tables)
        y = link.passes.rectify(link.block(x, taps, z))
        ctx.link = link
        ctx.save_for_backward(y, x, taps, z)
        return y

    @staticmethod
    @once_differentiable
    @without_autocast
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        y, *maps = ctx.saved_tensors
        block = ctx.link.block(*maps)
        unfinished, grad_scale, grad_shift = ctx.link.passes.table_gradients(block, y, grad)
        return None, unfinished, None, None, grad_scale.sum(0).view_as(block.scale), grad_shift
