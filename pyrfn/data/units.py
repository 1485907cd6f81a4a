"""Which utterances are not independent: those of one speaker, place or source recording.

Such a unit stays on one side of a validation split, and counts as one draw in an interval.
"""

from collections.abc import Mapping, Sequence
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
        found = _joined(data.ids, [columns[name] for name in telling])
        if len(set(found.values())) > 1:
            return Units(NOUNS[telling[0]], found)
        del telling[0]
    return Units("recordings", {key: key for key in data.ids})


def _joined(ids: Sequence[str], columns: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """Utterances are joined if they share a value in any column, directly or through others."""
    first = {key: key for key in ids}

    def root(key: str) -> str:
        while first[key] != key:
            first[key] = first[first[key]]
            key = first[key]
        return key

    for column in columns:
        holders: dict[str, str] = {}
        for key in ids:
            low, high = sorted(map(root, (key, holders.setdefault(column[key], key))))
            first[high] = low
    return {key: root(key) for key in ids}
