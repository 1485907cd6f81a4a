"""A rerun never passes off old results as new."""

import csv
import importlib
import json
import sys

import pytest

from pyrfn import migrations
from pyrfn.experiment import collect
from pyrfn.source import source_digest
from tests.helpers import ROOT, plan_for, plan_of, run_stages

MINE = """\
from torch import nn
from pyrfn import Method
from my_sizes import GAIN

class Shift(nn.Module):
    def forward(self, x):
        return GAIN * x - 1

class Centre(Method):
    def attach(self, backbone, layout):
        backbone.site(0).append(Shift())
"""


@pytest.fixture
def edit(work, monkeypatch):
    """Writes the user's two modules, as the next command would find them."""
    monkeypatch.syspath_prepend(work)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("mine", "my_sizes"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def write(mine=MINE, sizes="GAIN = 2"):
        (work / "mine.py").write_text(mine)
        (work / "my_sizes.py").write_text(sizes)
        forget()

    yield write
    forget()


def test_only_code_that_a_class_uses_is_part_of_it(edit):
    def after(**change):
        edit(**change)
        return source_digest("mine:Centre")

    first = after()
    assert after(mine=MINE.replace("x - 1", "x - 1  # a comment")) == first
    assert after(mine=MINE + "\nclass Another(Method):\n    pass\n") == first
    assert after(mine=MINE.replace("x - 1", "x - 20")) != first
    assert after(sizes="GAIN = 30") != first


def test_an_edited_class_gets_a_new_folder_and_the_old_one_is_kept(work, edit):
    def folder(**change):
        edit(**change)
        return run_stages(work, method="mine:Centre", epochs="1")[1][0].path.parent.name

    assert [folder(), folder(sizes="GAIN = 30"), folder()] == [
        "bcresnet1_Centre",
        "bcresnet1_Centre_2",
        "bcresnet1_Centre",
    ]


def test_a_record_that_lacks_a_setting_has_the_old_value_not_the_default(work, monkeypatch):
    record = run_stages(work, method="rfn")[1][0].path.with_name("experiment.json")
    stored = json.loads(record.read_text())
    del stored["config"]["train"]["distinct_labels"]
    record.write_text(json.dumps(stored))
    assert run_stages(work, method="rfn")[1][0].path.parent == record.parent
    monkeypatch.setitem(migrations.ADDED_SETTINGS, "train", {"distinct_labels": True})
    assert run_stages(work, method="rfn")[1][0].path.parent.name == "bcresnet1_rfn_2"


def test_another_test_set_gets_its_own_report_and_every_row_names_its_folder(work, capsys):
    collect.report(run_stages(work, method="rfn")[0])
    usual = (work / "exp/tiny/report/comparison.md").read_text()
    capsys.readouterr()
    collect.report(run_stages(work, method="rfn", set="data.test=train", allow_heard=True)[0])
    printed = capsys.readouterr().out
    assert (work / "exp/tiny/report/comparison.md").read_text() == usual
    assert "on the train set of tiny" in printed and "exp/tiny/bcresnet1_rfn_2/seed0" in printed
    with (work / "exp/tiny/report/comparison_train.csv").open() as file:
        [row] = csv.DictReader(file)
    assert (row["folder"], row["test_set"]) == ("exp/tiny/bcresnet1_rfn_2/seed0", "train")


def test_ones_own_row_joins_a_papers_table(work, edit):
    edit()
    own = {"table": "1", "method": "vanilla mine:Centre"}
    rows = plan_of(ROOT / "egs/asc/conf", work, "demo", **own).cells
    backbones = [row.config.backbone for row in rows if row.config.method == "vanilla"]
    assert [row.config.backbone for row in rows if row.label == "Centre"] == backbones
    assert len(backbones) == 3


@pytest.mark.parametrize(
    ("backbone", "label"), [("ecapa_tdnn", "vanilla (cut short)"), ("cpmobile", "vanilla")]
)
def test_a_backbone_that_is_picked_from_a_table_keeps_its_label(work, backbone, label):
    plan = plan_of(ROOT / "egs/sv/conf", work, "demo", table="backbones", backbone=backbone)
    assert [cell.label for cell in plan.cells] == [label]


def test_the_full_corpus_is_announced_with_the_papers_settings(work, capsys):
    plan_of(ROOT / "egs/kws/conf", work, "speech_commands", method="vanilla")
    assert "conf/speech_commands.yaml, the paper's" in capsys.readouterr().err
    plan_for(work, method="vanilla")
    assert "sized for this corpus" in capsys.readouterr().err
