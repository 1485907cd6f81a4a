"""Noticing that the files a corpus was prepared from have changed since."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pyrfn import migrations
from pyrfn.corpora.common import LAST_CORPUS
from pyrfn.data.datadir import PARENT, PUBLISHED
from pyrfn.files import digest, read_record, write_record
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.search import walk

FORMAT_VERSION = 1
SOURCES = "sources.json"  # in data/<corpus>/
PACKAGE = Path(__file__).parents[2]
PREPARING = ("corpora", "ingest", "data", "steps/corpus")  # the folders of the code of stage 1
LOGS = (".log", ".out", ".err")


def stamp_sources(sources: Iterable[Path]) -> dict[str, str]:
    return {str(source.absolute()): _stamp(source) for source in sources}


def write_sources(corpus_dir: Path, stamps: dict[str, str]) -> None:
    write_record(
        corpus_dir / SOURCES, FORMAT_VERSION, {"sources": stamps, "made": _made(corpus_dir)}
    )


def changed_source(corpus_dir: Path, given: str) -> str | None:
    """A file or folder that has changed. One that is gone is not: the features may still serve."""
    if (record := corpus_dir / SOURCES).exists():
        stamps: dict[str, str] = read_record(record, FORMAT_VERSION)["sources"]
        present = (name for name in stamps if Path(name).exists())
        return next((name for name in present if _stamp(Path(name)) != stamps[name]), None)
    prepared = migrations.preparation_time(corpus_dir)
    if prepared is None or not (given and Path(given).exists()):
        return None
    return given if any(changed > prepared for _, _, changed in _files(Path(given))) else None


def is_as_prepared(corpus_dir: Path) -> bool:
    """Whether its sources are still there, and neither what stage 1 wrote nor pyrfn has changed."""
    stored = read_record(path, FORMAT_VERSION) if (path := corpus_dir / SOURCES).exists() else {}
    return stored.get("made") == _made(corpus_dir) and all(map(os.path.exists, stored["sources"]))


def _made(corpus_dir: Path) -> str:
    """Leaves out what later stages write."""
    files = [file for name in PREPARING for file in (PACKAGE / name).rglob("*.py")]
    for place, folders, names in os.walk(corpus_dir.absolute()):
        folders[:] = [name for name in folders if name != "archives" and name[0] != "."]
        if PARENT not in names:
            files += [Path(place, name) for name in names if name not in (*PUBLISHED, SOURCES)]
    return digest(sorted([str(one), one.lstat().st_size, one.lstat().st_mtime_ns] for one in files))


def _stamp(source: Path) -> str:
    return digest(sorted(_files(source)))


def _files(source: Path) -> Iterator[tuple[str, int, int]]:
    """The name, size and time of each. Unlike its date, this time moves when a file is renamed."""
    source = source.resolve()
    for path in walk(source, LeftOut()) if source.is_dir() else [source]:
        with suppress(OSError):  # a broken link
            if path.suffix not in LOGS and path.name != LAST_CORPUS:
                status = path.stat()
                yield str(path), status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)
