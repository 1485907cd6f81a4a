import numpy as np
import pytest

from pyrfn.data.bandwidth import Band, band_for
from pyrfn.ingest.given import recordings_in
from tests.helpers import ROOT, plan_of, prepare, pyrfn, tone, write_wav


def calls(folder, rate, pitches, seconds, sizes=(12, 12)):
    """A short call in each clip, over hiss and a loud hum."""
    chance = np.random.default_rng(0)
    for hertz, size in zip(pitches, sizes, strict=True):
        for take in range(size):
            samples = chance.normal(0, 0.003, round(rate * seconds)) + tone(50, seconds, rate) / 2
            call = tone(hertz, seconds / 8, rate)
            start = chance.integers(len(samples) - len(call))
            samples[start : start + len(call)] += call * np.hanning(len(call)) / 4
            write_wav(folder / f"{hertz}/{take}.wav", samples, rate)
    return folder


def config_for(source, work, recipe="asc", **options):
    prepare("folder", source, work / "data/folder", recipe)
    return plan_of(ROOT / "egs" / recipe / "conf", work, "folder", **options).cells[0].config


@pytest.mark.parametrize("recipe", ["asc", "kws"])
@pytest.mark.parametrize(
    ("rate", "pitches", "seconds", "used"),
    [
        (2000, (90, 300), 2, 2000),
        (48000, (500, 3000), 1, 16000),
        (384000, (30000, 55000), 0.2, 384000),
    ],
)
def test_the_front_end_covers_the_sound(tmp_path, capsys, recipe, rate, pitches, seconds, used):
    features = config_for(calls(tmp_path / "x", rate, pitches, seconds), tmp_path, recipe).features
    assert features.sample_rate == used
    assert features.low_hz < pitches[0] and pitches[1] < features.top_hz
    assert f"audio at {used:,} Hz" in capsys.readouterr().err


def test_a_chosen_rate_wins_and_what_it_loses_is_said(tmp_path, capsys):
    source = calls(tmp_path / "x", 384000, (30000, 55000), 0.2)
    config = config_for(source, tmp_path, set="features.sample_rate=16000 train.batch_size=6")
    assert (config.features.sample_rate, config.features.window_ms) == (16000, 64)
    said = capsys.readouterr().err
    assert "lies above 8,000 Hz" in said and "batches of 6" in said


def test_the_audit_hears_ultrasound(tmp_path):
    source = calls(tmp_path / "x", 384000, (30000, 55000), 0.2)
    assert "agrees with 100.0%" in pyrfn("audit", source, tmp_path / "out").stdout


def test_an_audit_that_can_only_guess_doubts_nothing(tmp_path):
    for take, samples in enumerate(np.random.default_rng(0).normal(0, 0.1, (90, 4000))):
        write_wav(tmp_path / f"x/{'aab'[take % 3]}/{take}.wav", samples)
    said = pyrfn("audit", tmp_path / "x", tmp_path / "out").stdout
    assert "Doubtful labels: 0" in said and "No label is doubted" in said


def test_real_sounds_at_a_high_rate_keep_the_usual_one(real_data):
    assert band_for(recordings_in(real_data / "corpora/micirp")) == Band()


@pytest.mark.parametrize(
    ("sizes", "sampling"),
    [
        ([(20, 20), (20, 20)], "shuffle"),
        ([(40, 12)], "balanced"),
        ([(40, 12), (12, 40)], "balanced_in_domains"),
    ],
)
def test_unequal_classes_are_balanced(tmp_path, sizes, sampling):
    for number, own in enumerate(sizes):
        calls(tmp_path / f"x/device{number}", 16000, (500, 900), 0.3 + number / 10, own)
    assert config_for(tmp_path / "x", tmp_path).train.sampling == sampling
