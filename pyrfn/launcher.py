"""Runs jobs on this machine, with the command line and the logs of Kaldi's run.pl."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pyrfn.errors import UserError

USAGE = """\
usage: run.pl [options] [JOB=1:N] LOG command...
  --max-jobs-run N   at most N at once (default: the cores, divided by --num-threads)
  --gpu N            give each job N of the visible GPUs to itself
  --pick all|failed|incomplete
Other options with a value, such as --mem 4G, are accepted and ignored."""
JOB_RANGE = re.compile(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?")
ENDED = re.compile(r"# Ended \(code (\d+)")
MAX_JOBS = 100_000
PROGRESS_SECONDS = 20
FAILURES_SHOWN = 5


class Job(NamedTuple):
    command: str
    log: Path


@dataclass
class Request:
    jobs: list[Job] = field(default_factory=list)
    log_pattern: str = ""
    options: dict[str, str] = field(default_factory=dict)

    def number(self, option: str, default: int, least: int = 1) -> int:
        value = self.options.get(option, str(default))
        if not value.isdecimal() or int(value) < least:
            raise UserError(f"{option} takes a whole number of at least {least}, not '{value}'")
        return int(value)


def parse(arguments: list[str]) -> Request:
    words, request = deque(arguments), Request()
    name, numbers = "", range(1, 2)
    while len(words) > 1:
        if words[0] == "-V":  # GridEngine's one flag without a value
            words.popleft()
        elif words[0].startswith("-"):
            option = words.popleft()
            request.options["--max-jobs-run" if option == "-tc" else option] = words.popleft()
            if option == "-pe" and words:  # as in "-pe smp 4"
                words.popleft()
        elif not name and (match := JOB_RANGE.fullmatch(words[0])):
            name, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
            if not 1 <= numbers.start < numbers.stop <= numbers.start + MAX_JOBS:
                raise UserError(
                    f"{words[0]}: a range starts at 1 or more, and holds 1 to {MAX_JOBS}"
                )
            words.popleft()
        else:
            break
    if len(words) < 2:
        raise UserError(USAGE)
    log, command = words.popleft(), " ".join(map(_requoted, words))
    if len(numbers) > 1 and name not in log:
        raise UserError(f"{log}: several jobs cannot share one log; put {name} in its name")

    def filled(text: str, value: object) -> str:
        return text.replace(name, str(value)) if name else text

    request.jobs = [Job(filled(command, n), Path(filled(log, n))) for n in numbers]
    request.log_pattern = filled(log, "*")
    return request


def run(request: Request) -> int:
    """Run the jobs to their end. Returns the exit status: 1 if any failed."""
    waiting = deque(_picked(request))
    total, free = len(waiting), _slots(request)
    running: list[_Running] = []
    failed: list[Job] = []
    reported = time.monotonic()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        while waiting or running:
            while waiting and free:
                running.append(_Running(waiting.popleft(), free.pop()))
            time.sleep(0.02)
            for ended in [one for one in running if one.process.poll() is not None]:
                running.remove(ended)
                free.append(ended.environment)
                if ended.finish():
                    failed.append(ended.job)
            if time.monotonic() - reported > PROGRESS_SECONDS:
                reported, done = time.monotonic(), total - len(waiting) - len(running)
                for one in running[:2]:
                    print(
                        f"[{done}/{total} jobs done] {_last_output(one.job.log)}", file=sys.stderr
                    )
    finally:
        for one in running:
            one.stop()
    for job in failed[:FAILURES_SHOWN]:
        print(f"{job.log}: {_last_output(job.log)}", file=sys.stderr)
    if failed:
        print(
            f"run.pl: {len(failed)} / {total} failed, log is in {request.log_pattern}",
            file=sys.stderr,
        )
    return int(bool(failed))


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
        unfinished_line = "" if _tail(self.job.log).endswith("\n") else "\n"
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


def _requoted(word: str) -> str:
    """As in Kaldi, a word with blanks stays one word, and bash reads any other: `\\|` pipes."""
    if word and len(word.split()) == 1 and word == word.strip():
        return word
    return shlex.quote(word) if '"' in word else f'"{word}"'


def _picked(request: Request) -> list[Job]:
    pick = request.options.get("--pick", "all")
    if pick not in ("all", "failed", "incomplete"):
        raise UserError(f"--pick takes all, failed or incomplete, not '{pick}'")

    def wanted(job: Job) -> bool:
        codes = ENDED.findall(_tail(job.log)) if job.log.exists() else []
        return pick == "all" or not codes or (pick == "failed" and codes[-1] != "0")

    return list(filter(wanted, request.jobs))


def _slots(request: Request) -> list[dict[str, str]]:
    """The environment of each place where a job can run."""
    threads, gpus = request.number("--num-threads", 1), request.number("--gpu", 0, least=0)
    environment = {"OMP_NUM_THREADS": str(threads)} if "--num-threads" in request.options else {}
    if not gpus:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        most = request.number("--max-jobs-run", max(cores // threads, 1))
        return [environment] * min(most, len(request.jobs))
    cards = _visible_gpus()
    if len(cards) < gpus:
        raise UserError(f"--gpu {gpus}: this machine shows {len(cards)} GPUs")
    shares = [cards[start : start + gpus] for start in range(0, len(cards) - gpus + 1, gpus)]
    slots = [environment | {"CUDA_VISIBLE_DEVICES": ",".join(share)} for share in shares]
    return slots[: request.number("--max-jobs-run", len(slots))]


def _visible_gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return visible.replace(",", " ").split()
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    except FileNotFoundError:
        return []
    return re.findall(r"^GPU (\d+)", listing, re.MULTILINE)


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4096, 0))
        return file.read().decode(errors="replace")


def _last_output(log: Path) -> str:
    lines = [line for line in _tail(log).splitlines() if line.strip() and not line.startswith("#")]
    return lines[-1] if lines else "(no output)"
