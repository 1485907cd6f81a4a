"""Arrays by id from NumPy's `.npy` and `.npz` files. Nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from pyrfn.errors import UserError

NPY_MARK, NPZ_MARK = b"\x93NUMPY", b"PK\3\4"
MAX_BYTES = 2**33
ID_NAMES = ("ids", "keys", "names", "utts", "utt_ids", "utterances")
SAVE = "save them with np.savez(FILE, ids=np.array(ids, str), embeddings=matrix)"
PICKLE = f"holds a pickle, which could run code; load the embeddings yourself, and {SAVE}"
FAULTS = (ValueError, EOFError, MemoryError, OverflowError, SyntaxError, TokenError)


def read_npy(stream: IO[bytes], place: str) -> np.ndarray:
    return _numbers(_load(stream, place), place)


def read_numpy_file(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """An array for each id, or ids beside a matrix. A bare matrix's rows are named 0, 1, 2..."""
    arrays = _arrays(path)
    texts = [name for name, array in arrays.items() if array.dtype.kind in "US"]
    named = [name for name in ID_NAMES if name in arrays]
    matrices = [name for name, array in arrays.items() if array.ndim > 1]
    if candidates := named or texts:
        if len(candidates) > 1 or len(matrices) != 1:
            raise UserError(f"{path}: needs one array of ids and one matrix; {SAVE}")
        ids, rows = arrays[candidates[0]].ravel().tolist(), arrays[matrices[0]]
        if len(ids) != len(rows):
            raise UserError(f"{path}: has {len(ids):,} ids, but {len(rows):,} rows; {SAVE}")
        keys = (key.decode(errors="replace") if isinstance(key, bytes) else str(key) for key in ids)
        return zip(keys, _numbers(rows, str(path)), strict=True)
    if len(arrays) == 1 and matrices and len(rows := arrays[matrices[0]]) > 1:
        return ((str(at), row) for at, row in enumerate(_numbers(rows, str(path))))
    return ((key, _numbers(array, f"{path}: {key}")) for key, array in arrays.items())


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as stream:
        is_npy = stream.read(len(NPY_MARK)) == NPY_MARK
        stream.seek(0)
        if is_npy:
            _check_size(path, path.stat().st_size)
            array = _load(stream, str(path))
            return {name: array[name] for name in array.dtype.names or ()} or {path.stem: array}
        try:
            with zipfile.ZipFile(stream) as archive:
                members = archive.infolist()
                _check_size(path, sum(member.file_size for member in members))
                if any(member.filename.endswith(".pkl") for member in members):  # torch.save's
                    raise UserError(f"{path}: {PICKLE}")
                return {
                    one.filename.removesuffix(".npy"): _load(archive.open(one), str(path))
                    for one in members
                    if not one.is_dir()
                }
        except (zipfile.BadZipFile, zlib.error, RuntimeError):
            raise UserError(f"{path}: is cut short or damaged; save it again") from None


def _load(stream: IO[bytes], place: str) -> np.ndarray:
    try:
        return np.lib.format.read_array(stream, allow_pickle=False)
    except FAULTS as error:
        fault = PICKLE if "allow_pickle" in str(error) else "no whole NumPy array; save it again"
        raise UserError(f"{place}: {fault}") from None


def _numbers(array: np.ndarray, place: str) -> np.ndarray:
    if array.dtype.kind not in "fiu" or not array.ndim:
        raise UserError(f"{place}: is not a vector or matrix of real numbers; {SAVE}")
    return array


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path}: past the limit of {MAX_BYTES >> 30} GB; split it")
