"""BC-ResNet-Mod, the scene-classification form of the broadcasted residual network."""

from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, GlobalMean, InputShape, Pooling, StatisticsPool
from pyrfn.model.cpu.fused_norm import can_fuse, norm_relu
from pyrfn.model.cpu.layers import HalvingPool, NarrowConv
from pyrfn.model.layers.subspectral import SubSpectralNorm

MIN_WIDTH, MAX_WIDTH = 0.2, 64
# Channels relative to the first stage, blocks, and whether a max-pool leads into the stage.
# Leading pools leave each site at its stage's full resolution.
STAGES = [(1.0, 2, False), (1.5, 2, True), (2.0, 2, True), (2.5, 3, False)]


class BCResNet(Backbone):
    """BC-ResNet-`width`: 8,055 parameters at width 1 and 314,970 at 8, for ten classes."""

    min_frames = 7

    def __init__(
        self,
        width: float,
        num_outputs: int,
        input_shape: InputShape,
        *,
        dropout: float = 0.1,
        pooling: Pooling = "mean",
    ) -> None:
        if not MIN_WIDTH <= width <= MAX_WIDTH:
            raise UserError(f"BC-ResNet's width must lie between {MIN_WIDTH} and {MAX_WIDTH}")
        bands = _sub_bands(input_shape.bins)
        base = round(10 * width)
        channels = 2 * base
        stem = ConvNormRelu(NarrowConv(1, channels, 5, stride=2))
        stages = []
        for growth, blocks, pooled in STAGES:
            stage = nn.Sequential(HalvingPool()) if pooled else nn.Sequential()
            for _ in range(blocks):
                stage.append(BroadcastBlock(channels, int(growth * base), bands, dropout))
                channels = int(growth * base)
            stages.append(stage)
        # A 1×1 convolution and then the mean, as published, is the mean and then a linear layer.
        pool: nn.Module = GlobalMean()
        if pooling == "statistics":
            pool, channels = StatisticsPool(), 2 * channels * ((input_shape.bins + 1) // 8)
            self.min_frames = 15  # a deviation needs two positions
        super().__init__(stem, stages, pool, nn.Linear(channels, num_outputs))


class ConvNormRelu(nn.Module):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv
        self.norm = SubSpectralNorm(conv.out_channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        return norm_relu(x, self.norm) if can_fuse(x, self.norm) else self.norm(x).relu()


class BroadcastBlock(nn.Module):
    """A convolution over frequency, plus one over time that is broadcast to all frequencies."""

    def __init__(self, in_channels: int, channels: int, bands: int, dropout: float) -> None:
        super().__init__()
        self.transition = None
        if in_channels != channels:
            self.transition = ConvNormRelu(NarrowConv(in_channels, channels))
        self.spectral = nn.Conv2d(
            channels, channels, (3, 1), padding=(1, 0), groups=channels, bias=False
        )
        self.norm = SubSpectralNorm(channels, bands)
        self.temporal = nn.Sequential(
            nn.Conv2d(channels, channels, (1, 3), padding=(0, 1), groups=channels, bias=False),
            nn.BatchNorm2d(channels),
            nn.SiLU(),
            NarrowConv(channels, channels),
            nn.Dropout2d(dropout),
        )

    def forward(self, x: Tensor) -> Tensor:
        shortcut = self.transition is None
        if self.transition is not None:
            x = self.transition(x)
        if can_fuse(x, self.norm, self.spectral):
            return norm_relu(x, self.norm, self.spectral, self.temporal, shortcut)
        y = self.norm(self.spectral(x))
        y = y + self.temporal(y.mean(2, keepdim=True))  # broadcast from (N, C, 1, T)
        return (y + x if shortcut else y).relu_()


def _sub_bands(bins: int) -> int:
    after_stem = (bins + 1) // 2
    heights = [after_stem, after_stem // 2, after_stem // 4]
    for bands in (4, 5):
        if all(height > 0 and height % bands == 0 for height in heights):
            return bands
    raise UserError(
        f"BC-ResNet cannot cut {bins} frequency bins into equal sub-bands at every stage; "
        "use a multiple of 32 or 40"
    )
