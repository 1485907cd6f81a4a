"""What a verification score means: the threshold for a rate of false accepts, and a probability."""

import math
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from pyrfn.errors import UserError
from pyrfn.files import read_record, write_record
from pyrfn.scoring.calibration import Calibration
from pyrfn.scoring.metrics import Detection
from pyrfn.settings import Layer, Settings

FORMAT_VERSION = 1
PERCENTS = (0.001, 0.01, 0.1, 0.3, 1, 2, 5, 10, 20, 50)
MOST_FITTED = 20_000  # scores of each kind


class Thresholds(Settings):
    """With one score and no percents, it is a plain threshold."""

    scores: list[float] = Field(min_length=1)
    percents: list[float] = Field(default_factory=list)  # of false accepts, at each score
    source: str
    log_odds: tuple[float, float] | None = None  # the weight of a score, and an offset
    bands: list[str] = Field(default_factory=list)  # of the audio, if the user chose that

    @classmethod
    def fit(cls, found: Detection, source: str) -> Self:
        others = found.nontargets[::-1]
        # A new stranger beats the k-th highest of n scores with a chance of k / (n + 1).
        ranks = sorted({max(math.floor(one / 100 * (len(others) + 1)), 1) for one in PERCENTS})
        return cls(
            scores=[float(np.nextafter(others[rank - 1], np.inf)) for rank in ranks],
            percents=[100 * rank / (len(others) + 1) for rank in ranks],
            source=source,
            log_odds=_log_odds(found),
        )

    def at(self, percent: float) -> tuple[float, str]:
        """The threshold, and where it comes from. Too few trials give the lowest rate they can."""
        if not self.percents:
            return self.scores[0], self.source
        reached = min(max(checked_percent(percent), self.percents[0]), self.percents[-1])
        threshold = np.interp(math.log(reached), np.log(self.percents), self.scores)
        return float(threshold), f"for {reached:.2g}% false accepts {self.source}"

    def probability(self, score: float) -> float | None:
        """Of one speaker, where that was as likely as two beforehand."""
        if not self.log_odds:
            return None
        return (1 + math.tanh((self.log_odds[0] * score + self.log_odds[1]) / 2)) / 2

    def save(self, path: Path) -> None:
        write_record(path, FORMAT_VERSION, self.model_dump())

    @classmethod
    def load(cls, path: Path) -> Self:
        return Layer(read_record(path, FORMAT_VERSION), {(): str(path)}).validate(cls)


def checked_percent(percent: float) -> float:
    if not 0 < percent <= 50:
        raise UserError("the rate of false accepts is in percent; give one above 0, up to 50")
    return percent


def _log_odds(found: Detection) -> tuple[float, float] | None:
    """Each kind gets one score from the other's middle, so a flawless set is not made certain."""
    kinds = [one[:: len(one) // MOST_FITTED + 1] for one in (found.targets, found.nontargets)]
    targets, others = (np.append(a, np.median(b)) for a, b in (kinds, kinds[::-1]))
    scores = np.concatenate([targets, others])
    if not np.ptp(scores):
        return None
    fitted = Calibration.fit_arrays(scores[None], np.arange(len(scores)) < len(targets))
    return fitted.weights[0], fitted.offset
