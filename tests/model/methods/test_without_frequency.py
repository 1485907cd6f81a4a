"""A user's backbone with 1-D stages, and one that takes the waveform."""

import json
import sys

import pytest
import torch
from torch.testing import assert_close

from pyrfn import RFN, build_backbone
from pyrfn.errors import UserError
from tests.helpers import plan_for, run_stages

FLAT = """
from torch import nn
from pyrfn import Backbone, Method, RFN

class Tdnn(Backbone):
    min_frames = 8

    def __init__(self, num_outputs, input_shape):
        stem = nn.Sequential(nn.Flatten(1, 2), nn.Conv1d(input_shape.bins, 8, 5, 4))
        stages = [nn.Sequential(nn.Conv1d(8, 8, 1), nn.ReLU(), nn.BatchNorm1d(8)) for _ in range(3)]
        pool = nn.Sequential(nn.AdaptiveAvgPool1d(1), nn.Flatten())
        super().__init__(stem, stages, pool, nn.Linear(8, num_outputs))

class Raw(Tdnn):
    feature_settings = {"kind": "waveform"}

class Careless(Method):
    def layer(self, site):
        return RFN()
"""


@pytest.fixture(autouse=True)
def flat(work, monkeypatch):
    (work / "flat.py").write_text(FLAT)
    monkeypatch.syspath_prepend(work)
    yield
    sys.modules.pop("flat", None)


def test_rfn_goes_at_a_tdnns_input_alone(work):
    network = build_backbone("flat:Tdnn", 3, "rfn")
    assert [[type(m) for m in site] for site in network.sites] == [[RFN], [], [], []]
    assert run_stages(work, backbone="flat:Tdnn", method="rfn")[1][0].results.exists()


@pytest.mark.parametrize("method", ["vanilla", "mixstyle", "bin", "relaxed_in", "dir"])
def test_a_backbone_takes_the_waveform(work, method):
    plan, [run] = run_stages(work, backbone="flat:Raw", method=method)
    assert plan.cells[0].config.features.frames(6400) == 6400
    assert json.loads(run.results.read_text())["utterances"] == 18


@pytest.mark.parametrize(
    ("backbone", "method", "reason"),
    [
        ("flat:Raw", "rfn", "frequency axis"),
        ("flat:Tdnn", "bifn", "frequency axis"),
        ("flat:Tdnn", "flat:Careless", "needs_frequency"),
    ],
)
def test_a_method_with_no_meaning_there_is_refused_while_planning(work, backbone, method, reason):
    with pytest.raises(UserError, match=f"cannot use .*{reason}"):
        plan_for(work, backbone=backbone, method=method)


def test_a_figure_that_a_backbone_cannot_give_is_refused_while_planning(work):
    for figure in ("1", "2"):
        with pytest.raises(UserError, match=f"Figure {figure} needs a frequency axis"):
            plan_for(work, backbone="flat:Tdnn", figure=figure)
    with pytest.raises(UserError, match="bcresnet1 has 4 stages"):
        plan_for(work, backbone="bcresnet1", figure="2", figure_stage=5)
    assert plan_for(work, backbone="bcresnet1", figure="2", figure_stage=4).options.figure == "2"
    assert plan_for(work, backbone="flat:Tdnn", figure="3").options.figure == "3"


def test_channel_methods_follow_their_formulas_in_one_dimension():
    x = torch.randn(3, 8, 20)
    expected = torch.nn.functional.instance_norm(x)
    settings = {"relaxed_in": {"relaxation": 0}}
    relaxed = build_backbone("flat:Tdnn", 3, "relaxed_in", method_settings=settings)
    assert_close(relaxed.sites[1](x), expected, atol=1e-5, rtol=1e-4)
    gated = build_backbone("flat:Tdnn", 3, "bin").stages[0][2]
    gated.gate.data.zero_()
    assert_close(gated(x), expected, atol=1e-5, rtol=1e-4)
