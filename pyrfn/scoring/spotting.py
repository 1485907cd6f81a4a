"""Detected events against reference ones: misses, and false alarms an hour, at any threshold."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from pyrfn.listener import Event

Threshold = float | dict[str, float]  # one for all classes, or one for each


def passes(event: Event, threshold: Threshold) -> bool:
    return event.score >= (threshold[event.label] if isinstance(threshold, dict) else threshold)


@dataclass
class Spotting:
    """Three kinds of detection, over any number of recordings.

    A hit overlaps a reference event of its class. A confusion overlaps only events of other
    classes. Any other detection is a false alarm, and so is a second one of the same event.
    """

    lowest: float  # no detection has a score below this
    events: int = 0
    hours: float = 0  # of the audio outside the reference events
    hits: list[Event] = field(default_factory=list)
    confusions: list[Event] = field(default_factory=list)
    false_alarms: list[Event] = field(default_factory=list)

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
                self.hits.append(one)
            else:
                (self.confusions if touched and not alike else self.false_alarms).append(one)
        earlier = zip(starts, reaches, [0.0, *reaches], strict=False)
        covered = sum(
            min(end, seconds) - min(max(start, last), seconds) for start, end, last in earlier
        )
        self.events += len(reference)
        self.hours += (seconds - covered) / 3600

    def at(self, threshold: Threshold) -> dict[str, Any]:
        kinds = (self.hits, self.confusions, self.false_alarms)
        hits, confusions, alarms = (sum(passes(one, threshold) for one in own) for own in kinds)
        return {
            "threshold": threshold,
            "found": hits,
            "miss_rate": 100 * (1 - hits / self.events),
            "confusions": confusions,
            "false_alarms": alarms,
            "false_alarms_per_hour": alarms / self.hours,
        }

    def threshold_for(self, per_hour: float) -> float:
        """Just above the best-scoring false alarm that must go, to six decimals."""
        ranked = sorted((one.score for one in self.false_alarms), reverse=True)
        if (allowed := int(per_hour * self.hours)) >= len(ranked):
            return self.lowest
        return round(round(ranked[allowed], 6) + 1e-6, 6)

    def curve(self) -> dict[str, list[float]]:
        """At each threshold where either figure changes."""
        scores = [np.sort([one.score for one in own]) for own in (self.hits, self.false_alarms)]
        thresholds = np.unique([self.lowest, *scores[0], *scores[1], 1 + 1e-6])
        hits, alarms = (len(own) - own.searchsorted(thresholds) for own in scores)
        return {
            "threshold": thresholds.tolist(),
            "miss_rate": (100 * (1 - hits / self.events)).tolist(),
            "false_alarms_per_hour": (alarms / self.hours).tolist(),
        }
