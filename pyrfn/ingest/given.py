"""The audio that a command is given: a file, a list, a data directory or a plain folder."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path

from pyrfn.data.datadir import ONLY_DOMAIN, DataDir, Utterance, utterances_in
from pyrfn.data.tables import Table
from pyrfn.errors import UserError
from pyrfn.ingest.listing import SHEETS, Entry, Reading, list_folder
from pyrfn.ingest.listing.entries import with_ids
from pyrfn.ingest.search import audio_files

KALDI_LISTS = ("wav.scp", "feats.scp", "utt2spk", "segments")


class Listed(DataDir):
    """A folder of recordings that reads as a data directory, although nothing is written."""

    def __init__(self, path: Path, entries: Sequence[Entry], label_table: str) -> None:
        self.path = path
        self.utterances = sorted((one.utterance for one in entries), key=lambda one: one.id)
        self._tables = {}
        for one in entries:
            key = one.utterance.id
            values = {"wav.scp": one.utterance.source, "utt2spk": one.speaker or key}
            values |= {"utt2uniq": one.group, "utt2domain": one.domain, label_table: one.label}
            for name, value in values.items():
                self._tables.setdefault(name, _Column(path, self))[key] = value
        if set(self._tables["utt2domain"].values()) == {ONLY_DOMAIN}:
            del self._tables["utt2domain"]
        self.names = sorted(self._tables)
        self.sources = self._tables["wav.scp"]


class _Column(Table):
    def __init__(self, path: Path, data: Listed) -> None:
        super().__init__(path)
        self._data = data

    def place(self, key: str) -> str:
        return self._data.sources[key]

    def elsewhere(self, key: str) -> str:
        return f"for {self.place(key)}"


def is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not any((path / name).exists() for name in KALDI_LISTS)


def recordings_in(path: Path) -> list[Utterance]:
    """Without labels. A file, also in a folder, is named by its path."""
    if not is_plain_folder(path):
        return utterances_in(path)
    with _notices_apart():
        files = audio_files(path)
    if not files:
        raise UserError(f"{path}: holds no audio files, and no wav.scp")
    return [one for file in files for one in utterances_in(file)]


def labelled(path: Path, label_table: str = "utt2label", path_pattern: str = "") -> DataDir:
    """A data directory, or else a folder or CSV file as `--corpus folder` reads it."""
    if not (is_plain_folder(path) or path.name.lower().endswith(SHEETS)):
        if path_pattern:
            raise UserError(f"{path}: is no folder of recordings, so --path-pattern has no use")
        return DataDir(path)
    reading = Reading("sv" if label_table == "utt2spk" else "asc", path_pattern=path_pattern)
    with _notices_apart():
        try:
            return Listed(path, list_folder(path, reading), label_table)
        finally:
            reading.left_out.show()


def unlabelled(path: Path) -> DataDir:
    """A data directory, or else any folder of recordings, each with its path in it for an id."""
    if not is_plain_folder(path):
        return DataDir(path)
    entries = [
        Entry(
            replace(
                one, id=Path(one.id).relative_to(path).with_suffix("").as_posix().replace("/", "-")
            ),
            "",
            ONLY_DOMAIN,
            "",
        )
        for one in recordings_in(path)
    ]
    return Listed(path, with_ids(entries), "utt2label")


def speakers_in(path: Path) -> dict[str, list[Utterance]]:
    """By `utt2spk`, or else by the outermost folder of `<speaker>/<file>`."""
    speakers: dict[str, list[Utterance]] = {}
    if is_plain_folder(path):
        for one in recordings_in(path):
            folder, *rest = Path(one.id).relative_to(path).parts
            if not rest:
                raise UserError(f"{one.id}: belongs to no speaker; sort them as <speaker>/<file>")
            speakers.setdefault(" ".join(folder.split()), []).append(one)
        return speakers
    if not path.is_dir():
        raise UserError(f"{path}: no such folder; give a data directory, or <speaker>/<file>")
    data = DataDir(path)
    names = data.column("utt2spk")
    for one in data.utterances:
        speakers.setdefault(names[one.id], []).append(one)
    return speakers


@contextmanager
def _notices_apart() -> Iterator[None]:
    """Standard output is for the command's answer."""
    with redirect_stdout(sys.stderr):
        yield
