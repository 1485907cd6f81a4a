"""cnn-trad-fpool3 from its input to its first dense layer, as calls into `keyword.c`.

A convolution is a product at each frequency of a Fourier transform. The transform wraps around, so
it is taken on a circle that is long enough to hold the zero padding. The first convolution is
transformed along time, and the second along both axes, which leaves a twentieth of its products.
The ReLUs, dropout and the pool leave mostly zeros, so the dense layer and the first convolution's
gradient visit only the other values.
"""

import ctypes
import math
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from pyrfn.model.cpu import compiler
from pyrfn.model.cpu.maps import without_autocast

MAPS, GROUP, HIDDEN = 64, 16, 128
FIRST_KERNEL, SECOND_KERNEL = (8, 20), (4, 10)  # frequency × time
# A plane's buffers live on a thread's stack, and a transform's work grows with its length squared.
MAX_VALUES, MAX_SIDE = 16_384, 256


class Kernels:
    """The compiled functions and their tables, for one size of input."""

    def __init__(self, bins: int, frames: int) -> None:
        self.bins, self.frames = bins, frames
        self.first_circle = _circle(frames, FIRST_KERNEL[1])
        self.frame_circle = _circle(frames // 2, SECOND_KERNEL[1])
        self.bin_circle = _circle(bins // 2, SECOND_KERNEL[0])
        circles = (self.first_circle, self.frame_circle, self.bin_circle)
        names = ("BINS", "FRAMES", "FIRST_CIRCLE", "FRAME_CIRCLE", "BIN_CIRCLE")
        sizes = zip(names, (bins, frames, *circles), strict=True)
        self.library = compiler.library("keyword.c", *(f"-D{name}={n}" for name, n in sizes))
        self.waves = [_waves(n, n // 2 + 1, -torch.arange(n // 4 + 1)).float() for n in circles]

        conjugate = _waves(circles[0], circles[0] // 2 + 1, torch.arange(frames))
        self.input_waves = conjugate.flatten(0, 1).T.float()  # (T, K·2)
        self.first_waves = _kernel_waves(self.first_circle, FIRST_KERNEL[1])
        self.second_waves = _kernel_waves(self.frame_circle, SECOND_KERNEL[1])
        # (J, 3, taps·2): from the second kernel's complex taps to Gauss's three matrices.
        cos, sin = _waves(circles[2], circles[2], _offsets(SECOND_KERNEL[0])).unbind(1)
        real, imaginary = torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)
        gauss = torch.stack([real, -real - imaginary, imaginary - real], 1)
        self.turns = (gauss / self.bin_circle).float()

    def spectrum(self, clips: int) -> Tensor:
        frequencies = (self.frame_circle // 2 + 1) * self.bin_circle
        return torch.empty(clips, MAPS // GROUP, 2 * frequencies + 1, GROUP, dtype=torch.float32)

    def taps(self, weight: Tensor) -> Tensor:
        """(outputs, inputs, 4, 10), transformed along time, in the layout that `mix` reads."""
        rows = weight.unflatten(0, (-1, GROUP)).permute(4, 3, 0, 2, 1).flatten(2)
        return self.second_waves @ pad(rows, (0, GROUP)).flatten(1)

    def call(self, name: str, clips: int, *arguments: Tensor | None) -> None:
        """An output must be contiguous already. An input is made so."""
        waves = (table.data_ptr() for table in self.waves)
        job = (ctypes.c_long * 5)(clips, torch.get_num_threads(), *waves)
        held = [one if one is None else one.contiguous() for one in arguments]
        pointers = (ctypes.c_void_p(one if one is None else one.data_ptr()) for one in held)
        getattr(self.library, name)(job, *pointers)


@cache
def kernels_for(bins: int, frames: int) -> Kernels | None:
    if bins * frames > MAX_VALUES or max(bins, frames) > MAX_SIDE:
        return None
    kernels = Kernels(bins, frames)
    return kernels if kernels.library else None


@torch.autocast("cpu", enabled=False)
def trunk(
    kernels: Kernels, x: Tensor, weights: list[Tensor], kept: tuple[Tensor, Tensor], gain: float
) -> Tensor:
    """(N, 1, F, T) → (N, 128).

    Args:
        weights: the weight and the bias of both convolutions and of the dense layer.
        kept: for each dropout, a bit for every value, with the maps last.
        gain: what dropout multiplies the kept values by.
    """
    first, first_bias, second, second_bias, dense, dense_bias = weights
    scaled = (gain * first, gain * first_bias, gain * second, gain * second_bias)
    return _Trunk.apply(kernels, *kept, x[:, 0], *scaled, dense) + dense_bias


class _Trunk(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: Kernels, first_kept: Tensor, second_kept: Tensor, *inputs: Tensor
    ) -> Tensor:
        x, first, first_bias, second, second_bias, dense = inputs
        clips, height, width = len(x), kernels.bins // 2, kernels.frames // 2
        below, above = margins(FIRST_KERNEL[0])
        parts = pad(x, (0, 0, below, above)) @ kernels.input_waves  # (N, F + 7, K·2)
        windows = torch.view_as_complex(parts.unflatten(2, (-1, 2))).mT.contiguous()
        # The factors of a kernel's real and imaginary parts, in the product's: (N, K, 2, F + 7).
        windows = torch.stack([windows, 1j * windows], 2)
        first_taps = (first[:, 0] @ kernels.first_waves.T).unflatten(2, (-1, 2))
        first_taps = first_taps.unflatten(0, (-1, GROUP)).permute(0, 3, 2, 4, 1)
        choices = torch.empty(clips, MAPS, height, math.ceil(width / 32), 3, dtype=torch.int32)
        pooled, mixed = kernels.spectrum(clips), kernels.spectrum(clips)
        kernels.call(
            "first_layer", clips, windows, first_taps, first_bias, first_kept, choices, pooled
        )
        kernels.call("mix", clips, pooled, kernels.taps(second), kernels.turns, mixed)
        y, parts = x.new_empty(clips, height, width, MAPS), x.new_zeros(height, clips, HIDDEN)
        kernels.call("second_layer", clips, mixed, second_bias, second_kept, y)
        kernels.call("dense", clips, y, dense, parts)
        ctx.kernels = kernels
        ctx.save_for_backward(x, first, choices, pooled, second, y, dense)
        return parts.sum(0)

    @staticmethod
    @once_differentiable
    @without_autocast
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, first, choices, pooled, second, y, dense = ctx.saved_tensors
        kernels, clips = ctx.kernels, len(x)
        grad_y, grad_dense = torch.empty_like(y), x.new_empty(dense.shape)
        kernels.call("dense_gradients", clips, y, dense, grad, grad_y, grad_dense)
        backwards = kernels.taps(second.transpose(0, 1))
        spectrum, grad_taps = kernels.spectrum(clips), torch.zeros_like(backwards)
        kernels.call("second_layer_gradient", clips, grad_y, spectrum)
        grad_second_bias = spectrum[:, :, 0].sum(0).flatten()  # at frequency zero, a map's sum
        kernels.call("mix_gradient", clips, pooled, spectrum, kernels.turns, grad_taps)
        kernels.call("mix", clips, spectrum, backwards, kernels.turns[:, [0, 2, 1]], spectrum)
        rows = (kernels.second_waves.T @ grad_taps).unflatten(1, (SECOND_KERNEL[0], -1))
        rows = rows[..., :-GROUP].unflatten(2, (-1, MAPS, GROUP))
        grad_second = rows.permute(2, 4, 3, 1, 0).flatten(0, 1)

        (below, above), (before, after) = map(margins, FIRST_KERNEL)
        padded = pad(x.mT, (below, above, before, after))
        grad_first = x.new_zeros(clips, MAPS, 1, *FIRST_KERNEL[::-1])
        grad_first_bias = x.new_zeros(clips, MAPS)
        grad_x = x.new_zeros(padded.shape) if ctx.needs_input_grad[3] else None
        outputs = (grad_first, grad_first_bias, grad_x)
        kernels.call("first_layer_gradients", clips, spectrum, choices, padded, first.mT, *outputs)
        if grad_x is not None:
            grad_x = grad_x[:, before:-after, below:-above].mT
        grads = (grad_first.sum(0).mT, grad_first_bias.sum(0), grad_second, grad_second_bias)
        return None, None, None, grad_x, *grads, grad_dense


def margins(kernel: int) -> tuple[int, int]:
    """TensorFlow's "same" padding puts the odd zero at the end."""
    return (kernel - 1) // 2, kernel // 2


def _circle(size: int, kernel: int) -> int:
    """The zeros after the values also serve as those before them."""
    return 2 * math.ceil((size + max(margins(kernel))) / 2)


def _offsets(kernel: int) -> Tensor:
    return torch.arange(kernel) - margins(kernel)[0]


def _waves(length: int, frequencies: int, places: Tensor) -> Tensor:
    """(frequencies, 2, places): cosines and sines, in float64."""
    angles = torch.arange(frequencies).double()[:, None] * places * (2 * math.pi / length)
    return torch.stack([angles.cos(), angles.sin()], 1)


def _kernel_waves(length: int, kernel: int) -> Tensor:
    """(K·2, kernel), with the inverse transform's factors: a frequency counts for its mirror."""
    waves = _waves(length, length // 2 + 1, _offsets(kernel)) / length
    waves[1:-1] *= 2
    return waves.flatten(0, 1).float()
