"""CP-Mobile (Schmid et al., 2023), as the baseline of DCASE 2024's first task."""

from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, GlobalMean, InputShape
from pyrfn.model.cpu.chain import Chain
from pyrfn.model.layers.layout import ChannelsLast

DCASE_SHAPE = InputShape(256, 65)
STRIDES = [[(1, 1), (1, 1), (1, 2)], [(2, 1), (1, 1)], [(1, 1)]]  # of each stage's blocks
GROWTH, EXPANSION = 1.8, 2.1  # of the channels: from stage to stage, and inside a block


class CPMobile(Backbone):
    """61,148 parameters for ten classes, and 29,419,156 MACs for a second as DCASE counts them."""

    min_frames = 1
    head_before_pool = True

    def __init__(
        self, num_outputs: int, input_shape: InputShape = DCASE_SHAPE, *, width: int = 32
    ) -> None:
        if width % 8 or not 8 <= width <= 512:
            raise UserError("CP-Mobile's width must be a multiple of 8, up to 512")
        stem = Chain(
            ChannelsLast(),
            *_conv_norm(1, width // 4, 3, (2, 2)),
            nn.ReLU(),
            *_conv_norm(width // 4, width, 3, (2, 2)),
            nn.ReLU(),
        )
        stages, channels = [], width
        for index, strides in enumerate(STRIDES):
            stages.append(stage := nn.Sequential())
            for stride in strides:
                wider = _in_eights(width * GROWTH**index)
                stage.append(InvertedBlock(channels, wider, stride))
                channels = wider
        super().__init__(stem, stages, GlobalMean(), Chain(*_conv_norm(channels, num_outputs)))


class InvertedBlock(nn.Module):
    """An expansion, a depthwise convolution and a projection."""

    def __init__(self, in_channels: int, channels: int, stride: tuple[int, int]) -> None:
        super().__init__()
        inner = _in_eights(in_channels * EXPANSION)
        self.residual = Chain(
            *_conv_norm(in_channels, inner),
            nn.ReLU(),
            *_conv_norm(inner, inner, 3, stride, groups=inner),
            nn.ReLU(),
            *_conv_norm(inner, channels),
        )
        self.shortcut: nn.Module | None = None
        if in_channels == channels:
            self.shortcut = nn.Identity() if stride == (1, 1) else nn.AvgPool2d(3, stride, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.residual(x)
        return (y if self.shortcut is None else y + self.shortcut(x)).relu()


def _in_eights(channels: float) -> int:
    return 8 * round(channels / 8)


def _conv_norm(
    inputs: int, outputs: int, kernel: int = 1, stride: tuple[int, int] = (1, 1), groups: int = 1
) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return [conv, nn.BatchNorm2d(outputs)]
