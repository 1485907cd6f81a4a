"""CP-ResNet (Koutini et al.): a residual network with a deliberately small receptive field."""

import math

from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, GlobalMean, InputShape
from pyrfn.model.cpu.chain import Chain, residual_block
from pyrfn.model.layers.layout import ChannelsLast

SMALLEST_INPUT = 17  # the stem and three pools leave one position of it
TOTAL_BLOCKS = 12


class CPResNet(Backbone):
    """Three stages of four blocks, with ρ = 5: 896,980 parameters for ten classes."""

    min_frames = SMALLEST_INPUT
    head_before_pool = True

    def __init__(self, num_outputs: int, input_shape: InputShape, *, width: int = 64) -> None:
        if input_shape.bins < SMALLEST_INPUT:
            raise UserError(f"CP-ResNet needs at least {SMALLEST_INPUT} frequency bins")
        stem = Chain(
            ChannelsLast(),
            nn.Conv2d(1, width, 5, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
        )
        nn.init.kaiming_normal_(stem.get_parameter("1.weight"))
        first_stage = nn.Sequential(
            CpBlock(width, width, 3, 1),
            nn.MaxPool2d(2),
            CpBlock(width, width, 3, 3),
            nn.MaxPool2d(2),
            CpBlock(width, width, 3, 3),
            CpBlock(width, width, 3, 1),
            nn.MaxPool2d(2),
        )
        stages = [first_stage, _pointwise_stage(width), _pointwise_stage(2 * width)]
        head = _conv_norm(4 * width, num_outputs, 1, std=0)
        super().__init__(stem, stages, GlobalMean(), head)


class CpBlock(nn.Module):
    def __init__(self, in_channels: int, channels: int, kernel: int, second_kernel: int) -> None:
        super().__init__()
        # Fixup's initialisation: every block starts as its shortcut.
        first_std = math.sqrt(2 / (kernel**2 * channels) / TOTAL_BLOCKS)
        self.residual = nn.Sequential(
            _conv_norm(in_channels, channels, kernel, std=first_std),
            nn.ReLU(inplace=True),
            _conv_norm(channels, channels, second_kernel, std=0),
        )
        self.shortcut: nn.Module = nn.Identity()
        if in_channels != channels:
            self.shortcut = _conv_norm(in_channels, channels, 1, std=math.sqrt(2 / channels))

    def forward(self, x: Tensor) -> Tensor:
        return residual_block(self.residual, x, self.shortcut(x))


def _pointwise_stage(in_channels: int) -> nn.Sequential:
    channels = 2 * in_channels
    return nn.Sequential(*(CpBlock(c, channels, 1, 1) for c in [in_channels, *[channels] * 3]))


def _conv_norm(in_channels: int, channels: int, kernel: int, std: float) -> nn.Sequential:
    conv = nn.Conv2d(in_channels, channels, kernel, padding=kernel // 2, bias=False)
    nn.init.normal_(conv.weight, std=std)
    return Chain(conv, nn.BatchNorm2d(channels))
