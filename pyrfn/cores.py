"""The cores that this process may use, and keeping its threads to them."""

import os
from functools import cache

from pyrfn.errors import UserError

SHARE = "PYRFN_CORES"  # set by a launcher for each job, or by the user for a whole command


def usable_cores() -> int:
    """No more than the process's share, its affinity and its container's quota allow."""
    return min(_share() or _allowed_by_system(), _allowed_by_system())


def limit_threads() -> None:
    """Call it before NumPy and torch are imported, which read these variables once."""
    # A waiting thread spins for milliseconds by default. On a busy machine, that takes the core
    # from the very thread that it waits for.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # as a power of two, in cycles
    _share()  # a wrong one is refused before any work
    if "OMP_NUM_THREADS" not in os.environ:
        from threadpoolctl import threadpool_limits

        os.environ["OMP_NUM_THREADS"] = str(cores := usable_cores())
        threadpool_limits(cores)  # counting the cores has loaded NumPy


def _share() -> int | None:
    share = os.environ.get(SHARE)
    if share and (not share.isdecimal() or int(share) < 1):
        raise UserError(f"{SHARE} must be a whole number of at least 1, not '{share}'")
    return int(share) if share else None


@cache
def _allowed_by_system() -> int:
    from joblib import cpu_count  # imports NumPy

    return int(cpu_count())
