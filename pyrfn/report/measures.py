"""How a report speaks of each task's metric."""

from typing import NamedTuple


class Measure(NamedTuple):
    noun: str  # as inside a sentence
    heading: str
    companion: str  # the key in results.json of a second figure, given beside it
    companion_heading: str
    units: str  # what the interval of a difference is over, besides the seeds
    axis_top: float | None  # None fits the axis to the figures


MEASURES = {
    "accuracy": Measure("accuracy", "Accuracy", "log_loss", "Log loss", "recordings", 100),
    "eer": Measure("EER", "EER", "min_dcf", "minDCF", "speakers", None),
}
