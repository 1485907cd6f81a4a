"""Audio on which a speaker model's decision cannot be trusted, and why."""

from collections.abc import Collection

import numpy as np

from pyrfn.data.audio import Audio
from pyrfn.data.speech import TELEPHONE_HZ, band_of, speech_in
from pyrfn.model.model import Model

QUIET = 10 ** (-50 / 20)  # as a root mean square
LEAST_SHARE = 0.25  # of a training example's length, that must be speech
LONG_PAUSES = 3  # seconds


def judged_part(audio: Audio, model: Model, bands: Collection[str]) -> Audio | str:
    """What the model is to hear of a recording, or else why it cannot tell.

    Args:
        bands: those for which its threshold holds. Empty allows any.
    """
    config, speech = model.frontend.config, speech_in(audio)
    seconds, spoken = (len(one.samples) / one.rate if one else 0 for one in (audio, speech))
    needed = LEAST_SHARE * model.frames * config.hop_samples / config.sample_rate
    # A run that hears whole recordings may be for other sounds than speech.
    if not speech and (config.speech_only or np.std(audio.samples) < QUIET):
        return "holds no speech"
    if config.speech_only and spoken < min(needed, 1):
        return f"holds only {spoken:.1f} s of speech"
    if not config.speech_only and speech and seconds - spoken > max(LONG_PAUSES, 2 * spoken):
        return "is mostly pauses, which this run would take for part of the voice; cut them out"
    if bands and config.top_hz > TELEPHONE_HZ and (band := band_of(audio)) not in bands:
        return (
            f"is {band}-band audio, which this model is not known to have heard; run pyrfn "
            "calibrate on such clips, or give a threshold"
        )
    return speech if speech and config.speech_only else audio
