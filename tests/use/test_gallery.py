import json
import shutil

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from pyrfn import Gallery
from pyrfn.errors import UserError
from pyrfn.scoring.gallery import Enrolled
from tests.helpers import pyrfn, tone, write_wav

PEOPLE = {"Ann Lee": 300, "bo": 900, "zoë": 2700}


def voice(name, take):
    return tone(PEOPLE[name], 0.6) + np.random.default_rng(take).normal(0, 0.01, 9600)


@pytest.fixture
def office(voices, tmp_path):
    for name in PEOPLE:
        for take in range(4):
            write_wav(tmp_path / f"people/{name}/{take}.wav", voice(name, take))
        write_wav(tmp_path / f"calls/{name}.wav", voice(name, 9))
    done = pyrfn("enrol", voices, tmp_path / "people", gallery := tmp_path / "office.gallery")
    assert "3 speakers, 12 clips" in done.stdout
    return gallery


def test_each_call_gets_its_speaker_or_nobody(voices, office):
    def speakers(*options):
        done = pyrfn("identify", voices, office, "calls", "--json", *options, cwd=office.parent)
        found = json.loads(done.stdout)
        assert [list(one) for one in found] == [["name", "speaker", "score"]] * 3
        return [one["speaker"] for one in found]

    assert speakers("--false-accepts", 50) == list(PEOPLE)
    assert speakers("--threshold", 1.01) == [None] * 3
    pyrfn("unenrol", office, "bo")
    assert "bo" not in speakers("--threshold", -1)


def test_a_change_leaves_the_other_speakers_as_they_were(voices, office):
    gallery, before = Gallery(voices, office), Enrolled.load(office)
    gallery.remove("Ann Lee")
    gallery.enrol({"Ann Lee": [(voice("Ann Lee", 5), 16000)]})
    gallery.enrol({"bo": [office.parent / "people/bo/0.wav"]})  # enrolled already
    after = Enrolled.load(office)
    assert len(after.speakers) == 9
    assert np.array_equal(after.without({"Ann Lee"}).vectors, before.without({"Ann Lee"}).vectors)
    gallery.enrol({"bo": [(voice("bo", 5), 16000)]}, replace=True)
    assert gallery.enrolled.speakers.count("bo") == 1


def test_a_refused_enrolment_leaves_the_gallery_whole(voices, office):
    before, gallery, known = office.read_bytes(), Gallery(voices, office), "people/bo/0.wav"
    (bad := office.parent / "bad.wav").write_text("not audio")
    for speakers, message in [
        ({"cy": [(voice("bo", 7), 16000), bad]}, "bad.wav"),
        ({"cy": [(np.zeros(8000), 16000)]}, "holds no speech"),
        ({"cy": [office.parent / known]}, "the same audio is given for 'bo'"),
        ({"Bo": [(voice("bo", 7), 16000)]}, "also spelt 'bo'"),
    ]:
        with pytest.raises(UserError, match=message):
            gallery.enrol(speakers)
    assert office.read_bytes() == before


def test_wrong_runs_and_galleries_are_named(voices, beeps, office):
    other, calls = shutil.copytree(voices, office.parent / "other"), office.parent / "calls"
    with safe_open(model := other / "model.safetensors", "pt") as file:
        metadata = file.metadata()
    weights = {
        k: v + 1e-3 if torch.is_floating_point(v) else v for k, v in load_file(model).items()
    }
    save_file(weights, model, metadata)
    sound = (calls / "bo.wav").read_bytes()
    for words, message in [
        (["identify", other, office, calls], "another model's embeddings"),
        (["enrol", other, office.parent / "people", office], "another model's embeddings"),
        (["identify", beeps, office, calls], "is trained for classification"),
        (["identify", voices, office.parent / "none", calls], "no such file"),
        (["enrol", voices, office.parent / "people", calls / "bo.wav"], "pyrfn enrol"),
        (["enrol", voices, calls, office], "belongs to no speaker"),
        (["unenrol", office, "bob"], "has no speaker 'bob'"),
    ]:
        assert message in pyrfn(*words, status=1).stderr
    assert (calls / "bo.wav").read_bytes() == sound
    pyrfn("unenrol", office, *PEOPLE)
    assert "holds no speakers" in pyrfn("identify", voices, office, calls, status=1).stderr


def test_verify_takes_folders(voices, office):
    done = pyrfn("verify", voices, "people/bo", "calls", "--json", cwd=office.parent)
    assert max(json.loads(done.stdout), key=lambda one: one["score"])["name"] == "calls/bo.wav"
