"""What an utterance is known by, whatever it is called and wherever it lies."""

import hashlib
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from pyrfn.data.datadir import Utterance
from pyrfn.data.pipes import is_pipe
from pyrfn.files import digest

BLOCKS, BLOCK_BYTES = 64, 2**14  # that are read of a file


class Span(NamedTuple):
    """A stretch of a recording, in seconds."""

    recording: str  # and after a colon, a channel if it is of only one
    start: float = 0.0
    end: float = math.inf

    @classmethod
    def of(cls, utterance: Utterance) -> "Span":
        channel = "" if utterance.channel is None else f":{utterance.channel}"
        recording = recording_of(utterance.source) + channel
        return cls(recording, utterance.start, utterance.end or math.inf)

    def __str__(self) -> str:
        return self.recording if self[1:] == (0, math.inf) else " ".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Span":
        recording, *times = text.split()
        return cls(recording, *map(float, times))


class Spans:
    """Named spans, for finding one that another overlaps."""

    def __init__(self, named: Iterable[tuple[Span, str]]) -> None:
        by_recording = defaultdict(list)
        for span, name in sorted(named, key=lambda one: one[0].start):
            file, colon, _ = span.recording.partition(":")
            for recording in {span.recording, file + colon}:  # the second stands for any channel
                by_recording[recording].append((span, name))
        # For each recording: the sorted starts, and the latest end up to each.
        self._found = {
            recording: (
                [span.start for span, _ in own],
                list(accumulate(((span.end, name) for span, name in own), max)),
            )
            for recording, own in by_recording.items()
        }

    def overlapping(self, span: Span) -> str | None:
        file, colon, _ = span.recording.partition(":")
        for recording in (file, span.recording if colon else f"{file}:"):
            starts, reaches = self._found.get(recording, ([], []))
            if (before := bisect_left(starts, span.end)) and reaches[before - 1][0] > span.start:
                return reaches[before - 1][1]
        return None


def recording_of(source: str) -> str:
    """A fingerprint of a file's bytes, so that a copy has the same, or of a pipe's command."""
    if is_pipe(source) or not Path(source).is_file():
        return digest(source)
    status = Path(source).stat()
    return _content(Path(source).absolute(), status.st_size, status.st_ctime_ns)


@lru_cache(2**16)
def _content(path: Path, size: int, _changed: int) -> str:
    found = hashlib.sha256(b"%d " % size)
    with path.open("rb") as file:
        for start in range(0, size, max(size // BLOCKS, BLOCK_BYTES)):
            file.seek(start)
            found.update(file.read(BLOCK_BYTES))
    return found.hexdigest()[:16]
