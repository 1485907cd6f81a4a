"""From a user's clips and negatives to a detector on a device, with chirps for words."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import chirp

from pyrfn import Detector
from tests.helpers import ROOT, pyrfn, tone, write_wav
from tests.use.beeps import assert_same, events_of, hiss

pytestmark = pytest.mark.slow

SWEEPS = {"rise": (500, 2500), "fall": (2500, 500)}
ON_A_DEVICE = """
import json, sys
import numpy as np
from listener import Listener

blocks = np.array_split(np.load("stream.npy"), 333)
print(json.dumps([one._asdict() for one in Listener.from_onnx("model.onnx").events(blocks)]))
assert not {"torch", "pyrfn", "scipy"} & sys.modules.keys()
"""


def word(label, chance):
    first, last = np.array(SWEEPS[label]) * chance.uniform(0.9, 1.1)
    sweep = chirp(np.arange(6400) / 16000, first, 0.4, last)
    return chance.uniform(0.1, 0.5) * sweep + hiss(0.4, chance)


def talk(seconds, chance):
    tones = [tone(chance.uniform(300, 3000), 0.25) for _ in range(4 * seconds)]
    return np.concatenate([one * chance.uniform(0, 1) for one in tones]) + hiss(seconds, chance)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    work, chance = tmp_path_factory.mktemp("wake"), np.random.default_rng(0)
    for label in SWEEPS:
        for take in range(20):
            before, after = (hiss(seconds, chance) for seconds in chance.uniform(0.05, 1.2, 2))
            clip = np.concatenate([before, word(label, chance), after])
            write_wav(work / f"words/{label}/{label}{take}.wav", clip)
    for n in range(9):
        write_wav(work / f"talk/{n}.wav", talk(30, chance))
    command = [ROOT / "egs/kws/run.sh", "--corpus", "folder", "--corpus-dir", "words"]
    command += ["--negatives-dir", "talk", "--backbone", "bcresnet1", "--method", "vanilla"]
    command += ["--epochs", "5", "--set", "train.batch_size=32", "--work-dir", work]
    subprocess.run(command, cwd=work, check=True)
    return work / "exp/folder/bcresnet1_vanilla/seed0"


@pytest.fixture(scope="module")
def stream():
    """Talk, "fall" three times, talk, and "rise"."""
    chance = np.random.default_rng(1)
    pause = hiss(0.4, chance)
    thrice = [part for _ in range(3) for part in (word("fall", chance), pause)]
    parts = [talk(3, chance), pause, *thrice, talk(3, chance), pause, word("rise", chance), pause]
    return np.concatenate(parts).astype("f4")


def test_the_stored_thresholds_find_each_word_once_and_soon(run, stream):
    detector, delays, labels = Detector(run), [], []
    for event in detector.listen(np.split(np.pad(stream, (0, 16000)), 550), 16000):
        labels.append(event.label)
        delays.append(detector.seconds)
    assert labels == ["fall", "fall", "fall", "rise"] and not detector.doubt
    assert max(np.subtract(delays, [3.8, 4.6, 5.4, 9.6])) < 0.5
    assert detector.thresholds == {
        label: pytest.approx(own[2])
        for label, own in json.loads((run / "detection.json").read_text())["alarms"][
            "thresholds"
        ].items()
    }


@pytest.mark.parametrize("decibels", [-70, -40, -10])
def test_noise_is_no_word(run, decibels):
    noise = np.random.default_rng(0).normal(0, 10 ** (decibels / 20), 320_000).clip(-1, 1)
    assert not Detector(run).detect((noise, 16000))


def test_the_report_gives_the_misses_and_says_what_is_extrapolated(run):
    report = " ".join((run.parents[1] / "report/comparison.md").read_text().split())
    assert "Missed (%) at so many false alarms an hour" in report and "are extrapolated" in report
    assert "of the negatives pass for a word" in (run / "train.log").read_text()


def test_one_file_and_the_export_give_the_commands_events(run, stream, tmp_path):
    pyrfn("export", run, tmp_path / "model.onnx")
    shutil.copy(ROOT / "pyrfn/listener.py", tmp_path)
    np.save(tmp_path / "stream.npy", stream)
    command = [sys.executable, "-c", ON_A_DEVICE]
    found = events_of(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)
    audio = write_wav(tmp_path / "stream.wav", stream)
    assert len(found) == 4
    for model in (run, tmp_path / "model.onnx"):
        assert_same(found, events_of(pyrfn("detect", model, audio, "--json").stdout))


def test_thresholds_are_fitted_again_only_on_audio_that_was_not_trained_on(run, tmp_path):
    copy, work = shutil.copytree(run, tmp_path / "run"), run.parents[3]
    refused = pyrfn("calibrate", copy, "--negatives", work / "talk", status=1)
    assert "has trained on some of this" in refused.stderr
    chance = np.random.default_rng(2)
    parts = [talk(61, chance), hiss(0.5, chance), word("rise", chance), hiss(0.5, chance)]
    room = write_wav(tmp_path / "room.wav", np.concatenate(parts))
    assert "extrapolated" in pyrfn("calibrate", copy, "--negatives", room).stdout
    place = json.loads((copy / "detection.json").read_text())["alarms"]["highest"]["rise"][0]
    assert place.startswith("room.wav at 61.")
    assert not Detector(copy).detect(room) and Detector(run).detect(room)
    (truth := tmp_path / "truth.txt").write_text("61.5\t61.9\trise\n")
    assert "has heard" in pyrfn("detect", copy, room, "--reference", truth, status=1).stderr
