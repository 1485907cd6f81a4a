"""ECAPA-TDNN (Desplanques et al., 2020), in WeSpeaker's layout. Its stages are 1-D."""

from collections.abc import Iterable
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, InputShape

SPEAKER_SHAPE = InputShape(80, 200)
DILATIONS = (2, 3, 4)
GROUPS, BOTTLENECK, POOLED_CHANNELS = 8, 128, 1536
LEAST_VARIANCE = 1e-7


class EcapaTdnn(Backbone):
    """6,190,720 parameters for 80 bins and an embedding of 192."""

    min_frames = 2
    input_norm = "mean"

    def __init__(
        self, num_outputs: int, input_shape: InputShape = SPEAKER_SHAPE, *, width: int = 512
    ) -> None:
        if width % GROUPS or not GROUPS <= width <= 4096:
            raise UserError(f"ECAPA-TDNN's width must be a multiple of {GROUPS}, up to 4096")
        stem = nn.Sequential(nn.Flatten(1, 2), _unit(input_shape.bins, width, 5))
        pool = nn.Sequential(
            nn.Conv1d(len(DILATIONS) * width, POOLED_CHANNELS, 1),
            nn.ReLU(inplace=True),
            AttentiveStatistics(POOLED_CHANNELS),
            nn.BatchNorm1d(2 * POOLED_CHANNELS),
        )
        stages = [Res2Block(width, dilation) for dilation in DILATIONS]
        super().__init__(stem, stages, pool, nn.Linear(2 * POOLED_CHANNELS, num_outputs))

    def gather_sites(self, outputs: Iterable[Tensor]) -> Tensor:
        return torch.cat(list(islice(outputs, 1, None)), 1)


class Res2Block(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        size = channels // GROUPS
        self.entry = _unit(channels, channels, 1)
        self.groups = nn.ModuleList(_unit(size, size, 3, dilation) for _ in range(GROUPS - 1))
        self.exit = _unit(channels, channels, 1)
        self.gate = nn.Sequential(
            nn.Linear(channels, BOTTLENECK),
            nn.ReLU(),
            nn.Linear(BOTTLENECK, channels),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = list(self.entry(x).chunk(GROUPS, 1))
        for index, unit in enumerate(self.groups):  # the last group passes unchanged
            parts[index] = unit(parts[index] + parts[index - 1] if index else parts[0])
        y = self.exit(torch.cat(parts, 1))
        return x.addcmul(y, self.gate(y.mean(2))[..., None])


class AttentiveStatistics(nn.Module):
    """(N, C, T) → (N, 2C): each channel's mean and deviation, with its own weights over time."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(3 * channels, BOTTLENECK)
        self.scores = nn.Conv1d(BOTTLENECK, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.hidden.weight.dtype)  # the variances are lost in bfloat16
        mean = x.mean(2)
        variance = (x - mean[..., None]).square().sum(2) / (x.shape[2] - 1)
        whole = torch.cat([mean, (variance + LEAST_VARIANCE).sqrt()], 1)
        # Every frame is joined with the same statistics, so their share is computed once.
        own, shared = self.hidden.weight.tensor_split([x.shape[1]], 1)
        hidden = (
            torch.conv1d(x, own[..., None]) + linear(whole, shared, self.hidden.bias)[..., None]
        )
        weighted = self.scores(hidden.tanh()).softmax(2, x.dtype) * x
        mean = weighted.sum(2)
        variance = (weighted * x).sum(2) - mean.square()
        return torch.cat([mean, variance.clamp(min=LEAST_VARIANCE).sqrt()], 1)


def _unit(in_channels: int, channels: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    conv = nn.Conv1d(in_channels, channels, kernel, padding=padding, dilation=dilation)
    return nn.Sequential(conv, nn.ReLU(inplace=True), nn.BatchNorm1d(channels))
