"""Detected events against reference ones: misses, and false alarms an hour, at any threshold."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from pyrfn.data.events import Event


@dataclass
class Spotting:
    """The scores of three kinds of detection, over any number of recordings.

    A hit overlaps a reference event of its class. A confusion overlaps only events of other
    classes. Any other detection is a false alarm, and so is a second one of the same event.
    """

    lowest: float  # no detection has a score below this
    events: int = 0
    hours: float = 0  # of the audio outside the reference events
    hits: list[float] = field(default_factory=list)
    confusions: list[float] = field(default_factory=list)
    false_alarms: list[float] = field(default_factory=list)

    def add(self, found: Sequence[Event], reference: Sequence[Event], seconds: float) -> None:
        """The best detection claims an event first, so no threshold changes the kind of another."""
        reference = sorted(reference)
        starts = [one.start for one in reference]
        reaches = list(accumulate((one.end for one in reference), max))
        claimed = set()
        for one in sorted(found, key=lambda one: -one.score):
            near = range(bisect_left(reaches, one.start), bisect_right(starts, one.end))
            touched = [n for n in near if reference[n].end >= one.start]
            alike = [n for n in touched if reference[n].label == one.label]
            if free := [n for n in alike if n not in claimed]:
                claimed.add(free[0])
                self.hits.append(one.score)
            else:
                (self.confusions if touched and not alike else self.false_alarms).append(one.score)
        earlier = zip(starts, reaches, [0.0, *reaches], strict=False)
        covered = sum(
            min(end, seconds) - min(max(start, last), seconds) for start, end, last in earlier
        )
        self.events += len(reference)
        self.hours += (seconds - covered) / 3600

    def at(self, threshold: float) -> dict[str, Any]:
        kinds = (self.hits, self.confusions, self.false_alarms)
        hits, confusions, alarms = (sum(score >= threshold for score in own) for own in kinds)
        return {
            "threshold": threshold,
            "found": hits,
            "miss_rate": 100 * (1 - hits / self.events),
            "confusions": confusions,
            "false_alarms": alarms,
            "false_alarms_per_hour": alarms / self.hours,
        }

    def threshold_for(self, per_hour: float) -> float:
        """Just above the best-scoring false alarm that must go. Scores have six decimals."""
        ranked, allowed = sorted(self.false_alarms, reverse=True), int(per_hour * self.hours)
        return self.lowest if allowed >= len(ranked) else round(ranked[allowed] + 1e-6, 6)

    def curve(self) -> dict[str, list[float]]:
        """At each threshold where either figure changes."""
        thresholds = np.unique([self.lowest, *self.hits, *self.false_alarms, 1 + 1e-6])
        hits, alarms = (
            len(own) - np.sort(own).searchsorted(thresholds)
            for own in (self.hits, self.false_alarms)
        )
        return {
            "threshold": thresholds.tolist(),
            "miss_rate": (100 * (1 - hits / self.events)).tolist(),
            "false_alarms_per_hour": (alarms / self.hours).tolist(),
        }
