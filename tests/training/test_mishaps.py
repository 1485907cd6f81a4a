"""A full disk, a second command, and a step that would stall a GPU."""

import resource
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file

from pyrfn.model.methods.registry import METHODS
from pyrfn.training import loop
from tests.helpers import PYRFN, call, first_batch, queued_training, trainer_for


def test_a_write_that_runs_out_of_room_leaves_the_last_checkpoint_whole(work, monkeypatch):
    words, run = queued_training(work, method="rfn", epochs="3")
    epoch = loop.Trainer.epoch

    def only_the_first(self, number):
        if number:
            raise RuntimeError("cut off")
        return epoch(self, number)

    monkeypatch.setattr(loop.Trainer, "epoch", only_the_first)
    with pytest.raises(RuntimeError, match="cut off"):
        call(*words)
    saved, command = run.checkpoint.read_bytes(), [*PYRFN, *words]

    def limit():  # the kernel then refuses a write halfway, as on a full disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(saved) // 2,) * 2)

    full = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert full.returncode == 1 and "Traceback" not in full.stderr
    assert f"{run.checkpoint}: File too large" in full.stderr
    assert run.checkpoint.read_bytes() == saved and not list(run.path.glob("*.tmp"))
    subprocess.run(command, check=True)
    assert run.log.read_text().count("resuming after epoch 1") == 2 and run.model.exists()


@pytest.mark.slow
def test_two_commands_on_a_fresh_folder_share_one_training(egs):
    command = ["./run.sh", "--ngpu", "0", "--method", "rfn", "--epochs", "2"]
    with subprocess.Popen([*command, "--nj", "1"], cwd=egs / "asc") as first:
        time.sleep(0.2)
        assert subprocess.run([*command, "--nj", "2"], cwd=egs / "asc").returncode == 0
    assert first.returncode == 0
    (run,) = egs.glob("asc/exp/demo/*/seed0")
    assert (run / "train.log").read_text().count("epoch 2/2") == 1
    assert all(
        weights.isfinite().all() for weights in load_file(run / "model.safetensors").values()
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("method", METHODS)
def test_a_step_never_waits_for_the_gpu(work, method):
    trainer = trainer_for(work, method=method, ngpu=1)
    trainer.step(first_batch(trainer), 0.01)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.step(first_batch(trainer), 0.01)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
