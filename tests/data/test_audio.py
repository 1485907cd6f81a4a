import numpy as np
import pytest
import torch
from torch.testing import assert_close

from pyrfn.data import audio
from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import features_of
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError
from tests.helpers import tone, write_files, write_wav

# Exact in every format, down to 16 bits.
SIGNAL = np.random.default_rng(0).integers(-8000, 8000, 8000) / 32768


def features(folder, **files):
    return dict(features_of(DataDir(write_files(folder, **files)), FeatureConfig()))


@pytest.fixture
def expected(tmp_path):
    return features(tmp_path / "plain", wav_scp=f"u {write_wav(tmp_path / 'plain.wav', SIGNAL)}")[
        "u"
    ]


@pytest.mark.parametrize("route", ["path", "pipe", "segments", "piped segments"])
@pytest.mark.parametrize(
    ("kind", "subtype"),
    [
        ("WAV", "PCM_16"),
        ("WAV", "PCM_24"),
        ("WAV", "FLOAT"),
        ("FLAC", "PCM_16"),
        ("NIST", "PCM_16"),
    ],
)
def test_every_format_by_every_route_gives_equal_features(tmp_path, expected, kind, subtype, route):
    samples = np.pad(SIGNAL, 4000, constant_values=0.25) if "segments" in route else SIGNAL
    path = write_wav(tmp_path / "a b.audio", samples, format=kind, subtype=subtype)
    source = f"cat '{path}' |" if "pipe" in route else path
    files = {"segments": "u r 0.25 0.75", "wav_scp": f"r {source}"}
    found = features(tmp_path, **(files if "segments" in route else {"wav_scp": f"u {source}"}))
    assert torch.equal(found["u"], expected)


def test_a_stereo_copy_equals_the_mono_file(tmp_path, expected):
    path = write_wav(tmp_path / "stereo.wav", np.stack([SIGNAL, SIGNAL], 1))
    assert torch.equal(features(tmp_path, wav_scp=f"u {path}")["u"], expected)


def test_a_piped_wav_with_unknown_sizes_keeps_its_duration(tmp_path, expected):
    path = write_wav(tmp_path / "stream.wav", SIGNAL)
    data = bytearray(path.read_bytes())
    size_field = data.index(b"data") + 4
    data[4:8] = data[size_field : size_field + 4] = b"\xff" * 4
    path.write_bytes(data)
    assert torch.equal(features(tmp_path, wav_scp=f"u cat {path} |")["u"], expected)


def test_one_tone_at_four_rates_gives_the_same_frames_and_peak(tmp_path):
    lines = [
        f"u{rate} {write_wav(tmp_path / f'{rate}.wav', tone(rate=rate), rate)}\n"
        for rate in (8000, 16000, 44100, 48000)
    ]
    found = features(tmp_path, wav_scp="".join(lines)).values()
    assert len({(x.shape, int(x.mean(2).argmax())) for x in found}) == 1
    peaks = torch.stack([x[..., 15].max() for x in found])
    assert_close(peaks, peaks[:1].expand(4), atol=0.01, rtol=0)


def test_a_recording_is_opened_once_for_all_its_segments(tmp_path):
    path, count = write_wav(tmp_path / "r.wav", SIGNAL), tmp_path / "count"
    pipe = f"r echo >>{count}; cat {path} |"
    assert len(features(tmp_path, wav_scp=pipe, segments="a r 0 0.2\nb r 0.2 -1")) == 2
    assert count.read_text() == "\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("false |", r"u1: the command 'false \|' ended with status 1"),
        ("{dir}/absent.wav", "u1: cannot open"),
        ("{dir}/wav.scp", "u1: cannot decode"),
        ("{dir}/empty.wav", "u1: it holds no samples"),
        ("{dir}/nan.wav", "u1: it holds NaN"),
        ("~/a.wav", "'~' is not expanded"),
    ],
)
def test_bad_audio_is_named_with_its_line(tmp_path, source, message):
    write_wav(tmp_path / "empty.wav", [])
    write_wav(tmp_path / "nan.wav", [0.1, np.nan], subtype="FLOAT")
    with pytest.raises(UserError, match=rf"wav\.scp:2: {message}"):
        features(tmp_path, wav_scp="\nu1 " + source.format(dir=tmp_path))


def test_a_segment_far_past_the_end_is_refused(tmp_path):
    path = write_wav(tmp_path / "r.wav", SIGNAL)
    with pytest.raises(UserError, match=r"segments:1: u: it ends at 3 s.* lasts 0\.50 s"):
        features(tmp_path, wav_scp=f"r {path}", segments="u r 0 3")


def test_an_utterance_past_the_limit_is_refused(tmp_path):
    path = write_wav(tmp_path / "long.flac", np.zeros(1000 * (audio.MAX_SECONDS + 1)), 1000)
    with pytest.raises(UserError, match="cut it up with a segments file"):
        audio.read_audio(path)


@pytest.mark.parametrize("name", ["touch x |", "a\nb touch x |\n.wav"])
def test_a_file_name_never_becomes_a_command(tmp_path, name):
    with pytest.raises(UserError, match="rename the file"):
        scp_value(tmp_path / name)


def test_duration_counts_the_samples_that_are_there(tmp_path):
    path = write_wav(tmp_path / "a.wav", SIGNAL)
    assert audio.duration(path) == 0.5
    data = path.read_bytes()
    path.write_bytes(data[:40] + b"\xff" * 4 + data[44:-8000])  # its size is unknown
    assert audio.duration(path) == 0.25
