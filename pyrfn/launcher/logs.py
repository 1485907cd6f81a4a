"""Reading a job's log while it runs, and after."""

import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

ENDED = re.compile(r"# Ended \(code (\d+)\).*\n\Z")
PROGRESS_SECONDS = 20


def tail(log: Path) -> str:
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 4096, 0))
        return file.read().decode(errors="replace")


def last_output(log: Path) -> str:
    lines = [line for line in tail(log).splitlines() if line.strip() and not line.startswith("#")]
    return lines[-1] if lines else "(no output)"


def exit_code(log: Path) -> int | None:
    """None if the job has not ended, or was killed before it could say so."""
    ended = ENDED.search(tail(log))
    return int(ended[1]) if ended else None


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._shown = time.monotonic()

    def show(self, unfinished: int, running: Sequence[Path]) -> None:
        """Now and then, print the count and what two of the running jobs last wrote."""
        if time.monotonic() - self._shown > PROGRESS_SECONDS:
            self._shown = time.monotonic()
            for news in [last_output(log) for log in running[:2]] or ["waiting in the queue"]:
                done = self._total - unfinished
                print(f"[{done}/{self._total} jobs done] {news}", file=sys.stderr)
