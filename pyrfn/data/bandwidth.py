"""The sample rate and the band that a set of recordings needs."""

import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pyrfn.data.audio import Audio, read_utterances
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import Utterance
from pyrfn.errors import UserError
from pyrfn.files import digest

USUAL_RATE = 16000
CLIPS, SECONDS = 60, 10
FRAME, EDGES = 256, np.geomspace(100, 500_000, 100)
ABOVE_NOISE = 30  # times a band's median power, which steady noise stays under
HIGH_SHARE = 0.3  # of the events' power; speech and music have far less above 8 kHz


class Band(NamedTuple):
    rate: int = USUAL_RATE
    low_hz: float = 0

    def changes(self, config: FeatureConfig) -> dict[str, Any]:
        """To a front end that was made for the usual rate. Empty, if that serves as it is."""
        ratio, whole = self.rate / config.sample_rate, {"sample_rate": self.rate, "high_hz": None}
        if ratio > 1:  # such sounds are as much shorter as they are higher
            window, hop = config.window_ms / ratio, max(config.hop_ms / ratio, 1)
            return whole | {"low_hz": self.low_hz, "window_ms": window, "hop_ms": hop}
        if self.rate / 2 >= config.top_hz:
            return {}
        size = 2 << (max(round(config.window_samples * ratio), 8) - 1).bit_length()
        bins = min(config.num_bins, 64 if ratio > 1 / 4 else 40)
        return whole | {"fft_size": size, "num_bins": bins}

    def fitted(self, config: FeatureConfig) -> FeatureConfig:
        return config.model_copy(update=self.changes(config))


def band_for(utterances: Iterable[Utterance]) -> Band:
    """The files' own rate if that is lower than usual, or if their events lie above its band."""
    rates, shares = [], []
    for one in sorted(utterances, key=lambda one: digest(one.id))[:CLIPS]:
        try:
            [(_, audio)] = read_utterances([one], SECONDS)
        except UserError:  # whatever reads them all will name it
            continue
        rates.append(audio.rate)
        shares += [found / found.sum()] if (found := _events(audio)).any() else []
    rate = statistics.median_high(rates or [USUAL_RATE])
    if rate <= USUAL_RATE:
        return Band(rate if max(rates, default=0) < USUAL_RATE else USUAL_RATE)
    # A quarter of the clips is enough, since the sound may be in only one of the classes.
    high = [one for one in shares if one[EDGES[:-1] >= USUAL_RATE / 2].sum() >= HIGH_SHARE]
    if 4 * len(high) < len(rates):
        return Band()
    lowest = EDGES[np.mean(shares, 0).cumsum().searchsorted(0.02)]
    return Band(rate, int(lowest / 200) * 100)


def _events(audio: Audio) -> np.ndarray:
    """The power between each two of `EDGES` that stands out from the steady background."""
    frames = audio.samples[: len(audio.samples) // FRAME * FRAME].reshape(-1, FRAME)
    if not len(frames):
        return np.zeros(len(EDGES) - 1)
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(FRAME))))
    events = np.maximum(power - ABOVE_NOISE * np.median(power, 0), 0).sum(0)
    return np.histogram(np.fft.rfftfreq(FRAME, 1 / audio.rate), EDGES, weights=events)[0]
