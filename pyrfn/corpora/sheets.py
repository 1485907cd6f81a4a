"""Lists with a header, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyrfn.errors import UserError, some_of
from pyrfn.files import read_text

DELIMITERS = "\t,;| "
MAX_TITLE_LINES = 20


def read_rows(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[str, list[str]]]:
    """The place (`file:line`) and the named cells of each row. An absent optional one is empty."""
    lines = io.StringIO(read_text(path)).readlines()
    start, delimiter, names = _find_header(path, lines, columns)
    wanted = [*columns, *optional]
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise UserError(f"{path}:{start}: has two columns named {twice[0]}; keep one")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    end = start
    try:
        for row in reader:
            place, end = f"{path}:{end + 1}", start + reader.line_num
            cells = [cell.strip() for cell in row]
            if not any(cells) or _names(cells) == names:  # two files joined repeat the header
                continue
            if any(cells[len(names) :]):
                raise UserError(
                    f"{place}: has more cells than the header; put quotes round one that holds "
                    f"{delimiter!r}"
                )
            named = dict(zip(names, cells, strict=False))
            if empty := [column for column in columns if not named.get(column)]:
                raise UserError(f"{place}: has no {empty[0]}; complete or remove the line")
            if broken := [column for column in wanted if "\n" in named.get(column, "")]:
                raise UserError(
                    f"{place}: its {broken[0]} runs over several lines; check the quotes"
                )
            yield place, [named.get(column, "") for column in wanted]
    except csv.Error as error:
        raise UserError(f"{path}:{end + 1}: {error}; check the quotes") from None


def _find_header(
    path: Path, lines: list[str], columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The first line that names the columns, as its number, its delimiter and its names."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], start=1):
        for delimiter in DELIMITERS:
            names = _names(
                next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            )
            if set(columns) <= set(names):
                return number, delimiter, names
    raise UserError(
        f"{path}:1: the first line must name the columns, among them {some_of(columns)}"
    )


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"^\W+|\W+$", "", cell).lower() for cell in cells]
