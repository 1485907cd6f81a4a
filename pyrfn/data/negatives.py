"""Training examples that look like the windows of a long recording."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad
from tqdm import tqdm

from pyrfn.data.audio import MAX_NEGATIVE_SECONDS, read_utterances
from pyrfn.data.augment import shifted
from pyrfn.data.config import NegativesConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.words import QUIET_TAIL
from pyrfn.errors import UserError

# Places in an example are shares of its length, which is about a second for a word.
STEPS = 100
MOST_KEPT, MOST_KEPT_OF_TWO = 0.5, 0.8  # of a word that is cut off: alone, and beside another
HARD_STARTS, JITTER = 2000, 0.1
PAUSE = (0.12, 0.4)  # between a word and the speech beside it
PIECE = (0.25, 0.7)  # the length of a piece of speech that stands alone, as a word does
ALONE = 0.3  # the chance that a negative is such a piece
GAIN_DB = 10
NOISE_DB, BENEATH_DB = (-85, -5), (-40, -10)  # alone, of full scale; under a word, of that word
NOISES = 16  # made for each batch, since that takes longer than the front end does
SILENT = 0.1  # the chance that noise alone is digital silence


class HardStarts(nn.Module):
    """Where the stretches begin that have fooled the network, or -1. Checkpoints hold this."""

    starts: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("starts", torch.full((HARD_STARTS,), -1))


class Negatives(nn.Module):
    """Turns some examples into `unknown`: a stretch of other audio, or a word cut off by an edge.

    That audio also surrounds some words, or any speech near a word would hide it.
    """

    audio: Tensor  # all of it, end to end

    def __init__(self, audio: Tensor, length: int, config: NegativesConfig, unknown: int) -> None:
        super().__init__()
        self.config, self.unknown, self.length = config, unknown, length
        whole = audio if len(audio) >= length else audio.repeat(math.ceil(length / len(audio)))
        self.register_buffer("audio", whole, persistent=False)
        self.hard = HardStarts()

    def stretches(self, starts: Tensor) -> Tensor:
        windows = self.audio.unfold(0, self.length, 1)
        return windows[starts.clamp(0, len(windows) - 1)].float()

    def forward(self, waveforms: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        (count, length), config, device = waveforms.shape, self.config, waveforms.device

        def uniform(low: float = 0, high: float = 1) -> Tensor:
            return low + (high - low) * torch.rand(count, 1, device=device)

        start, end = extent(waveforms)
        has_word, toss = end > start, uniform()
        is_cut = (toss < config.probability * config.cut_share) & has_word
        is_other = (toss < config.probability) & ~is_cut

        has_neighbour = (uniform() < config.neighbours) & has_word
        most = torch.where(has_neighbour, MOST_KEPT_OF_TWO, MOST_KEPT)
        words, shift = _cut_off(waveforms, start, end, is_cut, most)
        if config.neighbours:
            words += has_neighbour * _neighbours(waveforms, start, end, shift, most)

        starts = torch.randint(len(self.audio) - length + 1, (count, 1), device=device)
        hard = self.hard.starts[torch.randint(HARD_STARTS, (count, 1), device=device)]
        is_hard = (uniform() < config.hard_share) & (hard >= 0) & is_other
        starts = torch.where(is_hard, hard + (uniform(-JITTER, JITTER) * length).long(), starts)

        places = (torch.arange(STEPS, device=device) + 0.5) / STEPS
        before, after = start + shift - uniform(*PAUSE), end + shift + uniform(*PAUSE)
        around = ((places < before) | (places > after)) & has_word & (uniform() < config.context)
        around &= ~has_neighbour
        in_piece = (places - uniform(0.3, 0.7)).abs() < uniform(*PIECE) / 2
        heard = torch.where(
            is_other, in_piece | (uniform() >= ALONE) | is_hard, around
        )  # (N, STEPS)
        gains = heard * 10 ** (uniform(-GAIN_DB, GAIN_DB) / 20)
        fades = interpolate(gains[:, None], length, mode="linear")[:, 0]
        mixed = (words * ~is_other).addcmul_(fades, self.stretches(starts[:, 0])).clamp_(-1, 1)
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
        noises = coloured_noise(waveforms[:NOISES])
        noises = noises[torch.arange(len(words), device=words.device) % len(noises)]
        mixed = words.addcmul_(gains, noises).clamp_(-1, 1)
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
    waveforms: Tensor, start: Tensor, end: Tensor, is_cut: Tensor, most: Tensor | float = MOST_KEPT
) -> tuple[Tensor, Tensor]:
    """With those words moved mostly past an edge, and the share by which each has moved."""
    length, kept = waveforms.shape[1], most * torch.rand_like(start) * (end - start)
    shift = torch.where(torch.rand_like(start) < 0.5, kept - end, 1 - kept - start) * is_cut
    return shifted(waveforms, (shift[:, 0] * length).long(), length), shift


def _neighbours(
    waveforms: Tensor, start: Tensor, end: Tensor, shift: Tensor, most: Tensor
) -> Tensor:
    """For each word, once shifted, the batch's next one beside it: after a pause, and cut off."""
    length, first, last = waveforms.shape[1], start.roll(1, 0), end.roll(1, 0)
    pause = PAUSE[0] + (PAUSE[1] - PAUSE[0]) * torch.rand_like(start)
    after = torch.maximum(end + shift + pause, 1 - most * (last - first)) - first
    before = torch.minimum(start + shift - pause, most * (last - first)) - last
    moved = torch.where(start + end + 2 * shift < 1, after, before).clamp(-1, 1)
    return shifted(waveforms.roll(1, 0), (moved[:, 0] * length).long(), length)


def read_negatives(data: DataDir, rate: int) -> Tensor:
    """End to end, in half precision."""
    parts, seconds = [], 0.0
    decoded = read_utterances(data.utterances)
    for _, audio in tqdm(decoded, "reading the negatives", len(data.ids), delay=5, mininterval=5):
        parts.append(torch.from_numpy(audio.resampled(rate)).clamp(-1, 1).half())
        if (seconds := seconds + len(audio.samples) / audio.rate) > MAX_NEGATIVE_SECONDS:
            raise UserError(
                f"{data.path}: holds over {MAX_NEGATIVE_SECONDS // 3600} hours; use fewer"
            )
    return torch.cat(parts)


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
