"""Sub-spectral norm: batch norm with its own statistics for each band of frequencies."""

from typing import Any, TypeGuard

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


class SubSpectralNorm(nn.BatchNorm2d):
    """Batch-normalise each (channel, band) pair. With one band it is `nn.BatchNorm2d`."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, channels: int, bands: int = 1) -> None:
        super().__init__(channels * bands)
        self.bands = bands

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, bins, frames = x.shape
        if not self._suits_wide_rows(x):
            bands = x.reshape(batch, channels * self.bands, bins // self.bands, frames)
            return super().forward(bands).reshape(x.shape)

        moved = x.permute(0, 2, 3, 1)
        rows = moved.reshape(batch, self.bands, bins // self.bands, frames * channels)
        weight, bias, running_mean, running_var = (
            table.view(channels, self.bands).T  # (S, C)
            for table in (self.weight, self.bias, self.running_mean, self.running_var)
        )
        if self.training:
            rows, mean, variance = _WideBatchNorm.apply(rows, weight, bias, self.eps)
            count = x.numel() // self.num_features
            assert self.momentum is not None
            running_mean.lerp_(mean, self.momentum)
            running_var.lerp_(variance * count / (count - 1), self.momentum)
            self.num_batches_tracked.add_(1)
        else:
            scale = weight * (running_var + self.eps).rsqrt()
            rows = torch.addcmul(_tile(bias - running_mean * scale, rows), rows, _tile(scale, rows))
        return rows.view(moved.shape).permute(0, 3, 1, 2)

    def _suits_wide_rows(self, x: Tensor) -> bool:
        """torch's channels-last CPU kernel vectorises over channels alone, which is slow for the
        few that BC-ResNet has, and knows no bands. Rows of time × channels fill the vectors."""
        return (
            x.is_cpu
            and not torch.compiler.is_compiling()
            and x.dtype == self.weight.dtype
            and x.dtype.itemsize >= 4
            and x.shape[2] > self.bands
            and self.momentum is not None
            and x.is_contiguous(memory_format=torch.channels_last)
        )


def is_plain_batch_norm(module: nn.Module) -> TypeGuard[nn.BatchNorm2d]:
    return isinstance(module, nn.BatchNorm2d) and getattr(module, "bands", 1) == 1


def _tile(table: Tensor, rows: Tensor) -> Tensor:
    """(S, C) → (S, 1, T·C), to broadcast over rows of shape (N, S, F/S, T·C)."""
    return table.repeat(1, rows.shape[3] // table.shape[1]).unsqueeze(1)


def _band_sum(rows: Tensor, channels: int) -> Tensor:
    """(N, S, F/S, T·C) → (S, C)."""
    return rows.sum(2).sum(0).view(rows.shape[1], -1, channels).sum(1)


class _WideBatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, eps: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        channels, count = weight.shape[1], rows.numel() // weight.numel()
        mean = _band_sum(rows, channels) / count
        centred = rows - _tile(mean, rows)
        y = centred * centred
        variance = _band_sum(y, channels) / count
        scale = (variance + eps).rsqrt()
        torch.addcmul(_tile(bias, rows), centred, _tile(weight * scale, rows), out=y)
        ctx.save_for_backward(centred, weight, scale)
        ctx.mark_non_differentiable(mean, variance)
        return y, mean, variance

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        centred, weight, scale = ctx.saved_tensors
        channels, count = weight.shape[1], centred.numel() // weight.numel()
        grad_rows = centred * grad
        grad_weight = _band_sum(grad_rows, channels) * scale
        grad_bias = _band_sum(grad, channels)
        gain = weight * scale
        offset, slope = -gain * grad_bias / count, -gain * scale * grad_weight / count
        torch.addcmul(_tile(offset, grad), centred, _tile(slope, grad), out=grad_rows)
        return grad_rows.addcmul_(grad, _tile(gain, grad)), grad_weight, grad_bias, None
