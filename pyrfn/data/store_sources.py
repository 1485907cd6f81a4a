"""What audio an archive was made from, whichever front end it is for."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from pyrfn.data.datadir import DataDir
from pyrfn.data.pipes import is_pipe
from pyrfn.data.tables import Table, read_table
from pyrfn.files import digest, read_record

FORMAT_VERSION = 1  # of store.json


def stored_digests(data: DataDir) -> Table | None:
    """Each utterance's fingerprint, if any archive is current."""
    for record in sorted(data.path.glob("archives/*/store.json")):
        listed = record.with_name("utt2digest")
        saved = read_record(record, FORMAT_VERSION)
        if saved["source"] == source_of(record.parent, data) and listed.exists():
            return digests if len(digests := read_table(listed)) == len(data.ids) else None
    return None


def source_of(archive: Path, data: DataDir) -> str:
    """Changes with the lists and their files, and on a move, since the scp is absolute."""
    listed = [(u.id, u.source, *u.stretch, _stamps(u.source)) for u in data.utterances]
    return digest([str(archive.resolve()), listed])


def _stamps(source: str) -> list[tuple[int, int]]:
    """The size and date of a file, or of every file that a pipe names."""
    names, stamps = [source], []
    if is_pipe(source):
        with suppress(ValueError):  # unbalanced quotes are for bash to report
            names = shlex.split(source[:-1])
    for name in names:
        if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on an over-long word)
            status = Path(name).stat()
            stamps.append((status.st_size, status.st_mtime_ns))
    return stamps
