"""Splitting a user's recordings so that no group lies on both sides."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from pyrfn.corpora.listing import Entry
from pyrfn.errors import UserError, some_of, suggest
from pyrfn.files import digest

TEST_EVERY = 5  # one group in so many is tested


def split_entries(entries: list[Entry], unseen: Collection[str], by_label: bool) -> list[Entry]:
    """Each with its split. A training group's clips in an unseen domain are dropped.

    Args:
        by_label: the labels are speakers, so they are the groups, and none is on both sides.
    """
    domains = sorted({one.domain for one in entries})
    if unknown := [name for name in unseen if name not in domains]:
        raise UserError(
            f"--unseen-domains: no domain is '{unknown[0]}'; {suggest(unknown[0], domains)}"
        )
    groups = defaultdict(list)
    for one in entries:
        groups[one.label if by_label else one.group].append(one)
    given = any(one.split for one in entries)
    seen = {key: own for key, own in groups.items() if any(e.domain not in unseen for e in own)}
    splits = dict.fromkeys(groups, "test") | (
        _given(seen, by_label) if given else _drawn(seen, by_label)
    )
    result = [
        replace(one, split=splits[key])
        for key, own in groups.items()
        for one in own
        if splits[key] == "test" or one.domain not in unseen
    ]
    trained, tested = ({one.label for one in result if one.split == s} for s in ("train", "test"))
    noun = "speakers" if by_label else "classes"
    if len(trained) < 2:
        raise UserError(
            f"training needs two {noun} or more, and has {some_of(trained) or 'none'}; give more"
        )
    if len(tested) < 1 + by_label:
        raise UserError(
            f"too few {noun} are left to test on; give more recordings, or a test split"
        )
    if not by_label and (strange := sorted(tested - trained)):
        raise UserError(
            f"no training clip has the class {some_of(strange)}; add some, or remove the class"
        )
    return result


def _given(groups: dict[str, list[Entry]], by_label: bool) -> dict[str, str]:
    for key, (first, *others) in groups.items():
        if other := next((one for one in others if one.split != first.split), None):
            noun = "speaker" if by_label else "group"
            raise UserError(
                f"{other.utterance.place}: the {noun} '{key}' is in {other.split} here and in "
                f"{first.split} at {first.utterance.place}; give it one split"
            )
    return {key: own[0].split or "train" for key, own in groups.items()}


def _drawn(groups: dict[str, list[Entry]], by_label: bool) -> dict[str, str]:
    """By a hash of the names, evenly over the classes and their domains."""
    if by_label:
        tested = sorted(groups, key=digest)[: max(len(groups) // TEST_EVERY, 2)]
        return dict.fromkeys(groups, "train") | dict.fromkeys(tested, "test")
    labels = {key: {one.label for one in own} for key, own in groups.items()}
    untested = Counter(label for own in labels.values() for label in own)
    splits, turns = {}, Counter[str]()
    for key in sorted(groups, key=lambda key: (min(e.domain for e in groups[key]), digest(key))):
        turn, turns[min(labels[key])] = turns[min(labels[key])], turns[min(labels[key])] + 1
        spare = all(
            untested[label] > 1 for label in labels[key]
        )  # each class keeps one to train on
        splits[key] = "test" if turn % TEST_EVERY == 1 and spare else "train"
        if splits[key] == "test":
            untested.subtract(labels[key])
    return splits
