"""How the EER would vary with other speakers. Trials that share a speaker are not independent."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pyrfn.data.columns import Words
from pyrfn.data.keys import locate
from pyrfn.data.trials import Trials
from pyrfn.errors import UserError
from pyrfn.scoring.backends import Floats, progress, row_blocks
from pyrfn.scoring.metrics import around, equal_error

# A replicate's ROC is read at so many target scores, closer together where misses are few.
GRID_POINTS = 300


class Bootstrap(NamedTuple):
    eers: Floats  # of each replicate; NaN where it drew no target or no non-target
    speakers: int

    def interval(self) -> list[float] | None:
        """The middle 95%, or None if the speakers are too few to give one."""
        if self.speakers < 3 or np.isnan(self.eers).all():
            return None
        return np.nanpercentile(self.eers, [2.5, 97.5]).tolist()

    def record(self) -> dict[str, Any]:
        """For JSON, which has no NaN."""
        eers = [None if np.isnan(eer) else round(eer, 4) for eer in self.eers.tolist()]
        return {"bootstrap_eers": eers, "speakers": self.speakers}


def bootstrap_eer(
    values: Floats,
    trials: Trials,
    utt2spk: Mapping[str, str] | None = None,
    replicates: int = 1000,
    seed: int = 0,
    among: np.ndarray | slice = slice(None),
) -> Bootstrap:
    """Draw the speakers with replacement. A trial counts once for each copy of its speakers.

    The draws depend only on the list and the seed, so two systems' replicates are paired. Without
    `utt2spk`, ids that target trials link are one speaker. `among` selects the trials that count.
    """
    values, is_target = values[among], trials.is_target[among]
    speaker_of = _named_speakers(trials, utt2spk) if utt2spk else _linked_speakers(trials)
    enrol = speaker_of[trials.enrol.codes[among]]
    test = speaker_of[len(trials.enrol.names) + trials.test.codes[among]]
    count = int(speaker_of.max()) + 1

    targets = np.sort(values[is_target])
    ranks = np.geomspace(1, len(targets), GRID_POINTS).round().astype(int) - 1
    thresholds = around(np.unique(targets[ranks]))
    steps = thresholds.searchsorted(values, side="right")  # the first that rejects each trial
    hits = _counts(steps[is_target], enrol[is_target], (len(thresholds), count))
    pairs, pair_of = _distinct((enrol * count + test)[~is_target], count**2)
    alarms = _counts(steps[~is_target], pair_of, (len(thresholds), len(pairs)))

    chance, eers = np.random.default_rng(seed), []
    for block in progress(row_blocks(replicates, max(len(pairs), count) // 2 + 1), "bootstrap"):
        draws = chance.multinomial(count, np.full(count, 1 / count), block.stop - block.start)
        copies = np.ascontiguousarray(draws.T, dtype=np.float32)  # (speakers, replicates)
        missed = (hits @ copies).cumsum(0, dtype="f8")
        rejected = (alarms @ (copies[pairs // count] * copies[pairs % count])).cumsum(0, dtype="f8")
        eers += [
            equal_error(m / m[-1], 1 - r / r[-1]) if m[-1] and r[-1] else np.nan
            for m, r in zip(missed.T, rejected.T, strict=True)
        ]
    return Bootstrap(np.array(eers), count)


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    from scipy.sparse import coo_array  # slow to import

    return coo_array((np.ones(len(rows), np.float32), (rows, columns)), shape).tocsr()


def _distinct(values: np.ndarray, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """np.unique with its inverse, without a sort where the possible values are few."""
    if bound > len(values):
        return np.unique(values, return_inverse=True)
    present = np.bincount(values, minlength=bound) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[values]


def _named_speakers(trials: Trials, utt2spk: Mapping[str, str]) -> np.ndarray:
    """A number for the speaker of each enrolment id, then of each test id."""
    linked, names = _linked_speakers(trials), list(utt2spk.values())
    models = len(trials.enrol.names)
    found = locate(trials.test.names, list(utt2spk), "utt2spk: has no speaker")
    named = Words.of([names[at] for at in found]).codes.astype(np.int64)
    # A model is the speaker of its target trials, or else one of its own.
    renamed = named.max() + 1 + np.arange(linked.max() + 1)
    renamed[linked[models:]] = named
    if len(clash := np.flatnonzero(renamed[linked[models:]] != named)):
        raise UserError(
            f"utt2spk: target trials link '{trials.test.names[clash[0]]}' with another speaker's "
            "utterance; mend its speaker or the trial list"
        )
    return np.unique(renamed[linked], return_inverse=True)[1]


def _linked_speakers(trials: Trials) -> np.ndarray:
    from scipy.sparse.csgraph import connected_components  # slow to import

    ids = Words.of([*trials.enrol.names, *trials.test.names])
    enrol = ids.codes[trials.enrol.codes[trials.is_target]]
    test = ids.codes[len(trials.enrol.names) + trials.test.codes[trials.is_target]]
    links = _counts(enrol, test, (len(ids.names), len(ids.names)))
    return connected_components(links, directed=False)[1].astype(np.int64)[ids.codes]
