"""SpecAugment's frequency and time masks, without time warping."""

import torch
from torch import Tensor, nn


class SpecAugment(nn.Module):
    """In training, fill `masks` stripes along each axis, drawn anew for each example.

    A stripe's width is uniform below `frequency_width` bins or `time_width` frames.
    """

    def __init__(self, masks: int, frequency_width: int, time_width: int, value: float = 0) -> None:
        super().__init__()
        self.masks = masks
        self.value = value
        self.frequency_width = frequency_width
        self.time_width = time_width

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        bins = self._stripes(x, x.shape[2], self.frequency_width)[:, None, :, None]
        frames = self._stripes(x, x.shape[3], self.time_width)[:, None, None, :]
        return x.masked_fill(bins | frames, self.value)

    def _stripes(self, x: Tensor, size: int, max_width: int) -> Tensor:
        shape = (x.shape[0], self.masks, 1)
        width = (torch.rand(shape, device=x.device) * min(max_width, size)).floor()
        start = (torch.rand(shape, device=x.device) * (size - width)).floor()
        position = torch.arange(size, device=x.device)
        return ((position >= start) & (position < start + width)).any(1)  # (N, size)
