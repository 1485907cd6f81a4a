"""cnn-trad-fpool3, the keyword spotter: two convolutions, then dense layers."""

from typing import Literal, cast

import torch
from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, InputShape
from pyrfn.model.cpu import compiler, keyword
from pyrfn.model.cpu.keyword import FIRST_KERNEL, HIDDEN, MAPS, SECOND_KERNEL, margins
from pyrfn.model.layers.layout import ChannelsLast

KEYWORD_SHAPE = InputShape(40, 98)
LOW_RANK = 32
MAX_DENSE_WEIGHTS = 2**28


class CnnTradFpool3(Backbone):
    """Its dense layer ties it to one input size.

    Args:
        variant: "benchmark" is the network of Piratla et al.'s speaker benchmark, with 8,204,288
            parameters for twelve classes. "original" is Sainath and Parada's: no padding, pooling
            over frequency alone, and a low-rank layer.
        head_range: the benchmark's classifier starts uniform within ± this. None is Xavier's rule.
        norm_eps: of the benchmark's layer norm. The default is that of Keras, which it uses.
    """

    def __init__(
        self,
        num_outputs: int,
        input_shape: InputShape = KEYWORD_SHAPE,
        *,
        variant: Literal["benchmark", "original"] = "benchmark",
        dropout: float = 0.5,
        head_range: float | None = 0.076,
        norm_eps: float = 1e-3,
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
            dense = [_dense(values, HIDDEN), nn.LeakyReLU(0.2), nn.LayerNorm(HIDDEN, norm_eps)]
        else:
            dense = [_dense(values, LOW_RANK, bias=False), _dense(LOW_RANK, HIDDEN), nn.ReLU()]
        head = _dense(HIDDEN, num_outputs, bias=not is_benchmark)
        if is_benchmark and head_range is not None:
            nn.init.uniform_(head.weight, -head_range, head_range)
        super().__init__(nn.Identity(), stages, nn.Sequential(_Flatten(), *dense), head)
        self.min_frames = self.max_frames = frames
        self._shape = (1, bins, frames)
        self._as_built = _structure(self._trunk()) if is_benchmark else None

    def embed(self, features: Tensor) -> Tensor:
        kernels = self._kernels_for(features)
        if kernels is None:
            return super().embed(features)
        x = self.sites[0](features).float()
        rate = self._dropout_rates().pop()
        bins, frames = self._shape[1:]
        sizes = (len(x) * MAPS * bins * frames, len(x) * MAPS * (bins // 2) * (frames // 2))
        first, second = (kept_bits(size, rate) for size in sizes)
        weights = [weight for part in self._trunk() for weight in part.parameters()]
        hidden = keyword.trunk(kernels, x, weights, (first, second), 1 / (1 - rate))
        return cast(nn.Sequential, self.pool)[2:](hidden)

    def _trunk(self) -> list[nn.Module]:
        """The layers that the compiled kernels stand for."""
        return [self.stem, self.stages, *self.sites[1:], *list(self.pool.children())[:2]]

    def _dropout_rates(self) -> set[float]:
        layers = self.stages.modules()
        return {one.p * one.training for one in layers if isinstance(one, Dropout)}

    def _kernels_for(self, features: Tensor) -> keyword.Kernels | None:
        """None if a method has added or swapped a layer, or one has a hook that would not run."""
        fits = (
            compiler.wanted_for(features)
            and self.training
            and features.shape[1:] == self._shape
            and _structure(self._trunk()) == self._as_built
            and self._dropout_rates() in ({0}, {0.5})
            and not any(map(_has_hooks, [self.pool, *_layers(self._trunk())]))
        )
        return keyword.kernels_for(*self._shape[1:]) if fits else None


def kept_bits(count: int, rate: float) -> Tensor:
    """Bytes with a bit for each value that dropout keeps, at a rate of 0 or 0.5."""
    words = torch.empty(count // 64 + 1, dtype=torch.int64)  # the CPU draws 64 bits at a time
    return (words.random_(-(2**63), None) if rate else words.fill_(-1)).view(torch.uint8)


class Dropout(nn.Dropout):
    """At p = 0.5, a random bit decides for each value."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p == 0.5 and x.is_cpu):
            return super().forward(x)
        factors = 2 * (torch.arange(256)[:, None] >> torch.arange(8) & 1).to(x.dtype)
        mask = factors.index_select(0, kept_bits(x.numel(), self.p).int())
        # In x's layout, which an independent draw need not respect.
        return x * mask.as_strided(x.shape, torch.empty_like(x, device="meta").stride())


class _Flatten(nn.Module):
    """With channels last, which needs no copy on the CPU."""

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


def _convolution(in_channels: int, kernel: tuple[int, int], padded: bool) -> list[nn.Module]:
    conv = nn.Conv2d(in_channels, MAPS, kernel)
    nn.init.trunc_normal_(conv.weight, std=0.01, a=-0.02, b=0.02)
    nn.init.zeros_(conv.get_parameter("bias"))
    height, width = kernel
    padding = nn.ZeroPad2d((*margins(width), *margins(height))) if padded else nn.Identity()
    return [padding, ChannelsLast(), conv, nn.ReLU(inplace=True)]


def _dense(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _layers(parts: list[nn.Module]) -> list[nn.Module]:
    return [layer for part in parts for layer in part.modules()]


def _structure(parts: list[nn.Module]) -> list[object]:
    """Each layer's type and settings, and the names, shapes and types of its weights."""
    return [
        (
            type(layer),
            "" if isinstance(layer, Dropout) else layer.extra_repr(),
            [(name, one.shape, one.dtype) for name, one in layer.named_parameters(recurse=False)],
        )
        for layer in _layers(parts)
    ]


def _has_hooks(layer: nn.Module) -> bool:
    return bool(layer._forward_hooks or layer._forward_pre_hooks or layer._backward_hooks)
