"""The tables of two annotation tools: Label Studio's regions, and Raven's selections."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from pyrfn.errors import UserError
from pyrfn.ingest.listing.roles import plain

Table = Sequence[tuple[str, list[str]]]  # each row's place and cells


class Region(BaseModel):
    start: float = Field(ge=0, allow_inf_nan=False)
    end: float = Field(allow_inf_nan=False)
    labels: list[str] = Field(min_length=1, max_length=1)


REGIONS = TypeAdapter(list[Region])


def by_region(place: str, cells: Mapping[str, str]) -> Iterator[tuple[str, dict[str, str]]]:
    """A row for each region in Label Studio's cell of labels. Any other row stays as it is."""
    if not cells["label"].replace(" ", "").startswith("[{"):
        yield place, dict(cells)
        return
    try:
        regions = REGIONS.validate_json(cells["label"])
    except ValidationError as error:
        fault = error.errors()[0]
        cause = " ".join(map(str, [*fault["loc"][1:], fault["msg"]]))
        raise UserError(
            f"{place}: each of Label Studio's regions needs a start, an end and exactly one label "
            f"({cause}); mend it there, and export again"
        ) from None
    for number, region in enumerate(regions, start=1):
        own = {
            "label": region.labels[0],
            "start": f"{region.start:.6f}",
            "end": f"{region.end:.6f}",
        }
        yield f"{place}, region {number}", {**cells, **own, "duration": ""}


def one_view(header: Sequence[str], table: Table) -> Table:
    """Raven repeats a selection for each view of it, such as the waveform and the spectrogram."""
    names = [plain(name) for name in header]
    if not {"selection", "view", "begintimes"} <= set(names):
        return table
    telling = [
        n for n, name in enumerate(names) if name.startswith(("selection", "begin", "endtime"))
    ]
    firsts: dict[tuple[str, ...], tuple[str, list[str]]] = {}
    for place, cells in table:
        firsts.setdefault(tuple(cells[n] for n in telling), (place, cells))
    return list(firsts.values())


def offset_column(header: Sequence[str], roles: Mapping[str, int]) -> int | None:
    """Over several files, Raven's own times run on, and this column has the start in the file."""
    names = [plain(name) for name in header]
    runs_on = "start" in roles and names[roles["start"]] == "begintimes" and "fileoffsets" in names
    return names.index("fileoffsets") if runs_on else None
