import json

import pytest

from pyrfn.data.config import FeatureConfig
from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import extract
from pyrfn.data.store import Store


def filled(store, jobs=2):
    for job in range(1, jobs + 1):
        extract([store], job, jobs)
    store.merge(jobs)
    return store


@pytest.fixture
def store(work):
    return filled(Store(DataDir(work / "data/tiny/train"), FeatureConfig()))


@pytest.mark.parametrize("has_sizes", [True, False])
@pytest.mark.parametrize("name", ["part1of2.ark", "part2of2.ark", "feats.scp", "utt2digest"])
def test_a_store_cut_short_is_rebuilt(store, name, has_sizes):
    if not has_sizes:  # as the first release wrote it
        record = json.loads((store.path / "store.json").read_text())
        del record["sizes"]
        (store.path / "store.json").write_text(json.dumps(record))
    assert store.is_current()
    whole = (store.path / name).read_bytes()
    (store.path / name).write_bytes(whole[: len(whole) // 2])
    assert not store.is_current()
    assert filled(store).is_current()
    assert (store.path / name).read_bytes() == whole


def test_a_killed_jobs_files_are_removed_but_not_a_running_ones(store):
    partial = store.path / ".part1of4.ark.0123abcd.tmp"
    other = Store(store.data, FeatureConfig(), waveforms=True)
    with store.writing():
        partial.write_bytes(b"half")
        filled(other)
        assert partial.exists()
    other.merge(2)
    assert not partial.exists()
    assert store.is_current() and other.is_current()
