"""The start and end of a row's stretch of audio."""

import re
from collections.abc import Mapping

from pyrfn.errors import UserError

TIME = re.compile(
    r"((?P<h>\d+):(?=\d+:))?((?P<m>\d+):)?(?P<s>\d*[.,]?\d+([eE][+-]?\d\d?)?) ?s?", re.ASCII
)
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
NOT_TIMES = 'if they are not times within the files, give --columns "start= end="'


def span(
    place: str, cells: Mapping[str, str], scales: Mapping[str, float]
) -> tuple[float, float | None]:
    """In seconds. An empty end is the end of the file, and a row with neither time is all of it."""
    start, end, length = (
        round(_seconds(place, role, cells[role]) * scales.get(role, 1), 6)
        if cells.get(role)
        else None
        for role in ("start", "end", "duration")
    )
    if start is None and "start" in cells and (end or length):
        raise UserError(f"{place}: has no start; fill it in, with 0 for the start of the file")
    start = start or 0.0
    if length is not None:
        end = round(start + length, 6)
    if "offset" in cells:  # the start within the file, where the other times run on over files
        shift = _seconds(place, "file offset", cells["offset"]) - start
        start, end = round(start + shift, 6), None if end is None else round(end + shift, 6)
    if end is not None and end <= start:
        raise UserError(f"{place}: it ends at {end:g} s, not after its start at {start:g} s")
    return start, end


def refuse_thousands(cells: Mapping[str, str]) -> None:
    """`cells` has a place for each time. `1,500` is clear only beside a time such as `0,5`."""
    commas = [cell for cell in cells if "," in cell]
    if commas and all(map(THOUSANDS.fullmatch, commas)):
        raise UserError(
            f"{cells[commas[0]]}: the time '{commas[0]}' may have a decimal comma or a thousands "
            "separator; write it with a decimal point, or with no separator"
        )


def _seconds(place: str, role: str, text: str) -> float:
    if not (parts := TIME.fullmatch(text)) or len(text) > 30:
        raise UserError(
            f"{place}: its {role} '{text}' is not a time such as 1.5 or 2:01.5; {NOT_TIMES}"
        )
    return (
        3600 * int(parts["h"] or 0)
        + 60 * int(parts["m"] or 0)
        + float(parts["s"].replace(",", "."))
    )
