"""Clips inside a page, so that it plays them wherever it is sent."""

import base64
import io
from collections.abc import Iterable

import numpy as np
import soundfile
from tqdm import tqdm

from pyrfn.data.audio import read_utterances
from pyrfn.data.datadir import Utterance
from pyrfn.errors import UserError

SECONDS = 10  # of each clip
MP3_RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)


def sound_urls(utterances: Iterable[Utterance]) -> dict[Utterance, str]:
    """Data URLs. That of a clip which cannot be read is empty."""
    distinct = tqdm(
        dict.fromkeys(utterances), "embedding clips", delay=5, mininterval=2, leave=False
    )
    return {one: _sound_url(one) for one in distinct}


def whereabouts(utterance: Utterance) -> str:
    end = "the end" if utterance.end is None else f"{utterance.end:g} s"
    is_part = utterance.start or utterance.end
    return utterance.source + (f", from {utterance.start:g} s to {end}" if is_part else "")


def _sound_url(utterance: Utterance) -> str:
    try:
        [(_, audio)] = read_utterances([utterance], SECONDS)
    except UserError:
        return ""
    rate, file = audio.rate if audio.rate in MP3_RATES else 16000, io.BytesIO()
    soundfile.write(file, np.clip(audio.resampled(rate), -1, 1), rate, format="MP3")
    return "data:audio/mpeg;base64," + base64.b64encode(file.getvalue()).decode()
