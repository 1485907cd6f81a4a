"""Lists with a header, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pyrfn.data.audio import AUDIO_SUFFIXES
from pyrfn.errors import UserError, some_of
from pyrfn.files import read_text
from pyrfn.ingest.search import MAX_CLIPS

DELIMITERS = "\t,;| "
MAX_TITLE_LINES = 20
OTHER_TABLES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".jsonl")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
AUDIO_NAME = re.compile(rf"\S({'|'.join(map(re.escape, AUDIO_SUFFIXES))})\b", re.IGNORECASE)
END = "\0end"  # a last line, which an open quote takes into its cell


class NoHeader(UserError):
    """A file lacks the columns that would make it the list that is looked for."""


class Sheet:
    """`is_header` tells the header from any title above it; `wanted` describes it in an error."""

    def __init__(self, path: Path, is_header: Callable[[list[str]], bool], wanted: str) -> None:
        refuse_workbook(path)
        self.path = path
        self._lines = io.StringIO(read_text(path)).readlines()
        self.start, self.delimiter, self.header = self._find_header(is_header, wanted)
        self.names = _names(self.header)
        if sum(not line.isspace() for line in self._lines[self.start :]) > MAX_CLIPS:
            raise UserError(f"{path}: past the limit of {MAX_CLIPS:,} rows")

    def rows(self) -> Iterator[tuple[str, list[str]]]:
        """The place (`file:line`) of each row, and a cell for each column."""
        reader = csv.reader(
            [*self._lines[self.start :], END], delimiter=self.delimiter, skipinitialspace=True
        )
        end, width = self.start, len(self.names)
        try:
            for row in reader:
                place, end = f"{self.path}:{end + 1}", self.start + reader.line_num
                cells = [cell.strip() for cell in row]
                if cells == [END] or not any(cells):
                    continue
                if _names(cells[:1]) == self.names[:1] and _names(cells) == self.names:
                    continue  # two files joined repeat the header
                self._check_quotes(place, cells)
                if any(cells[width:]):
                    raise UserError(
                        f"{place}: has more cells than the header; put quotes round one that "
                        f"holds {self.delimiter!r}"
                    )
                yield place, (cells + [""] * width)[:width]
        except csv.Error as error:
            raise UserError(f"{self.path}:{end + 1}: {error}; check the quotes") from None

    def index(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise UserError(f"{self.path}:{self.start}: has two columns named {name}; keep one")
        return self.names.index(name)

    def _check_quotes(self, place: str, cells: list[str]) -> None:
        """A note may run over several lines, but a cell that holds rows has a stray quote."""
        separator = re.compile(rf"{re.escape(self.delimiter)}(?! )")
        for name, cell in zip([*self.names, "last cell"], cells, strict=False):
            if "\n" in cell or cell.endswith(END):
                later = cell.split("\n")[1:]
                if cell.endswith(END) or any(
                    len(separator.findall(line)) >= len(self.names) - 1
                    or (self.delimiter in line and AUDIO_NAME.search(line))
                    for line in later
                ):
                    raise UserError(
                        f'{place}: its {name} runs over several lines, since a quote (") opens '
                        "there and is not closed; remove or close that quote"
                    )

    def _find_header(
        self, is_header: Callable[[list[str]], bool], wanted: str
    ) -> tuple[int, str, list[str]]:
        for number, line in enumerate(self._lines[:MAX_TITLE_LINES], start=1):
            for delimiter in DELIMITERS:
                reader = csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True)
                if is_header(_names(cells := next(reader, []))):
                    return number, delimiter, [cell.strip() for cell in cells]
        first = "".join(self._lines[:1]).strip()[:200]
        raise NoHeader(
            f"{self.path}:1: the first line, {first!r}, must name the columns, among them {wanted}"
        )


def read_rows(
    path: Path, columns: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[str, list[str]]]:
    """The place (`file:line`) and the named cells of each row. An absent optional one is empty."""
    sheet = Sheet(path, set(columns).issubset, some_of(columns, len(columns)))
    indices = {name: sheet.index(name) for name in [*columns, *optional] if name in sheet.names}
    for place, cells in sheet.rows():
        named = {name: cells[index] for name, index in indices.items()}
        check_cells(place, named, columns)
        yield place, [named.get(name, "") for name in [*columns, *optional]]


def check_cells(place: str, named: dict[str, str], required: Sequence[str]) -> None:
    if empty := [name for name in required if not named[name]]:
        raise UserError(f"{place}: has no {empty[0]}; complete or remove the line")
    if broken := [name for name, cell in named.items() if "\n" in cell]:
        raise UserError(f"{place}: its {broken[0]} runs over several lines; check the quotes")


def refuse_workbook(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if path.suffix.lower() in OTHER_TABLES or file.read(4) in WORKBOOK_STARTS:
                raise UserError(
                    f"{path}: is a workbook or a table of another kind, and lists are read as "
                    "CSV; save it as 'CSV UTF-8', and give that file"
                )


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"^\W+|\W+$", "", cell).lower() for cell in cells]
