"""What the first release wrote and copied, under today's code. The release comes from git."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from pyrfn import Predictor
from pyrfn.data.store import Store
from pyrfn.identity import read_experiment
from pyrfn.scoring import Plda, RNorm, Scores, Trials, score
from pyrfn.training import start
from tests.helpers import (
    PYRFN,
    correlated_scores,
    plan_for,
    pyrfn,
    run_stages,
    shell,
    speaker_embeddings,
)
from tests.released.checkout import checked_out

RELEASE = "41d6360"
MINE = """\
from torch import nn
from pyrfn import Method

class Centre(Method):
    def attach(self, backbone, layout):
        backbone.site(0).append(nn.Tanh())
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    environment = checked_out(RELEASE, folder)
    (folder / "mine.py").write_text(MINE)
    return folder, environment


def run(recipe, *options, **how):
    return shell("./run.sh", "--ngpu", "0", "--nj", "1", *options, cwd=recipe, **how)


def test_stored_files_open_and_its_work_folder_resumes(release, tmp_path, monkeypatch):
    work = tmp_path
    script = Path(__file__).with_name("write_with_release.py")
    shell(sys.executable, script, work, cwd=release[0], env=release[1])
    shutil.rmtree(work / "plan")  # that release's lists, where run_stages puts a link
    (work / "mine.py").write_text(MINE)
    monkeypatch.syspath_prepend(work)
    monkeypatch.delitem(sys.modules, "mine", raising=False)

    plan = plan_for(work, method="rfn")
    assert all(Store.is_current(one) for own in plan.stores().values() for one in own)
    # A setting that the release lacked must be listed in ADDED_SETTINGS.
    stored = read_experiment(work / "exp/tiny/bcresnet1_rfn")["config"]
    assert stored == plan.cells[0].config.experiment()
    with monkeypatch.context() as patched:
        patched.setattr(start, "train", lambda *_: pytest.fail("trained again"))
        _, [rfn, mine] = run_stages(work, method="rfn mine:Centre")
    del sys.modules["mine"]
    assert mine.path.parent.name == "bcresnet1_Centre" and "code" in read_experiment(
        mine.path.parent
    )
    first = json.loads(rfn.predictions.read_text().splitlines()[0])
    found = Predictor(rfn.path).predict(work / f"data/tiny/audio/{first['utterance']}.wav")
    assert found.log_probabilities == pytest.approx(first["log_probabilities"], abs=1e-4)

    _, [resumed, _] = run_stages(work, method="ln", epochs="3", seeds="0 1")
    assert "resuming after epoch 2" in resumed.log.read_text()
    assert "ln" in pyrfn("step", "report", work / "out", resumed.path.parent).stdout

    trial, plda = Trials.of([("s00-0", "s00-1", True)]), Plda.load(work / "plda.safetensors")
    probes = correlated_scores("test", list(range(8)), seed=1)[0]
    for name, scores in [
        ("plda", score(trial, speaker_embeddings(12, 5)[0], plda)),
        ("rnorm", RNorm.load(work / "rnorm.safetensors").transform(probes)),
    ]:
        expected = Scores.read(work / f"{name}.scores").values
        np.testing.assert_allclose(scores.values, expected, atol=1e-4)


@pytest.mark.parametrize("commit", [RELEASE, "c762bfa"])
def test_a_copied_recipe_is_told_how_to_move_on_and_keeps_its_work(tmp_path, commit):
    release = checked_out(commit, tmp_path / "release")
    shell(*PYRFN, "new-recipe", "rnorm", recipe := tmp_path / "mine", cwd=tmp_path, env=release)
    options = ["--stage", "2", "--epochs", "1", "--method", "none"]
    run(recipe, *options, env=release)
    results = recipe / "exp/demo/gmm_ubm_none/seed0/results.json"
    written, eer = results.stat().st_mtime_ns, json.loads(results.read_text())["overall"]

    [advice] = re.findall("'(mkdir.*)'", run(recipe, *options, status=1).stderr)
    shell("bash", "-ec", advice.replace("TASK", "rnorm"), cwd=recipe)
    again = run(recipe, *options)
    assert "iteration" not in again.stderr and f"{eer:.1f}" in again.stdout
    assert results.stat().st_mtime_ns == written
