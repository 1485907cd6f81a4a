"""Two real processes under torchrun, over gloo."""

import json
import os
import signal
import subprocess

import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from pyrfn.data.batches import BatchOrder
from pyrfn.errors import UserError
from pyrfn.training.team import Team
from tests.cluster import wait_until
from tests.helpers import PYRFN, ROOT, pyrfn, queued_training, run_stages, tiny_encoder

TWO = "runtime.processes=2"
# Twelve clips in batches of 7 and 5, so the shares are unequal. Nothing is drawn at random.
EXACT = "train.batch_size=7 augment.shift_seconds=0 backbone_options.dropout=0"
EXACT += " train.precision=float32"
SPY = '''
import json, os
from pyrfn import Method
from pyrfn.model.methods.crossgrad import CrossGrad

def widen(network):
    """In float32, a rounding that tips one ReLU soon grows."""
    for entry in (network.double(), network.site(0)):
        entry.register_forward_pre_hook(lambda _, inputs: inputs[0].double())

class Double(Method):
    def fit(self, backbone, data):
        widen(backbone)

class DoubleCrossGrad(CrossGrad):
    def fit(self, backbone, data):
        widen(backbone), widen(self._domain_network)

class Spy(Method):
    def loss(self, backbone, batch, criterion):
        with open(os.environ["SEEN"] + os.environ["RANK"], "a") as file:
            print(json.dumps(batch.inputs.sum((1, 2, 3)).tolist()), file=file)
        return super().loss(backbone, batch, criterion)
'''


@pytest.fixture
def spy(work, monkeypatch):
    (work / "spy.py").write_text(SPY)
    monkeypatch.syspath_prepend(work)
    monkeypatch.setenv("PYTHONPATH", f"{work}:{ROOT}")
    monkeypatch.setenv("SEEN", str(work / "seen"))


@pytest.mark.parametrize(
    "method", ["rfn+bin+group_dro+spy:Double", "swad+coral+spy:Double", "spy:DoubleCrossGrad"]
)
@pytest.mark.slow
def test_two_processes_train_and_test_as_one_does(work, spy, method):
    options = {"method": method, "epochs": "2"}
    _, [run] = run_stages(work, set=EXACT, **options)
    alone, results = load_file(run.model), json.loads(run.results.read_text())
    alone = {name: tensor.clone() for name, tensor in alone.items()}
    _, [again] = run_stages(work, set=f"{EXACT} {TWO}", force=True, **options)
    assert again == run and "2 processes share each batch of 7" in run.log.read_text()
    assert_close(load_file(run.model), alone, rtol=1e-4, atol=1e-5)
    shared = json.loads(run.results.read_text())
    assert shared["domains"] == results["domains"]
    assert shared["log_loss"]["overall"] == pytest.approx(results["log_loss"]["overall"], abs=1e-3)


@pytest.mark.slow
def test_two_processes_unfreeze_an_encoder_as_one_does(work):
    tiny_encoder(work / "encoder")
    exact = EXACT.replace(
        "backbone_options.dropout=0", "fine_tune={epochs: 1, learning_rate: 0.01}"
    )
    options = {"backbone": str(work / "encoder"), "method": "vanilla"}
    _, [run] = run_stages(work, set=exact, **options)
    alone = {name: tensor.clone() for name, tensor in load_file(run.model).items()}
    run_stages(work, set=f"{exact} {TWO}", force=True, **options)
    assert_close(load_file(run.model), alone, rtol=1e-2, atol=1e-3)


@pytest.mark.slow
def test_each_utterance_is_seen_once_an_epoch_in_batches_of_the_stated_size(work, spy):
    run_stages(work, method="spy:Spy", set=f"{EXACT} {TWO}")
    shares = [map(json.loads, (work / f"seen{n}").read_text().splitlines()) for n in (0, 1)]
    batches = [first + second for first, second in zip(*shares, strict=True)]
    assert list(map(len, batches)) == [7, 5, 7, 5]
    assert len(set(batches[0] + batches[1])) == 12
    assert sorted(batches[0] + batches[1]) == sorted(batches[2] + batches[3])


@pytest.mark.slow
def test_a_kill_leaves_no_process_and_the_run_resumes_to_identical_weights(work):
    options = {"method": "rfn+mixup", "epochs": "12", "set": TWO}
    words, run = queued_training(work, **options)
    with subprocess.Popen([*PYRFN, *words]) as job:
        wait_until(lambda: job.poll() is not None or run.checkpoint.exists())
        workers = psutil.Process(job.pid).children()
        os.kill(job.pid, signal.SIGKILL)
    assert len(workers) == 2
    wait_until(lambda: all(map(has_ended, workers)), 10)
    assert not run.model.exists()
    pyrfn(*words)
    assert "resuming after epoch" in run.log.read_text()
    resumed = {name: tensor.clone() for name, tensor in load_file(run.model).items()}
    run_stages(work, force=True, **options)
    assert_close(load_file(run.model), resumed, rtol=0, atol=0)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_workers_failure_is_one_clear_error(work, capfd):
    with pytest.raises(UserError, match=r"lower train\.learning_rate"):
        run_stages(work, method="vanilla", set=f"train.learning_rate=1e30 {TWO}")
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize("size", [1, 3, 8])
def test_shares_make_up_the_batch(size):
    request, teams = BatchOrder(list(range(11)), 0), [Team(rank, size) for rank in range(size)]
    assert sorted(n for team in teams for n in team.share(request).indices) == request.indices
    assert sum(team.share(request).share for team in teams) == pytest.approx(1)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_two_gpus(work):
    _, [run] = run_stages(work, method="rfn", ngpu=2)
    assert "2 processes share" in run.log.read_text() and run.results.exists()
