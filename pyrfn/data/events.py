"""Audacity's files of labels."""

import math
from collections.abc import Iterable
from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.files import numbered_lines, write_file
from pyrfn.listener import Event

MAX_LABEL_BYTES = 2**26


def write_labels(path: Path, events: Iterable[Event]) -> None:
    write_file(path, "".join(f"{e.start:.6f}\t{e.end:.6f}\t{e.label}\n" for e in events))


def read_labels(path: Path) -> dict[int, Event]:
    """By line number. In some languages, Audacity writes the times with a decimal comma,
    and a spreadsheet may quote the cells."""
    events = {}
    for number, line in numbered_lines(path, MAX_LABEL_BYTES):
        if line.startswith("\\"):  # the frequencies of the label above
            continue
        try:
            *times, label = (cell.strip().strip('"') for cell in line.split(maxsplit=2))
            start, end = (float(time.replace(",", ".")) for time in times)
        except ValueError:
            start = end = math.nan
        if not 0 <= start <= end < math.inf:
            raise UserError(
                f"{path}:{number}: expected 'start end label', as Audacity exports it: two times "
                "in seconds, the earlier first, and then a name, with tabs or blanks between; "
                f"found {line.strip()[:80]!r}"
            )
        if "\t" in label.strip():
            raise UserError(
                f"{path}:{number}: has more than three columns; remove the further ones"
            )
        events[number] = Event(start, end, " ".join(label.split()))
    return events
