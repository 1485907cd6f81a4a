import os
import sys

import pytest
import torch

from pyrfn import cores
from pyrfn.config import RuntimeConfig
from pyrfn.errors import UserError
from pyrfn.experiment.graph import Graph
from pyrfn.launcher import local
from pyrfn.launcher.request import parse
from tests.helpers import plan_for, shell, trainer_for


@pytest.fixture
def machine(monkeypatch):
    """With eight cores and two cards, of which the fuller has 15,000 MB free."""
    monkeypatch.setattr(cores, "_allowed_by_system", lambda: 8)
    monkeypatch.setattr(local, "_nvidia_smi", lambda *_: "40000\n15000\n")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.delenv(cores.SHARE, raising=False)


def test_a_process_that_is_pinned_to_a_core_has_one():
    code = "from pyrfn.cores import usable_cores; print(usable_cores())"
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), sys.executable, "-c", code]
    assert shell(*pinned, env=os.environ | {cores.SHARE: "64"}).stdout == "1\n"


def test_numpy_keeps_to_a_commands_share():
    code = (
        "import pyrfn.cores, threadpoolctl; pyrfn.cores.limit_threads(); import numpy; "
        "print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()})"
    )
    unlimited = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    assert shell(sys.executable, "-c", code, env=unlimited | {cores.SHARE: "1"}).stdout == "{1}\n"


@pytest.mark.parametrize("share", ["0", "two", "-1"])
def test_a_wrong_share_is_named(monkeypatch, share):
    monkeypatch.setenv(cores.SHARE, share)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for reader in (cores.usable_cores, cores.limit_threads):
        with pytest.raises(UserError, match="PYRFN_CORES must be a whole number"):
            reader()


@pytest.mark.parametrize(
    ("options", "at_once", "each"),
    [
        ("--num-threads 6 --max-jobs-run 4 JOB=1:20", 4, 2),
        ("--num-threads 6 --max-jobs-run 4 JOB=1:1", 1, 6),
        ("--num-threads 1 --max-jobs-run 50 JOB=1:20", 8, 1),
        ("--num-threads 4 JOB=1:20", 2, 4),
        ("JOB=1:2", 2, 4),
        ("--num-threads 6 --gpu 1 JOB=1:20", 2, 4),
        ("--num-threads 6 --gpu 1 --gpu-mem 5000 JOB=1:20", 6, 1),
        ("--num-threads 6 --gpu 1 --gpu-mem 100 JOB=1:20", 8, 1),
        ("--num-threads 6 --gpu 1 --gpu-mem 16000 JOB=1:20", 2, 4),
        ("--num-threads 6 --gpu 1 --gpu-mem 100 --jobs-per-gpu 1 JOB=1:20", 2, 4),
    ],
)
@pytest.mark.usefixtures("machine")
def test_jobs_share_the_cores_and_the_cards(options, at_once, each):
    slots = local._slots(parse([*options.split(), "JOB.log", "true"], ""))
    assert [(one[cores.SHARE], one["OMP_NUM_THREADS"]) for one in slots] == [
        (str(each),) * 2
    ] * at_once


@pytest.mark.parametrize(
    ("settings", "share", "expected"),
    [
        ({"threads": 4}, 2, (2, 0)),
        ({"threads": 4}, 16, (4, 0)),
        ({"threads": 4, "processes": 2}, 4, (2, 0)),
        ({"threads": 4, "device": "cuda"}, 1, (1, 0)),
        ({"threads": 4, "device": "cuda"}, 4, (2, 2)),
        ({"threads": 4, "loader_workers": 3}, 2, (1, 3)),
    ],
)
def test_threads_and_workers_fit_a_jobs_share(settings, share, expected):
    fitted = RuntimeConfig(**settings).within(share)
    assert (fitted.threads, fitted.workers) == expected


def test_training_keeps_to_its_share(work, monkeypatch):
    monkeypatch.setenv(cores.SHARE, "1")
    trainer_for(work, method="rfn", set="runtime.threads=4")
    assert torch.get_num_threads() == 1


def test_only_a_local_launcher_is_told_a_runs_size(work):
    def options(batch, **more):
        plan = plan_for(work, ngpu=1, set=f"train.batch_size={batch}", **more)
        return Graph(plan).pipeline.launcher_options("untrained")

    small, large = (int(options(n, local=True).split("--gpu-mem")[1]) for n in (6, 60_000))
    assert small < 5000 and large > 20_000
    assert "--gpu-mem" not in options(6, local=False)
