"""Starting a run's processes with torchrun, and being one of them."""

import ctypes
import json
import logging
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import torch.distributed.run
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from pyrfn.errors import UserError
from pyrfn.training.team import Team

PR_SET_PDEATHSIG = 1


def start_team(module: str, size: int, cuda: bool, job: dict[str, Any]) -> None:
    """Run `python -m module` in so many processes on this machine. It must call `work_in_team`."""
    logging.getLogger("torch.distributed").setLevel(logging.CRITICAL)  # the cause is raised below
    with tempfile.TemporaryDirectory(prefix="pyrfn") as folder:
        Path(folder, "job").write_text(json.dumps({"parent": os.getpid(), "cuda": cuda, **job}))
        options = ["--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={size}"]
        try:
            torch.distributed.run.main([*options, f"--log-dir={folder}", "-m", module, folder])
        except SignalException as ending:
            sys.exit(128 + ending.sigval)
        except ChildFailedError as error:
            rank, failure = error.get_first_failure()
            file = Path(folder, "failure")
            cause = os.fsdecode(file.read_bytes()) if file.exists() else ""
            raise UserError(cause or f"process {rank} ended with {failure.exitcode}") from None


def work_in_team(work: Callable[[dict[str, Any], Team], None]) -> None:
    folder = Path(sys.argv[1])
    job = json.loads((folder / "job").read_text())
    # torchrun gives each its own session. Left behind, they would write to a run that is unlocked.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != job["parent"]:
        sys.exit(1)
    team = Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    try:
        if job["cuda"]:
            torch.cuda.set_device(team.rank)
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        torch.distributed.init_process_group("nccl" if job["cuda"] else "gloo")
        work(job, team)
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    except Exception as error:
        # The first to fail has the cause. The others only lose their connection to it.
        with suppress(FileExistsError), (folder / "failure").open("xb") as file:
            file.write(os.fsencode(str(error)))
            if not isinstance(error, UserError | OSError):
                traceback.print_exc()
        sys.exit(1)
