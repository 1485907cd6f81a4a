"""Noticing that the files a corpus was prepared from have changed since."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pyrfn.corpora.common import LAST_CORPUS
from pyrfn.files import digest, read_record, write_record
from pyrfn.ingest.left_out import LeftOut
from pyrfn.ingest.search import walk

FORMAT_VERSION = 1
SOURCES = "sources.json"  # in data/<corpus>/
LOGS = (".log", ".out", ".err")


def stamp_sources(sources: Iterable[Path]) -> dict[str, str]:
    return {str(source.absolute()): _stamp(source) for source in sources}


def write_sources(corpus_dir: Path, stamps: dict[str, str]) -> None:
    write_record(corpus_dir / SOURCES, FORMAT_VERSION, {"sources": stamps})


def changed_source(corpus_dir: Path, given: str) -> str | None:
    """A file or folder that has changed. One that is gone is not: the features may still serve."""
    if (record := corpus_dir / SOURCES).exists():
        stamps: dict[str, str] = read_record(record, FORMAT_VERSION)["sources"]
        present = (name for name in stamps if Path(name).exists())
        return next((name for name in present if _stamp(Path(name)) != stamps[name]), None)
    # The first release kept no stamps, but wrote this file when it had prepared the corpus.
    written = corpus_dir / "options" / "corpus_dir"
    if given and written.exists() and Path(given).exists():
        prepared = written.stat().st_mtime_ns
        if any(changed > prepared for _, _, changed in _files(Path(given))):
            return given
    return None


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
