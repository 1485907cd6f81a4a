"""Embeddings as people save them with NumPy."""

import pickle

import numpy as np
import pytest
import torch

from pyrfn.data import numpy_files
from pyrfn.errors import UserError
from pyrfn.scoring import Embeddings
from pyrfn.scoring.embeddings import read_mean

IDS = ["a/1", "a/2", "b/1"]
MATRIX = np.arange(12.0).reshape(3, 4)
BY_ID = dict(zip(IDS, MATRIX, strict=True))


def one_file_each(path):
    for key, vector in BY_ID.items():
        (path / key).parent.mkdir(parents=True, exist_ok=True)
        np.save(path / key, vector[None, None])


def listed(path):
    one_file_each(path.parent / "each")
    path.write_text("".join(f"{key} {path.parent}/each/{key}.npy\n" for key in IDS))


def records(path):
    np.save(path, np.array(list(BY_ID.items()), [("utt", "U8"), ("vector", "f2", 4)]))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("e.npz", lambda path: np.savez(path, **BY_ID)),
        ("e.npz", lambda path: np.savez_compressed(path, embeddings=MATRIX, ids=IDS, spk=IDS)),
        ("e.npz", lambda path: np.savez(path, np.array(IDS, "S"), MATRIX[:, None])),
        ("e.npy", records),
        ("each", one_file_each),
        ("e.scp", listed),
    ],
)
def test_every_way_of_saving_gives_the_same_embeddings(tmp_path, name, save):
    save(tmp_path / name)
    found = Embeddings.read(tmp_path / name)
    assert (found.keys, found.values.tolist()) == (IDS, MATRIX.tolist())


def test_an_array_without_ids_gives_a_mean_and_numbered_rows(tmp_path):
    np.save(tmp_path / "all.npy", MATRIX)
    np.save(tmp_path / "mean.npy", MATRIX.mean(0))
    for name in ("all.npy", "mean.npy"):
        assert read_mean(str(tmp_path / name)).tolist() == [4, 5, 6, 7]
    found = Embeddings.read(tmp_path / "all.npy")
    assert found.rows(["2", "0"]).tolist() == [2, 0]
    with pytest.raises(UserError, match=r"has no ids for its rows.*np\.savez"):
        found.rows(IDS)


def cut(path):
    (np.savez if path.suffix == ".npz" else np.save)(path, MATRIX)
    path.write_bytes(path.read_bytes()[:-30])


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("e.npy", lambda path: np.save(path, BY_ID), "holds a pickle"),
        ("e.npz", lambda path: np.savez(path, ids=np.array(IDS, object), x=MATRIX), "a pickle"),
        ("e.pkl", lambda path: path.write_bytes(pickle.dumps(BY_ID)), "holds a pickle"),
        ("e.pt", lambda path: torch.save(BY_ID, path), "holds a pickle"),
        ("e.npz", lambda path: np.savez(path, ids=IDS[:2], x=MATRIX), "2 ids, but 3 rows"),
        ("e.npz", lambda path: np.savez(path, ids=IDS, x=MATRIX, y=MATRIX), "and one matrix"),
        ("e.npy", lambda path: np.save(path, MATRIX * 1j), "real numbers"),
        ("e.npy", cut, "no whole NumPy array"),
        ("e.npz", cut, "cut short"),
    ],
)
def test_what_cannot_be_read_safely_is_refused(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        Embeddings.read(tmp_path / name)


def test_the_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(numpy_files, "MAX_BYTES", 10_000)
    np.savez_compressed(tmp_path / "e.npz", np.zeros((100, 100)))
    with pytest.raises(UserError, match="past the limit"):
        Embeddings.read(tmp_path / "e.npz")
