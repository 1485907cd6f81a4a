"""The check that no audio, group or speaker is on both sides of a split, and what reports say."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path

from pyrfn.data.datadir import DataDir, Utterance, is_dummy
from pyrfn.data.decoding import Sound
from pyrfn.data.marks import Span, Spans
from pyrfn.data.parts import lineage
from pyrfn.errors import all_of
from pyrfn.files import read_record, write_record

FORMAT_VERSION = 1
LEAKS = "leaks.json"  # in data/<corpus>/
SETS = ("train", "background", "validation", "enrol", "dev", "test")  # the first two are trained on
TABLES = ("wav.scp", "segments", "utt2spk", "utt2uniq")
KINDS = {
    "audio": "the same audio as",
    "overlap": "a stretch of one recording in common with",
    "group": "the same group as",
    "speaker": "the same speaker as",
}

Pairs = list[tuple[str, str]]  # an utterance of the later set, and its like in the earlier


@dataclass(frozen=True)
class Leak:
    kind: str
    earlier: str
    later: str
    pairs: Pairs

    def __str__(self) -> str:
        count, (ours, theirs) = len(self.pairs), self.pairs[0]
        return (
            f"{count:,} {'utterances' if count > 1 else 'utterance'} of {self.later} "
            f"{'have' if count > 1 else 'has'} {KINDS[self.kind]} one of {self.earlier} "
            f"('{ours}' and '{theirs}'{', for example' * (count > 1)})"
        )


@dataclass(frozen=True)
class LeakCheck:
    sets: dict[str, str]  # a fingerprint of each data directory's tables
    compared: list[str]  # "audio", and then "group" or "speaker"
    leaks: list[Leak]
    unreadable: int = 0

    def sentence(self) -> str:
        if self.leaks:
            text = f"Leak check: {'; '.join(map(str, self.leaks))}. The figures may be optimistic."
        else:
            shared = " and no ".join(["identical audio", *self.compared[1:]])
            text = f"Leak check: {all_of(self.sets)} share no {shared}."
        if self.unreadable:
            text += f" {self.unreadable:,} files could not be read, and were not compared."
        return text

    def write(self, corpus_dir: Path) -> None:
        write_record(corpus_dir / LEAKS, FORMAT_VERSION, asdict(self))


def leak_sentence(corpus_dir: Path, used: Sequence[str] = ()) -> str:
    """What a report says of a prepared corpus. `used` names the data directories of its runs."""
    if not (path := corpus_dir / LEAKS).exists():
        return "Leak check: not done for these data directories; --stage 1 does it."
    record = read_record(path, FORMAT_VERSION)
    record["leaks"] = [Leak(**leak) for leak in record["leaks"]]
    check = LeakCheck(**record)
    if changed := [name for name, was in check.sets.items() if _tables(corpus_dir / name) != was]:
        return f"Leak check: not done since {changed[0]} was changed."
    others = [name for name in used if not check.sets.keys() & lineage(corpus_dir, name)]
    return check.sentence() + "".join(f" It did not cover {name}." for name in others)


def is_checked(corpus_dir: Path, names: Iterable[str]) -> bool:
    """Whether stage 1 has compared these data directories, or those that they were cut from."""
    sets = (
        read_record(path, FORMAT_VERSION)["sets"] if (path := corpus_dir / LEAKS).exists() else {}
    )
    return all(sets.keys() & lineage(corpus_dir, name) for name in names)


def stated_leaks(data_dir: Path) -> set[str]:
    """The utterances that stage 1 found in two sets of a published corpus, and let be."""
    corpus_dir = data_dir.absolute().parent
    if not all((corpus_dir / name).exists() for name in (LEAKS, "corpus.json")):
        return set()
    leaks = read_record(corpus_dir / LEAKS, FORMAT_VERSION)["leaks"]
    return {key for leak in leaks if leak["kind"] != "speaker" for key, _ in leak["pairs"]}


def compare(
    folders: Mapping[str, DataDir], sounds: Mapping[Utterance, Sound], *, speakers: bool
) -> LeakCheck:
    """Each folder against the later ones. Only the first's speakers must not recur."""
    values = {name: _values(data, sounds) for name, data in folders.items()}
    # Where speakers are kept apart, a group is one speaker's session, and its name may recur.
    has_groups = any(own["group"] for own in values.values())
    compared = ["audio", *(["speaker"] if speakers else ["group"] * has_groups)]
    leaks = []
    for earlier, later in combinations(folders, 2):
        found = {"audio": _shared(values[earlier]["audio"], values[later]["audio"])}
        found["overlap"] = overlaps(folders[earlier], folders[later])
        for kind in compared[1:]:
            if kind == "group" or earlier == next(iter(folders)):
                found[kind] = _shared(values[earlier][kind], values[later][kind])
        named: set[str] = set()
        for kind, pairs in found.items():
            if new := [pair for pair in pairs if pair[0] not in named]:
                leaks.append(Leak(kind, earlier, later, new))
                named.update(key for key, _ in new)
    total = sum(len(data.ids) for data in folders.values())
    read = sum(one in sounds for data in folders.values() for one in data.utterances)
    sets = {name: _tables(data.path) for name, data in folders.items()}
    return LeakCheck(sets, compared, leaks, unreadable=total - read)


def _values(data: DataDir, sounds: Mapping[Utterance, Sound]) -> dict[str, dict[str, str]]:
    values = {
        "audio": {one.id: sounds[one].fingerprint for one in data.utterances if one in sounds}
    }
    for kind, name in [("group", "utt2uniq"), ("speaker", "utt2spk")]:
        column = data.column(name) if name in data.names else {}
        values[kind] = {key: value for key, value in column.items() if not is_dummy(value)}
    if all(key == group for key, group in values["group"].items()):
        values["group"] = {}  # none were given, so the report must not vouch for them
    return values


def _shared(earlier: Mapping[str, str], later: Mapping[str, str]) -> Pairs:
    owners = {value: key for key, value in earlier.items() if value}
    return [(key, owners[value]) for key, value in later.items() if value in owners]


def overlaps(earlier: DataDir, later: DataDir) -> Pairs:
    if "segments" not in {*earlier.names, *later.names}:  # whole files are told by their samples
        return []
    spans = Spans((Span.of(one), one.id) for one in earlier.utterances)
    return [(u.id, like) for u in later.utterances if (like := spans.overlapping(Span.of(u)))]


def _tables(folder: Path) -> str:
    found = hashlib.sha256()
    for path in filter(Path.exists, (folder / name for name in TABLES)):
        found.update(path.read_bytes())
    return found.hexdigest()[:16]
