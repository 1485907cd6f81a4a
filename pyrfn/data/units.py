"""Which utterances are not independent: those of one speaker, place or source recording.

Such a unit stays on one side of a validation split, and counts as one draw in an interval.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from pyrfn.data.datadir import DataDir

SOURCES = "utt2source"
NOUNS = {SOURCES: "sources", "utt2spk": "speakers", "utt2uniq": "recordings"}  # the widest first


class Units(NamedTuple):
    noun: str
    of: dict[str, str]  # by utterance, the first utterance of its unit


def units_of(data: DataDir) -> Units:
    """A table says nothing if it keeps every utterance apart, or would join them all."""
    columns = {name: data.column(name) for name in NOUNS if name in data.names}
    telling = [name for name, own in columns.items() if 1 < len(set(own.values())) < len(own)]
    while telling:
        found = joined(data.ids, (two for n in telling for two in _sharing_a_value(columns[n])))
        if len(set(found.values())) > 1:
            return Units(NOUNS[telling[0]], found)
        del telling[0]
    return Units("recordings", {key: key for key in data.ids})


def joined(names: Collection[str], links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name, the least of those that the links join it to, directly or through others."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    sets = DisjointSet(names)
    for one, other in links:
        sets.merge(one, other)
    least = {sets[name]: name for name in sorted(names, reverse=True)}
    return {name: least[sets[name]] for name in names}


def _sharing_a_value(column: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    holders = {value: key for key, value in column.items()}
    return ((key, holders[value]) for key, value in column.items())
