"""Commands that answer for each recording, on folders with odd files in them."""

import json
import shutil
import stat

import numpy as np
import pytest

from pyrfn import Gallery
from pyrfn.errors import UserError
from pyrfn.ingest.given import recordings_in
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.scoring import Embeddings
from tests.helpers import pyrfn, write_wav
from tests.use.beeps import beep


@pytest.fixture
def folder(tmp_path):
    chance = np.random.default_rng(0)
    for name in ("a\tb", "z"):
        write_wav(tmp_path / f"audio/{name}.wav", np.pad(beep("mid", chance), 8000))
    (tmp_path / "audio/empty.wav").touch()
    return tmp_path / "audio"


@pytest.fixture
def gallery(tmp_path, voices):
    files = [one.source for one in recordings_in(voices.parents[3] / "data/tiny/test")]
    Gallery(voices, tmp_path / "gallery").enrol({"ann": files[:1], "bo": files[-1:]})
    return tmp_path / "gallery"


def test_one_bad_file_leaves_the_others_their_answers(folder, beeps, voices, gallery):
    for words, columns in [
        (["predict", beeps], 3),
        (["detect", beeps], 5),
        (["identify", voices, gallery], 3),
        (["verify", voices, folder / "z.wav"], 3),
    ]:
        done = pyrfn(*words, folder, status=1)
        rows = [line.split("\t") for line in done.stdout.splitlines()]
        assert [(row[0], len(row)) for row in rows] == [
            (f"{folder}/{name}.wav", columns) for name in ("a\\tb", "z")
        ]
        assert "empty.wav" in done.stderr
        assert len(json.loads(pyrfn(*words, folder, "--json", status=1).stdout)) == 2


def test_a_threshold_is_a_probability(folder, beeps):
    assert "up to 1" in pyrfn("detect", beeps, folder, "--threshold", 1.5, status=1).stderr


def test_a_gallery_keeps_its_mode_and_is_changed_through_a_link(gallery, voices, folder):
    gallery.chmod(0o600)
    (link := gallery.with_name("link")).symlink_to(gallery)
    Gallery(voices, link).enrol({"cy": [folder / "z.wav"]})
    pyrfn("unenrol", link, "ann")
    assert Gallery(voices, gallery).speakers == ["bo", "cy"]
    assert link.is_symlink() and stat.S_IMODE(gallery.stat().st_mode) == 0o600


@pytest.mark.parametrize("change", ["no mean", "another mean", "front end"])
def test_a_gallery_refuses_the_same_weights_with_other_outputs(tmp_path, gallery, voices, change):
    run = shutil.copytree(voices, tmp_path / "run")
    assert Gallery(run, gallery).speakers == ["ann", "bo"]
    weights, record = load_tensors(run / "model.safetensors", 1)
    record["config"]["scoring"]["subtract_mean"] = change != "no mean"
    record["config"]["features"]["low_hz"] = 100 * (change == "front end")
    save_tensors(run / "model.safetensors", 1, weights, record)
    if change == "another mean":
        old = Embeddings.read(run / "embeddings/train.ark")
        Embeddings(old.keys, 0.5 * old.values).write(run / "embeddings/train.ark")
    with pytest.raises(UserError, match="another model's"):
        Gallery(run, gallery)
