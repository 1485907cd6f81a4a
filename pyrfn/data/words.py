"""Where the word is in a clip that holds one."""

import numpy as np

from pyrfn.data.audio import Samples

QUIET_TAIL = 0.01  # the share of a clip's energy that lies outside its word, on each side
STEP_SECONDS = 0.01
ABOVE_BACKGROUND = 4  # times the energy of a clip's quietest tenth, below which nothing counts


def word_span(samples: Samples, rate: int) -> tuple[int, int]:
    """Its first sample and the one after its last. A steady sound fills its clip."""
    step = max(round(STEP_SECONDS * rate), 1)
    energies = (
        np.square(np.pad(samples, (0, -len(samples) % step), "edge")).reshape(-1, step).sum(1)
    )
    sums = np.maximum(energies - ABOVE_BACKGROUND * np.quantile(energies, 0.1), 0).cumsum()
    if not sums[-1]:
        return 0, len(samples)
    first, last = sums.searchsorted([QUIET_TAIL * sums[-1], (1 - QUIET_TAIL) * sums[-1]]).tolist()
    return first * step, min((last + 1) * step, len(samples))


def around_word(samples: Samples, rate: int, length: int) -> Samples:
    """Cut, or padded with zeros, to `length` samples with the word in the middle."""
    start = (sum(word_span(samples, rate)) + length) // 2
    return np.pad(samples, length)[start : start + length]
