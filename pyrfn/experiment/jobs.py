"""A job is one call of a step. One rule says which are ready."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pyrfn.experiment.cells import Cell
from pyrfn.runs import Run

# The lists that `for_each` takes, each with the stage in which run.sh works through it.
STAGES = {
    "features": 2,
    "trials": 3,
    "untrained": 3,
    "twins": 4,
    "unscored": 4,
    "untested": 4,
    "unadapted": 4,
    "adapted_untested": 4,
    "unanalysed": 6,
}

Columns = Mapping[str, object]


@dataclass(frozen=True, eq=False)
class Job:
    step: str  # the list that it is in while it is ready
    columns: Columns  # of its line there
    folder: Path  # that it writes
    is_done: bool
    needs: Sequence["Job"] = ()

    @property
    def is_ready(self) -> bool:
        return not self.is_done and all(one.is_done for one in self.needs)


class PlannedRun(NamedTuple):
    """A cell with a seed, in its folder."""

    cell: Cell
    run: Run
    jobs: Sequence[Job]  # that lead to its result, in order
    backbone: str  # as the report calls it
    peers: object  # equal for the rows that share a baseline

    @property
    def is_tested(self) -> bool:
        return any(job.is_done for job in self.jobs if job.step in ("untested", "adapted_untested"))


def made_at(path: Path) -> int:
    """In nanoseconds, or 0 for a file that is not there."""
    return path.stat().st_mtime_ns if path.exists() else 0
