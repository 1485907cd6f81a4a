import pickle

import kaldiio
import numpy as np
import pytest

from pyrfn.data.archives import read_archive, read_entry, writing_archive
from pyrfn.errors import UserError

MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture
def ark(tmp_path):
    with writing_archive(tmp_path / "my feats.ark") as writer:
        writer.write("m", MATRIX)
        writer.write("v", MATRIX[1])
    return tmp_path / "my feats.ark"


@pytest.mark.parametrize("specifier", ["ark:{ark}", "scp:{scp}", "ark,s,cs:cat '{ark}' |"])
def test_what_is_written_is_read_back(ark, specifier):
    arrays = dict(read_archive(specifier.format(ark=ark, scp=ark.with_suffix(".scp"))))
    assert {k: v.tolist() for k, v in arrays.items()} == {"m": MATRIX.tolist(), "v": [3, 4, 5]}


def test_kaldiio_reads_what_is_written(ark):
    assert np.array_equal(kaldiio.load_scp(str(ark.with_suffix(".scp")))["m"], MATRIX)


def test_ranges_include_both_ends(ark):
    assert np.array_equal(read_entry(f"{ark}:2[1:2,0:1]", "here"), MATRIX[1:3, :2])
    with pytest.raises(UserError, match="does not fit the shape"):
        read_entry(f"{ark}:2[1:4]", "here")


def test_no_cut_inside_an_entry_goes_unnoticed(ark):
    whole = ark.read_bytes()
    between_entries = whole.index(b"v \0B")
    for length in set(range(1, len(whole))) - {between_entries}:
        ark.write_bytes(whole[:length])
        with pytest.raises(UserError, match="write the archive again"):
            list(read_archive(f"ark:{ark}"))


def test_a_pickle_is_refused(tmp_path):
    (tmp_path / "a.ark").write_bytes(b"u PKL" + pickle.dumps([1]))
    with pytest.raises(UserError, match="u: holds a pickle"):
        list(read_archive(f"ark:{tmp_path}/a.ark"))


def test_a_failed_write_keeps_the_old_archive(ark):
    before = ark.read_bytes()
    with pytest.raises(KeyboardInterrupt), writing_archive(ark) as writer:
        writer.write("other", MATRIX)
        raise KeyboardInterrupt
    assert ark.read_bytes() == before


@pytest.mark.parametrize(
    ("binary", "other", "tolerance"),
    [
        ("feats.ark", "feats_ascii.ark", 1e-4),
        ("feats.ark", "feats_compressed.ark", 0.02),
        ("ali.ark", "ali_ascii.ark", 0),
        ("conf.ark", "conf_ascii.ark", 1e-4),
    ],
)
def test_the_forms_that_kaldi_wrote_agree(real_data, binary, other, tolerance):
    folder = real_data / "reference/kaldi_archives"
    first, second = (dict(read_archive(f"ark:{folder / name}")) for name in (binary, other))
    assert second  # the text archives hold only the first few entries
    for key, array in second.items():
        assert array.shape == first[key].shape
        assert np.abs(array - first[key]).max() <= tolerance * np.abs(array).max()
