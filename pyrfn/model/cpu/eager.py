"""The passes over a contiguous (N, C, F, T) map, from torch's own operations."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class Block(NamedTuple):
    """y = relu(scale·z + shift + shortcut·x), with S bands of frequencies."""

    x: Tensor
    taps: Tensor | None  # (C, 3): a convolution over frequency
    z: Tensor  # its output
    scale: Tensor  # (C, S, 1, 1)
    shift: Tensor  # (N, C, S, 1, T)
    shortcut: bool

    @property
    def bands(self) -> int:
        return self.scale.shape[1]


def moments(x: Tensor, taps: Tensor | None, bands: int) -> tuple[Tensor, Tensor, Tensor]:
    """z; its sum over each band, (N, C, S, 1, T); and its sum of squares, (N, C, S)."""
    z = x if taps is None else _convolve(x, taps)
    lengths = torch.linalg.vector_norm(_in_bands(z, bands).flatten(3), dim=3)
    return z, _band_sums(z, bands), lengths.square()


def rectify(block: Block) -> Tensor:
    y, bands = torch.empty_like(block.x), block.bands
    torch.addcmul(block.shift, _in_bands(block.z, bands), block.scale, out=_in_bands(y, bands))
    return (y.add_(block.x) if block.shortcut else y).relu_()


def table_gradients(block: Block, y: Tensor, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What `input_gradients` takes; the gradient of `scale`, (N, C, S); and that of `shift`."""
    masked, bands = _where_positive(grad, y).contiguous(), block.bands
    grad_scale = _dots(_in_bands(masked, bands), _in_bands(block.z, bands))
    return masked, grad_scale, _band_sums(masked, bands)


def input_gradients(
    block: Block, masked: Tensor, slope: Tensor, offset: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Of x and the taps, given that the moments add slope·z + offset to z's."""
    x, taps, z, scale, _, shortcut = block
    own = _in_bands(masked, block.bands)
    grad_z = own * scale if shortcut else own.mul_(scale)
    grad_z = grad_z.addcmul_(_in_bands(z, block.bands), slope).add_(offset).view_as(x)
    if taps is None:
        return grad_z.add_(masked) if shortcut else grad_z, None
    pairs = [(grad_z[:, :, 1:], x[:, :, :-1]), (grad_z, x), (grad_z[:, :, :-1], x[:, :, 1:])]
    grad_taps = torch.stack([_dots(*pair).sum(0) for pair in pairs], 1)
    grad_x = _convolve(grad_z, taps.flip(1))
    return grad_x.add_(masked) if shortcut else grad_x, grad_taps


def halve(x: Tensor) -> Tensor:
    """A 2×2 max-pool: the larger of two frequencies, then of two frames."""
    return torch.maximum(*_frame_pairs(torch.maximum(*_row_pairs(x))))


def halve_gradient(grad: Tensor, x: Tensor) -> Tensor:
    upper, lower = _row_pairs(x)
    rows = torch.maximum(upper, lower)
    left, right = _frame_pairs(rows)
    to_right = _where_positive(grad, right - left)
    left[:], right[:] = grad - to_right, to_right  # `rows` now holds its own gradient

    grad_x = torch.empty_like(x)
    grad_x[:, :, 2 * rows.shape[2] :] = grad_x[..., rows.shape[3] :] = 0
    to_upper, to_lower = _row_pairs(grad_x)
    lead = torch.sub(lower, upper, out=to_upper)
    torch.ops.aten.threshold_backward.grad_input(rows, lead, 0, grad_input=to_lower)
    torch.sub(rows, to_lower, out=to_upper)
    return grad_x


def _in_bands(x: Tensor, bands: int) -> Tensor:
    return x.unflatten(2, (bands, -1))


def _row_pairs(x: Tensor) -> tuple[Tensor, Tensor]:
    even = x[:, :, : x.shape[2] // 2 * 2, : x.shape[3] // 2 * 2]
    return even[:, :, 0::2], even[:, :, 1::2]


def _frame_pairs(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 0::2], x[..., 1::2]


def _where_positive(values: Tensor, condition: Tensor) -> Tensor:
    """ReLU's backward kernel, which is vectorised where `torch.where` is not."""
    return torch.ops.aten.threshold_backward(values, condition, 0)


def _dots(left: Tensor, right: Tensor) -> Tensor:
    """Inner products over the last two axes, with no temporary."""
    rows, columns = (one.flatten(0, -3).flatten(1).unsqueeze(1) for one in (left, right))
    return torch.bmm(rows, columns.mT).view(left.shape[:-2])


# embedding_bag adds chosen rows of a table, with weights, in one pass. With each frequency's frames
# as a row, it is three times as fast as `sum`, and up to eight times as fast as a convolution.


def _band_sums(x: Tensor, bands: int) -> Tensor:
    batch, channels, bins, frames = x.shape
    rows = torch.arange(batch * channels * bins).view(-1, bins // bands)
    sums = embedding_bag(rows, x.detach().view(-1, frames), mode="sum")
    return sums.view(batch, channels, bands, 1, frames)


def _convolve(x: Tensor, taps: Tensor) -> Tensor:
    batch, channels, bins, frames = x.shape
    rows, starts, inside = _neighbours(batch * channels, bins)
    weights = (taps.detach()[:, None] * inside).expand(batch, -1, -1, -1).flatten()
    table = x.detach().view(-1, frames)
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights).view_as(x)


@lru_cache(maxsize=8)
def _neighbours(planes: int, bins: int) -> tuple[Tensor, Tensor, Tensor]:
    near = torch.arange(bins)[:, None] + torch.tensor([-1, 0, 1])  # (F, 3)
    kept = near.clamp(0, bins - 1)
    rows = (bins * torch.arange(planes).view(-1, 1, 1) + kept).flatten()
    return rows, torch.arange(0, len(rows), 3), near == kept
