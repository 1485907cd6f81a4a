"""slurm.pl against a real Slurm, which these tests start."""

import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file

from tests.cluster import DAEMONS, running_slurm, wait_until
from tests.helpers import ROOT, shell

SLURM_PL = [ROOT / "utils/slurm.pl", "--config", ROOT / "egs/asc/conf/slurm.conf"]


@pytest.fixture(scope="module")
def slurm():
    if not all(shutil.which(name, path=DAEMONS) for name in ("slurmctld", "slurmd", "munged")):
        pytest.skip("needs the packages slurmctld, slurmd, slurm-client and munge")
    # Not under tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, running_slurm(Path(folder)) as environment:
        yield environment


def queued(slurm):
    return shell("squeue", "--noheader", "--array", "--format=%T", env=slurm).stdout.split()


@pytest.mark.slow
def test_an_array_leaves_kaldis_logs_and_failures_name_theirs(slurm, tmp_path):
    folder = tmp_path / "100%a $(x) 'folder'"
    folder.mkdir()
    options = [
        "--num-threads",
        "2",
        "--max-jobs-run",
        "1",
        "--time",
        "5",
        "JOB=3:5",
        "log/a.JOB.log",
    ]
    command = ["echo", "job  JOB of $SLURM_ARRAY_TASK_COUNT", "|", "tr", "j", "J", ";", "((JOB-4))"]
    done = shell(*SLURM_PL, *options, *command, cwd=folder, env=slurm, status=1)
    assert done.stderr.splitlines()[-2:] == [
        "log/a.4.log: Job  4 of 3",
        "slurm.pl: 1 / 3 failed, log is in log/a.*.log",
    ]
    assert re.fullmatch(
        r"# echo .*\n# Started at .*\n#\nJob  5 of 3\n"
        r"# Accounting: time=\d+ threads=2\n# Ended \(code 0\) at .*\n",
        (folder / "log/a.5.log").read_text(),
    )
    shell(*SLURM_PL, "--pick", "failed", *options, "echo", "again", cwd=folder, env=slurm)
    assert [n for n in (3, 4, 5) if "again" in (folder / f"log/a.{n}.log").read_text()] == [4]


def test_a_job_that_slurm_ends_is_a_failure_with_its_reason(slurm, tmp_path):
    command = ["a.log", "scancel", "$SLURM_JOB_ID", ";", "sleep", "100"]
    done = shell(*SLURM_PL, *command, cwd=tmp_path, env=slurm, status=1)
    assert re.search(r"a\.log: .*CANCELLED", done.stderr)


def test_a_refused_submission_gives_slurms_reason(slurm, tmp_path):
    done = shell(*SLURM_PL, "--gpu", "1", "a.log", "true", cwd=tmp_path, env=slurm, status=1)
    assert "Invalid generic resource" in done.stderr and "--gres gpu:1" in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_running_and_waiting_jobs(slurm, tmp_path, ending):
    command = [*SLURM_PL, "JOB=1:4", "JOB.log", "sleep", "1000"]
    # A shell's background job, as a CI step may be, inherits an ignored SIGINT.
    with subprocess.Popen(["env", "--default-signal", *command], cwd=tmp_path, env=slurm) as job:
        wait_until((tmp_path / "1.log").exists)
        assert "PENDING" in queued(slurm)
        job.send_signal(ending)
    assert job.returncode == 128 + ending
    wait_until(lambda: not queued(slurm))


@pytest.mark.slow
def test_a_table_runs_from_cmd_sh_alone_and_survives_pre_emption(slurm, egs):
    recipe = egs / "asc"
    local = (recipe / "cmd.sh").read_text()
    (recipe / "cmd.sh").write_text(local.replace('="run.pl"', '="slurm.pl --mem 2G"'))
    (recipe / "mine.yaml").write_text("title: Mine\nrows: [{method: rfn}, {method: ln}]")
    command = ["./run.sh", "--ngpu", "0", "--nj", "1", "--table", "mine.yaml", "--epochs", "5"]
    run = recipe / "exp/demo/bcresnet1_rfn/seed0"
    with subprocess.Popen(command, cwd=recipe, env=slurm, stderr=subprocess.PIPE, text=True) as job:
        wait_until(lambda: job.poll() is not None or (run / "checkpoint.safetensors").exists(), 300)
        for process in psutil.process_iter(["cwd", "cmdline"]):
            words = process.info["cmdline"] or []
            if process.info["cwd"] == str(recipe) and words[2:3] == ["train"]:
                process.suspend()  # so that it cannot finish first; Slurm wakes it to end it
        urgent = ["--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true"]
        shell("sbatch", *urgent, cwd=recipe, env=slurm)
        messages = job.communicate()[1]
    assert job.returncode == 0, messages
    assert re.search(r"train is job array \d+, of 2", messages)
    assert "resuming after epoch" in (run / "train.log").read_text()
    assert len(list(recipe.glob("exp/demo/*/seed0/results.json"))) == 2

    resumed = load_file(shutil.copy(run / "model.safetensors", recipe))
    (recipe / "cmd.sh").write_text(local)
    again = ["--stage", "3", "--stop-stage", "3", "--method", "rfn", "--force", "true"]
    shell(*command, *again, cwd=recipe)
    whole = load_file(run / "model.safetensors")
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
