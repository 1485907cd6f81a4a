"""Spreading one user's jobs over a machine's GPUs, where no launcher assigns them."""

import fcntl
import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote


def claim_cards(names: Sequence[str], count: int) -> list[str]:
    """Take a seat on each of `count` cards, the emptiest first, until this process ends.

    A seat is a locked file, so the system frees it however the process ends.
    """
    folder = Path(tempfile.gettempdir(), f"pyrfn-gpus-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    chosen: list[str] = []
    seats = ((name, seat) for seat in itertools.count() for name in names)
    while len(chosen) < count:
        name, seat = next(seats)
        if name not in chosen and _take(folder / f"{quote(name, safe='')}.{seat}"):
            chosen.append(name)
    return chosen


def _take(seat: Path) -> bool:
    descriptor = os.open(seat, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    return True
