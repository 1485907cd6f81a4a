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
NOISE_DB, BENEATH_DB = (-85, -5), (-40, -10)  # alone, of full scale; under a word, of that word
SILENT = 0.1  # the chance that noise alone is digital silence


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

        words, shift = _cut_off(waveforms, start, end, is_cut)

        places = (torch.arange(STEPS, device=device) + 0.5) / STEPS
        before, after = start + shift - uniform(*PAUSE), end + shift + uniform(*PAUSE)
        around = ((places < before) | (places > after)) & has_word & (uniform() < config.context)
        in_piece = (places - uniform(0.3, 0.7)).abs() < uniform(*PIECE) / 2
        heard = torch.where(is_other, in_piece | (uniform() >= ALONE), around)  # (N, STEPS)
        gains = heard * 10 ** (uniform(-GAIN_DB, GAIN_DB) / 20)
        fades = interpolate(gains[:, None], length, mode="linear")[:, 0]
        mixed = (words * ~is_other).addcmul_(fades, self.stretches(count)).clamp_(-1, 1)
        return mixed, labels.masked_fill((is_cut | is_other)[:, 0], self.unknown)


class NoiseNegatives(nn.Module):
    """Turns some examples into `unknown` with no audio to draw on: noise, silence or a cut word.

    The same noise lies faintly under some words, or it would come to mean that there is none.
    """

    def __init__(self, config: NegativesConfig, unknown: int) -> None:
        super().__init__()
        self.config, self.unknown = config, unknown

    def forward(self, waveforms: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        toss, under, level = torch.rand(3, len(waveforms), 1, device=waveforms.device)
        start, end = extent(waveforms)
        is_cut = (toss < self.config.noise * self.config.cut_share) & (end > start)
        is_noise = (toss < self.config.noise) & ~is_cut
        words = _cut_off(waveforms, start, end, is_cut)[0] * ~is_noise
        alone, beneath = (
            10 ** ((low + (high - low) * level) / 20) for low, high in (NOISE_DB, BENEATH_DB)
        )
        gains = torch.where(
            is_noise, alone * (under > SILENT), beneath * words.std(1, keepdim=True) * (under < 0.5)
        )
        mixed = words.addcmul_(gains, coloured_noise(waveforms)).clamp_(-1, 1)
        return mixed, labels.masked_fill((is_cut | is_noise)[:, 0], self.unknown)


def coloured_noise(like: Tensor) -> Tensor:
    """Of unit power, each with its own slope, resonances and swells. Both are (N, samples)."""
    (count, length), device = like.shape, like.device

    def wavy(points: int, size: int, most_db: float) -> Tensor:
        depth = most_db * torch.rand(count, 1, 1, device=device)
        decibels = depth * torch.randn(count, 1, points, device=device)
        return 10 ** (interpolate(decibels, size, mode="linear")[:, 0] / 20)

    spectra = torch.fft.rfft(torch.randn_like(like))
    hertz = torch.linspace(0.005, 1, spectra.shape[1], device=device)
    slopes = hertz ** (0.5 - 2 * torch.rand(count, 1, device=device))  # from blue to past brown
    noise = torch.fft.irfft(spectra * slopes * wavy(24, len(hertz), 10), length) * wavy(
        12, length, 8
    )
    return noise / noise.std(1, keepdim=True)


def _cut_off(
    waveforms: Tensor, start: Tensor, end: Tensor, is_cut: Tensor
) -> tuple[Tensor, Tensor]:
    """With those words moved mostly past an edge, and the share by which each has moved."""
    length, kept = waveforms.shape[1], MOST_KEPT * torch.rand_like(start) * (end - start)
    shift = torch.where(torch.rand_like(start) < 0.5, kept - end, 1 - kept - start) * is_cut
    return shifted(waveforms, (shift[:, 0] * length).long(), length), shift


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
