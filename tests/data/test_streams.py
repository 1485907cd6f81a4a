import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyrfn.data.audio import Audio
from pyrfn.data.events import Event, read_labels
from pyrfn.data.streams import resampled
from pyrfn.errors import UserError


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
