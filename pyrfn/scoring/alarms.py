"""Each class's threshold for a rate of false alarms, from its peaks on audio that lacks it."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from pyrfn.errors import UserError
from pyrfn.listener import MAJORITY
from pyrfn.settings import Settings

RATES = (0.01, 0.1, 0.5, 1, 2, 5, 10, 100)  # false alarms an hour, of each class
USUAL_RATE = 0.5
UNFITTED_THRESHOLD = 0.7
FEWEST_SECONDS = 60
TAIL = 10  # so many of the highest peaks give the slope for rarer ones
HIGHEST = 1 - 1e-12


class AlarmThresholds(Settings):
    hours: float  # of the audio that they were chosen on
    rates: list[float]
    thresholds: dict[str, list[float]]  # for each class, at each rate
    highest: dict[str, list[str]] = Field(default_factory=dict)  # where each scored best in it

    @model_validator(mode="after")
    def _has_one_for_each_rate(self) -> Self:
        if {len(own) for own in self.thresholds.values()} != {len(self.rates)} or not self.rates:
            raise ValueError("each class needs a threshold for each rate")
        return self

    @classmethod
    def fit(
        cls, peaks: Mapping[str, Sequence[float]], hours: float, highest: dict[str, list[str]]
    ) -> Self:
        counts = hours * np.array(RATES)
        thresholds = {label: _passed_by(counts, own).tolist() for label, own in peaks.items()}
        return cls(hours=hours, rates=list(RATES), thresholds=thresholds, highest=highest)

    def at(self, rate: float) -> dict[str, float]:
        from scipy.special import expit, logit  # slow to import

        if not self.rates[0] <= rate <= self.rates[-1]:
            raise UserError(f"give {self.rates[0]:g} to {self.rates[-1]:g} false alarms an hour")
        return {
            label: float(expit(np.interp(math.log(rate), np.log(self.rates), logit(own))))
            for label, own in self.thresholds.items()
        }

    def describe(self, rate: float) -> str:
        how = "extrapolated from" if is_extrapolated(rate, self.hours) else "chosen on"
        return (
            f"for {rate:g} false alarms an hour of each class, {how} {60 * self.hours:,.0f} "
            "minutes of negatives"
        )


def is_extrapolated(rate: float, hours: float) -> bool:
    return rate * hours < 1


def _passed_by(counts: np.ndarray, peaks: Sequence[float]) -> np.ndarray:
    """The probabilities that so many of the peaks should pass, but none below a majority.

    Among the highest few, counting is too noisy or impossible, so their log odds are taken to
    have an exponential tail.
    """
    from scipy.special import expit, logit

    if len(peaks) < 2:
        return np.full(len(counts), np.clip(max(peaks, default=0), MAJORITY, HIGHEST))
    ranked = np.sort(logit(np.clip(peaks, 1 - HIGHEST, HIGHEST)))[::-1]
    tail = min(TAIL, len(ranked) - 1)
    fitted = ranked[tail] + (ranked[:tail] - ranked[tail]).mean() * np.log(tail / counts)
    counted = np.interp(counts, np.arange(len(ranked)), ranked)
    return expit(np.where(counts < tail, fitted, counted)).clip(MAJORITY, HIGHEST)
