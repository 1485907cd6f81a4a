"""Job launchers with the command line and the logs of Kaldi's `run.pl` and `slurm.pl`."""

import signal
import sys

from pyrfn.launcher import local, slurm
from pyrfn.launcher.request import parse

LAUNCHERS = {"run.pl": local, "slurm.pl": slurm}
FAILURES_SHOWN = 5


def launch(name: str, arguments: list[str]) -> int:
    """Run the jobs to their end. Returns the exit status: 1 if any failed."""
    launcher = LAUNCHERS[name]
    request = parse(arguments, launcher.USAGE)
    for ending in (signal.SIGTERM, signal.SIGHUP):  # as exceptions, they stop the jobs too
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    failures = launcher.run(request)
    for failure in failures[:FAILURES_SHOWN]:
        print(failure, file=sys.stderr)
    if failures:
        count = f"{len(failures)} / {len(request.jobs)}"
        print(f"{name}: {count} failed, log is in {request.log_pattern}", file=sys.stderr)
    return int(bool(failures))
