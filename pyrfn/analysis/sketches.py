"""A small, fixed summary of each clip, in which clips of one class lie near each other."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool1d

from pyrfn.data.audio import Audio
from pyrfn.data.bandwidth import Band
from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import Frontend

FEATURES = FeatureConfig(
    num_bins=32, window_ms=32, hop_ms=10, fft_size=512, low_hz=40, log_offset=1e-10
)
SECONDS = 30  # of each clip
STEPS, CEPSTRA = 8, 12
NATS_A_DECIBEL = np.log(10) / 10
RANGE_DB, ACTIVE_DB = 50, 30  # below the loudest value, and below the loudest frame
SILENT_DB = -66  # of the peak, which is then 16 steps of 16-bit audio
FLAT, CLIPPED_SHARE = 0.999, 0.001


class Sketch(NamedTuple):
    features: np.ndarray
    outline: np.ndarray  # (STEPS · bins,), in dB below the peak, so any level gives the same
    seconds: float
    digest: str
    peak_db: float
    clipped: float  # the share of samples in a flat stretch at the peak


class Sketcher:
    def __init__(self, band: Band) -> None:
        self.frontend = Frontend(band.fitted(FEATURES))

    def __call__(self, audio: Audio) -> Sketch:
        peak = float(np.abs(audio.samples).max())
        start = audio._replace(samples=audio.samples[: SECONDS * audio.rate] / (peak or 1))
        samples = start.resampled(self.frontend.config.sample_rate)
        bands = self.frontend(torch.from_numpy(samples)[None])[0, 0]
        bands = ((bands - bands.max()) / NATS_A_DECIBEL).clamp(min=-RANGE_DB)  # (bins, frames)
        loudness = bands.amax(0)
        active = (loudness >= loudness.max() - ACTIVE_DB).nonzero()
        sound = bands[:, int(active.min()) : int(active.max()) + 1]
        cepstra = self.frontend.cosines.T[:CEPSTRA] @ sound
        changes = sound.diff(dim=1, prepend=sound[:, :1]).abs()
        parts = [
            # How the sound moves, without the colour that a device gives it; then its texture.
            adaptive_avg_pool1d(cepstra - cepstra.mean(1, keepdim=True), STEPS).flatten(),
            sound.mean(1), sound.std(1, correction=0), sound.amax(1), changes.mean(1),
        ]  # fmt: skip
        return Sketch(
            torch.cat(parts).numpy(),
            adaptive_avg_pool1d(bands, STEPS).flatten().numpy(),
            len(audio.samples) / audio.rate,
            audio.digest(),
            20 * np.log10(peak + 1e-10),
            _clipped_share(audio.samples, peak),
        )


def _clipped_share(samples: np.ndarray, peak: float) -> float:
    """Clipping leaves equal samples in a row, at whatever level the file was saved afterwards."""
    at_peak = np.abs(samples[1:-1]) >= FLAT * peak
    steps = np.abs(np.diff(samples)) <= 1e-6 * peak
    return float((at_peak & steps[1:] & steps[:-1]).sum() / len(samples))
