"""A user's recordings, from folders, CSV files or Kaldi's data directories, as one list."""

from collections.abc import Sequence
from pathlib import Path

from pyrfn.data.trials import ENROLMENT_MAP
from pyrfn.errors import UserError, some_of
from pyrfn.ingest.listing.entries import Entry, Reading, check_entries
from pyrfn.ingest.listing.folders import from_folders
from pyrfn.ingest.listing.kaldi import from_kaldi
from pyrfn.ingest.listing.lists import from_sheets
from pyrfn.ingest.listing.rows import open_sheet
from pyrfn.ingest.listing.split_names import exact_split, likely_split, splits_of
from pyrfn.ingest.search import add_not_audio, sort_files
from pyrfn.ingest.sheets import OTHER_TABLES, NoHeader, refuse_workbook

__all__ = ["SHEETS", "Entry", "Reading", "list_folder", "list_kaldi"]

SHEETS = (".csv", ".tsv", ".selections.txt")  # the last is Raven's


def list_folder(source: Path, reading: Reading | None = None) -> list[Entry]:
    """`source` is a list, a folder that holds lists, or a folder whose paths hold the labels."""
    reading = reading or Reading()
    if not source.exists():
        raise UserError(f"{source}: no such file or folder")
    if reading.path_pattern and (reading.columns or source.is_file()):
        raise UserError("--path-pattern is for a folder, and --columns for a list; give one")
    entries = _from_list(source, reading) if source.is_file() else _from_folder(source, reading)
    check_entries(entries, reading.verifies)
    return entries


def list_kaldi(source: Path, label_table: str, reading: Reading | None = None) -> list[Entry]:
    """`source` is one data directory, or holds one for each split."""
    reading = reading or Reading()
    entries = from_kaldi(source, label_table, reading)
    check_entries(entries, reading.verifies)
    return entries


def _from_list(sheet: Path, reading: Reading) -> list[Entry]:
    root = sheet.parents[_is_meta(sheet.parent)]
    reading.take_trials([*sorted(root.glob("*")), *sorted(root.glob("test/*"))])
    return from_sheets(root, {sheet: None}, None, reading)


def _from_folder(source: Path, reading: Reading) -> list[Entry]:
    audio, others = sort_files(source, reading.left_out)
    near = [file for file in others if source in file.parents[:2]]
    testing = [f for f in near if f.parent == source or likely_split(f.parent.name) == "test"]
    reading.take_trials(testing)
    near = [file for file in near if file not in reading.trials]
    sheets = {} if reading.path_pattern else _find_sheets(source, near, reading)
    used = {*sheets, *reading.trials, *(one.with_name(ENROLMENT_MAP) for one in reading.trials)}
    add_not_audio(reading.left_out, source, (file for file in others if file not in used))
    if sheets:
        return from_sheets(source, sheets, audio, reading)
    for table in (file for file in near if file.suffix.lower() in OTHER_TABLES):
        if not reading.path_pattern and (reading.columns or len({f.parent for f in audio}) < 2):
            refuse_workbook(table)  # the folders cannot be the labels
        print(f"{table}: is not read, so the labels come from the paths; to use it, save it as CSV")
    if reading.columns:
        raise UserError(f"{source}: holds no CSV file, so --columns has nothing to name")
    return from_folders(source, audio, reading)


def _find_sheets(source: Path, files: Sequence[Path], reading: Reading) -> dict[Path, str | None]:
    """The lists in the folder itself, or else in `meta*/` or in each split's folder."""
    sheets = [file for file in files if file.name.lower().endswith(SHEETS)]
    names = {sheet.name: sheet for sheet in sheets if sheet.parent == source}
    if len(names) > 1:  # such as a table of the classes beside the list
        names = {name: sheet for name, sheet in names.items() if _is_list(sheet, reading)} or names
    if not names:
        below = (s for s in sheets if _is_meta(s.parent) or exact_split(s.parent.name))
        lists = [sheet for sheet in below if reading.columns or _is_list(sheet, reading)]
        names = {sheet.name: sheet for sheet in lists if _is_meta(sheet.parent)}
        if not names and (inside := [s for s in lists if exact_split(s.parent.name)]):
            names = {sheet.parent.name: sheet for sheet in inside}
            if len(names) == len(inside):
                return {sheet: exact_split(name) for name, sheet in names.items()}
            names = {str(sheet): sheet for sheet in inside}
    if len(names) < 2:
        return dict.fromkeys(names.values())
    splits = splits_of(names)
    if len(splits) < len(names) or len(set(splits.values())) < 2:
        shown = some_of(sheet.relative_to(source) for sheet in names.values())
        raise UserError(f"{source}: holds several lists, {shown}; give --corpus-dir the one to use")
    return {names[name]: split for name, split in splits.items()}


def _is_list(sheet: Path, reading: Reading) -> bool:
    try:
        open_sheet(sheet, reading)
    except NoHeader:
        return False
    return True


def _is_meta(folder: Path) -> bool:
    return folder.name.lower() in ("meta", "metadata")
