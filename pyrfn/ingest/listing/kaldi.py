"""Recordings in a user's Kaldi data directories."""

import sys
from dataclasses import replace
from pathlib import Path

from pyrfn.data.datadir import DataDir, Utterance, domains_of
from pyrfn.data.pipes import is_pipe, scp_value
from pyrfn.data.trials import ENROLMENT_MAP
from pyrfn.errors import UserError
from pyrfn.files import read_text
from pyrfn.ingest.listing.entries import Entry, Reading, one_spelling
from pyrfn.ingest.listing.split_names import likely_split, splits_of
from pyrfn.ingest.search import MAX_CLIPS, Finder
from pyrfn.ingest.spelling import check_is_value

TABLES = ("wav.scp", "segments", "utt2spk", "spk2utt", "utt2domain", "utt2uniq")


def from_kaldi(source: Path, label_table: str, reading: Reading) -> list[Entry]:
    """`source` is one data directory, or holds one for each split."""
    inner = sorted(file.parent.name for file in source.glob("[!.]*/wav.scp"))
    splits = splits_of(inner)
    folders: dict[Path, str | None] = {source / name: split for name, split in splits.items()}
    if (source / "wav.scp").exists():
        if tests := [name for name in inner if likely_split(name) == "test"]:
            raise UserError(
                f"{source}: has a wav.scp of its own beside {tests[0]}/, so the split is unclear; "
                "move the training data to train/"
            )
        folders = {source: None}
    if not folders:
        raise UserError(f"{source}: has no wav.scp, nor the data directories train and test")
    unused = [name for name in inner if source / name not in folders]
    reading.left_out.add("data directories that are not the splits", unused)
    _refuse_too_many(source, folders)

    entries = []
    for folder, split in folders.items():
        data = DataDir(folder)
        labels = label_table
        if labels == "utt2label" and labels not in data.names and "text" in data.names:
            print(f"{folder}: has no utt2label, so the labels are its text", file=sys.stderr)
            labels = "text"
        entries += _entries(data, labels, split)
        files = [file for file in sorted(folder.glob("[!.]*")) if file.is_file()]
        if split in (None, "test"):
            files = reading.take_trials(files)
        used = (*TABLES, labels, *[ENROLMENT_MAP] * bool(reading.trials))
        unread = (file.relative_to(source) for file in files if file.name not in used)
        reading.left_out.add("files that are not read", unread)
    if source not in folders:
        beside = reading.take_trials([f for f in sorted(source.glob("[!.]*")) if f.is_file()])
        reading.left_out.add("files that are not read", (file.name for file in beside))
    given = [one.group for one in entries if not one.name]
    groups = one_spelling(given)
    return [one if one.name else replace(one, group=groups[one.group]) for one in entries]


def _refuse_too_many(source: Path, folders: dict[Path, str | None]) -> None:
    lists = (f / ("segments" if (f / "segments").exists() else "wav.scp") for f in folders)
    if sum(read_text(path).strip().count("\n") + 1 for path in lists) > MAX_CLIPS:
        raise UserError(f"{source}: past the limit of {MAX_CLIPS:,} recordings")


def _entries(data: DataDir, label_table: str, split: str | None) -> list[Entry]:
    labels, domains = data.names_in(label_table), domains_of(data)
    if empty := [key for key, label in labels.items() if not label]:
        raise UserError(f"{data.table(label_table).place(empty[0])}: has no label; write utt2label")
    groups, speakers, segments = (
        data.column(name) if name in data.names else {}
        for name in ("utt2uniq", "utt2spk", "segments")
    )
    for key, group in groups.items():
        check_is_value("group", group, data.table("utt2uniq").place(key))
    entries, finder = [], Finder()
    for one in data.utterances:
        key = one.id
        recording = segments.get(key, key).split()[0]
        entries.append(
            Entry(
                _on_disk(one, finder), labels[key], domains[key], groups.get(key, recording), split,
                speakers.get(key), name="" if groups else recording,
            )
        )  # fmt: skip
    return entries


def _on_disk(utterance: Utterance, finder: Finder) -> Utterance:
    path = Path(utterance.source)
    if is_pipe(utterance.source) or (found := finder.find(path)) in (path, None):
        return utterance
    assert found
    return replace(utterance, source=scp_value(found))
