"""`run.pl`: jobs on this machine."""

import os
import re
import subprocess
import time
from collections import deque
from contextlib import suppress

from pyrfn.cores import SHARE, usable_cores
from pyrfn.errors import UserError
from pyrfn.launcher.logs import last_output, tail
from pyrfn.launcher.progress import Progress
from pyrfn.launcher.request import Launch, ShellJob

USAGE = """\
usage: run.pl [options] [JOB=1:N] LOG command...
  --max-jobs-run N   at most N at once (default: the cores, divided by --num-threads)
  --num-threads N    give each job N cores, or its share if there are too few
  --gpu N            give each job N of the visible GPUs
  --gpu-mem MB       let up to four jobs of this size share a card
  --jobs-per-gpu N   let N jobs share a card, whatever their size
  --pick all|failed|incomplete
Other options with a value, such as --mem 4G, are accepted and ignored."""
MOST_ON_A_CARD = 4


def run(request: Launch) -> list[str]:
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
    def __init__(self, job: ShellJob, environment: dict[str, str]) -> None:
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


def _slots(request: Launch) -> deque[dict[str, str]]:
    """The environment of each place where a job can run."""
    threads, gpus = request.number("--num-threads", 1), request.number("--gpu", 0, least=0)
    cores = usable_cores()
    if gpus:
        cards = _visible_gpus()
        if len(cards) < gpus:
            raise UserError(f"--gpu {gpus}: this machine shows {len(cards)} GPUs")
        shares = [cards[start : start + gpus] for start in range(0, len(cards) - gpus + 1, gpus)]
        places = [{"CUDA_VISIBLE_DEVICES": ",".join(share)} for share in shares]
        fitting = min(_fitting_on_a_card(request), max(cores // len(places), 1))
        room = len(places) * request.number("--jobs-per-gpu", fitting)
        most = min(request.number("--max-jobs-run", room), room)
    else:
        places, most = [{}], min(request.number("--max-jobs-run", max(cores // threads, 1)), cores)
    at_once = min(most, len(request.jobs))
    share = max(cores // max(at_once, 1), 1)
    if "--num-threads" in request.options:
        share = min(share, threads)
    limits = {SHARE: str(share), "OMP_NUM_THREADS": str(share)}
    return deque(places[n % len(places)] | limits for n in range(at_once))


def _fitting_on_a_card(request: Launch) -> int:
    """Going by the card with the least free memory."""
    if not (needed := request.number("--gpu-mem", 0, least=0)):
        return 1
    chosen = [f"--id={','.join(_visible_gpus())}", "--format=csv,noheader,nounits"]
    free = re.findall(r"^\d+$", _nvidia_smi("--query-gpu=memory.free", *chosen), re.MULTILINE)
    return min(max(min(map(int, free), default=0) // needed, 1), MOST_ON_A_CARD)


def _visible_gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return visible.replace(",", " ").split()
    return re.findall(r"^GPU (\d+)", _nvidia_smi("-L"), re.MULTILINE)


def _nvidia_smi(*options: str) -> str:
    try:
        return subprocess.run(["nvidia-smi", *options], capture_output=True, text=True).stdout
    except FileNotFoundError:
        return ""
