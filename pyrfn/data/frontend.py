"""The one front end: waveforms to log-Mel, Mel or MFCC features."""

import math
import warnings
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchaudio.functional import create_dct, melscale_fbanks

from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError

FRAMES_AT_ONCE = 2000  # a long recording's full spectrogram is many times the size of its features
CACHED_VALUES = 200_000


class Frontend(nn.Module):
    window: Tensor
    filters: Tensor
    cosines: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        self.config = config
        taper = torch.hann_window if config.window == "hann" else torch.hamming_window
        self.register_buffer("window", taper(config.window_samples), persistent=False)
        self.register_buffer("filters", _mel_filters(config), persistent=False)
        self.register_buffer("cosines", cosine_basis(config.num_bins), persistent=False)
        self.heard = int(self.filters.any(1).nonzero().max()) + 1  # no filter takes a higher bin

    def forward(self, waveforms: Tensor) -> Tensor:
        """(N, samples) at the configured rate and a full scale of ±1 → (N, 1, bins, frames)."""
        config = self.config
        frames = self.padded(waveforms).unfold(1, config.window_samples, config.hop_samples)
        features = self._mel(frames) if torch.compiler.is_exporting() else self._in_parts(frames)
        if config.kind != "mel":
            features = (features + config.log_offset).log()
        if config.kind == "mfcc":
            features = features @ self.cosines
        return features.transpose(1, 2).unsqueeze(1).contiguous()

    def padded(self, waveforms: Tensor) -> Tensor:
        config, margin = self.config, self.config.margin_samples
        shortest = max(config.samples(config.pad_to_seconds), config.window_samples - 2 * margin)
        lacking = cast(int, torch.sym_max(shortest - waveforms.shape[1], 0))  # max, for export
        return pad(waveforms, (margin, margin + lacking))

    def _in_parts(self, frames: Tensor) -> Tensor:
        """On the CPU, a few clips at a time, so that their spectra stay in the cache."""
        clips = CACHED_VALUES // (frames.shape[1] * self.config.fft_size) + 1
        groups = frames.split(clips) if frames.is_cpu else [frames]
        parts = ([self._mel(part) for part in one.split(FRAMES_AT_ONCE, 1)] for one in groups)
        return torch.cat([torch.cat(own, 1) for own in parts])

    def _mel(self, frames: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(frames * self.window, n=self.config.fft_size)
        squares = torch.view_as_real(spectrum)[..., : self.heard, :].square()
        energy = squares[..., 0] + squares[..., 1]
        return energy.pow(self.config.power / 2) @ self.filters[: self.heard]


def cosine_basis(bins: int) -> Tensor:
    """Scaled as in HTK and TensorFlow: √(2/N) for every coefficient, the zeroth too."""
    return create_dct(bins, bins, norm=None) / math.sqrt(2 * bins)


def _mel_filters(config: FeatureConfig) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # about empty filters, which are refused below
        filters = melscale_fbanks(
            config.fft_size // 2 + 1,
            config.low_hz,
            config.top_hz,
            config.num_bins,
            config.sample_rate,
        )
    if not filters.any(0).all():
        raise UserError(
            f"features: with an FFT of {config.fft_size}, some of {config.num_bins} Mel filters "
            "would be empty; raise features.fft_size or lower features.num_bins"
        )
    return filters
