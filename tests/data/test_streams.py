import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.data.audio import Audio, read_audio
from pyrfn.data.events import read_labels
from pyrfn.data.streams import PCM_KINDS, read_pcm, resampled
from pyrfn.errors import UserError
from pyrfn.listener import Event
from tests.helpers import tone


@given(
    st.sampled_from([8000, 11025, 16000, 44100, 48000]),
    st.integers(1, 30_000),
    st.lists(st.integers(0, 30_000), max_size=6),
)
def test_resampling_in_blocks_equals_resampling_the_whole(rate, length, cuts):
    samples = np.random.default_rng(0).normal(0, 0.1, length).astype("f4")
    blocks = [Audio(block, rate) for block in np.split(samples, sorted(cuts))]
    found = np.concatenate(list(resampled(blocks, 16000)))
    np.testing.assert_allclose(found, Audio(samples, rate).resampled(16000), atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "1.500000\t2.000000\tlights on\n",
        "\ufeff1,5\t2,0\tlights on\r\n\\\t100,0\t4000,0\r\n\r\n",
        " 1.5  2  lights  on ",
        '"1.5"\t"2"\t"lights on"\n',
    ],
)
def test_labels_as_audacity_and_people_write_them(tmp_path, text):
    (path := tmp_path / "labels.txt").write_bytes(text.encode())
    assert read_labels(path) == {1: Event(1.5, 2, "lights on")}


@pytest.mark.parametrize("line", ["2\t1\ta", "a\t1\t2", "1\t2", "nan\t2\ta", "1\t2\ta\t0.9"])
def test_a_wrong_label_line_is_named(tmp_path, line):
    (path := tmp_path / "labels.txt").write_text(f"0\t1\ta\n{line}\n")
    with pytest.raises(UserError, match=r"labels\.txt:2: "):
        read_labels(path)


def raw(samples, kind):
    dtype, scale = PCM_KINDS[kind]
    return io.BytesIO((samples.astype("f8") * scale).astype(dtype).tobytes())


@pytest.mark.parametrize("kind", PCM_KINDS)
@pytest.mark.parametrize("channels", [1, 2])
def test_raw_samples_of_each_format(kind, channels):
    samples = tone(440, 1.5)[:, None].repeat(channels, 1)
    blocks = read_pcm(raw(samples, kind), 16000, kind, channels)
    assert np.concatenate([one.samples for one in blocks]) == pytest.approx(samples[:, 0], abs=1e-4)


def test_speech_in_another_format_than_was_declared_is_refused(real_data):
    clips = [
        read_audio(one).samples[:32000]
        for one in sorted(real_data.glob("corpora/librispeech/**/*.flac"))
    ]
    for first in clips:
        assert list(read_pcm(raw(first, "s16"), 16000))
        for stream in (raw(first, "s32"), raw(first * 0.7, "f32"), raw(first.repeat(2), "s16")):
            with pytest.raises(UserError, match="check --format s16 and --channels 1"):
                list(read_pcm(stream, 16000))
        with pytest.raises(UserError, match="interleaved"):
            list(read_pcm(raw(first[:, None] * [1, 0], "s16"), 16000))


def test_everyday_sounds_are_not_taken_for_another_format(real_data):
    for path in sorted(real_data.glob("corpora/esc10/audio/*")):
        assert list(read_pcm(raw(read_audio(path).samples[:32000] * 0.999, "s16"), 16000))
