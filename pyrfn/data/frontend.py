"""The one front end: waveforms to log-Mel, Mel or MFCC features, or left as they are."""

import math
import warnings
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchaudio.compliance.kaldi import get_mel_banks
from torchaudio.functional import create_dct, melscale_fbanks

from pyrfn.data.cepstra import KALDI_SCALE
from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError

FRAMES_AT_ONCE = 2000  # a long recording's full spectrogram is many times the size of its features
CACHED_VALUES = 200_000
PRE_EMPHASIS = 0.97


class Frontend(nn.Module):
    window: Tensor
    filters: Tensor
    cosines: Tensor
    offsets: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__()
        self.config = config
        self.register_buffer("window", _window(config), persistent=False)
        if config.kind == "waveform":
            return
        self.register_buffer("filters", _mel_filters(config), persistent=False)
        self.register_buffer("cosines", cosine_basis(config.num_bins), persistent=False)
        self.register_buffer("offsets", log_offsets(config), persistent=False)
        self.heard = int(self.filters.any(1).nonzero().max()) + 1  # no filter takes a higher bin

    def forward(self, waveforms: Tensor) -> Tensor:
        """(N, samples) at the configured rate and a full scale of ±1 → (N, 1, bins, frames)."""
        config = self.config
        if config.kind == "waveform":
            return self.padded(waveforms)[:, None, None]
        frames = self.padded(waveforms).unfold(1, config.window_samples, config.hop_samples)
        features = self._mel(frames) if torch.compiler.is_exporting() else self._in_parts(frames)
        if config.kind != "mel":
            features = (features + self.offsets.T).log()
        if config.kind == "mfcc":
            features = features @ self.cosines
        return features.transpose(1, 2).unsqueeze(1).contiguous()

    def padded(self, waveforms: Tensor) -> Tensor:
        config, margin = self.config, self.config.margin_samples
        shortest = max(config.samples(config.pad_to_seconds), config.window_samples - 2 * margin)
        lacking = cast(int, torch.sym_max(shortest - waveforms.shape[1], 0))  # max, for export
        return pad(waveforms, (margin, margin + lacking))

    def windowed(self, frames: Tensor) -> Tensor:
        if self.config.kind == "fbank":
            frames = KALDI_SCALE * (frames - frames.mean(-1, keepdim=True))
            frames = frames - PRE_EMPHASIS * torch.cat([frames[..., :1], frames[..., :-1]], -1)
        return frames * self.window

    def _in_parts(self, frames: Tensor) -> Tensor:
        """On the CPU, a few clips at a time, so that their spectra stay in the cache."""
        clips = CACHED_VALUES // (frames.shape[1] * self.config.fft_size) + 1
        groups = frames.split(clips) if frames.is_cpu else [frames]
        parts = ([self._mel(part) for part in one.split(FRAMES_AT_ONCE, 1)] for one in groups)
        return torch.cat([torch.cat(own, 1) for own in parts])

    def _mel(self, frames: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(self.windowed(frames), n=self.config.fft_size)
        squares = torch.view_as_real(spectrum)[..., : self.heard, :].square()
        energy = squares[..., 0] + squares[..., 1]
        return energy.pow(self.config.power / 2) @ self.filters[: self.heard]


def log_offsets(config: FeatureConfig) -> Tensor:
    """(bins, 1). ONNX's optimiser takes a lone number below 1e-8 for zero, and drops the sum."""
    return torch.full((config.num_bins, 1), config.log_offset)


def cosine_basis(bins: int) -> Tensor:
    """Scaled as in HTK and TensorFlow: √(2/N) for every coefficient, the zeroth too."""
    return create_dct(bins, bins, norm=None) / math.sqrt(2 * bins)


def _window(config: FeatureConfig) -> Tensor:
    taper = torch.hamming_window if config.window == "hamming" else torch.hann_window
    window = taper(config.window_samples, periodic=config.kind != "fbank")
    return window**0.85 if config.window == "povey" else window


def _mel_filters(config: FeatureConfig) -> Tensor:
    span, rate = (config.low_hz, config.top_hz), config.sample_rate
    if config.kind == "fbank":  # its triangles are drawn on the Mel scale
        banks = get_mel_banks(config.num_bins, config.fft_size, rate, *span, 0, 0, 1)[0]
        filters = pad(banks, (0, 1)).T.contiguous()
    else:
        scale = {"norm": "slaney", "mel_scale": "slaney"} if config.kind == "slaney" else {}
        with warnings.catch_warnings(action="ignore"):  # about empty filters, refused below
            filters = melscale_fbanks(
                config.fft_size // 2 + 1, *span, config.num_bins, rate, **scale
            )
    if not filters.any(0).all():
        raise UserError(
            f"features: with an FFT of {config.fft_size}, some of {config.num_bins} Mel filters "
            "would be empty; raise features.fft_size or lower features.num_bins"
        )
    return filters
