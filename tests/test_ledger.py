"""What a model has heard, by any way, is never tested on as if it were new."""

import json
import random
import shutil

import numpy as np
import pytest
import soundfile

from pyrfn import adapt_run, calibrate
from pyrfn.corpora.common import Clip, write_clips
from pyrfn.data.datadir import DataDir
from pyrfn.data.heard import find_leaks
from pyrfn.errors import UserError
from pyrfn.experiment.collect import collect
from pyrfn.model.tensor_files import load_tensors, save_tensors
from pyrfn.report.summary import Summary
from pyrfn.runs import Run
from pyrfn.steps.corpus import sounds
from pyrfn.training.ledger import ledger_of_run
from tests.helpers import TINY_CONFIG, pyrfn, run_stages, tone, write_files, write_wav

PITCHES = {"low": 400, "high": 1600}
TEST = "data/tiny/test"


def recorded(work, name, count=20, domain=None):
    """A data directory of clips that no other has."""
    chance, clips = np.random.default_rng(list(name.encode())), []
    for n in range(count):
        label = list(PITCHES)[n % 2]
        samples = tone(PITCHES[label], 0.2) + chance.normal(0, 0.05, 3200)
        path = write_wav(work / "audio" / f"{name}{n}.wav", samples)
        clips.append(Clip(path.stem, path, label, domain or name, path.stem))
    write_clips(work / "sets" / name, clips, announce=False)
    return work / "sets" / name


def train(work, data, name, *options):
    (work / "quick.yaml").write_text(TINY_CONFIG)
    pyrfn("train", "quick.yaml", data, name, "--epochs", 1, *options, cwd=work)
    return work / name


def results_of(work, run, data, *options):
    return json.loads(pyrfn("evaluate", run, data, "--json", *options, cwd=work).stdout)


@pytest.mark.parametrize("seed", range(6))
def test_no_chain_of_runs_hides_a_clip(tmp_path, seed):
    chance, sets = random.Random(seed), [recorded(tmp_path, name) for name in "abcdefgh"]
    run = train(tmp_path, first := chance.choice(sets), "run0")
    heard = {run: {first}}  # the plain reckoning that the ledger must equal
    steps = ["teach", "unlabelled", "fine_tune", "validate", "adapt", "calibrate"]
    for number, step in enumerate(chance.sample(steps, 4), start=1):
        (data, other), name = chance.sample(sets, 2), f"run{number}"
        options = {
            "teach": ["--teacher", run],
            "unlabelled": ["--teacher", run, "--set", f"distillation.unlabelled={other.name}"],
            "fine_tune": ["--init-from", run],
            "validate": ["--init-from", run, "--valid", other, "--set", "train.keep=best"],
        }
        if step in options:
            new = train(tmp_path, data, name, *options[step])
        elif step == "adapt":
            adapt_run(run, data, new := tmp_path / name, method="batch_norm")
        else:
            calibrate(new := shutil.copytree(run, tmp_path / name), data)
        heard[new] = (
            heard[run] | {data} | ({other} if step in ("unlabelled", "validate") else set())
        )
        if step in ("teach", "fine_tune") and chance.random() < 0.5:  # shipped as one file
            shutil.rmtree(run)
        run = new

    ledger = ledger_of_run(Run(run)).without("temperature")
    for data in sets:
        assert len(find_leaks(ledger, DataDir(data), by_speaker=False).heard) == 20 * (
            data in heard[run]
        )
        assert (ledger.novelty().of(data.name) == "unseen") == (data not in heard[run])
        pyrfn("evaluate", run, data, status=int(data in heard[run]))


def test_the_ledger_travels_in_the_model_file_and_knows_renamed_copies(tmp_path):
    old, new = recorded(tmp_path, "old"), recorded(tmp_path, "new")
    (shipped := tmp_path / "shipped").mkdir()
    shutil.copy(train(tmp_path, old, "teacher") / "model.safetensors", shipped)
    student = train(tmp_path, new, "student", "--teacher", shipped)
    copy = write_wav(tmp_path / "mine/low/other.flac", *soundfile.read(tmp_path / "audio/old0.wav"))
    write_wav(tmp_path / "mine/high/fresh.flac", tone(1600, 0.2))
    said = pyrfn("evaluate", student, copy.parents[1], status=1).stderr
    assert "has heard 1 of the tested" in said and "shipped" in said and "--allow-heard" in said
    assert results_of(tmp_path, student, copy.parents[1], "--allow-heard")["leaks"]["heard"]


def test_a_stretch_of_a_recording_that_was_heard_is_known(tmp_path):
    run = train(tmp_path, recorded(tmp_path, "old"), "run")
    long = write_wav(tmp_path / "long.wav", np.random.default_rng(0).normal(0, 0.1, 16000 * 40))
    adapt_run(run, long, tmp_path / "adapted", method="batch_norm", minutes=0.1)
    lists = {
        "wav_scp": f"r {shutil.copy(long, tmp_path / 'copy.wav')}\n",
        "segments": "u r 1 1.2\n",
    }
    cut = write_files(tmp_path / "cut", **lists, utt2label="u low\n")
    assert "in adaptation" in pyrfn("evaluate", tmp_path / "adapted", cut, status=1).stderr
    pyrfn("evaluate", run, cut)


def test_digital_silence_is_nobodys_recording(tmp_path):
    sets = [recorded(tmp_path, name) for name in "ab"]
    for name in "ab":
        write_wav(tmp_path / f"audio/{name}0.wav", np.zeros(3200))
    assert not results_of(tmp_path, train(tmp_path, sets[0], "run"), sets[1])["leaks"]["heard"]


def test_another_take_of_a_training_recording_is_known_by_its_group(work):
    run = train(work, "data/tiny/train", "run")
    path = work / TEST / "utt2uniq"
    path.write_text(path.read_text().replace(" test00", " train00"))
    assert "heard 3 of" in pyrfn("evaluate", run, work / TEST, status=1).stderr


def test_a_set_that_was_only_logged_is_tested_without_the_temperature_that_it_gave(tmp_path):
    old, new, other = (recorded(tmp_path, name) for name in ("old", "new", "other"))
    run = train(tmp_path, old, "run", "--valid", new)
    assert "temperature" not in results_of(tmp_path, run, new)
    assert "temperature" in results_of(tmp_path, run, other)


def test_a_domain_that_shaped_a_model_is_not_unseen(tmp_path):
    old, new, tested = (recorded(tmp_path, n, domain=n[0]) for n in ("a1", "b1", "b2"))
    teacher = train(tmp_path, new, "teacher")
    run = train(tmp_path, old, "alone")
    assert "unseen" in results_of(tmp_path, run, tested)
    taught = results_of(tmp_path, train(tmp_path, old, "taught", "--teacher", teacher), tested)
    assert "seen" in taught and "unseen" not in taught
    for name, audio in [("listed", new), ("plain", tmp_path / "audio/b10.wav")]:
        adapt_run(run, audio, tmp_path / name, method="batch_norm")
        adapted = results_of(tmp_path, name, tested)
        assert "adapted" in adapted and "unseen" not in adapted


def test_a_model_without_a_ledger_is_not_checked(tmp_path):
    old, new = recorded(tmp_path, "old"), recorded(tmp_path, "new")
    model = Run(train(tmp_path, old, "older")).model
    weights, record = load_tensors(model, 1)
    del record["ledger"]
    save_tensors(model, 1, weights, record)
    heir = train(tmp_path, new, "heir", "--init-from", model.parent)
    for run in (model.parent, heir):
        assert "not checked" in pyrfn("evaluate", run, old).stdout


@pytest.mark.parametrize("way", ["init_from", "teacher", "unlabelled"])
def test_a_recipe_refuses_before_it_trains_or_marks_the_row(work, way):
    cheat = str(train(work, "data/tiny/train" if way == "unlabelled" else TEST, "cheat"))
    options = {"method": "vanilla", "teacher" if way == "unlabelled" else way: cheat}
    if way == "unlabelled":
        sounds.prepare_unlabelled(work / TEST, work / "data/tiny/unlabelled")
        options["set"] = "distillation.unlabelled=unlabelled"
    with pytest.raises(UserError, match=r"has heard 18 of .* --allow-heard true"):
        run_stages(work, **options)
    assert not list((work / "exp").rglob("model.safetensors"))
    summary = Summary(collect(run_stages(work, allow_heard=True, **options)[0]))
    assert summary.rows[-1].row.label.endswith("(has heard the test audio)")
    assert not summary.rows[-1].groups.get("unseen")
    assert any("optimistic" in note for note in summary.notes())


@pytest.mark.parametrize("way", ["init_from", "teacher"])
def test_a_domain_is_not_left_out_of_a_run_whose_source_has_heard_it(work, way):
    source = str(train(work, "data/tiny/train", "source"))
    with pytest.raises(UserError, match="left it out too"):
        run_stages(work, method="vanilla", unseen_domains="B", **{way: source})
