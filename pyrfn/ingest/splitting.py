"""Splitting a user's recordings so that no group lies on both sides."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pyrfn.data.marks import Span
from pyrfn.data.units import joined
from pyrfn.errors import UserError, some_of, suggest
from pyrfn.files import digest
from pyrfn.ingest.listing import Entry

TEST_EVERY = 5  # about one group in so many is tested
FEWEST_SHARE, MOST_SHARE = 1 / 9, 2 / 7  # of a class's groups, where chance would give more or less

Groups = dict[str, list[Entry]]


def split_entries(
    entries: list[Entry],
    unseen: Collection[str],
    by_label: bool,
    settled: Mapping[str, str] | None = None,
) -> list[Entry]:
    """Each with its split. A training group's clips in an unseen domain are dropped.

    Args:
        by_label: the labels are speakers, so they are the groups, and none is on both sides.
        settled: by utterance, the splits that an earlier preparation drew.
    """
    settled = settled or {}
    groups, fixed = given_splits(entries, unseen, by_label)
    given = {one.split for one in entries} - {None}
    if given and "test" not in given:
        print("No test set is given, so one is drawn from the training set")
    if "test" not in given:
        kept = {key: groups.pop(key) for key, split in fixed.items() if split != "train"}
        groups = _joined(groups, by_label)
        # An earlier split whose test set is gone would leave nothing to test on.
        tested = {one.label for one in entries if settled.get(one.utterance.id) == "test"}
        usable = len(tested) > by_label or (unseen and not by_label)
        fixed |= _drawn(_seen(groups, unseen), by_label, settled if usable else {})
        groups |= kept
    splits = dict.fromkeys(groups, "test") | fixed
    result = [
        replace(one, split=splits[key])
        for key, own in groups.items()
        for one in own
        if splits[key] == "test" or one.domain not in unseen
    ]
    _check_sides(result, by_label, len(groups))
    return result


def given_splits(
    entries: Sequence[Entry], unseen: Collection[str], by_label: bool
) -> tuple[Groups, dict[str, str]]:
    """The groups, and the split that the user gives each. This needs no audio."""
    domains = sorted({one.domain for one in entries})
    if unknown := [name for name in unseen if name not in domains]:
        raise UserError(
            f"--unseen-domains: no domain is '{unknown[0]}'; {suggest(unknown[0], domains)}"
        )
    groups: Groups = defaultdict(list)
    for one in entries:
        groups[one.label if by_label else one.group].append(one)
    given = any(one.split for one in entries)
    return groups, _given(_seen(groups, unseen), by_label) if given else {}


def _seen(groups: Groups, unseen: Collection[str]) -> Groups:
    return {key: own for key, own in groups.items() if any(e.domain not in unseen for e in own)}


def _check_sides(entries: Sequence[Entry], by_label: bool, groups: int) -> None:
    trained, tested = ({one.label for one in entries if one.split == s} for s in ("train", "test"))
    noun = "speakers" if by_label else "classes"
    for one, other in _of_one_recording(entries) if by_label else []:
        if one.split != other.split and "train" in (one.split, other.split):
            raise UserError(
                f"{other.utterance.place}: its recording is in {other.split} here and in "
                f"{one.split} at {one.utterance.place}; give all its speakers one split"
            )
    if (
        by_label
        and groups < len({one.label for one in entries})
        and min(len(trained), len(tested)) < 2
    ):
        raise UserError(
            f"the speakers of one recording must stay in one split, which leaves only {groups:,} "
            "to divide; give more recordings, with other speakers"
        )
    if len(trained) < 2:
        raise UserError(
            f"training needs two {noun} or more, and has {some_of(trained) or 'none'}; give more"
        )
    if len(tested) < 1 + by_label:
        why = "" if by_label else f", as groups and copies of the same audio make only {groups:,}"
        raise UserError(
            f"too few {noun} are left to test on{why}; give more recordings, or a test split"
        )
    if not by_label and (strange := sorted(tested - trained)):
        raise UserError(
            f"no training clip has the class {some_of(strange)}; add some, or remove the class"
        )


def _given(groups: Groups, by_label: bool) -> dict[str, str]:
    for key, (first, *others) in groups.items():
        if other := next((one for one in others if one.split != first.split), None):
            noun = "speaker" if by_label else "group"
            raise UserError(
                f"{other.utterance.place}: the {noun} '{key}' is in {other.split} here and in "
                f"{first.split} at {first.utterance.place}; give it one split"
            )
    return {key: own[0].split or "train" for key, own in groups.items()}


def _joined(groups: Groups, by_label: bool) -> Groups:
    """With the groups that share audio, or the speakers who share a recording, made one."""
    entries = [one for own in groups.values() for one in own]
    keys = {one.utterance.id: key for key, own in groups.items() for one in own}
    pairs = (_of_one_recording if by_label else _copies)(entries)
    ids = ((one.utterance.id, other.utterance.id) for one, other in pairs)
    if not (links := {(keys[a], keys[b]): f"{a} and {b}" for a, b in ids if keys[a] != keys[b]}):
        return groups
    print(f"Kept in one split, as they share audio ({len(links):,}): {some_of(links.values(), 2)}")
    found: Groups = defaultdict(list)
    for key, leader in joined(groups, links).items():
        found[leader] += groups[key]
    return found


def _of_one_recording(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Such as a meeting, whose room and microphone all its speakers share."""
    first: dict[tuple[str, int | None], Entry] = {}
    for one in entries:
        yield first.setdefault((one.utterance.source, one.utterance.channel), one), one


def _copies(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """The same samples, one name in two formats, or stretches of a recording that overlap."""
    for trait in ("sound", "name"):
        first: dict[str, Entry] = {}
        for one in entries:
            if value := getattr(one, trait):
                yield first.setdefault(value, one), one
    if any(one.utterance.start or one.utterance.end for one in entries):
        reached: dict[str, tuple[float, Entry]] = {}
        for one in sorted(entries, key=lambda one: one.utterance.start):
            recording, end = Span.of(one.utterance).recording, one.utterance.end or math.inf
            until, earlier = reached.get(recording, (0, one))
            if one.utterance.start < until:
                yield earlier, one
            if end > until:
                reached[recording] = end, one


def _drawn(groups: Groups, by_label: bool, settled: Mapping[str, str]) -> dict[str, str]:
    """A group's own name decides its side, so adding files moves no other group.

    The exception is a class, within a domain, that would get far too few test groups or too many.
    """
    splits = {}
    for key, own in groups.items():
        if len(earlier := {settled.get(one.utterance.id) for one in own} - {None}) == 1:
            splits[key] = earlier.pop() or "train"
    lots = {
        key: _lot(key if by_label else min(e.name or e.group for e in own))
        for key, own in groups.items()
    }
    labels = {key: {one.label for one in own} for key, own in groups.items()}
    untested = Counter(
        n for key in groups if splits.get(key, "train") == "train" for n in labels[key]
    )
    for stratum in [list(groups)] if by_label else _strata(groups):
        new = sorted((key for key in stratum if key not in splits), key=lots.__getitem__)
        tested = sum(splits.get(key) == "test" for key in stratum)
        fewest = max(math.ceil(FEWEST_SHARE * len(stratum)), 1 + by_label)
        most = max(math.floor(MOST_SHARE * len(stratum)), fewest)
        for key in new:
            wanted = tested < (most if lots[key] < 1 / TEST_EVERY else fewest)
            # Each class keeps a group to train on.
            spare = by_label or all(untested[label] > 1 for label in labels[key])
            splits[key] = "test" if wanted and spare else "train"
            if splits[key] == "test":
                tested += 1
                untested.subtract(labels[key])
    return splits


def _strata(groups: Groups) -> Iterable[list[str]]:
    """The groups of each class and domain; a class's small domains go together."""
    cells = {
        key: (min(e.label for e in own), min(e.domain for e in own)) for key, own in groups.items()
    }
    sizes, strata = Counter(cells.values()), defaultdict(list)
    for key, (label, domain) in cells.items():
        strata[label, domain if sizes[label, domain] >= TEST_EVERY else ""].append(key)
    return [strata[cell] for cell in sorted(strata)]


def _lot(name: str) -> float:
    """From 0 to 1."""
    return int(digest(name), 16) / 16**16
