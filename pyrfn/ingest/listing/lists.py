"""Recordings that CSV files list."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from pyrfn.data.datadir import ONLY_DOMAIN, Utterance
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError, some_of
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.listing.entries import Entry, Reading, speakers_as_groups, with_ids
from pyrfn.ingest.listing.folders import split_level
from pyrfn.ingest.listing.rows import SheetRow, read_sheet
from pyrfn.ingest.search import SUFFIXES, Finder, check_names, fold_path, sort_files
from pyrfn.ingest.spelling import check_spellings, folded

SERVED = re.compile(r".*/data/(upload/\d+/(?P<upload>[^/]+)|local-files/\?d=(?P<local>[^/].*))")


def from_sheets(
    root: Path, sheets: Mapping[Path, str | None], audio: Sequence[Path] | None, reading: Reading
) -> list[Entry]:
    """`sheets` has the split that each list's name gives. `audio` is all below `root`, if known."""
    locator, entries = _Locator(root, audio), []
    for sheet, split in sheets.items():
        for row in read_sheet(sheet, reading):
            entries.append(_entry(row, locator.find(sheet.parent, row), root, split, reading))
    _refuse_repeats(entries)
    _refuse_gaps(entries)
    check_spellings("speaker", ((e.speaker, e.utterance.place) for e in entries if e.speaker))

    listed = {Path(one.utterance.source) for one in entries}
    if audio is None:  # the list may lie in a home folder, so only its files' folders are searched
        folders = filter(Path.is_dir, {file.parent for file in listed})
        files = (file for folder in folders for file in folder.glob("[!.]*"))
        audio = [file for file in files if file.suffix.lower() in SUFFIXES]
    unlisted = (file for file in audio if file not in listed and file.resolve() not in listed)
    reading.left_out.add(
        "audio files that no row lists", (os.path.relpath(f, root) for f in unlisted)
    )

    if not any(one.split for one in entries) and "split=" not in reading.columns:
        entries = _split_by_folders(root, entries)
    entries = [replace(one, domain=one.domain or ONLY_DOMAIN) for one in entries]
    return with_ids(_recordings_as_groups(speakers_as_groups(entries, reading), reading.verifies))


class _Locator:
    """Finds a listed file from the list's folder, or else anywhere in the corpus by its name."""

    def __init__(self, root: Path, audio: Sequence[Path] | None) -> None:
        self._root, self._audio, self._finder = root, audio, Finder()

    def find(self, folder: Path, row: SheetRow) -> Path:
        """One that is not found is named later, along with those that cannot be decoded."""
        name = Path(row.cells["path"].replace("\\", "/"))
        if "\0" in str(name) or name.name in ("", ".."):
            raise UserError(f"{row.place}: {row.cells['path']!r} is not the name of a file")
        for base in (folder, self._root):
            if file := self._finder.find(base / name):
                check_names([file := file.resolve()])
                return file
        if served := SERVED.fullmatch(name.as_posix()):
            return self._find_served(folder, row, served)
        if name.is_absolute():
            return name
        wanted = "/" + fold_path(name.as_posix())
        alike = [
            file
            for file in self._by_name.get(fold_path(name.name), [])
            if any(fold_path(str(one)).endswith(wanted) for one in (file, file.with_suffix("")))
        ]
        if alike[1:]:
            raise UserError(
                f"{row.place}: '{name}' could be {some_of(alike)}; write its folder too"
            )
        return alike[0].resolve() if alike else folder / name

    def _find_served(self, folder: Path, row: SheetRow, served: re.Match[str]) -> Path:
        """Label Studio names a file by its address, and an upload with a prefix."""
        name = unquote(served["local"] or served["upload"])
        for one in (name, name.partition("-")[2] if served["upload"] else Path(name).name):
            if one and (found := self.find(folder, row._replace(cells={"path": one}))).exists():
                return found
        return folder / name

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in sort_files(self._root, LeftOut())[0] if self._audio is None else self._audio:
            files[fold_path(file.name)].append(file)
            files[fold_path(file.stem)].append(file)
        return files


def _entry(row: SheetRow, file: Path, root: Path, split: str | None, reading: Reading) -> Entry:
    cells, name = row.cells, Path(os.path.relpath(file, root)).with_suffix("").as_posix()
    key = f"{cells['label']}-{file.stem}"
    if row.start or row.end:
        key, name = f"{key}-{round(1000 * row.start):08d}", f"{name} {row.start}"
    if split and cells.get("split", split) not in (split, "", "validation"):
        raise UserError(f"{row.place}: is marked {cells['split']}, in the list of {split}; move it")
    speaker = cells.get("speaker") or None
    return Entry(
        Utterance(key, scp_value(Path(os.path.normpath(file))), row.place, row.start, row.end),
        cells["label"],
        domain=cells.get("domain", speaker or "" if reading.recipe == "kws" else ""),
        group=cells.get("group", ""),
        split=cells.get("split") or split,
        speaker=speaker,
        name=name,
    )


def _refuse_repeats(entries: Sequence[Entry]) -> None:
    seen: dict[tuple[str, float, float | None], str] = {}
    for one in (entry.utterance for entry in entries):
        if (first := seen.setdefault((one.source, one.start, one.end), one.place)) != one.place:
            name = Path(one.source).name
            raise UserError(f"{one.place}: '{name}' is also listed at {first}; keep one")


def _refuse_gaps(entries: Sequence[Entry]) -> None:
    """Merged cells are saved with their value on the first row alone."""
    for column in ("domain", "split", "speaker"):
        if 0 < len(empty := [one for one in entries if not getattr(one, column)]) < len(entries):
            raise UserError(
                f"{empty[0].utterance.place}: has no {column}, while other lines do; fill it in"
            )
    sizes = Counter(folded(one.group) for one in entries)
    for above, one in pairwise(entries):
        if above.group and not one.group and sizes[folded(above.group)] == 1:
            raise UserError(
                f"{one.utterance.place}: has no group, and '{above.group}' above it is on one line "
                "only; write the group on each of its lines"
            )
    if 0 < len(alone := [one.utterance.place for one in entries if not one.group]) < len(entries):
        print(f"Rows with no group, each a group of its own ({len(alone):,}): {some_of(alone)}")


def _split_by_folders(root: Path, entries: list[Entry]) -> list[Entry]:
    """A list with no split column may name files under `train/` and `test/`."""
    paths = [Path(one.name).parts for one in entries]
    level, names = split_level(root, paths, labels_are_folders=False)
    labels = {folded(one.label) for one in entries}
    if "test" not in names.values() or labels.issuperset(map(folded, names)):
        return entries
    result = []
    for one, parts in zip(entries, paths, strict=True):
        if len(parts) <= level + 1 or parts[level] not in names:
            raise UserError(
                f"{one.utterance.place}: its file is in none of the folders {', '.join(names)}, "
                'which look like splits; add a split column, or give --columns "split="'
            )
        result.append(replace(one, split=names[parts[level]]))
    print(f"The splits are the folders {', '.join(sorted(names))}")
    return result


def _recordings_as_groups(entries: list[Entry], verifies: bool) -> list[Entry]:
    """Stretches of one file stay in one split, unless a class is in that file alone."""
    sources = Counter(one.utterance.source for one in entries)
    if len(sources) == len(entries) or any(one.split or one.group for one in entries):
        return entries
    files = Counter(label for label, _ in {(e.label, e.utterance.source) for e in entries})
    rare = sorted(label for label, count in files.items() if count < 2)
    shared = {one.utterance.source for one in entries if files[one.label] < 2}
    if rare and not verifies:
        print(
            f"Only one file has the class {some_of(rare)}, so its stretches go to both training "
            "and test, and the figures will be optimistic"
        )

    def recording(one: Entry) -> str:
        timed = one.utterance.start or one.utterance.end
        return one.name.rpartition(" ")[0] if timed else one.name

    return [e if e.utterance.source in shared else replace(e, group=recording(e)) for e in entries]
