"""Kaldi's ark and scp files of matrices and vectors.

kaldiio decodes the binary forms. Its own dispatch would unpickle an entry that asks for it, so
only entries with Kaldi's binary mark reach it.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from kaldiio import matio, save_mat

from pyrfn.data.numpy_files import NPY_MARK, NPZ_MARK, PICKLE, read_npy, read_numpy_file
from pyrfn.data.pipes import open_source, scp_value
from pyrfn.data.tables import read_table, write_table
from pyrfn.errors import UserError
from pyrfn.files import replacing

BINARY_MARK = b"\0B"
INTEGER_VECTOR_MARK = b"\0B\4"
PICKLE_MARK = b"\x80"
MAX_KEY_BYTES = 1024
SPECIFIER = re.compile(r"(?P<kind>ark|scp)(,(t|b|s|cs|o))*:(?P<source>.+)")
ENTRY = re.compile(r"(?P<source>.+?)(:(?P<offset>\d+))?(\[(?P<ranges>(\d+:\d+|:)(,\d+:\d+)?)\])?")


def read_archive(specifier: str) -> Iterator[tuple[str, np.ndarray]]:
    """Keys and arrays from `scp:FILE`, `ark:FILE` or `ark:COMMAND |`."""
    match = SPECIFIER.fullmatch(specifier.strip())
    if not match:
        raise UserError(f"'{specifier}': expected scp:FILE, ark:FILE or 'ark:COMMAND |'")
    if match["kind"] == "scp":
        return _read_scp(Path(match["source"]))
    return _read_ark(match["source"])


def read_file(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Keys and arrays from an ark, `.npy` or `.npz` file, or from an scp file of any name."""
    head = b""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(MAX_KEY_BYTES)
    if head.startswith((NPY_MARK, NPZ_MARK)):
        return read_numpy_file(path)
    if head.startswith(PICKLE_MARK):
        raise UserError(f"{path}: {PICKLE}")
    is_ark = path.suffix == ".ark" or re.match(rb"\S+ (\0B| *\[)", head)
    return _read_ark(scp_value(path)) if is_ark else _read_scp(path)


def read_entry(entry: str, place: str) -> np.ndarray:
    """Load an scp value: `file:offset`, a file or a pipe, with optional inclusive `[ranges]`."""
    match = ENTRY.fullmatch(entry)
    assert match  # any text is at least a source
    try:
        stream = open_source(match["source"])
    except UserError as error:
        raise UserError(f"{place}: {error}") from None
    with stream:
        stream.seek(int(match["offset"] or 0))
        array = _read_array(stream, place)
    for axis, span in enumerate(match["ranges"].split(",") if match["ranges"] else []):
        if span != ":":
            first, last = map(int, span.split(":"))
            if axis >= array.ndim or not first <= last < array.shape[axis]:
                raise UserError(f"{place}: the range {span} does not fit the shape {array.shape}")
            array = array.take(range(first, last + 1), axis)
    return array


class ArchiveWriter:
    def __init__(self, stream: IO[bytes], final_path: Path) -> None:
        self._stream = stream
        self._source = scp_value(final_path)
        self.entries: dict[str, str] = {}

    def write(self, key: str, array: np.ndarray) -> None:
        self._stream.write(f"{key} ".encode())
        self.entries[key] = f"{self._source}:{self._stream.tell()}"
        save_mat(self._stream, array)


@contextmanager
def writing_archive(ark: Path) -> Iterator[ArchiveWriter]:
    """Write an uncompressed ark and the scp beside it. Both appear only on success."""
    with replacing(ark) as temporary, temporary.open("wb") as stream:
        writer = ArchiveWriter(stream, ark)
        yield writer
    write_table(ark.with_suffix(".scp"), writer.entries)


def _read_scp(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    table = read_table(path)
    for key, entry in table.items():
        yield key, read_entry(entry, f"{table.place(key)}: {key}")


def _read_ark(source: str) -> Iterator[tuple[str, np.ndarray]]:
    with open_source(source) as stream:
        while key := _read_key(stream, source):
            yield key, _read_array(stream, f"{source}: {key}")


def _read_key(stream: IO[bytes], source: str) -> str:
    key = b""
    while (byte := stream.read(1)) and not (key and byte.isspace()):
        key += byte.strip()
        if len(key) > MAX_KEY_BYTES:
            raise UserError(f"{source}: not a Kaldi archive")
    return key.decode(errors="replace")


def _read_array(stream: IO[bytes], place: str) -> np.ndarray:
    start = stream.tell()
    mark = stream.read(3)
    stream.seek(start)
    if mark == NPY_MARK[:3]:
        return read_npy(stream, place)
    if mark == b"PKL":
        raise UserError(f"{place}: holds a pickle, which could run code; write it as a matrix")
    try:
        if mark == INTEGER_VECTOR_MARK:
            return matio.read_int32vector(stream)
        if not mark.startswith(BINARY_MARK):
            return _read_text_array(stream)
        array, size = matio.read_matrix_or_vector(stream, return_size=True)
        if array.ndim == 1 and stream.tell() - start != size:  # kaldiio would return what is left
            raise ValueError("cut short")
        return array
    except (ValueError, AssertionError, OverflowError, MemoryError, struct.error):
        raise UserError(
            f"{place}: no whole Kaldi matrix or vector at byte {start}; write the archive again"
        ) from None


def _read_text_array(stream: IO[bytes]) -> np.ndarray:
    """kaldiio takes `[ 1 0.5 ]` for integers, by its first number, and then fails."""
    lines = [stream.readline().strip()]
    if not lines[0]:
        raise ValueError("no entry")
    if not lines[0].startswith(b"["):
        return np.array(lines[0].split(), dtype=np.int32)
    while not lines[-1].endswith(b"]"):
        if not (line := stream.readline()):
            raise ValueError("no closing bracket")
        lines.append(line.strip())
    rows = [row for line in lines if (row := line.strip(b"[]").split())]
    array = np.array(rows, dtype=np.float32)
    return array.ravel() if len(lines) == 1 else array
