"""The wheel, and the tutorial, away from the checkout."""

import os
import re
import shutil
import sys

import numpy as np
import pytest

from tests.helpers import ROOT, pyrfn, shell, tone, write_wav

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment in which pyrfn is the unpacked wheel, and the rest is this one's."""
    folder = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns(".*", "exp", "downloads", "build", "*.egg-info")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=ignored)
    build = "from setuptools.build_meta import build_wheel; print(build_wheel('..'))"
    name = shell(sys.executable, "-c", build, cwd=folder / "source").stdout.split()[-1]
    install = ["install", "--no-deps", "--no-index", "--no-compile", "--target", folder / "site"]
    shell(sys.executable, "-m", "pip", *install, folder / name)
    shutil.rmtree(folder / "source")
    return os.environ | {"PYTHONPATH": str(folder / "site")}


@pytest.mark.parametrize("task", ["asc", "kws", "sv", "rnorm"])
def test_a_new_recipe_finds_its_environment_and_scripts(installed, tmp_path, task):
    pyrfn("new-recipe", task, tmp_path / "my recipe", env=installed, cwd=tmp_path)
    inactive = installed | {"PATH": os.defpath}
    done = shell("./run.sh", "--dry-run", "true", cwd=tmp_path / "my recipe", env=inactive)
    assert "2 runs on demo" in done.stdout
    assert "is there already" in pyrfn("new-recipe", task, tmp_path / "my recipe", status=1).stderr


@pytest.fixture
def recordings(tmp_path):
    chance = np.random.default_rng(0)
    for gain, domain in [(1, "phone"), (0.3, "laptop"), (0.1, "tablet")]:
        for hertz, label in [(300, "dog"), (2000, "doorbell")]:
            for n in range(6):
                beeps = tone(hertz, 0.5) * (tone(4, 0.5) > 0) + chance.normal(0, 0.02, 8000)
                write_wav(tmp_path / f"recordings/{domain}/{label}/{domain}{n}.wav", gain * beeps)


def test_the_steps_by_hand_from_recordings_to_a_report(installed, recordings, tmp_path):
    commands = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/steps.md").read_text(), re.S)
    assert not any("run.sh" in block for block in commands)
    done = shell("bash", "-ec", "\n".join(commands), cwd=tmp_path, env=installed)
    assert "tablet*" in done.stdout
    assert "| exp/rfn/test" in (tmp_path / "sounds/exp/report/report.md").read_text()
    assert (tmp_path / "sounds/exp/report/report.html").exists()


def test_the_tutorial_from_recordings_to_a_word_in_a_long_file(installed, real_data, tmp_path):
    corpora = {"FSDD": "corpora/fsdd", "LIBRISPEECH": "corpora/librispeech_test_clean"}
    env = installed | {name: str(real_data / path) for name, path in corpora.items()}
    page = (ROOT / "docs/tutorial.md").read_text()
    commands, code = (re.findall(rf"```{kind}\n(.*?)```", page, re.S) for kind in ("sh", "python"))
    shell("bash", "-ec", "\n".join(commands[:2]), cwd=tmp_path, env=env)
    (recipe := tmp_path / "digits").joinpath("long.py").write_text(code[0])
    done = shell("bash", "-ec", "\n".join(commands[2:]), cwd=recipe, env=env)

    assert (recipe / "exp/adapted/adaptation.json").exists()
    truth = {digit: float(at) for digit, at in re.findall(r"^(\d) at (\S+) s", done.stdout, re.M)}
    events = re.findall(r"^(\S+)\t\S+\t(\d)\t", done.stdout, re.M)
    hits = [abs(float(start) - truth.get(digit, -1)) < 0.3 for start, digit in events]
    assert hits.count(True) >= 2 and hits.count(False) <= 1  # a new voice differs between machines
    on_a_device = shell(sys.executable, "-c", code[1], cwd=recipe).stdout.split()
    assert len({*on_a_device} & truth.keys()) >= 2 and len(on_a_device) <= 5
