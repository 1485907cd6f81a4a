"""Reading a job's log while it runs, and after."""

import re
from pathlib import Path

ENDED = re.compile(r"# Ended \(code (\d+)\).*\n\Z")
TAIL_BYTES = 4096


def tail(log: Path) -> str:
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        start = file.seek(max(log.stat().st_size - TAIL_BYTES, 0))
        text = file.read().decode(errors="replace")
    # The end of a long command's line would pass for the job's output.
    return text.partition("\n")[2] or text if start else text


def last_output(log: Path, otherwise: str = "(no output)") -> str:
    lines = [line for line in tail(log).splitlines() if line.strip() and not line.startswith("#")]
    return lines[-1] if lines else otherwise


def exit_code(log: Path) -> int | None:
    """None if the job has not ended, or was killed before it could say so."""
    ended = ENDED.search(tail(log))
    return int(ended[1]) if ended else None
