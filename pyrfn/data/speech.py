"""Finding the speech in a recording, and telling telephone audio from wide-band audio."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import torch

from pyrfn.data.audio import Audio, Samples
from pyrfn.data.config import FeatureConfig
from pyrfn.data.words import around_word

DETECTOR_RATE = 16000
SHORTEST_SPEECH_MS = 100  # the detector's own 250 would lose short words
TELEPHONE, WIDE = "telephone", "wide"
TELEPHONE_HZ = 4000
# Of the power at 5 to 7 kHz against that of the telephone's band. Speech has -40 dB or more.
TELEPHONE_RATIO = 10 ** (-45 / 10)
FEWEST_OF_A_BAND = 0.15  # of a set's clips, for that band to count as heard


def as_heard(audio: Audio, config: FeatureConfig) -> Samples:
    """What the front end is given. A clip in which no speech is found stays whole."""
    speech = speech_in(audio) if config.speech_only else None
    return framed(speech or audio, config)


def framed(audio: Audio, config: FeatureConfig) -> Samples:
    samples, rate = audio.resampled(config.sample_rate), config.sample_rate
    length = config.samples(config.pad_to_seconds)
    return around_word(samples, rate, length) if config.around_word else samples


def speech_in(audio: Audio) -> Audio | None:
    """Its stretches of speech, joined, as Silero VAD finds them."""
    if not (peak := np.abs(audio.samples).max()):
        return None
    samples, scale = audio.resampled(DETECTOR_RATE) / (2 * peak), audio.rate / DETECTOR_RATE
    find, detector = _detector()
    stretches = find(samples, detector, min_speech_duration_ms=SHORTEST_SPEECH_MS)
    parts = [audio.samples[round(s["start"] * scale) : round(s["end"] * scale)] for s in stretches]
    return Audio(np.concatenate(parts), audio.rate) if parts else None


def band_of(audio: Audio) -> str:
    """By its content, since telephone audio is often stored at a higher rate."""
    if audio.rate <= 2 * TELEPHONE_HZ:
        return TELEPHONE
    size = audio.rate // 32
    frames = np.pad(audio.samples, (0, -len(audio.samples) % size)).reshape(-1, size)
    # A frame that the end cuts off would spread over every frequency.
    frames = frames[: max(len(frames) - 1, 1) : len(frames) // 2000 + 1]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(size)))).sum(0)
    hertz = np.fft.rfftfreq(size, 1 / audio.rate)
    low, high = (power[(hertz > a) & (hertz < b)].sum() for a, b in [(300, 3400), (5000, 7000)])
    return TELEPHONE if high < TELEPHONE_RATIO * low else WIDE


def common_bands(bands: Iterable[str]) -> list[str]:
    counts = Counter(bands)
    return sorted(one for one, n in counts.items() if n >= FEWEST_OF_A_BAND * counts.total())


@cache
def _detector() -> tuple[Any, Any]:
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)  # importing it sets them to one
    return silero_vad.get_speech_timestamps_sequence, silero_vad.load_silero_vad(sequence=True)
