"""Training examples that look like the windows of a long recording."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad

from pyrfn.data.augment import Stretches, shifted
from pyrfn.data.config import NegativesConfig

# Places in an example are shares of its length, which is about a second for a word.
STEPS = 100
QUIET_TAIL = 0.01  # the share of an example's energy that lies outside its word, on each side
MOST_KEPT = 0.5  # of a word that is cut off
PAUSE = (0.12, 0.4)  # between a word and the speech beside it
PIECE = (0.25, 0.7)  # the length of a piece of speech that stands alone, as a word does
ALONE = 0.3  # the chance that a negative is such a piece
GAIN_DB = 10


class Negatives(nn.Module):
    """Turns some examples into `unknown`: a stretch of other audio, or a word cut off by an edge.

    That audio also surrounds some words, or any speech near a word would hide it.
    """

    def __init__(
        self, sounds: Iterable[Tensor], length: int, config: NegativesConfig, unknown: int
    ) -> None:
        super().__init__()
        self.config, self.unknown = config, unknown
        self.stretches = Stretches(sounds, length)

    def forward(self, waveforms: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        (count, length), config, device = waveforms.shape, self.config, waveforms.device

        def uniform(low: float = 0, high: float = 1) -> Tensor:
            return low + (high - low) * torch.rand(count, 1, device=device)

        start, end = extent(waveforms)
        has_word, toss = end > start, uniform()
        is_cut = (toss < config.probability * config.cut_share) & has_word
        is_other = (toss < config.probability) & ~is_cut

        kept = uniform(0, MOST_KEPT) * (end - start)
        shift = torch.where(uniform() < 0.5, kept - end, 1 - kept - start) * is_cut
        words = shifted(waveforms, (shift[:, 0] * length).long(), length)

        places = (torch.arange(STEPS, device=device) + 0.5) / STEPS
        before, after = start + shift - uniform(*PAUSE), end + shift + uniform(*PAUSE)
        around = ((places < before) | (places > after)) & has_word & (uniform() < config.context)
        in_piece = (places - uniform(0.3, 0.7)).abs() < uniform(*PIECE) / 2
        heard = torch.where(is_other, in_piece | (uniform() >= ALONE), around)  # (N, STEPS)
        gains = heard * 10 ** (uniform(-GAIN_DB, GAIN_DB) / 20)
        fades = interpolate(gains[:, None], length, mode="linear")[:, 0]
        mixed = (words * ~is_other).addcmul_(fades, self.stretches(count)).clamp_(-1, 1)
        return mixed, labels.masked_fill((is_cut | is_other)[:, 0], self.unknown)


def extent(waveforms: Tensor) -> tuple[Tensor, Tensor]:
    """Where the sound of each of (N, samples) starts and ends, as (N, 1). Silence has no length."""
    length = waveforms.shape[1]
    step = math.ceil(length / STEPS)
    frames = pad(waveforms, (0, step * STEPS - length)).unflatten(1, (STEPS, step))
    energy = torch.linalg.vector_norm(frames, dim=2).square().cumsum(1)
    total = energy[:, -1:]
    start = (energy < QUIET_TAIL * total).sum(1, keepdim=True)
    end = (energy < (1 - QUIET_TAIL) * total).sum(1, keepdim=True) + (total > 0)
    return start * step / length, end * step / length
