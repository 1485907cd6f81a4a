"""Fast-ResNet-34 (Chung et al.): a thin residual network with self-attentive pooling."""

from torch import Tensor, nn

from pyrfn.model.backbones.base import Backbone, InputShape
from pyrfn.model.cpu.chain import Chain, residual_block
from pyrfn.model.layers.layout import ChannelsLast

SPEAKER_SHAPE = InputShape(40, 202)
STAGES = [(3, 16, 1), (4, 32, 2), (6, 64, 2), (3, 128, 1)]  # blocks, channels, stride
SQUEEZE = 8


class FastResNet34(Backbone):
    """1,437,078 parameters for an embedding of 512."""

    min_frames = 1
    input_norm = "mean"

    def __init__(self, num_outputs: int, input_shape: InputShape = SPEAKER_SHAPE) -> None:
        width = STAGES[0][1]
        first = _conv(1, width, 7, stride=(2, 1))
        stem = Chain(ChannelsLast(), first, nn.BatchNorm2d(width), nn.ReLU())
        stages = []
        for blocks, channels, stride in STAGES:
            rest = (ExcitedBlock(channels, channels, 1) for _ in range(blocks - 1))
            stages.append(nn.Sequential(ExcitedBlock(width, channels, stride), *rest))
            width = channels
        super().__init__(stem, stages, SelfAttentivePool(width), nn.Linear(width, num_outputs))


class ExcitedBlock(nn.Module):
    def __init__(self, in_channels: int, channels: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _conv(in_channels, channels, 3, (stride, stride)),
            nn.ReLU(),  # before the norm, as published
            nn.BatchNorm2d(channels),
            _conv(channels, channels, 3),
            nn.BatchNorm2d(channels),
        )
        self.excitation = nn.Sequential(
            nn.Linear(channels, channels // SQUEEZE),
            nn.ReLU(),
            nn.Linear(channels // SQUEEZE, channels),
            nn.Sigmoid(),
        )
        self.shortcut: nn.Module = nn.Identity()
        if in_channels != channels:
            projection = _conv(in_channels, channels, 1, (stride, stride))
            self.shortcut = Chain(projection, nn.BatchNorm2d(channels))

    def forward(self, x: Tensor) -> Tensor:
        return residual_block(self.residual, x, self.shortcut(x), self.excitation)


class SelfAttentivePool(nn.Module):
    """The mean over frequency, then a mean over time with weights softmax(vᵀtanh(Wh + b))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        context = nn.Linear(channels, 1, bias=False)
        nn.init.xavier_normal_(context.weight)
        self.attention = nn.Sequential(nn.Linear(channels, channels), nn.Tanh(), context)

    def forward(self, x: Tensor) -> Tensor:
        frames = x.mean(2).transpose(1, 2)  # (N, T, C)
        return (frames * self.attention(frames).softmax(1)).sum(1)


def _conv(
    in_channels: int, channels: int, kernel: int, stride: tuple[int, int] = (1, 1)
) -> nn.Conv2d:
    conv = nn.Conv2d(in_channels, channels, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv
