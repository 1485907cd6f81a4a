"""ResNet34 for speakers, as in WeSpeaker: half the usual width, with statistics pooling."""

import math

from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, InputShape, StatisticsPool
from pyrfn.model.cpu.chain import Chain, residual_block
from pyrfn.model.layers.layout import ChannelsLast

SPEAKER_SHAPE = InputShape(80, 200)
STAGES = [(3, 1, 1), (4, 2, 2), (6, 4, 2), (3, 8, 2)]  # blocks, relative channels, stride
TOTAL_STRIDE = 8


class ResNet34(Backbone):
    """6,634,336 parameters for 80 bins and an embedding of 256."""

    min_frames = TOTAL_STRIDE + 1  # a deviation needs two positions
    input_norm = "mean"

    def __init__(
        self, num_outputs: int, input_shape: InputShape = SPEAKER_SHAPE, *, width: int = 32
    ) -> None:
        if not 1 <= width <= 256:
            raise UserError("ResNet34's width must lie between 1 and 256")
        # With channels last, oneDNN's backward pass of a narrower shortcut can corrupt memory.
        layout = ChannelsLast() if width >= 16 else nn.Identity()
        stem = Chain(layout, *_conv_norm(1, width, 3), nn.ReLU())
        stages, channels = [], width
        for blocks, growth, stride in STAGES:
            first, channels = BasicBlock(channels, growth * width, stride), growth * width
            rest = (BasicBlock(channels, channels, 1) for _ in range(blocks - 1))
            stages.append(nn.Sequential(first, *rest))
        pooled = 2 * channels * math.ceil(input_shape.bins / TOTAL_STRIDE)
        super().__init__(stem, stages, StatisticsPool(), nn.Linear(pooled, num_outputs))


class BasicBlock(nn.Module):
    def __init__(self, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *_conv_norm(in_channels, channels, 3, stride),
            nn.ReLU(),
            *_conv_norm(channels, channels, 3),
        )
        self.shortcut: nn.Module = nn.Identity()
        if in_channels != channels:
            self.shortcut = Chain(*_conv_norm(in_channels, channels, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        return residual_block(self.residual, x, self.shortcut(x))


def _conv_norm(in_channels: int, channels: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(in_channels, channels, kernel, stride, kernel // 2, bias=False)
    return [conv, nn.BatchNorm2d(channels)]
