"""Embeddings by id, from any toolkit's Kaldi archives or NumPy files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from pyrfn.data.archives import SPECIFIER, read_archive, read_entry, read_file, writing_archive
from pyrfn.data.datadir import utterances_by_speaker
from pyrfn.data.keys import locate
from pyrfn.data.numpy_files import SAVE
from pyrfn.data.pipes import scp_value
from pyrfn.errors import UserError, some_of

MAX_VALUES = 2**31  # 8 GB; a million embeddings of 512 are a quarter of that
USUAL_NAMES = ("embeddings.ark", "embeddings.scp", "xvector.scp", "test.ark")  # in a folder


@dataclass(frozen=True, eq=False)
class Embeddings:
    keys: list[str]
    values: NDArray[np.float32]  # (ids, size), or (ids, crops, size)
    source: str = "the embeddings"

    @classmethod
    def of(cls, entries: Iterable[tuple[str, np.ndarray]], source: str = "the embeddings") -> Self:
        """From ids with a vector each, or with a matrix that has a row for each crop."""
        found: dict[str, np.ndarray] = {}
        for key, entry in entries:
            array = np.asarray(entry, dtype=np.float32)
            array = np.atleast_1d(array.squeeze())  # SpeechBrain's are 1 × 1 × size
            if array.ndim > 2:
                raise UserError(f"{source}: '{key}' has {_size(array)} values; give a vector")
            if key in found:
                raise UserError(f"{source}: holds '{key}' twice; keep one")
            first_key, first = next(iter(found.items()), (key, array))
            if array.shape != first.shape:
                raise UserError(
                    f"{source}: embeddings of mixed size: '{key}' has {_size(array)} values and "
                    f"'{first_key}' has {_size(first)}; extract them all with one model"
                )
            if len(found) * array.size > MAX_VALUES:
                raise UserError(f"{source}: past the limit of {MAX_VALUES:,} values; split it")
            found[key] = array
        if not found or not first.size:
            raise UserError(f"{source}: holds no embeddings")
        keys, values = list(found), np.stack(list(found.values()))
        if not (finite := np.isfinite(values).reshape(len(keys), -1).all(1)).all():
            raise UserError(
                f"{source}: '{keys[finite.argmin()]}' holds NaN or infinite values "
                f"({(~finite).sum():,} such in all); extract it again"
            )
        return cls(keys, values, source)

    @classmethod
    def read(cls, source: str | Path) -> Self:
        """An ark, scp, npz or npy file, a folder, or a specifier: `ark:gunzip -c x.gz |`."""
        is_specifier = isinstance(source, str) and SPECIFIER.fullmatch(source)
        entries = read_archive(str(source)) if is_specifier else _entries(Path(source))
        return cls.of(tqdm(entries, "reading embeddings", delay=5, mininterval=2), str(source))

    def write(self, ark: str | Path) -> None:
        """A binary archive, and its scp beside it."""
        with writing_archive(Path(ark)) as archive:
            for key, value in zip(self.keys, self.values, strict=True):
                archive.write(key, value)

    def rows(self, keys: Sequence[str]) -> NDArray[np.int64]:
        numbered = self.source.endswith((".npy", ".npz")) and self.keys[:2] == ["0", "1"]
        if numbered and not "".join(keys).isdecimal():
            raise UserError(f"{self.source}: has no ids for its rows, only numbers; {SAVE}")
        return locate(keys, self.keys, f"{self.source}: has no embedding")

    def mean(self) -> NDArray[np.float64]:
        return self.values.reshape(-1, self.values.shape[-1]).mean(0, dtype=np.float64)

    def averaged(self, groups: Mapping[str, Sequence[str]], source: str | None = None) -> Self:
        """One embedding for each group of ids, as in `spk2utt` or CN-Celeb's `enroll.map`."""
        if not groups or not all(groups.values()):
            raise UserError(f"{source or 'the groups'}: write 'model utterance...' on each line")
        rows = self.rows([key for members in groups.values() for key in members])
        parts = np.split(rows, np.cumsum([len(members) for members in groups.values()])[:-1])
        means = [self.values[part].mean(0, dtype=np.float64) for part in parts]
        return type(self)(list(groups), np.array(means, dtype=np.float32), source or self.source)

    def speakers(self, utt2spk: Mapping[str, str]) -> list[str]:
        """The speaker of each embedding."""
        names = list(utt2spk.values())
        return [names[at] for at in locate(self.keys, list(utt2spk), "utt2spk: has no speaker")]

    def by_speaker(self, utt2spk: Mapping[str, str]) -> Self:
        own = dict(zip(self.keys, self.speakers(utt2spk), strict=True))
        return self.averaged(utterances_by_speaker(own))


def read_mean(source: str) -> NDArray[np.float64]:
    """Kaldi's `mean.vec`, a bare vector, or the mean of an archive's embeddings."""
    if source.endswith(".vec"):
        return Embeddings.of([("mean", read_entry(scp_value(Path(source)), source))], source).mean()
    return Embeddings.read(source).mean()


def _entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """A folder stands for its one archive, or else for its `<id>.npy` files."""
    if not path.is_dir():
        return read_file(path)
    usual = [path / name for name in USUAL_NAMES if (path / name).exists()]
    scps, arks, npzs = (sorted(path.glob(f"[!.]*.{kind}")) for kind in ("scp", "ark", "npz"))
    # An ark comes before its scp, which names a path that moving the folder would change.
    if files := usual[:1] or (arks if len(arks) == 1 else scps or arks or npzs):
        if len(files) > 1:
            raise UserError(f"{path}: holds {some_of(one.name for one in files)}; name one of them")
        return read_file(files[0])
    return (
        (str(file.relative_to(path).with_suffix("")), read_entry(scp_value(file), str(file)))
        for file in sorted(path.rglob("[!.]*.npy"))
    )


def _size(array: np.ndarray) -> str:
    return " × ".join(map(str, array.shape))
