"""cnn-trad-fpool3, the keyword spotter: two convolutions, then dense layers."""

from typing import Literal

import torch
from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.nn.backbones.base import Backbone, InputShape
from pyrfn.nn.layout import ChannelsLastOnCpu

KEYWORD_SHAPE = InputShape(40, 98)
FIRST_KERNEL, SECOND_KERNEL = (8, 20), (4, 10)  # frequency × time
MAPS, HIDDEN, LOW_RANK = 64, 128, 32
MAX_DENSE_WEIGHTS = 2**28


class CnnTradFpool3(Backbone):
    """Its dense layer ties it to one input size.

    Args:
        variant: "benchmark" is the network of Piratla et al.'s speaker benchmark, with 8,204,288
            parameters for twelve classes. "original" is Sainath and Parada's: no padding, pooling
            over frequency alone, and a low-rank layer.
    """

    def __init__(
        self,
        num_outputs: int,
        input_shape: InputShape = KEYWORD_SHAPE,
        *,
        variant: Literal["benchmark", "original"] = "benchmark",
        dropout: float = 0.5,
    ) -> None:
        bins, frames = input_shape
        is_benchmark = variant == "benchmark"
        if is_benchmark:
            pooling, height, width = (2, 2), bins // 2, frames // 2
        else:
            pooling = (3, 1)
            height = (bins - FIRST_KERNEL[0] + 1) // 3 - SECOND_KERNEL[0] + 1
            width = frames - FIRST_KERNEL[1] - SECOND_KERNEL[1] + 2
        values = MAPS * height * width
        if min(height, width) < 1 or values * HIDDEN > MAX_DENSE_WEIGHTS:
            fault = "small" if min(height, width) < 1 else "large"
            raise UserError(
                f"{bins} bins × {frames} frames is too {fault} for cnn_trad_fpool3; "
                "change features.num_bins or augment.crop_seconds"
            )
        stages = [
            nn.Sequential(*_convolution(1, FIRST_KERNEL, is_benchmark), Dropout(dropout)),
            nn.Sequential(
                nn.MaxPool2d(pooling),
                *_convolution(MAPS, SECOND_KERNEL, is_benchmark),
                Dropout(dropout),
            ),
        ]
        if is_benchmark:
            dense = [_dense(values, HIDDEN), nn.LeakyReLU(0.2), nn.LayerNorm(HIDDEN)]
        else:
            dense = [_dense(values, LOW_RANK, bias=False), _dense(LOW_RANK, HIDDEN), nn.ReLU()]
        head = _dense(HIDDEN, num_outputs, bias=not is_benchmark)
        super().__init__(nn.Identity(), stages, nn.Sequential(_Flatten(), *dense), head)
        self.min_frames = self.max_frames = frames


class Dropout(nn.Dropout):
    """At p = 0.5, a random bit decides for each value: the CPU draws 64 of them at a time."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p == 0.5 and x.is_cpu):
            return super().forward(x)
        words = torch.empty(x.numel() // 64 + 1, dtype=torch.int64).random_(-(2**63), None)
        bits = torch.stack([words.view(torch.uint8) >> shift for shift in range(8)]) & 1
        mask = torch.empty_like(x)  # in x's layout, which an independent draw need not respect
        mask.as_strided((x.numel(),), (1,)).copy_(bits.flatten()[: x.numel()] * 2)
        return x * mask


class _Flatten(nn.Module):
    """With channels last, which needs no copy on the CPU."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


def _convolution(in_channels: int, kernel: tuple[int, int], padded: bool) -> list[nn.Module]:
    conv = nn.Conv2d(in_channels, MAPS, kernel)
    nn.init.trunc_normal_(conv.weight, std=0.01, a=-0.02, b=0.02)
    nn.init.zeros_(conv.get_parameter("bias"))
    # TensorFlow's "same" puts the odd zero at the end.
    height, width = kernel
    margins = ((width - 1) // 2, width // 2, (height - 1) // 2, height // 2)
    padding = nn.ZeroPad2d(margins) if padded else nn.Identity()
    return [padding, ChannelsLastOnCpu(), conv, nn.ReLU(inplace=True)]


def _dense(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer
