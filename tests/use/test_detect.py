import io
import json
import shutil
import tracemalloc
from itertools import repeat

import numpy as np
import pytest
from scipy.signal import resample_poly

from pyrfn import Detector
from tests.helpers import pyrfn, write_wav
from tests.use.beeps import assert_same, events_of, hiss, recording

LABELS = ["low", "high", "mid", "mid", "low"]
CENTRES = [2 * n + 1.7 for n in range(len(LABELS))]
REFERENCE = "".join(
    f"{at - 0.15:.2f}\t{at + 0.15:.2f}\t{label}\n"
    for at, label in zip(CENTRES, LABELS, strict=True)
)


@pytest.fixture
def long(tmp_path):
    return write_wav(tmp_path / "long.wav", recording(LABELS))


def test_each_event_is_found_once_at_its_time(beeps, long, tmp_path):
    labels = tmp_path / "labels.txt"
    found = json.loads(pyrfn("detect", beeps, long, "--json", "--labels", labels).stdout)
    assert [list(one) for one in found] == [["start", "end", "label", "score"]] * len(LABELS)
    assert [one["label"] for one in found] == LABELS
    assert [(one["start"] + one["end"]) / 2 for one in found] == pytest.approx(CENTRES, abs=0.15)
    lines = [line.split("\t") for line in labels.read_text().splitlines()]
    assert [[float(a), float(b), label] for a, b, label in lines] == [
        [one["start"], one["end"], one["label"]] for one in found
    ]


@pytest.mark.parametrize("rate", [16000, 44100])
def test_the_cutting_of_blocks_changes_nothing(beeps, rate):
    detector, samples = Detector(beeps), resample_poly(recording(LABELS), rate, 16000)
    whole = list(detector.listen([samples], rate))
    assert [one.label for one in whole] == LABELS
    for seed, count in enumerate([3, 2000]):
        cuts = np.sort(np.random.default_rng(seed).integers(len(samples), size=count))
        assert_same(list(detector.listen(np.split(samples, cuts), rate)), whole)


def test_an_event_is_given_before_the_stream_ends(beeps):
    detector = Detector(beeps)
    first = next(detector.listen(np.split(recording(LABELS), 110), 16000))
    assert first.label == LABELS[0] and detector.seconds < first.end + 1.5


def test_raw_samples_on_standard_input_give_the_files_answer(beeps, long, monkeypatch):
    def piped(content, status=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        return pyrfn("detect", beeps, "-", "--json", status=status)

    expected = events_of(pyrfn("detect", beeps, long, "--json").stdout)
    assert_same(events_of(piped(long.read_bytes()[44:]).stdout), expected)
    assert "header" in piped(long.read_bytes(), 1).stderr
    assert "no samples" in piped(b"", 1).stderr


def test_memory_does_not_grow_with_the_length(beeps):
    detector, block, peaks = Detector(beeps), hiss(1, np.random.default_rng(0)), []
    for seconds in (5, 10, 100):
        tracemalloc.start()
        assert not list(detector.listen(repeat(block, seconds), 16000))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1e6  # the further samples alone would take 5.8 MB


def test_a_folder_has_a_label_file_for_each_recording(beeps, tmp_path):
    write_wav(tmp_path / "in/a.wav", recording(["low"]))
    write_wav(tmp_path / "in/deep/b.flac", recording(["high", "mid"]))
    done = pyrfn("detect", beeps, "in", "--labels", "out", "--only", "high", cwd=tmp_path)
    assert [line.split("\t")[::3] for line in done.stdout.splitlines()] == [
        ["in/deep/b.flac", "high"]
    ]
    assert (tmp_path / "out/a.txt").read_text() == ""
    assert (tmp_path / "out/deep/b.txt").read_text().endswith("\thigh\n")


def test_misses_and_false_alarms_against_a_reference(beeps, long, tmp_path):
    reference, plot = tmp_path / "reference.txt", tmp_path / "curve.png"
    reference.write_text("".join(REFERENCE.splitlines(True)[1:]) + "10.5\t10.8\thigh\n")
    command = ["detect", beeps, long, "--reference", reference, "--json"]
    found = json.loads(pyrfn(*command, "--plot", plot).stdout)
    assert (found["events"], found["found"], found["false_alarms"]) == (5, 4, 1)
    assert found["false_alarms_per_hour"] == pytest.approx(3600 / (11 - 5 * 0.3))
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert json.loads(pyrfn(*command, "--false-alarms-per-hour", 0).stdout)["false_alarms"] == 0


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("1.5\t1.9\tLow\n", "reference.txt:1: 'Low' is spelt 'low'"),
        ("1500\t1900\tlow\n", "reference.txt:1: starts after the recording"),
        ("1\t2\tdog\n", "has no event of the classes"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(beeps, long, tmp_path, reference, message):
    (path := tmp_path / "reference.txt").write_text(reference)
    assert message in pyrfn("detect", beeps, long, "--reference", path, status=1).stderr


def test_wrong_uses_are_named_and_lose_nothing(beeps, voices, long, tmp_path):
    (bad := tmp_path / "bad.wav").write_text("not audio")
    before = long.read_bytes()
    for words, message in [
        ([beeps, shutil.copy(bad, tmp_path / "worse.wav")], "worse.wav"),
        ([voices, long], "is trained for verification"),
        ([beeps, long, "--only", "lou"], "has no class 'lou'"),
        ([beeps, long, "--labels", long], "long.wav"),
        ([beeps, long, "--plot", "a.png"], "needs --reference"),
        ([beeps, long, "--false-alarms-per-hour", 1], "calibrate --negatives"),
        ([bad.rename(tmp_path / "bad.onnx"), long], "bad.onnx: cannot be used"),
    ]:
        done = pyrfn("detect", *words, status=1)
        assert message in done.stderr and not done.stdout
    assert long.read_bytes() == before
