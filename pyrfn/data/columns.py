"""Text files of millions of lines with a few words each, read and written a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tqdm import tqdm

from pyrfn.errors import UserError
from pyrfn.files import replacing

MAX_BYTES = 2**33
MAX_ROWS = 100_000_000
CHARACTERS_AT_ONCE = 2**22
ROWS_AT_ONCE = 2**16

Layout = Callable[[Sequence[pa.StringArray], str], Sequence[int]]


class Words(NamedTuple):
    """A column as its distinct words, sorted, and each row's index into them."""

    names: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        return cls.from_blocks([pa.array(words, pa.string()).dictionary_encode()])

    @classmethod
    def from_blocks(cls, blocks: Sequence[pa.DictionaryArray]) -> Self:
        column = pa.chunked_array(blocks).unify_dictionaries().combine_chunks()
        order = pc.sort_indices(column.dictionary)
        rank = np.argsort(order.to_numpy()).astype(np.int32)
        return cls(column.dictionary.take(order).to_pylist(), rank[column.indices.to_numpy()])

    def subset(self, rows: np.ndarray) -> Self:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return type(self)([self.names[code] for code in used], codes.astype(np.int32))

    def at(self, row: int) -> str:
        return self.names[self.codes[row]]

    def first_row(self, name: str) -> int:
        return int(np.argmax(self.codes == self.names.index(name)))


@dataclass(frozen=True)
class Origin:
    """Where rows came from, for messages."""

    name: str = "the list"
    blanks: Sequence[int] = ()  # for each blank line, the number of rows before it

    def place(self, row: int) -> str:
        return f"{self.name}:{self.line(row)}"

    def line(self, row: int) -> int:
        return row + 1 + int(np.searchsorted(self.blanks, row, side="right"))


def read_columns(
    path: Path, widths: range, form: str, layout: Layout | None = None
) -> tuple[list[Words], NDArray[np.float64], Origin]:
    """The columns of words, and with a layout the column of numbers.

    Args:
        widths: how many words a line may have. All lines must have as many as the first.
        form: what a line should look like, for messages.
        layout: from the first lines' columns and the file's name, the positions of the columns
            to keep. The last is the one of numbers.
    """
    blanks: list[int] = []
    origin = Origin(str(path), blanks)
    columns: dict[int, list[pa.DictionaryArray]] = {}
    numbers, rows, width = [np.empty(0)], 0, 0
    for lines in _split_lines(path, blanks):
        counts = pc.list_value_length(lines).to_numpy()
        if not rows:
            width = int(counts[0])
        if width not in widths or (counts != width).any():
            row = int(np.argmax(counts != width)) if width in widths else 0
            unlike = f", where the first line has {width}" if width in widths else ""
            raise UserError(
                f"{origin.place(rows + row)}: has {counts[row]} columns{unlike}; "
                f"write {form}, with blanks between, no commas and no heading"
            )
        if not rows:
            if any(word.startswith('"') for word in lines[0].as_py()):
                raise UserError(f"{origin.place(0)}: has quotes; save the file without them")
            kept = list(range(width))
            if layout:
                *kept, scores = layout([pc.list_element(lines, at) for at in kept], str(path))
            columns = {at: [] for at in kept}
        for at, blocks in columns.items():
            blocks.append(pc.list_element(lines, at).dictionary_encode())
        if layout:
            numbers.append(_numbers(pc.list_element(lines, scores), origin, rows))
        rows += len(lines)
    if not rows:
        raise UserError(f"{path}: is empty; write {form} on each line")
    words = [Words.from_blocks(blocks) for blocks in columns.values()]
    for column in words:
        # Two files joined with cat leave a byte-order mark inside.
        if odd := next((name for name in column.names if not name.isprintable()), None):
            place = origin.place(column.first_row(odd))
            raise UserError(f"{place}: {odd!r} holds an invisible character; remove it")
    return words, np.concatenate(numbers), origin


def write_columns(path: Path, columns: Sequence[Words], numbers: np.ndarray | None = None) -> None:
    """Numbers come last, in the fewest digits that give their float32 value back."""
    names = [pa.array(column.names, pa.string()) for column in columns]
    starts = range(0, len(columns[0].codes), ROWS_AT_ONCE)
    with replacing(path) as temporary, temporary.open("wb") as file:
        for start in tqdm(starts, f"writing {path.name}", delay=5, mininterval=2):
            rows = slice(start, start + ROWS_AT_ONCE)
            cells = [one.take(c.codes[rows]) for one, c in zip(names, columns, strict=True)]
            if numbers is not None:
                cells.append(pa.array(numbers[rows].astype(np.float32)).cast(pa.string()))
            lines = pc.binary_join_element_wise(*cells, " ")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.write(text[0].as_buffer())
            file.write(b"\n")


def _split_lines(path: Path, blanks: list[int]) -> Iterator[pa.ListArray]:
    """Blocks of non-blank lines, each line a list of its words. Blank ones are noted."""
    if not path.exists():
        raise UserError(f"{path}: no such file")
    too_large = f"{path}: past the limit of {MAX_ROWS:,} lines or {MAX_BYTES >> 30} GB; split it"
    if (size := path.stat().st_size) > MAX_BYTES:
        raise UserError(too_large)
    rows = 0
    progress = tqdm(desc=f"reading {path.name}", total=size, unit="B", unit_scale=True, delay=5)
    with progress, path.open(encoding="utf-8-sig", errors="replace") as file:
        while text := file.read(CHARACTERS_AT_ONCE) + file.readline(CHARACTERS_AT_ONCE):
            if (position := text.find("\N{REPLACEMENT CHARACTER}")) >= 0:
                line = rows + len(blanks) + text.count("\n", 0, position) + 1
                raise UserError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8")
            lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
            lines = pc.utf8_trim_whitespace(lines)
            filled = pc.binary_length(lines).to_numpy() > 0
            if not filled.all():
                blanks += (rows + filled.cumsum()[~filled]).tolist()
                lines = lines.filter(filled)
            rows += len(lines)
            if rows + len(blanks) > MAX_ROWS:
                raise UserError(too_large)
            if len(lines):
                split = pc.ascii_split_whitespace if text.isascii() else pc.utf8_split_whitespace
                yield split(lines)
            progress.update(len(text))


def _numbers(words: pa.StringArray, origin: Origin, first_row: int) -> NDArray[np.float64]:
    try:
        values = words.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(words, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
        values = pc.if_else(plain, words, "nan").cast(pa.float64()).to_numpy()
    if not (finite := np.abs(values) <= np.finfo(np.float32).max).all():
        row = int(np.argmin(finite))
        raise UserError(
            f"{origin.place(first_row + row)}: '{words[row]}' is not a finite number such as "
            "-0.25; mend or remove the line"
        )
    return values
