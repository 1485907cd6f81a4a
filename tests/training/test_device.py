"""The choice of cards, on a machine that pretends to have three."""

import os
import sys
import tempfile

import pytest
import torch

from pyrfn.errors import UserError
from pyrfn.model import device
from pyrfn.model.cards import claim_cards
from pyrfn.model.device import find_device
from pyrfn.torch_build import Gpu
from tests.helpers import shell


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """The cards set so far. Each call of `find_device` stands for another job, still running."""
    cards = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setattr(device, "visible_gpus", lambda: [Gpu("V100", 580, 7.0)])
    monkeypatch.setattr(device, "gpu_advice", lambda _: "install another")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_70", "sm_100"])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", cards.append)
    return cards


def test_jobs_spread_over_the_cards_that_no_launcher_assigned(chosen):
    for _ in range(5):
        find_device("cuda")
    assert chosen == [0, 1, 2, 0, 1]


def test_a_team_is_shown_only_the_emptiest_cards(chosen):
    find_device("cuda")
    find_device("cuda", 2)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "5,6"


@pytest.mark.parametrize(("function", "answer"), [("device_count", 1), ("is_initialized", True)])
def test_a_launchers_or_a_callers_choice_stands(chosen, monkeypatch, function, answer):
    monkeypatch.setattr(torch.cuda, function, lambda: answer)
    assert find_device("cuda") == torch.device("cuda")
    assert not chosen


@pytest.mark.usefixtures("chosen")
def test_a_card_is_free_once_its_job_has_ended(tmp_path):
    job = "from pyrfn.model.cards import claim_cards; print(*claim_cards('abc', 1))"
    assert claim_cards("abc", 1) == ["a"]
    for _ in range(2):
        done = shell(sys.executable, "-c", job, env=os.environ | {"TMPDIR": str(tmp_path)})
        assert done.stdout == "b\n"


@pytest.mark.usefixtures("chosen")
def test_too_few_cards_or_the_wrong_torch_is_refused(monkeypatch):
    with pytest.raises(UserError, match="torch finds 3"):
        find_device("cuda", 4)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100"])
    with pytest.raises(UserError, match="install another"):
        find_device("cuda")
