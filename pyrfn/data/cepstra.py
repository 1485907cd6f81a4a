"""The GMM-UBM's features: Kaldi's MFCCs and log energy, their deltas, and only the loud frames."""

from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from pyrfn.data.audio import Samples
from pyrfn.settings import Settings

KALDI_SCALE = 2**15  # Kaldi reads samples as 16-bit integers
DELTA_FRAMES = 5


class CepstraConfig(Settings):
    kind: ClassVar[str] = "cepstra"

    sample_rate: int = Field(8000, ge=4000, le=48_000)
    window_ms: float = Field(25, ge=5, le=200)
    hop_ms: float = Field(10, ge=1, le=200)
    num_bins: int = Field(23, ge=4, le=128)
    num_cepstra: int = Field(12, ge=1)  # besides the log energy
    vad_range_db: float = Field(30, gt=0)
    subtract_mean: bool = False

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.num_cepstra >= self.num_bins:
            raise ValueError("num_cepstra must be less than num_bins")
        return self

    @property
    def values_per_second(self) -> float:
        return 2 * (self.num_cepstra + 1) * 1000 / self.hop_ms


def cepstra(config: CepstraConfig, samples: Samples) -> np.ndarray:
    """(loud frames, 2 × (cepstra + 1)). The loudest frame is always among them."""
    import torch  # the GMM's jobs read these settings, and start without it
    from torchaudio.compliance.kaldi import mfcc
    from torchaudio.functional import compute_deltas

    window = int(config.sample_rate * config.window_ms / 1000) + 1
    padded = np.pad(samples, (0, max(window - len(samples), 0)))
    static = mfcc(
        torch.from_numpy(padded * KALDI_SCALE)[None],
        sample_frequency=config.sample_rate,
        frame_length=config.window_ms,
        frame_shift=config.hop_ms,
        num_mel_bins=config.num_bins,
        num_ceps=config.num_cepstra + 1,
        use_energy=True,
    )
    frames = torch.cat([static, compute_deltas(static.T, DELTA_FRAMES).T], 1).numpy()
    decibels = frames[:, 0] * 10 / np.log(10)
    frames = frames[decibels >= decibels.max() - config.vad_range_db]
    return frames - frames.mean(0) if config.subtract_mean else frames
