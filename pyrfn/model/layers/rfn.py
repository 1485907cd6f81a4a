"""Relaxed Instance Frequency-wise Normalization (Kim et al., 2022) as one fused operation.

RFN(x) = λ·LN(x) + (1 − λ)·IFN(x) is affine in x, with one slope and one offset for each
(instance, frequency) pair. The layer statistics follow from the frequency-wise ones, so neither
normalised copy is ever built, and the backward pass keeps only x and tables of shape (N, 1, F, 1).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from pyrfn.errors import UserError
from pyrfn.model.cpu import native


class RFN(nn.Module):
    """λ·LN(x) + (1 − λ)·IFN(x), with no parameters and no running statistics.

    Args:
        relaxation: λ, from 0 (instance frequency-wise norm) to 1 (layer norm).
        eps: added to each variance.
    """

    def __init__(self, relaxation: float = 0.5, eps: float = 1e-5) -> None:
        super().__init__()
        if not 0 <= relaxation <= 1:
            raise UserError(f"relaxation must lie between 0 and 1, not {relaxation}")
        if not eps > 0:
            raise UserError(f"eps must be positive, not {eps}")
        self.relaxation = relaxation
        self.eps = eps

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Normalise x: (batch, channels, frequency, time).

        With `lengths` (batch,), in frames, later frames are ignored and come out as zeros.
        """
        return rfn(x, self.relaxation, self.eps, lengths)

    def extra_repr(self) -> str:
        return f"relaxation={self.relaxation}, eps={self.eps}"


def rfn(
    x: Tensor, relaxation: float | Tensor = 0.5, eps: float = 1e-5, lengths: Tensor | None = None
) -> Tensor:
    """The functional form of `RFN`. A scalar tensor as `relaxation` receives a gradient."""
    if x.dim() != 4 or not x.is_floating_point():
        raise UserError(
            "RFN takes a floating-point tensor of shape (batch, channels, frequency, time), "
            f"not {x.dtype} of shape {tuple(x.shape)}"
        )
    if lengths is not None:
        return _FusedRFN.apply(x, relaxation, eps, _padding_mask(x, lengths))
    moved = x.permute(0, 2, 3, 1)
    if not torch.compiler.is_exporting() and x.shape[1] > 1 and moved.is_contiguous():
        # In channels-last memory a frequency's values lie in one run: treat it as one channel.
        rows = _FusedRFN.apply(moved.flatten(2).unsqueeze(1), relaxation, eps, None)
        return rows.view(moved.shape).permute(0, 3, 1, 2)
    return _FusedRFN.apply(x, relaxation, eps, None)


def relaxed_instance_norm(x: Tensor, relaxation: float, eps: float = 1e-5) -> Tensor:
    """λ·LN(x) + (1 − λ)·IN(x): RFN with channels in the place of frequencies."""
    return rfn(x.transpose(1, 2), relaxation, eps).transpose(1, 2)


def _padding_mask(x: Tensor, lengths: Tensor) -> Tensor:
    lengths = torch.as_tensor(lengths, device=x.device)
    batch, frames = x.shape[0], x.shape[3]
    if lengths.shape != (batch,) or lengths.is_floating_point():
        raise UserError(f"lengths must hold {batch} whole numbers of frames, one an instance")
    # Reading the values would split a compiled graph.
    if not torch.compiler.is_compiling() and ((lengths < 0) | (lengths > frames)).any():
        raise UserError(f"lengths must lie between 0 and the input's {frames} frames")
    return torch.arange(frames, device=x.device) >= lengths.view(-1, 1, 1, 1)  # (N, 1, 1, T)


def _widened(x: Tensor, padding: Tensor | None) -> Tensor:
    """At least float32, since half-precision squares overflow, and with zeros as padding."""
    x = x.to(torch.promote_types(x.dtype, torch.float32)).contiguous()
    return x if padding is None else x.masked_fill(padding, 0)


def _values_per_frequency(x: Tensor, padding: Tensor | None) -> Tensor | int:
    if padding is None:
        return x.shape[1] * x.shape[3]
    return x.shape[1] * (~padding).sum(3, keepdim=True).clamp(min=1)


def _over_frequency(table: Tensor) -> Tensor:
    return table.mean(2, keepdim=True)


def _gradient_sums(x: Tensor, mean: Tensor, grad: Tensor) -> tuple[Tensor, Tensor]:
    """Σ grad and Σ grad·(x − mean) for each (instance, frequency) pair.

    Batch norm's backward kernel gives both in one pass with no temporary, if every row of frames
    is presented to it as a channel.
    """
    batch, channels, bins, frames = x.shape
    row_means = mean.expand(batch, channels, bins, 1).flatten()
    ones = torch.ones_like(row_means)
    rows = (1, row_means.shape[0], frames)
    _, weighted, plain = torch.ops.aten.native_batch_norm_backward(
        grad.view(rows), x.view(rows), ones, None, None, row_means, ones, True, 0.0,
        [False, True, True],
    )  # fmt: skip
    table = (batch, channels, bins, 1)
    return plain.view(table).sum(1, keepdim=True), weighted.view(table).sum(1, keepdim=True)


class _FusedRFN(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, relaxation: float | Tensor, eps: float, padding: Tensor | None
    ) -> Tensor:
        wide = _widened(x, padding)
        count = _values_per_frequency(x, padding)
        ctx.in_c = padding is None and native.takes(wide)
        if ctx.in_c:
            guess = wide[:, :1].mean(3, keepdim=True)  # near enough for one pass to lose no digits
            error, square = native.frequency_sums(wide, guess) / count
            mean, variance = guess + error, (square - error.square()).clamp(min=0)
        else:
            # On digital silence a rounded mean would leave noise, which the norm magnifies. Taking
            # it about one of the values costs a pass, so the hidden layers skip that in training.
            pivot = wide[:, :1, :, :1] if padding is None and not x.requires_grad else None
            y = wide if pivot is None else wide - pivot
            mean = y.sum(3, keepdim=True).sum(1, keepdim=True) / count  # (N, 1, F, 1)
            y, mean = (y - mean, mean) if pivot is None else (y.sub_(mean), pivot + mean)
            if padding is not None:
                y.masked_fill_(padding, 0)
            row_norms = torch.linalg.vector_norm(y, dim=3, keepdim=True)
            variance = row_norms.square().sum(1, keepdim=True) / count

        # The law of total variance gives the layer's variance.
        gap = mean - mean[:, :, :1]
        gap = gap - _over_frequency(gap)
        layer_scale = (_over_frequency(variance + gap.square()) + eps).rsqrt()  # (N, 1, 1, 1)
        frequency_scale = (variance + eps).rsqrt()

        slope = relaxation * layer_scale + (1 - relaxation) * frequency_scale
        offset = relaxation * layer_scale * gap
        if ctx.in_c:
            y = native.frequency_affine(wide, mean, slope, offset)
        else:
            y.mul_(slope).add_(offset)
        if padding is not None:
            y.masked_fill_(padding, 0)

        learned = relaxation if isinstance(relaxation, Tensor) else None
        ctx.fixed_relaxation = relaxation if learned is None else None
        ctx.save_for_backward(x, mean, layer_scale, frequency_scale, padding, learned)
        return y if y.dtype == x.dtype else y.to(x.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None, None]:
        x, mean, layer_scale, frequency_scale, padding, learned = ctx.saved_tensors
        relaxation = ctx.fixed_relaxation if learned is None else learned
        wide, grad = _widened(x, padding), _widened(grad, padding)
        count = _values_per_frequency(x, padding)
        gap = mean - _over_frequency(mean)

        # Means of grad·(x − μ), with μ the frequency's mean and the layer's, and of grad itself.
        sums = native.frequency_sums if ctx.in_c else _gradient_sums
        grad_mean, frequency_moment = (total / count for total in sums(wide, mean, grad))
        layer_moment = _over_frequency(frequency_moment + gap * grad_mean)

        # Each norm's gradient is scale·(grad − mean(grad) − (x − μ)·scale²·moment).
        layer_gain, frequency_gain = relaxation * layer_scale, (1 - relaxation) * frequency_scale
        layer_slope = layer_gain * layer_scale.square() * layer_moment
        slope = layer_slope + frequency_gain * frequency_scale.square() * frequency_moment
        offset = layer_gain * _over_frequency(grad_mean) + frequency_gain * grad_mean
        offset, gain = offset + layer_slope * gap, layer_gain + frequency_gain
        if ctx.in_c:
            grad_x = native.frequency_affine(wide, mean, -slope, -offset, grad, gain)
        else:
            grad_x = (mean - wide).mul_(slope).sub_(offset).addcmul_(grad, gain)
        if padding is not None:
            grad_x.masked_fill_(padding, 0)

        grad_relaxation = None
        if learned is not None:
            difference = layer_scale * layer_moment - frequency_scale * frequency_moment
            grad_relaxation = (count * difference).sum().to(learned.dtype)
        return grad_x.to(x.dtype), grad_relaxation, None, None
