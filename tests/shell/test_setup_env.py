"""The set-up, with scripts in place of nvidia-smi and pip."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch

from pyrfn.torch_build import gpu_advice, installed_advice
from tests.helpers import ROOT, shell

# Makes an environment whose pip prints its arguments and ends with $PIP_STATUS.
PYTHON = f"""[[ $2 == venv ]] || exec "{sys.executable}" "$@"
mkdir -p "$3/bin" && cd "$3/bin" && touch pyrfn
printf '#!/bin/sh\\n[ "$2" != pip ] || {{ echo Collecting "$@"; exit $PIP_STATUS; }}' >python
chmod +x python
"""


def script(path, text):
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def card(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.defpath}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda line: script(tmp_path / "nvidia-smi", f"echo '0, GPU-5e, {line}'")


@pytest.fixture
def set_up(tmp_path):
    for name in ("utils/setup_env.sh", "pyrfn/torch_build.py", "pyproject.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)

    def run(status=0):
        own = {"PYTHON": str(script(tmp_path / "python", PYTHON)), "PIP_STATUS": str(status)}
        done = shell(tmp_path / "utils/setup_env.sh", env=os.environ | own, status=status)
        return (done.stdout + done.stderr).splitlines()

    return run


@pytest.mark.parametrize(
    ("cuda", "line", "expected"),
    [
        ("13.0", "580.65.06, 7.0, Tesla V100", "install torch==2.9.1 torchaudio==2.9.1"),
        ("13.0", "550.54.15, 8.0, A100", "install torch==2.9.1 torchaudio==2.9.1"),
        ("12.8", "550.54.15, 6.1, GTX 1080", "torch==2.9.1+cu126 torchaudio==2.9.1+cu126"),
        (None, "580.65.06, 9.0, H100", "install --force-reinstall torch torchaudio"),
        ("13.0", "515.43.04, 8.0, A100", "a driver from 525 on"),
    ],
)
def test_an_unsuitable_torch_gets_a_remedy(card, cuda, line, expected):
    card(line)
    assert expected in gpu_advice(cuda)


def test_nothing_is_said_of_a_torch_that_works_or_of_hidden_cards(card, monkeypatch):
    card("550.54.15, 8.0, A100")
    assert gpu_advice("12.8") == ""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_advice("13.0") == ""


def test_an_active_environment_is_checked(card, set_up, monkeypatch):
    card("470.57.02, 3.7, Tesla K80")
    assert installed_advice() == gpu_advice(torch.version.cuda)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert set_up() == [f"warning: {installed_advice()}"]


@pytest.mark.parametrize("older", [False, True])
def test_the_install_is_one_line_and_suits_the_card(card, set_up, tmp_path, older):
    card("580.65.06, 7.0, Tesla V100" if older else "580.65.06, 9.0, H100")
    [line] = set_up()
    assert ("older torch" in line) == older
    assert ("--constraint" in (tmp_path / ".venv/install.log").read_text()) == older
    assert ("torchaudio==2.9.1" in (tmp_path / ".venv/constraints.txt").read_text()) == older
    assert set_up() == []


@pytest.mark.usefixtures("card")
def test_a_failed_install_shows_pips_last_words_and_is_tried_again(set_up):
    _, last_words, failure = set_up(status=1)
    assert last_words.startswith("Collecting") and "install.log" in failure
    assert len(set_up()) == 1
