"""`run.pl`: jobs on this machine."""

import os
import re
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress

from pyrfn.errors import UserError
from pyrfn.launcher.logs import last_output, tail
from pyrfn.launcher.progress import Progress
from pyrfn.launcher.request import Job, Request

USAGE = """\
usage: run.pl [options] [JOB=1:N] LOG command...
  --max-jobs-run N   at most N at once (default: the cores, divided by --num-threads)
  --gpu N            give each job N of the visible GPUs
  --jobs-per-gpu N   let N jobs share them (default 1)
  --pick all|failed|incomplete
Other options with a value, such as --mem 4G, are accepted and ignored."""


def run(request: Request) -> list[str]:
    """Returns a line for each job that failed."""
    waiting, free, progress = deque(request.jobs), _slots(request), Progress(len(request.jobs))
    running: list[_Running] = []
    failures = []
    try:
        while waiting or running:
            while waiting and free:
                running.append(_Running(waiting.popleft(), free.popleft()))
            progress.show(len(waiting) + len(running), [one.job.log for one in running])
            time.sleep(0.02)
            for ended in [one for one in running if one.process.poll() is not None]:
                running.remove(ended)
                free.append(ended.environment)
                if ended.finish():
                    failures.append(f"{ended.job.log}: {last_output(ended.job.log)}")
    finally:
        for one in running:
            one.stop()
    return failures


class _Running:
    def __init__(self, job: Job, environment: dict[str, str]) -> None:
        self.job = job
        self.environment = environment
        self.started = time.monotonic()
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.write_bytes(os.fsencode(f"# {job.command}\n# Started at {time.ctime()}\n#\n"))
        with job.log.open("ab") as log:
            # In the launcher's own process group, so that killing the recipe kills its jobs.
            self.process = subprocess.Popen(
                ["bash", "-c", job.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | environment,
            )

    def finish(self) -> int:
        status = self.process.wait()
        code = status if status >= 0 else 128 - status
        seconds = round(time.monotonic() - self.started)
        unfinished_line = "" if tail(self.job.log).endswith("\n") else "\n"
        with self.job.log.open("a") as log:
            log.write(
                f"{unfinished_line}# Accounting: time={seconds} threads=1\n"
                f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds\n"
            )
        return code

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=10)
        self.process.kill()
        self.finish()


def _slots(request: Request) -> deque[dict[str, str]]:
    """The environment of each place where a job can run."""
    threads, gpus = request.number("--num-threads", 1), request.number("--gpu", 0, least=0)
    environment = {"OMP_NUM_THREADS": str(threads)} if "--num-threads" in request.options else {}
    if gpus:
        cards = _visible_gpus()
        if len(cards) < gpus:
            raise UserError(f"--gpu {gpus}: this machine shows {len(cards)} GPUs")
        shares = [cards[start : start + gpus] for start in range(0, len(cards) - gpus + 1, gpus)]
        places = [environment | {"CUDA_VISIBLE_DEVICES": ",".join(share)} for share in shares]
        room = len(places) * request.number("--jobs-per-gpu", 1)
        most = min(request.number("--max-jobs-run", room), room)
    else:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        places, most = [environment], request.number("--max-jobs-run", max(cores // threads, 1))
    return deque(places[n % len(places)] for n in range(min(most, len(request.jobs))))


def _visible_gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return visible.replace(",", " ").split()
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    except FileNotFoundError:
        return []
    return re.findall(r"^GPU (\d+)", listing, re.MULTILINE)
