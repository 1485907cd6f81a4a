"""`slurm.pl`: jobs as the tasks of one Slurm array."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pyrfn.cores import SHARE
from pyrfn.errors import UserError
from pyrfn.launcher.logs import exit_code, last_output, tail
from pyrfn.launcher.progress import Progress
from pyrfn.launcher.request import Launch, ShellJob
from pyrfn.launcher.slurm_config import sbatch_command

USAGE = """\
usage: slurm.pl [options] [JOB=1:N] LOG command...
  --config FILE      default conf/slurm.conf, which says what --mem, --gpu and others mean
  --max-jobs-run N   at most N at once
  --pick all|failed|incomplete"""
FIRST_POLL_SECONDS, LAST_POLL_SECONDS = 0.5, 15
LOG_DELAY_SECONDS = 10  # a network file system may show a log's end after its job has gone

# A task that Slurm has queued again adds to its log.
TASK = r"""#!/usr/bin/env bash
[[ ! -f path.sh ]] || . ./path.sh
case $SLURM_ARRAY_TASK_ID in
CASES
esac
{
  printf '# %s\n# Started at %s on %s\n#\n' "$command" "$(date)" "$HOSTNAME"
  SECONDS=0
  bash -c "$command" </dev/null
  code=$?
  [[ -z $(tail -c 1 -- "$log") ]] || echo
  echo "# Accounting: time=$SECONDS threads=${SLURM_CPUS_PER_TASK:-1}"
  echo "# Ended (code $code) at $(date), elapsed time $SECONDS seconds"
} >>"$log" 2>&1
exit "$code"
"""


def run(request: Launch) -> list[str]:
    """Returns a line for each job that failed."""
    jobs, options = request.jobs, dict(request.options)
    cap = f"%{request.number('--max-jobs-run', 1)}" if options.pop("--max-jobs-run", None) else ""
    command = sbatch_command(Path(options.pop("--config", "conf/slurm.conf")), options)
    if not jobs:
        return []
    script = _write_script(jobs, request.number("--num-threads", 0, least=0))
    # Slurm's own messages, such as that time ran out, go beside the script. A % is its to expand.
    output = f"{str(script.parent).replace('%', '%%')}/%a.log"
    name = Path(request.log_pattern).name.partition(".")[0]
    own = ["--parsable", f"--array=1-{len(jobs)}{cap}", f"--output={output}", "--open-mode=append"]
    submitted = _call(command[0], f"--job-name={name}", *command[1:], *own, str(script))
    if submitted.returncode:
        reason = " ".join(submitted.stderr.split())
        raise UserError(f"{reason}; the options were: {shlex.join(command[1:] + own[1:2])}")
    array = submitted.stdout.split()[-1].partition(";")[0]
    try:
        print(f"slurm.pl: {name} is job array {array}, of {len(jobs)}", file=sys.stderr)
        _wait(array, jobs)
    except BaseException:
        _call("scancel", array)
        raise
    return _failures(jobs, script.parent)


def _write_script(jobs: list[ShellJob], threads: int) -> Path:
    cases = []
    for task, job in enumerate(jobs, start=1):
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.unlink(missing_ok=True)
        limit = f"export OMP_NUM_THREADS={threads} {SHARE}={threads}; " if threads else ""
        log, command = shlex.quote(str(job.log.absolute())), shlex.quote(job.command)
        cases.append(f"  {task}) {limit}log={log} command={command} ;;")
    parent = jobs[0].log.parent.absolute() / "q"
    parent.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{jobs[0].log.stem}.", dir=parent))
    folder.chmod(parent.stat().st_mode)
    (folder / "task.sh").write_bytes(os.fsencode(TASK.replace("CASES", "\n".join(cases))))
    return folder / "task.sh"


def _wait(array: str, jobs: list[ShellJob]) -> None:
    """Until the queue holds none of the tasks. The logs cannot tell: a task may be run again."""
    progress, pause = Progress(len(jobs)), FIRST_POLL_SECONDS
    while True:
        time.sleep(pause)
        pause = min(1.1 * pause, LAST_POLL_SECONDS)
        queue = _call("squeue", "--noheader", "--all", "--array", "--format=%K %T", "-j", array)
        if "Invalid job id" in queue.stderr or not (queue.returncode or queue.stdout.strip()):
            return
        if queue.returncode:  # such as a controller that is restarting
            print(f"slurm.pl: {queue.stderr.strip()}; still waiting", file=sys.stderr)
            continue
        running = re.findall(r"^(\d+) RUNNING", queue.stdout, re.MULTILINE)
        progress.show(len(queue.stdout.splitlines()), [jobs[int(n) - 1].log for n in running])


def _failures(jobs: list[ShellJob], folder: Path) -> list[str]:
    deadline, failures = time.monotonic() + LOG_DELAY_SECONDS, []
    for task, job in enumerate(jobs, start=1):
        own = folder / f"{task}.log"
        while exit_code(job.log) is None and not tail(own) and time.monotonic() < deadline:
            time.sleep(0.5)
        if exit_code(job.log) != 0:
            slurm = f" [{last_output(own)}]" if tail(own).strip() else ""
            output = last_output(job.log) if job.log.exists() else f"never started; see {own}"
            failures.append(f"{job.log}: {output}{slurm}")
    return failures


def _call(*command: str) -> subprocess.CompletedProcess[str]:
    # A user's own defaults for squeue, such as a partition, would hide the tasks.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=environment
        )
    except FileNotFoundError:
        raise UserError(
            f"{command[0]} is not found; run on a machine with Slurm, or choose run.pl in cmd.sh"
        ) from None


def is_requeued() -> bool:
    """Whether Slurm has started this job again. It then goes on, and must not force a new start."""
    return os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
