"""Sub-spectral norm: batch norm with its own statistics for each band of frequencies."""

from typing import TypeGuard

from torch import Tensor, nn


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
        bands = x.reshape(batch, channels * self.bands, bins // self.bands, frames)
        return super().forward(bands).reshape(x.shape)


def is_plain_batch_norm(module: nn.Module) -> TypeGuard[nn.BatchNorm2d]:
    return isinstance(module, nn.BatchNorm2d) and getattr(module, "bands", 1) == 1
