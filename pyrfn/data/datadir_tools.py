"""Validate, fix, subset, combine and split data directories, carrying every table along."""

import random
from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pyrfn.data.datadir import (
    FIX,
    PARENT,
    DataDir,
    Tables,
    back_up,
    keyed_by,
    keys_in_use,
    restrict,
    utterances_by_speaker,
    write_data_dir,
)
from pyrfn.errors import UserError, some_of
from pyrfn.outputs import check_folder

Selection = Literal["random", "first", "last", "shortest", "per-spk", "speakers"]


def validate(path: Path, *, need_wav: bool = True, speaker_order: bool = True) -> int:
    """Raise at the first breach of Kaldi's rules; otherwise count the utterances."""
    data = DataDir(path)
    for name in ["utt2spk", "spk2utt", *(["wav.scp"] if need_wav else [])]:
        if name not in data.names:
            remedy = "write it" if name == "wav.scp" else "utils/fix_data_dir.sh makes it"
            raise UserError(f"{path / name}: no such file; {remedy}")
    tables = _consistent_tables(data)
    for name in data.names:
        table = data.table(name)
        for before, key in pairwise(table):
            if key < before:
                raise UserError(f"{table.place(key)}: not sorted; run utils/fix_data_dir.sh")
    for name in sorted({"utt2domain", "utt2label"} & tables.keys()):
        data.names_in(name)  # refuses slips
    speakers = {name: utts.split() for name, utts in data.table("spk2utt").items()}
    if speakers != utterances_by_speaker(tables["utt2spk"]):
        raise UserError(f"{path / 'spk2utt'}: disagrees with utt2spk; run utils/fix_data_dir.sh")
    for before, key in pairwise(data.ids if speaker_order else []):
        if data.index[key] < data.index[before]:
            raise UserError(
                f"{data.index.place(key)}: sorting by utterance does not sort the speakers; start "
                "each utterance id with its speaker and '-', or pass --no-spk-sort"
            )
    return len(data.ids)


def fix(path: Path) -> tuple[int, int]:
    """Sort, drop repeats and keep what every table has. Returns the counts after and before."""
    data = DataDir(path, allow_repeats=True)
    tables = data.tables()
    segments = tables.get("segments")
    kinds = {name: keyed_by(name, segments is not None) for name in tables}
    listed = {key for name in tables if kinds[name] == "utterance" for key in tables[name]}
    kept = listed.intersection(*(tables[name] for name in tables if kinds[name] == "utterance"))
    for name, kind in kinds.items():
        if kind != "utterance":
            owner = tables["segments" if kind == "recording" else "utt2spk"]
            kept = {key for key in kept if owner[key].split()[0] in tables[name]}
    if not kept:
        raise UserError(f"{path}: no utterance is in all of {', '.join(tables)}; nothing changed")
    back_up(path, data.names)
    write_data_dir(path, restrict(tables, kept))
    return len(kept), len(listed)


def subset(source: Path, count: int, destination: Path, selection: Selection = "random") -> int:
    """Keep `count` utterances: of each speaker for "per-spk", at least that many for "speakers"."""
    data = DataDir(source)
    tables = _consistent_tables(data)
    if count < 1 or (count > len(data.ids) and selection != "per-spk"):
        raise UserError(f"{source}: cannot take {count} of its {len(data.ids)} utterances")
    speakers = list(utterances_by_speaker(tables["utt2spk"]).values())
    chance = random.Random(0)
    chosen: list[str] = []
    if selection == "per-spk":
        chosen = [key for utts in speakers for key in chance.sample(utts, min(count, len(utts)))]
    elif selection == "speakers":
        chance.shuffle(speakers)
        while len(chosen) < count:
            chosen += speakers.pop()
    elif selection == "shortest":
        lengths = data.column("utt2num_frames" if "utt2num_frames" in tables else "utt2dur")
        chosen = sorted(data.ids, key=lambda key: float(lengths[key]))[:count]
    elif selection == "random":
        chosen = chance.sample(data.ids, count)
    else:
        chosen = data.ids[:count] if selection == "first" else data.ids[-count:]
    return _write_subset(tables, chosen, source, destination)


def subset_by_list(
    source: Path, wanted: Collection[str], destination: Path, *, speakers: bool = False
) -> int:
    """Keep the listed utterances, or those of the listed speakers."""
    tables = _consistent_tables(DataDir(source))
    chosen = [
        u for u, speaker in tables["utt2spk"].items() if (speaker if speakers else u) in wanted
    ]
    if not chosen:
        raise UserError(f"{source}: holds nothing that the list names")
    return _write_subset(tables, chosen, source, destination)


def combine(destination: Path, sources: Sequence[Path]) -> list[str]:
    """Merge data directories. Returns the tables left out because some source lacks them."""
    parts = [_consistent_tables(DataDir(source)) for source in sources]
    # Where one source has these, the others' whole recordings and own ids say the same thing.
    for name, template in [("segments", "{} 0 -1"), ("utt2uniq", "{}")]:
        if any(name in part for part in parts):
            for part in parts:
                part.setdefault(name, {key: template.format(key) for key in part["utt2spk"]})
    names = {name for part in parts for name in part}
    merged: Tables = {name: {} for name in sorted(names.intersection(*parts))}
    for source, part in zip(sources, parts, strict=True):
        for name, table in merged.items():
            for key, value in part[name].items():
                if table.setdefault(key, value) != value:
                    raise UserError(
                        f"{source / name}: '{key}' has another value in an earlier directory; "
                        "give the directories distinct ids"
                    )
    make_way(destination)
    write_data_dir(destination, merged)
    return sorted(names - merged.keys())


def split(path: Path, count: int, *, per_utterance: bool = False) -> Path:
    """Write `splitN/1` to `splitN/N`, of near-equal size, with speakers kept whole."""
    data = DataDir(path)
    tables = _consistent_tables(data)
    owners = {key: key for key in data.ids} if per_utterance else tables["utt2spk"]
    groups = list(utterances_by_speaker(owners).values())
    if not 1 <= count <= len(groups):
        units = "utterances" if per_utterance else "speakers (--per-utt ignores them)"
        raise UserError(f"{path}: cannot make {count} parts of {len(groups)} {units}")
    parts: list[list[str]] = [[]]
    placed = 0
    for index, group in enumerate(groups):
        has_its_share = placed + len(group) / 2 > len(parts) * len(data.ids) / count
        others_need_the_rest = len(groups) - index == count - len(parts)
        if parts[-1] and (has_its_share or others_need_the_rest):
            parts.append([])
        parts[-1] += group
        placed += len(group)
    root = path / f"split{count}{'utt' if per_utterance else ''}"
    for number, part in enumerate(parts, start=1):
        write_data_dir(root / str(number), restrict(tables, part))
    return root


def _consistent_tables(data: DataDir) -> Tables:
    tables = data.tables()
    in_use = keys_in_use(tables, tables["utt2spk"])
    for name in sorted(set(data.names) - {"spk2utt"}):
        kind = keyed_by(name, "segments" in tables)
        table = data.column(name) if kind == "utterance" else data.table(name)
        if unmatched := sorted(in_use[kind] ^ table.keys()):
            raise UserError(f"{table.path}: {kind}s missing or unused: {some_of(unmatched)}; {FIX}")
    return tables


def _write_subset(tables: Tables, chosen: list[str], source: Path, destination: Path) -> int:
    if destination.resolve() == source.resolve():
        raise UserError(f"{destination}: a subset cannot replace its source; name another folder")
    make_way(destination)
    write_data_dir(destination, restrict(tables, chosen))
    return len(chosen)


def make_way(path: Path) -> None:
    """As in Kaldi, a data directory may be written over. Its old tables are kept."""
    old = DataDir(path).names if path.is_dir() else []
    check_folder(path, (path / name for name in old), "a data directory", is_ours="utt2spk" in old)
    back_up(path, old)
    (path / PARENT).unlink(missing_ok=True)
