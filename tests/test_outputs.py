"""No command replaces a file of the user's, or an old result before the new one is whole."""

import json
import os
import shutil
import signal
import stat
import subprocess
import time

import numpy as np
import pytest

from pyrfn.experiment.collect import collect
from pyrfn.training import loop
from tests.helpers import PYRFN, listed, plan_for, pyrfn, run_stages, tone, write_files, write_wav

TRAIN = ["train", "conf/tiny.yaml", "data/tiny/train"]


def content(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file: file.read_bytes() for file in files if file.name not in (".lock", "train.log")}


@pytest.fixture
def run(work):
    pyrfn(*TRAIN, "run", "--method", "vanilla", cwd=work)
    return work / "run"


@pytest.mark.parametrize("option", ["--init-from", "--teacher"])
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_run_is_not_trained_over_the_model_that_it_learns_from(work, run, option, force):
    before = content(run)
    (work / "link").symlink_to(run)
    said = pyrfn(*TRAIN, "run", option, "link", *force, cwd=work, status=1).stderr
    assert "name another folder" in said and "--force" not in said and content(run) == before


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ([*TRAIN, "mine"], "config.yaml"),
        ([*TRAIN, "--force", "mine"], "embeddings/train.ark"),
        ([*TRAIN, "--force", "mine"], "model.safetensors"),
        (["audit", "data/tiny/train", "mine"], "labels.csv"),
        (["diagnose", "data/tiny/train", "mine"], "diagnosis.html"),
        (["evaluate", "run", "data/tiny/test", "--out-dir", "mine"], "results.json"),
        (["step", "evaluate", "run", "data/tiny/test", "mine"], "scores"),
        (["step", "report", "mine", "run"], "report.md"),
        (["score-trials", "absent.ark", "absent", "mine"], "scores"),
        (["adapt", "run", "data/tiny/test", "mine"], "adaptation.json"),
        (["detect", "run", "data/tiny/audio", "--labels", "mine"], "test00A.txt"),
        (["detect", "run", "data/tiny/response.wav", "--labels", "mine/notes.txt"], "notes.txt"),
        (["embed", "run", "data/tiny/test", "mine/wav.ark"], "wav.scp"),
        (["data", "subset", "data/tiny/train", "2", "mine"], "text"),
        (["corpus", "prepare", "--task", "asc", "folder", "absent", "mine"], "train/wav.scp"),
    ],
)
def test_a_users_file_is_never_replaced(work, run, words, name):
    (path := work / "mine" / name).parent.mkdir(parents=True)
    path.write_text("my own words\n")
    said = pyrfn(*words, cwd=work, status=1).stderr
    assert "would be replaced" in said or "holds other files" in said
    assert content(work / "mine") == {path: b"my own words\n"}


@pytest.mark.parametrize("name", ["model.safetensors", "config.yaml", "history.json"])
def test_a_named_output_is_no_part_of_a_run(work, run, name):
    before = content(run)
    for words in (["detect", run, work / "data/tiny/response.wav", "--labels"], ["export", run]):
        pyrfn(*words, run / name, status=1)
    assert content(run) == before


def test_forcing_leaves_what_a_user_has_put_in_a_run(work, run):
    for folder in ("domains", "analyses", "embeddings"):
        write_files(run / folder, mine="my own")
    pyrfn(*TRAIN, "run", "--force", "--epochs", 1, cwd=work)
    assert len(list(run.glob("*/mine"))) == 3
    assert len(json.loads((run / "history.json").read_text())["epochs"]) == 1


def dying(monkeypatch):
    save = loop.save_checkpoint

    def save_and_die(*arguments):
        save(*arguments)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(loop, "save_checkpoint", save_and_die)


def test_a_forced_training_keeps_the_old_run_until_it_ends(work, run, monkeypatch):
    before = content(run)
    pyrfn(*TRAIN, "run", "--force", "--set", "train.learning_rate=1e30", cwd=work, status=1)
    assert content(run) == before
    with monkeypatch.context() as patched:
        dying(patched)
        pyrfn(*TRAIN, "run", "--force", "--epochs", 3, cwd=work, status=1)
    assert content(run).items() >= before.items()
    assert "resuming after epoch 1" in pyrfn(*TRAIN, "run", "--epochs", 3, cwd=work).stderr
    assert "already trained" in pyrfn(*TRAIN, "run", "--epochs", 3, cwd=work).stdout
    assert not (run / ".next").exists()


def test_a_forced_recipe_keeps_its_old_runs_and_does_not_report_them(work):
    plan, [run] = run_stages(work, method="rfn")
    before = content(run.path)
    plan = plan_for(work, method="rfn", force=True)
    assert len(listed(plan.write(), "untrained")) == 1
    assert content(run.path) == before and collect(plan).rows[0].failures
    plan, _ = run_stages(work, method="rfn", force=True)
    assert run.log.read_text().count("epoch 2/2") == 2 and not collect(plan).rows[0].failures


def test_adapting_again_on_a_full_disk_keeps_the_earlier_model(work, run, monkeypatch):
    words = ["adapt", "run", "data/tiny/test", "out", "--method", "batch_norm"]
    pyrfn(*words, cwd=work)
    before = content(work / "out")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space" in pyrfn(*words, "--pool", cwd=work, status=1).stderr
    assert content(work / "out") == before


def test_detect_replaces_its_own_labels_until_the_user_edits_them(work, run):
    talks = write_wav(work / "talks/one.wav", tone(400)).parent
    for _ in range(2):
        pyrfn("detect", run, talks, "--labels", talks)
    (talks / "one.txt").write_text("0.100000\t0.500000\tlow\n")
    assert "would be replaced" in pyrfn("detect", run, talks, "--labels", talks, status=1).stderr


@pytest.mark.slow
def test_a_live_stream_that_is_terminated_keeps_its_labels(work, run):
    command = [*PYRFN, "detect", run, "-", "--labels", work / "live.txt", "--threshold", "0.01"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as live:
        sound = np.tile(np.r_[tone(400), np.zeros(32000)], 3)
        live.stdin.write((sound * 2**15).astype("<i2").tobytes())
        live.stdin.flush()
        first = live.stdout.readline().decode().split("\t")
        time.sleep(0.2)
        live.send_signal(signal.SIGTERM)
        assert live.wait(60) == 0
    assert (work / "live.txt").read_text().split()[2] == first[2]


def test_a_data_directory_that_is_written_over_keeps_a_copy(work):
    shutil.copytree(work / "data/tiny/test", work / "part")
    pyrfn("data", "subset", "data/tiny/train", 2, "part", cwd=work)
    assert (work / "part/.backup/utt2spk").read_text().count("\n") == 18


def test_a_named_output_is_written_through_a_link(work):
    write_files(work, trials="1 a x\n0 a y\n", scores="a x 0.9\na y 0.2\n", real="old")
    (work / "link").symlink_to("real")
    pyrfn("metrics", "scores", "trials", "--out", "link", cwd=work)
    assert (work / "link").is_symlink() and json.loads((work / "real").read_text())["eer"] == 0


def test_a_replaced_file_keeps_its_mode(work, run):
    pyrfn("evaluate", run, work / "data/tiny/test", "--out-dir", work / "out")
    (results := work / "out/results.json").chmod(0o600)
    pyrfn("evaluate", run, work / "data/tiny/train", "--out-dir", work / "out", "--allow-heard")
    assert stat.S_IMODE(results.stat().st_mode) == 0o600
