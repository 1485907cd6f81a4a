"""Telling the terminal what the running jobs have last written."""

import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from pyrfn.launcher.logs import last_output

# The pause is a tenth of the time so far, so that a week's jobs do not flood the terminal.
SHORTEST_PAUSE, LONGEST_PAUSE = 10, 600
JOBS_SHOWN = 16
EPOCH_DETAILS = re.compile(r", rate \S+, compute \S+ s, data wait \S+ s")


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._started = self._shown = time.monotonic()
        self._said: dict[Path | None, str] = {}

    def show(self, unfinished: int, running: Sequence[Path]) -> None:
        """Now and then, print each job's last line if it is new: its epoch, loss and time left."""
        now = time.monotonic()
        if now - self._shown < min(max((now - self._started) / 10, SHORTEST_PAUSE), LONGEST_PAUSE):
            return
        self._shown = now
        latest: dict[Path | None, str] = {
            log: EPOCH_DETAILS.sub("", last_output(log, "")) for log in running[:JOBS_SHOWN]
        } or {None: "waiting in the queue"}
        count = f" ({self._total - unfinished} of {self._total} jobs done)" * (self._total > 1)
        for log, line in latest.items():
            if line and line != self._said.get(log):
                print(line + count, file=sys.stderr)
        self._said = latest
