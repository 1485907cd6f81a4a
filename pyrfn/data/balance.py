"""Noticing that some classes are far rarer than others."""

from collections.abc import Mapping

from pyrfn.errors import some_of

RARE = 4  # a class is rare if the largest has so many times its clips
UNEQUAL = 1.5  # from this ratio on, accuracy rewards leaning towards the largest class
BALANCE = 'To draw every class equally often, train with --set "train.sampling=balanced".'


def is_unequal(counts: Mapping[str, int]) -> bool:
    return max(counts.values()) >= UNEQUAL * min(counts.values())


def imbalance(counts: Mapping[str, int]) -> str | None:
    """A sentence that names the rare classes, if there are any."""
    largest = max(counts, key=counts.__getitem__)
    rare = sorted((n, name) for name, n in counts.items() if RARE * n <= counts[largest])
    if not rare:
        return None
    listed = some_of((f"'{name}' has {n:,}" for n, name in rare), 4)
    return (
        f"The classes are imbalanced: '{largest}' has {counts[largest]:,} clips, while {listed}. "
        "Accuracy can then be high although a rare class is never found."
    )
