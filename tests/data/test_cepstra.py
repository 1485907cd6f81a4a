import numpy as np
import pytest

from pyrfn.data.archives import read_archive
from pyrfn.data.audio import read_audio
from pyrfn.data.cepstra import CepstraConfig, cepstra
from tests.helpers import tone


def test_the_statics_are_kaldis_and_the_deltas_their_regression(real_data):
    folder = real_data / "reference/kaldi_features"
    [(_, kaldis)] = read_archive(f"ark:{folder}/test-mfcc.txt")
    config = CepstraConfig(sample_rate=16000, vad_range_db=1000)
    ours = cepstra(config, read_audio(folder / "test.wav").samples)
    np.testing.assert_allclose(ours[:, :13], kaldis, atol=0.1)
    edged = np.pad(kaldis, [(2, 2), (0, 0)], mode="edge")
    deltas = (edged[3:-1] - edged[1:-3] + 2 * (edged[4:] - edged[:-4])) / 10
    np.testing.assert_allclose(ours[:, 13:], deltas, atol=0.05)


@pytest.mark.parametrize("level", [1, 0.01])
def test_only_frames_near_the_loudest_are_kept(level):
    parts = [gain * tone(rate=8000) for gain in (0.01, 1, 0.1, 0)]  # −40, 0 and −20 dB, and silence
    frames = cepstra(CepstraConfig(), level * np.concatenate(parts).astype("f4"))
    assert 198 <= len(frames) <= 203 and frames.shape[1] == 26


@pytest.mark.parametrize("samples", [1, 400])
def test_a_short_silence_gives_a_finite_frame(samples):
    frames = cepstra(CepstraConfig(), np.zeros(samples, "f4"))
    assert len(frames) and np.isfinite(frames).all()
