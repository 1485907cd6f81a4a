"""The recipes' own augmentation, applied to a whole batch on the training device."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pyrfn.data.config import NoiseConfig


def random_shift(x: Tensor, limit: int) -> Tensor:
    """Roll each example along the last axis, by up to `limit` positions either way."""
    if limit == 0:
        return x
    length = x.shape[-1]
    shifts = torch.randint(-limit, limit + 1, (len(x), *[1] * (x.dim() - 1)), device=x.device)
    origins = torch.arange(length, device=x.device) - shifts
    return x.gather(-1, (origins % length).expand_as(x))


def shift_with_zeros(waveforms: Tensor, limit: int) -> Tensor:
    """Move each of (N, samples) by up to `limit` samples either way. What enters is silence."""
    count, length = waveforms.shape
    starts = torch.randint(2 * limit + 1, (count,), device=waveforms.device)
    windows = pad(waveforms, (limit, limit)).unfold(1, length, 1)
    return windows[torch.arange(count, device=waveforms.device), starts]


class BackgroundNoise(nn.Module):
    """Adds a random stretch of a random noise, at a uniform gain, and clips to ±1."""

    samples: Tensor  # all noises, end to end
    starts: Tensor  # (noises,)
    offsets: Tensor  # (noises,): how many different stretches each has

    def __init__(self, noises: Iterable[Tensor], length: int, config: NoiseConfig) -> None:
        super().__init__()
        self.config = config
        long_enough = [noise.repeat(math.ceil(length / len(noise))) for noise in noises]
        sizes = torch.tensor([len(noise) for noise in long_enough])
        self.register_buffer("samples", torch.cat(long_enough), persistent=False)
        self.register_buffer("starts", sizes.cumsum(0) - sizes, persistent=False)
        self.register_buffer("offsets", sizes - length + 1, persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        (count, length), device = waveforms.shape, waveforms.device
        chosen = torch.randint(len(self.starts), (count,), device=device)
        offsets = torch.randint(2**62, (count,), device=device) % self.offsets[chosen]
        noise = self.samples.unfold(0, length, 1)[self.starts[chosen] + offsets]
        level, toss = torch.rand(2, count, 1, device=device)
        gain = self.config.max_gain * level * (toss < self.config.probability)
        return waveforms.addcmul(gain, noise).clamp_(-1, 1)
