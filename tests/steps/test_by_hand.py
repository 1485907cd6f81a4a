"""The steps on plain directories, with no recipe."""

import csv
import json

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from pyrfn.errors import UserError
from tests.helpers import call, pyrfn, run_stages, tone, write_wav


def train(work, name, *options, data="train"):
    call("train", *options, work / "conf/tiny.yaml", work / "data/tiny" / data, work / name)
    return work / name


def test_a_run_by_hand_makes_its_features_and_equals_the_recipes(work):
    run = train(work, "mine", "--method", "rfn", "--seed", 3, "--valid", work / "data/tiny/test")
    call("step", "evaluate", run, work / "data/tiny/test", work / "out")
    [planned] = run_stages(work, method="rfn", seeds="3")[1]
    assert_close(load_file(run / "model.safetensors"), load_file(planned.model), rtol=0, atol=0)
    results = json.loads((work / "out/results.json").read_text())
    assert results == json.loads(planned.results.read_text())
    history = json.loads((run / "history.json").read_text())["epochs"]
    assert history[-1]["validation"] == results["overall"]


def test_a_folder_is_never_passed_off_as_another_runs(work):
    model = train(work, "mine") / "model.safetensors"
    first = model.stat().st_mtime_ns
    train(work, "mine", "--set", "runtime.loader_workers=0")
    for options, named in [(["--epochs", 1], "train.epochs"), (["--seed", 1], "seed")]:
        with pytest.raises(UserError, match=f"holds work for another {named};"):
            train(work, "mine", *options)
    write_wav(work / "data/tiny/audio/train00A.wav", tone(seconds=0.4))
    with pytest.raises(UserError, match="another training set"):
        train(work, "mine")
    assert model.stat().st_mtime_ns == first
    train(work, "mine", "--force")
    assert model.stat().st_mtime_ns > first


def test_a_recipes_run_keeps_its_own_training_and_test(work):
    [run] = run_stages(work, method="rfn")[1]
    with pytest.raises(UserError, match="a recipe's folder for another method"):
        train(work, run.path, "--method", "ln", "--force")
    with pytest.raises(UserError, match="keeps a recipe's results on other data"):
        call("step", "evaluate", run.path, work / "data/tiny/train", run.path)
    with pytest.raises(UserError, match="another run's results"):
        call("step", "evaluate", train(work, "mine"), work / "data/tiny/test", run.path)


def test_a_report_pools_seeds_and_keeps_test_sets_apart(work):
    folders = []
    for method, seed, data in [("rfn", 0, "test"), ("rfn", 1, "test"), ("rfn", 1, "train")]:
        run = train(work, f"{method}{seed}", "--method", method, "--seed", seed)
        folders.append(run / data)
        call("step", "evaluate", "--allow-heard", run, work / "data/tiny" / data, folders[-1])
    [planned] = run_stages(work, method="vanilla")[1]
    call("step", "report", work / "out", *folders, planned.path.parent)
    with (work / "out/report.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["method"], row["seeds"], bool(row["delta"])) for row in rows] == [
        ("rfn on test", "2", True),
        ("rfn on train (has heard the test audio)", "1", False),
        ("vanilla on test", "1", False),
    ]
    notes = " ".join((work / "out/report.md").read_text().split())
    assert "has heard none of the test audio" in notes
    assert "has heard 12 of the tested utterances" in notes
    figures = [json.loads((one / "results.json").read_text())["overall"] for one in folders[:2]]
    assert float(rows[0]["overall"]) == pytest.approx(sum(figures) / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train conf/absent.yaml data/tiny/train out", "no such file"),
        ("train conf/tiny.yaml data/absent out", "data/absent"),
        ("train --epochs -3 conf/tiny.yaml data/tiny/train out", "--epochs: train.epochs"),
        ("train --set task=ranking conf/tiny.yaml data/tiny/train out", "unknown task 'ranking'"),
        ("train conf/tiny.yaml data/tiny/train data/tiny/train", "a folder of its own"),
        ("train conf/own.yaml data/tiny/train out", "--trust-code"),
        ("step evaluate data data/tiny/test out", "name a finished run"),
        ("step report out data/tiny", "has no results.json"),
    ],
)
def test_a_wrong_call_gets_one_clear_error(work, words, message):
    (work / "conf/own.yaml").write_text("method: mine:Centre")
    [line] = pyrfn(*words.split(), cwd=work, status=1).stderr.splitlines()
    assert message in line and not (work / "out").exists()
