"""Kaldi's data directories, with `utt2label` and `utt2domain` beside the usual tables."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyrfn.data.pipes import scp_value
from pyrfn.data.spellings import checked_names
from pyrfn.data.tables import Table, read_table, write_table
from pyrfn.errors import UserError, some_of
from pyrfn.files import write_file

TABLE_NAME = re.compile(r"(utt|spk|reco)2\w+|(wav|feats|vad|cmvn)\.scp|segments|text")
PUBLISHED = ("feats.scp", "utt2num_frames", "utt2dur")  # stage 2 writes these for each directory
PARENT = "parent.json"  # of a directory that was cut from another
FIX = "add the missing lines, or drop those entries with utils/fix_data_dir.sh"
ONLY_DOMAIN = "all"
SILENCE, UNKNOWN = "_silence_", "_unknown_"  # the classes that stand for no word or sound

Tables = dict[str, dict[str, str]]


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    source: str  # a path, or a command that ends in "|"
    place: str  # its line in wav.scp or segments
    start: float = 0.0
    end: float | None = None
    channel: int | None = None  # counted from 0; None mixes them

    @property
    def stretch(self) -> tuple[object, ...]:
        """What part of its source it is."""
        return self.start, self.end, *([] if self.channel is None else [self.channel])

    @property
    def is_whole(self) -> bool:
        return self.stretch == (0, None)


class DataDir:
    """A data directory, read one table at a time and checked for what the reader relies on."""

    def __init__(self, path: Path, *, allow_repeats: bool = False) -> None:
        if not path.is_dir():
            raise UserError(f"{path}: no such data directory")
        self.path = path
        self.names = sorted(file.name for file in path.iterdir() if TABLE_NAME.fullmatch(file.name))
        self._allow_repeats = allow_repeats
        self._tables: dict[str, Table] = {}

    def table(self, name: str) -> Table:
        if name not in self._tables:
            table = read_table(
                self.path / name, allow_repeats=self._allow_repeats, allow_empty=name == "text"
            )
            for key, value in table.items():
                _check_value(name, value, table.place(key))
            self._tables[name] = table
        return self._tables[name]

    @cached_property
    def index(self) -> Table:
        """The table whose keys are the utterances."""
        for name in ("utt2spk", "segments", "wav.scp", "feats.scp"):
            if name in self.names:
                if not self.table(name):
                    raise UserError(f"{self.path / name}: holds no utterances")
                return self.table(name)
        raise UserError(f"{self.path}: not a data directory; it has no wav.scp")

    @cached_property
    def ids(self) -> list[str]:
        return sorted(self.index)

    def column(self, name: str) -> Table:
        """A table that must have exactly one line for each utterance."""
        table = self.table(name)
        require_keys(table, self.index)
        require_keys(self.index, table)
        return table

    def names_in(self, name: str, known: Iterable[str] = ()) -> dict[str, str]:
        """Labels or domains by utterance, each with one spelling: that of training, `known`."""
        return checked_names(self.column(name), known)

    @cached_property
    def utterances(self) -> list[Utterance]:
        if "segments" not in self.names:
            sources = self.column("wav.scp")
            return [Utterance(key, sources[key], sources.place(key)) for key in self.ids]
        segments, sources = self.column("segments"), self.table("wav.scp")
        utterances = []
        for key in self.ids:
            recording, start, end, *channel = segments[key].split()
            place = segments.place(key)
            if recording not in sources:
                raise UserError(f"{place}: recording '{recording}' is not in wav.scp; {FIX}")
            stop = None if float(end) == -1 else float(end)
            stretch = float(start), stop, int(channel[0]) if channel else None
            utterances.append(Utterance(key, sources[recording], place, *stretch))
        return utterances

    def tables(self) -> Tables:
        """Every table but the derived spk2utt. Without speakers, each utterance is its own."""
        tables: Tables = {name: dict(self.table(name)) for name in self.names}
        spk2utt = tables.pop("spk2utt", {key: key for key in self.ids})
        tables.setdefault("utt2spk", {u: s for s, utts in spk2utt.items() for u in utts.split()})
        return tables

    def tables_without_features(self) -> Tables:
        return {name: one for name, one in self.tables().items() if name not in PUBLISHED}


def utterances_in(path: Path) -> list[Utterance]:
    """Of a data directory, of a `wav.scp` with any `segments` beside it, or of one audio file."""
    if path.is_dir() or (path.name == "wav.scp" and path.with_name("segments").exists()):
        return DataDir(path if path.is_dir() else path.parent).utterances
    if path.suffix != ".scp":
        return [Utterance(str(path), scp_value(path), str(path.parent))]
    if not (table := read_table(path)):
        raise UserError(f"{path}: holds no utterances")
    return [Utterance(key, source, table.place(key)) for key, source in table.items()]


def domains_of(data: DataDir, seen: Iterable[str] = ()) -> dict[str, str]:
    if "utt2domain" in data.names:
        return data.names_in("utt2domain", seen)
    return dict.fromkeys(data.ids, ONLY_DOMAIN)


def in_domains(
    data: DataDir, wanted: Sequence[str] | None, held_out: Sequence[str] = ()
) -> list[str]:
    """The utterances of some domains, or of all for None, less those of the held-out ones."""
    domains = domains_of(data)
    present = sorted(set(domains.values()))
    if unknown := [name for name in wanted or [] if name not in present]:
        raise UserError(
            f"{data.path}: has no domain {some_of(unknown)}, only {some_of(present, 12)}"
        )
    if not (kept := set(wanted or present).difference(held_out)):
        raise UserError(f"{data.path}: data.held_out_domains leaves no domain to train on")
    return [key for key in data.ids if domains[key] in kept]


def is_dummy(domain: str) -> bool:
    """A domain such as `_silence_test` stands for no real speaker or device."""
    return domain.startswith(SILENCE)


def require_keys(table: Table, wanted: Table) -> None:
    if missing := [key for key in wanted if key not in table]:
        # Fixing the directory would drop every utterance whose id is quoted.
        remedy = "remove the quotes round its ids" if f'"{missing[0]}"' in table else FIX
        raise UserError(
            f"{table.path}: has no line for {some_of(missing)} "
            f"(see {wanted.place(missing[0])}); {remedy}"
        )


def keyed_by(name: str, has_segments: bool) -> str:
    """Whether a table's keys are each an "utterance", a "recording" or a "speaker"."""
    if name.startswith("spk2") or name == "cmvn.scp":
        return "speaker"
    if has_segments and (name.startswith("reco2") or name == "wav.scp"):
        return "recording"
    return "utterance"


def keys_in_use(tables: Tables, utterances: Iterable[str]) -> dict[str, set[str]]:
    kept = set(utterances)
    segments = tables.get("segments", {})
    return {
        "utterance": kept,
        "recording": {segments[key].split()[0] for key in kept if key in segments},
        "speaker": {tables["utt2spk"][key] for key in kept},
    }


def restrict(tables: Tables, utterances: Iterable[str]) -> Tables:
    """Keep these utterances, with their recordings and speakers."""
    in_use = keys_in_use(tables, utterances)
    return {
        name: {
            key: table[key] for key in in_use[keyed_by(name, "segments" in tables)] & table.keys()
        }
        for name, table in tables.items()
    }


def utterances_by_speaker(utt2spk: Mapping[str, str]) -> dict[str, list[str]]:
    speakers = defaultdict(list)
    for utterance in sorted(utt2spk):
        speakers[utt2spk[utterance]].append(utterance)
    return dict(sorted(speakers.items()))


def write_data_dir(path: Path, tables: Tables) -> None:
    """Write the tables and spk2utt, then remove tables left from an earlier state."""
    speakers = utterances_by_speaker(tables["utt2spk"])
    tables = tables | {"spk2utt": {name: " ".join(utts) for name, utts in speakers.items()}}
    for name, table in tables.items():
        write_table(path / name, table)
    for stale in set(DataDir(path).names) - tables.keys():
        (path / stale).unlink()


def back_up(path: Path, names: Iterable[str]) -> None:
    """Copy those of these tables that there are into `.backup`, as Kaldi does."""
    for file in filter(Path.is_file, (path / name for name in names)):
        write_file(path / ".backup" / file.name, file.read_bytes())


def _check_value(name: str, value: str, place: str) -> None:
    if name == "utt2spk" and len(value.split()) != 1:
        raise UserError(f"{place}: expected two columns, 'utterance speaker'")
    if name in ("utt2dur", "utt2num_frames", "reco2dur") and not _number(value) > 0:
        raise UserError(f"{place}: expected a positive number, not '{value}'")
    if name == "wav.scp" and value.startswith("~") and not value.endswith("|"):
        raise UserError(f"{place}: '~' is not expanded here; write the full path")
    if name == "segments":
        fields = value.split()
        fits = len(fields) == 3 or (len(fields) == 4 and re.fullmatch("[0-9]{1,4}", fields[3]))
        start, end = map(_number, fields[1:3]) if fits else (math.nan, math.nan)
        if not (start >= 0 and (end > start or end == -1)):
            raise UserError(
                f"{place}: expected 'utterance recording start end', in seconds such as 1.5, "
                "with the end after the start or -1, and then optionally a channel from 0"
            )


def _number(text: str) -> float:
    """NaN, which fails every comparison, for anything but a finite number."""
    try:
        return float(text) if math.isfinite(float(text)) else math.nan
    except ValueError:
        return math.nan
