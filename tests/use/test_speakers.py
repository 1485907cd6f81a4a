"""Real speech, with the one published speaker model whose weights pip can install."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

from pyrfn import Gallery, Predictor, import_model
from pyrfn.data.audio import Audio, read_audio
from tests.helpers import pyrfn, write_wav

RATE = 16000


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    if not find_spec("resemblyzer"):
        pytest.skip("needs its weights: pip install --no-deps resemblyzer")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def readers(real_data):
    return [sorted(one.rglob("*.flac")) for one in sorted(real_data.glob("corpora/librispeech/*/"))]


def room(seconds):
    return np.random.default_rng(0).normal(0, 1e-3, round(RATE * seconds)).astype("f4")


def test_two_files_get_an_answer_with_no_run(readers):
    (first, second, *_), (other, *_) = readers[:2]
    same, different = (
        json.loads(pyrfn("verify", "resemblyzer", first, one, "--json").stdout)
        for one in (second, other)
    )
    assert (same["same_speaker"], different["same_speaker"]) == (True, False)
    assert different["probability"] < 0.5 < same["probability"]
    assert "1% false accepts" in same["threshold_source"]


def test_pauses_leave_a_voice_as_it_was(readers):
    predictor = Predictor("resemblyzer")
    for clips in readers[:4]:
        speech = read_audio(clips[0]).samples
        paused = np.concatenate([room(4), speech, room(12)])
        assert predictor.verify((speech, RATE), (paused, RATE)).score > 0.95


def test_audio_that_cannot_be_judged_gets_the_reason(readers, tmp_path):
    speech = read_audio(readers[0][0])
    narrow = Audio(speech.resampled(8000), 8000)
    gallery = Gallery("resemblyzer", tmp_path / "g")
    gallery.enrol({"a": readers[0][:2], "b": readers[1][:2]})
    for samples, rate, reason in [
        (np.zeros(RATE), RATE, "holds no speech"),
        (room(3), RATE, "holds no speech"),
        (narrow.samples, 8000, "telephone-band"),
        (narrow.resampled(48000), 48000, "telephone-band"),
    ]:
        clip = write_wav(tmp_path / "clip.wav", samples, rate)
        said = pyrfn("verify", "resemblyzer", clip, clip).stdout
        assert "cannot tell" in said and reason in said
        assert reason in gallery.identify(clip).cannot_tell
        assert gallery.identify(clip).speaker is None


def test_calibrating_on_telephone_calls_makes_them_usable(readers, tmp_path):
    for number, clips in enumerate(readers):
        for clip in clips[:3]:
            samples = read_audio(clip).resampled(8000)[: 5 * 8000]
            write_wav(tmp_path / f"calls/{number}/{clip.stem}.wav", samples, 8000)
    assert "pyrfn import" in pyrfn("calibrate", "resemblyzer", tmp_path / "calls", status=1).stderr
    run = import_model("resemblyzer", tmp_path / "run").path
    pyrfn("calibrate", run, tmp_path / "calls")
    clips = [readers[0][4], *(own[3] for own in readers)]
    second, first, *others = ((read_audio(one).resampled(8000), 8000) for one in clips)
    predictor = Predictor(run)
    assert predictor.verify(first, second).same_speaker is True
    assert "among 10 speakers of calls" in predictor.verify(first, second).threshold_source
    assert [predictor.verify(first, one).same_speaker for one in others].count(False) >= 8


def test_a_gallery_names_its_speakers_and_not_the_others(readers, tmp_path):
    gallery = Gallery("resemblyzer", tmp_path / "g")
    gallery.enrol({str(number): clips[:2] for number, clips in enumerate(readers[:5])})
    answers = [gallery.identify(clips[-1]).speaker for clips in readers]
    assert answers == [*"01234", *[None] * 5]
