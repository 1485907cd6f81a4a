import json
import shutil

import numpy as np
import pytest
from scipy.special import log_softmax

from pyrfn import Predictor, calibrate
from pyrfn.model.tensor_files import load_tensors, save_tensors
from tests.helpers import make_tiny_corpus, pyrfn, run_stages, tone, write_wav


def test_calibrated_probabilities_are_the_logits_over_the_temperature(beeps):
    results = json.loads((beeps / "results.json").read_text())
    clip, predictor = beeps.parents[3] / "test/low/low0.wav", Predictor(beeps)
    plain, scaled = (predictor.predict(clip, calibrated=flag) for flag in (False, True))
    expected = log_softmax(np.array([*plain.log_probabilities.values()]) / results["temperature"])
    assert results["temperature"] != 1 and "seen" in results["calibrated_error"]
    assert list(scaled.log_probabilities.values()) == pytest.approx(expected, abs=1e-6)


def test_a_sound_outside_the_classes_is_unknown(beeps, tmp_path):
    siren = write_wav(tmp_path / "siren.wav", np.pad(tone(700, 0.3) + tone(5000, 0.3), 2400))
    assert pyrfn("predict", beeps, siren, "--reject").stdout.split("\t")[1] == "unknown"
    known = pyrfn("predict", beeps, beeps.parents[3] / "validation", "--reject").stdout
    assert known.count("\tunknown\t") == 2  # the 5% of 30 clips that set the limit


def test_a_run_with_only_its_model_is_calibrated_from_folders(beeps, tmp_path):
    work, moved = beeps.parents[3], tmp_path / "moved"
    moved.mkdir()
    shutil.copy(beeps / "model.safetensors", moved)
    refused = pyrfn("predict", moved, work / "hiss.wav", "--reject", status=1)
    assert "run pyrfn calibrate" in refused.stderr
    assert "--train" in pyrfn("calibrate", moved, work / "validation", status=1).stderr
    few = pyrfn("calibrate", moved, work / "test", "--train", work / "train", status=1)
    assert "has 12 clips" in few.stderr
    found = calibrate(moved, work / "validation", training=work / "train")
    expected = json.loads((beeps / "results.json").read_text())["temperature"]
    assert found.temperature == pytest.approx(expected, rel=1e-3)


def test_all_of_a_named_set_calibrates_even_of_a_held_out_device(work):
    make_tiny_corpus(work, takes=4)
    _, [run] = run_stages(work, method="vanilla", unseen_domains="B")
    assert calibrate(run.path, work / "data/tiny/test").clips == 36
    assert "in calibration" in pyrfn("evaluate", run.path, work / "data/tiny/test", status=1).stderr


def test_the_same_weights_behind_another_front_end_are_not_calibrated(beeps, tmp_path):
    model = shutil.copytree(beeps, tmp_path / "run") / "model.safetensors"
    weights, record = load_tensors(model, 1)
    record["config"]["features"]["high_hz"] = 4000
    save_tensors(model, 1, weights, record)
    clip = beeps.parents[3] / "hiss.wav"
    assert "not calibrated" in pyrfn("predict", model.parent, clip, "--reject", status=1).stderr
