import numpy as np
import pytest
import torch
from scipy.signal import welch

from pyrfn.data.audio import Audio, read_audio
from pyrfn.data.augment import through_telephone
from pyrfn.data.speech import TELEPHONE, WIDE, band_of, speech_in


@pytest.fixture
def speech(real_data):
    return read_audio(min(real_data.glob("corpora/librispeech/*/**/*.flac")))


@pytest.mark.parametrize(("rate", "gain"), [(16000, 1), (8000, 1), (44100, 0.01)])
def test_pauses_are_cut_out_at_any_rate_and_level(speech, rate, gain):
    room = np.random.default_rng(0).normal(0, 1e-3, 10 * rate).astype("f4")
    found = speech_in(Audio(gain * np.concatenate([room, speech.resampled(rate), room]), rate))
    assert 0.6 < (len(found.samples) / rate) / (len(speech.samples) / speech.rate) <= 1.05
    assert speech_in(Audio(gain * room, rate)) is None


def test_a_telephone_call_is_known_at_any_rate(speech):
    call = Audio(speech.resampled(8000), 8000)
    assert band_of(speech) == band_of(Audio(speech.resampled(48000), 48000)) == WIDE
    assert band_of(call) == band_of(Audio(call.resampled(44100), 44100)) == TELEPHONE


def test_the_telephone_takes_its_share_of_a_batch_and_keeps_their_middle_band():
    noise = torch.randn(400, 4000)
    hertz, before = welch(noise.numpy(), 16000)
    gains = welch(through_telephone(noise, 16000, 0.3).numpy(), 16000)[1] / before
    assert np.mean(gains[:, hertz > 4400].mean(1) < 1e-3) == pytest.approx(0.3, abs=0.06)
    assert gains[:, (hertz > 500) & (hertz < 3200)] == pytest.approx(1, abs=0.05)
