import numpy as np
import pytest
import torch
import torchaudio
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from pyrfn.data.archives import read_archive
from pyrfn.data.audio import read_audio
from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import Frontend
from pyrfn.errors import UserError
from pyrfn.settings import read_config
from pyrfn.steps.resolving import stack
from tests.helpers import ROOT


def configured(path):
    return stack(read_config(ROOT / path), "").section("features").validate(FeatureConfig)


def test_the_scene_features_equal_torchaudio():
    waveform = torch.randn(1, 160_000)
    reference = torchaudio.transforms.MelSpectrogram(
        16000, n_fft=4096, win_length=2080, hop_length=480, n_mels=256, pad_mode="constant"
    )
    features = Frontend(configured("egs/asc/conf/paper.yaml"))(waveform)
    assert features.shape == (1, 1, 256, 334)
    assert_close(features[0], (reference(waveform) + 1e-6).log(), atol=2e-3, rtol=0)


def test_the_keyword_features_follow_the_tensorflow_definition():
    samples = np.random.default_rng(0).normal(0, 0.1, 16000)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(480) / 480)
    frames = np.array([samples[start : start + 480] for start in range(0, 15521, 160)])
    magnitudes = np.abs(np.fft.rfft(frames * window, 512))

    def mel(hertz):
        return 1127 * np.log1p(hertz / 700)

    edges, bins = np.linspace(mel(20), mel(4000), 42), mel(np.fft.rfftfreq(512, 1 / 16000))
    triangles = np.array([np.interp(bins, edges[n : n + 3], [0, 1, 0]) for n in range(40)])
    index = np.arange(40)
    cosines = np.sqrt(2 / 40) * np.cos(np.pi / 40 * index[:, None] * (index + 0.5))
    expected = cosines @ np.log(triangles @ magnitudes.T)

    features = Frontend(configured("egs/kws/conf/protocol.yaml"))(
        torch.tensor(samples)[None].float()
    )
    assert features.shape == (1, 1, 40, 98)
    # TensorFlow's triangles are straight on the Mel scale, and torchaudio's in hertz.
    assert np.abs(features[0, 0].numpy() - expected).max() < 0.05


@given(st.integers(1, 3000), st.booleans(), st.sampled_from([0, 0.1]))
def test_any_length_gives_the_promised_finite_frames(length, centre, pad):
    config = FeatureConfig(
        num_bins=8, window_ms=25, hop_ms=10, fft_size=512, centre=centre, pad_to_seconds=pad
    )
    features = Frontend(config)(torch.zeros(1, length))
    assert features.shape[3] == config.frames(length)
    assert features.isfinite().all()


def test_empty_mel_filters_are_refused():
    with pytest.raises(UserError, match=r"raise features\.fft_size"):
        Frontend(FeatureConfig(window_ms=16, fft_size=256))


def test_fbank_is_kaldis(real_data):
    folder = real_data / "reference/kaldi_features"
    [(_, kaldis)] = read_archive(f"ark:{folder}/test-40.txt")
    framing = {"window": "povey", "window_ms": 25, "hop_ms": 10, "centre": False, "fft_size": 512}
    frontend = Frontend(FeatureConfig(kind="fbank", num_bins=40, low_hz=20, **framing))
    ours = frontend(torch.from_numpy(read_audio(folder / "test.wav").samples)[None])[0, 0].T
    torch.testing.assert_close(ours, torch.tensor(kaldis), atol=0.1, rtol=0, check_dtype=False)
