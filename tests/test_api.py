"""Training from Python, and looking over what was trained."""

import json
import shutil

import pytest
from filelock import FileLock
from safetensors.torch import load_file
from torch.testing import assert_close

import pyrfn as package
from pyrfn.errors import UserError
from tests.helpers import ROOT, plan_of, pyrfn, run_stages


def test_python_trains_and_tests_as_a_recipe_does(work):
    places = [str(work / name) for name in ("conf/tiny.yaml", "data/tiny/train", "mine")]
    assert package.train(*places, method="rfn", seed=0, epochs=1)
    assert not package.train(*places, method="rfn", epochs=1)
    _, [run] = run_stages(work, method="rfn", epochs="1")
    assert_close(load_file(work / "mine/model.safetensors"), load_file(run.model), rtol=0, atol=0)
    results = package.evaluate(work / "mine", work / "data/tiny/test", out_dir=work / "out")
    assert results == json.loads(run.results.read_text())
    assert package.train(*places[:2], work / "student", teacher=work / "mine", epochs=1)


def test_runs_are_listed_with_what_tells_them_apart(work, capsys):
    _, [first] = run_stages(work, method="rfn")
    _, [second] = run_stages(work, method="rfn", set="methods.rfn.relaxation=0.2")
    assert (
        "is new, since bcresnet1_rfn is for another methods.rfn.relaxation"
        in capsys.readouterr().err
    )
    with pytest.raises(UserError):
        run_stages(work, method="vanilla", set="train.learning_rate=1e30")
    with FileLock(second.lock):
        one, other, failed = json.loads(pyrfn("runs", work / "exp", "--json").stdout)
    assert (one["state"], other["state"], failed["state"][:7]) == (
        "finished",
        "training",
        "failed:",
    )
    assert one["overall"] == json.loads(first.results.read_text())["overall"]
    assert other["settings"] == {
        "method": "rfn",
        "methods.rfn.relaxation": "0.2",
        "train.learning_rate": "0.02",
    }
    assert "methods.rfn.relaxation=0.5" in pyrfn("runs", work).stdout
    assert "holds no run" in pyrfn("runs", work / "data", status=1).stderr


def test_cleaning_removes_only_what_no_run_needs_and_can_be_made_again(work):
    def archives():
        return {one.parent.name for one in work.glob("data/tiny/train/archives/*/store.json")}

    _, [kept] = run_stages(work, method="pcen")
    needed = archives()
    for bins in (40, 64):
        _, [gone] = run_stages(work, method="rfn", set=f"features.num_bins={bins}")
        shutil.rmtree(gone.path.parent)
    [listed] = {n for n in archives() if n in (work / "data/tiny/train/feats.scp").read_text()}
    kept.checkpoint.write_text("left by a crash")

    (audio := work / "data/tiny/audio").rename(work / "away")
    pyrfn("runs", "--clean", work)
    assert len(archives()) == 3 and not kept.checkpoint.exists()
    (work / "away").rename(audio)
    assert "Removed 0.0 MB" in pyrfn("runs", "--clean", kept.path).stdout
    assert len(archives()) == 3
    pyrfn("runs", "--clean", work / "exp")
    assert archives() == {*needed, listed} and kept.model.exists()


def test_a_table_adds_rows_to_one_that_it_extends(tmp_path):
    def rows(table):
        return plan_of(ROOT / "egs/sv/conf", tmp_path, "ravdess", table=str(table)).cells

    lines = f"extends: {ROOT}/egs/sv/conf/table4.yaml\nrows:\n  - {{method: ln, backbone: bcresnet1"
    (mine := tmp_path / "mine.yaml").write_text(lines + "}\n")
    *inherited, added = rows(mine)
    assert inherited == rows("4") and added.name == "bcresnet1_ln"
    mine.write_text(lines + ", sett: x}\n")
    with pytest.raises(UserError, match=r"mine\.yaml:3: unknown setting"):
        rows(mine)
