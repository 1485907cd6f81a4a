"""`pyrfn adapt`, as a user meets it."""

import json
import shutil

import numpy as np
import pytest

from pyrfn import Gallery, Predictor, adapt_run, export
from pyrfn.corpora.common import Clip, write_clips
from pyrfn.errors import UserError
from pyrfn.ingest.given import recordings_in
from pyrfn.model.model import Model
from pyrfn.use.adapters.sample import Clips
from tests.helpers import ROOT, pyrfn, shell, write_wav
from tests.use.beeps import PITCHES, recorded


@pytest.fixture(scope="module")
def beeps(beeps, tmp_path_factory):
    """Trained without shifting in zeros, which would give it statistics that no device has."""
    work, run = beeps.parents[3], tmp_path_factory.mktemp("wrapped") / "run"
    settings = ["--set", "augment.shift_fill=wrap"]
    pyrfn("train", work / "conf/tiny.yaml", work / "data/tiny/train", run, *settings)
    run.with_name("train").symlink_to(work / "train")
    return run


@pytest.fixture(scope="module")
def classes(beeps):
    return Model.load(beeps).labels


@pytest.fixture(scope="module")
def quiet(tmp_path_factory, classes):
    return recorded(tmp_path_factory.mktemp("quiet"), 15, 0.02, classes)


def accuracy(run, audio):
    return json.loads(pyrfn("evaluate", run, audio, "--json", "--allow-heard").stdout)["overall"]


def content(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def is_original(run, original):
    return Model.load(run).fingerprint() == Model.load(original).fingerprint()


@pytest.mark.parametrize("method", ["auto", "spectrum", "bands", "tent", "bands+self_training"])
def test_a_quiet_device_is_made_good(tmp_path, beeps, quiet, classes, method):
    test, before = recorded(tmp_path / "test", 5, 0.02, classes, seed=6), content(beeps)
    said = pyrfn("adapt", beeps, quiet, tmp_path / "out", "--method", method).stdout
    assert " changed " in said
    assert "predictions moved" in said
    assert accuracy(beeps, test) < 70
    assert accuracy(tmp_path / "out", test) >= 90
    assert content(beeps) == before


def test_the_result_is_an_ordinary_run(tmp_path, beeps, quiet):
    shell(ROOT / "steps/adapt.sh", "--method", "spectrum", beeps, quiet, tmp_path / "made")
    out = (tmp_path / "made").rename(tmp_path / "moved")
    with pytest.raises(UserError, match="not calibrated"):
        Predictor(out).predict(quiet / "mid/0.wav", calibrated=True)
    assert "audio of the new domain" in pyrfn("calibrate", out, status=1).stderr
    pyrfn("calibrate", out, quiet)
    assert Predictor(out).predict(quiet / "mid/0.wav", calibrated=True).label == "mid"
    assert export(out, tmp_path / "model.onnx")["difference"] < 1e-3
    assert "adapted already" in pyrfn("adapt", out, quiet, tmp_path / "again", status=1).stderr


def test_no_label_or_name_is_read(tmp_path, beeps, quiet):
    files = sorted(quiet.rglob("*.wav"), reverse=True)
    clips = [Clip(f"u{n}", file, "wrong", "all", f"u{n}") for n, file in enumerate(files)]
    write_clips(tmp_path / "data", clips)
    (tmp_path / "data/utt2label").write_bytes(b"\xff not even text")
    for name, audio in [("listed", tmp_path / "data"), ("folder", quiet)]:
        adapt_run(beeps, audio, tmp_path / name, method="batch_norm+self_training")
    assert is_original(tmp_path / "listed", tmp_path / "folder")


@pytest.mark.parametrize(
    ("takes", "gain", "labels", "reason"),
    [
        (3, 0.02, PITCHES, "too few"),
        (60, 1, ["mid"], "hears mostly 'mid'"),
        (15, 1, None, "batch_norm would"),  # move too few, or be no surer; rounding decides which
    ],
)
def test_the_default_keeps_the_original_when_in_doubt(
    tmp_path, beeps, classes, takes, gain, labels, reason
):
    audio = recorded(tmp_path / "audio", takes, gain, labels or classes)
    assert reason in pyrfn("adapt", beeps, audio, tmp_path / "out").stdout
    assert is_original(tmp_path / "out", beeps)
    forced = pyrfn("adapt", beeps, audio, tmp_path / "out", "--method", "batch_norm")
    assert (reason in forced.stderr) == bool(labels)
    assert not is_original(tmp_path / "out", beeps)


def test_the_default_keeps_the_original_if_too_few_predictions_move(
    tmp_path, beeps, quiet, monkeypatch
):
    monkeypatch.setattr("pyrfn.use.adapters.automatic.FEWEST_MOVED", 1)
    assert "would move only" in pyrfn("adapt", beeps, quiet, tmp_path / "out").stdout
    assert is_original(tmp_path / "out", beeps)


def test_each_domain_is_adapted_to_apart(tmp_path, beeps, quiet, classes):
    folders = {"../quiet": quiet, "usual": recorded(tmp_path / "usual", 15, 1, classes)}
    clips = [
        Clip(f"u{k}-{n}", file, file.parent.name, domain, f"u{k}-{n}")
        for k, (domain, folder) in enumerate(folders.items())
        for n, file in enumerate(folder.rglob("*.wav"))
    ]
    write_clips(data := tmp_path / "data", clips)
    parts = adapt_run(beeps, data, out := tmp_path / "out")["parts"]
    assert [(one["methods"], one["folder"]) for one in parts] == [
        (["batch_norm"], "___quiet"),
        ([], None),
    ]
    assert accuracy(out, data) >= 95 > accuracy(beeps, data)
    assert accuracy(out / "domains/___quiet", quiet) >= 90
    clip = quiet / "mid/0.wav"
    for words in (
        ["predict", out, clip],
        ["export", out, tmp_path / "a.onnx"],
        ["detect", out, clip],
    ):
        assert "--domain: ../quiet, usual" in pyrfn(*words, status=1).stderr
    for domain, own in [("../quiet", out / "domains/___quiet"), ("usual", beeps)]:
        assert Predictor(out, domain=domain).predict(clip) == Predictor(own).predict(clip)
    assert len(adapt_run(beeps, data, out, pool=True)["parts"]) == 1
    assert not (out / "domains").exists()


def test_only_so_much_audio_is_read(beeps, quiet):
    clips = Clips(Model.load(beeps), recordings_in(quiet), "quiet", minutes=0.1)
    assert 10 <= len(list(clips)) <= 11


def test_bad_input_gets_one_error_and_no_run(tmp_path, beeps, quiet):
    (tmp_path / "empty").mkdir()
    write_wav(tmp_path / "silent/a.wav", np.zeros(16000))
    shutil.copytree(quiet, tmp_path / "damaged")
    (tmp_path / "damaged/cut.wav").write_bytes(b"RIFF")
    cases = {"empty": "no audio", "silent": "only silence", "damaged": "cut.wav", "no": "no such"}
    for name, message in cases.items():
        assert message in pyrfn("adapt", beeps, tmp_path / name, tmp_path / "out", status=1).stderr
        assert not (tmp_path / "out").exists()
    for out in (beeps, quiet):
        assert "name a new folder" in pyrfn("adapt", beeps, quiet, out, status=1).stderr


def test_a_run_without_its_training_data(tmp_path, beeps, quiet):
    (run := tmp_path / "shipped").mkdir()
    shutil.copy(beeps / "model.safetensors", run)
    assert adapt_run(run, quiet, tmp_path / "out")["parts"][0]["methods"] == ["batch_norm"]
    with pytest.raises(UserError, match="--train"):
        adapt_run(run, quiet, tmp_path / "out", method="bands")
    with pytest.raises(UserError, match="only 0 of its"):
        adapt_run(run, quiet, tmp_path / "out", method="spectrum", training=quiet)
    adapt_run(run, quiet, tmp_path / "out", method="bands", training=beeps.with_name("train"))
    assert accuracy(tmp_path / "out", quiet) >= 90


def test_a_run_knows_its_training_bands_whatever_lies_at_their_path(tmp_path, beeps, quiet):
    run = shutil.copytree(beeps, tmp_path / "run")
    clips = [Clip(f"u{n}", file, "mid", "all", f"u{n}") for n, file in enumerate(quiet.glob("*/*"))]
    write_clips(tmp_path / "replaced", clips)
    (run / "sources.json").write_text(
        json.dumps({"format_version": 1, "train": f"{tmp_path}/replaced"})
    )
    [change] = adapt_run(run, quiet, tmp_path / "out", method="spectrum")["parts"][0]["changes"]
    assert float(change.split()[-2]) > 20
    assert "only 0 of" in pyrfn("export", run, tmp_path / "a.onnx", "--int8", status=1).stderr


@pytest.mark.parametrize("method", ["centre", "kaldi_plda", "coral_plus+asnorm"])
def test_a_verification_run(tmp_path, voices, method):
    data, out = voices.parents[3] / "data/tiny/test", tmp_path / "out"
    assert (
        "nearest neighbours moved" in pyrfn("adapt", voices, data, out, "--method", method).stdout
    )
    first, second = (one.source for one in recordings_in(data)[:2])
    old, new = (Predictor(run).verify(first, second) for run in (voices, out))
    assert new.score != old.score
    assert (new.threshold == old.threshold) == (method == "centre")

    pyrfn("step", "embed", out, data, tmp_path / "embedded")
    words = ["score-trials", tmp_path / "embedded", data / "trials", tmp_path / "scored"]
    assert "in adaptation" in pyrfn(*words, status=1).stderr
    assert "optimistic" in pyrfn(*words, "--allow-heard").stdout
    by_hand = json.loads((tmp_path / "scored/results.json").read_text())["overall"]
    assert accuracy(out, data) == pytest.approx(by_hand)

    Gallery(voices, tmp_path / "gallery").enrol({"one": [first]})
    with pytest.raises(UserError, match="another model's"):
        Gallery(out, tmp_path / "gallery")
