"""The recipes' own augmentation, applied to a whole batch on the training device."""

import math
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample, pad
from torchaudio.transforms import Resample

from pyrfn.data.config import NoiseConfig


def random_shift(x: Tensor, limit: int) -> Tensor:
    """Roll each example along the last axis, by up to `limit` positions either way."""
    if limit == 0:
        return x
    length = x.shape[-1]
    shifts = torch.randint(-limit, limit + 1, (len(x), *[1] * (x.dim() - 1)), device=x.device)
    origins = torch.arange(length, device=x.device) - shifts
    return x.gather(-1, (origins % length).expand_as(x))


def shift_with_zeros(waveforms: Tensor, limit: int) -> Tensor:
    """Move each of (N, samples) by up to `limit` samples either way. What enters is silence."""
    starts = torch.randint(2 * limit + 1, (len(waveforms),), device=waveforms.device)
    return shifted(waveforms, limit - starts, limit)


def shifted(waveforms: Tensor, delays: Tensor, limit: int) -> Tensor:
    """Each of (N, samples) delayed by its own number of samples, of at most `limit` either way."""
    windows = pad(waveforms, (limit, limit)).unfold(1, waveforms.shape[1], 1)
    return windows[torch.arange(len(waveforms), device=waveforms.device), limit - delays]


def change_speed(waveforms: Tensor, limit: float) -> Tensor:
    """Play each of (N, samples) up to `limit` faster or slower, around its middle."""
    speeds = 1 + limit * (2 * torch.rand(len(waveforms), 1, device=waveforms.device) - 1)
    places = speeds * torch.linspace(-1, 1, waveforms.shape[1], device=waveforms.device)
    grid = pad(places[:, None, :, None], (0, 1))  # (N, 1, samples, 2)
    return grid_sample(waveforms[:, None, None], grid, align_corners=True)[:, 0, 0]


def through_telephone(waveforms: Tensor, rate: int, share: float) -> Tensor:
    """A share of (N, samples) keeps only a band, from 0 to 300 Hz up to 3,400 to 4,000 Hz."""
    toss, low, high = torch.rand(3, len(waveforms), 1, device=waveforms.device)
    hertz = torch.fft.rfftfreq(waveforms.shape[1], 1 / rate, device=waveforms.device)
    inside = torch.minimum(hertz - 300 * low, 3400 + 600 * high - hertz)
    spectra = torch.fft.rfft(waveforms) * (inside / 100 + 1).clamp(0, 1)  # with edges of 100 Hz
    return torch.where(toss < share, torch.fft.irfft(spectra, waveforms.shape[1]), waveforms)


class Speeds(nn.Module):
    """Plays each waveform at one of a few speeds, of which the first is 1, for `length` samples."""

    def __init__(self, speeds: Sequence[Fraction], length: int) -> None:
        super().__init__()
        self.length = length
        # Nearly the filter of SciPy's resample_poly.
        self.resamplers = nn.ModuleList(
            Resample(*speed.as_integer_ratio(), "sinc_interp_kaiser", 10, 1.0, 5.0)
            for speed in speeds[1:]
        )

    def forward(self, waveforms: Tensor, chosen: Tensor) -> Tensor:
        """All are resampled to every speed, since picking rows would wait for a GPU."""
        played = waveforms[:, : self.length]
        for index, resample in enumerate(self.resamplers, start=1):
            played = resample(waveforms)[:, : self.length].where(chosen[:, None] == index, played)
        return played


class Stretches(nn.Module):
    """Draws random stretches of random sounds."""

    samples: Tensor  # all sounds, end to end
    starts: Tensor  # (sounds,)
    offsets: Tensor  # (sounds,): how many different stretches each has

    def __init__(self, sounds: Iterable[Tensor], length: int) -> None:
        super().__init__()
        self.length = length
        long_enough = [sound.repeat(math.ceil(length / len(sound))) for sound in sounds]
        sizes = torch.tensor([len(sound) for sound in long_enough])
        self.register_buffer("samples", torch.cat(long_enough), persistent=False)
        self.register_buffer("starts", sizes.cumsum(0) - sizes, persistent=False)
        self.register_buffer("offsets", sizes - length + 1, persistent=False)

    def forward(self, count: int) -> tuple[Tensor, Tensor]:
        """The stretches, and which sound each is of."""
        device = self.samples.device
        chosen = torch.randint(len(self.starts), (count,), device=device)
        offsets = torch.randint(2**62, (count,), device=device) % self.offsets[chosen]
        return self.samples.unfold(0, self.length, 1)[self.starts[chosen] + offsets], chosen


class BackgroundNoise(nn.Module):
    """Adds a random stretch of a random noise, at a uniform gain or SNR, and clips to ±1."""

    snr_db: Tensor  # (noises, 2): the lowest and the highest

    def __init__(
        self,
        noises: Collection[Tensor],
        length: int,
        config: NoiseConfig,
        names: Iterable[str] = (),
    ) -> None:
        super().__init__()
        self.config = config
        self.stretches = Stretches(noises, length)
        spans = torch.tensor([config.snr_db or [0.0, 0.0]] * len(noises))
        for index, name in enumerate(names):
            if own := [span for word, span in config.snr_db_by_name.items() if word in name]:
                spans[index] = torch.tensor(own[0])
        self.register_buffer("snr_db", spans, persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        noise, chosen = self.stretches(len(waveforms))
        level, toss = torch.rand(2, len(waveforms), 1, device=waveforms.device)
        gain = self.config.max_gain * level
        if self.config.snr_db:
            low, high = self.snr_db[chosen].split(1, 1)
            signal, unscaled = (x.norm(dim=1, keepdim=True) for x in (waveforms, noise))
            gain = signal / unscaled.clamp(min=1e-8) / 10 ** ((low + (high - low) * level) / 20)
        return waveforms.addcmul(gain * (toss < self.config.probability), noise).clamp_(-1, 1)


class RandomResponse(nn.Module):
    """Convolves some waveforms, each with a random impulse response, and keeps their length."""

    responses: Tensor  # (count, taps)

    def __init__(self, responses: Iterable[Tensor], length: int, probability: float) -> None:
        super().__init__()
        self.probability = probability
        # What lies beyond an example's length never reaches the truncated output.
        padded = nn.utils.rnn.pad_sequence([one[:length] for one in responses], batch_first=True)
        self.register_buffer("responses", padded, persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        (count, length), device = waveforms.shape, waveforms.device
        drawn = self.responses[torch.randint(len(self.responses), (count,), device=device)]
        size = 1 << (length + drawn.shape[1]).bit_length()
        spectra = torch.fft.rfft(waveforms, size) * torch.fft.rfft(drawn, size)
        chosen = torch.rand(count, 1, device=device) < self.probability
        return torch.where(chosen, torch.fft.irfft(spectra, size)[:, :length], waveforms)
