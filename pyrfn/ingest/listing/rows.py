"""The rows of one of a user's lists, as cells by role."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyrfn.errors import UserError, suggest
from pyrfn.ingest.listing import annotations, times
from pyrfn.ingest.listing.entries import Reading
from pyrfn.ingest.listing.roles import assign_roles, parse_columns, plain
from pyrfn.ingest.listing.split_names import likely_split, refuse_lone_test, splits_of
from pyrfn.ingest.sheets import Sheet, check_cells
from pyrfn.ingest.spelling import check_is_value

TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
MOST_SPLIT_NAMES = 8


class SheetRow(NamedTuple):
    place: str
    cells: dict[str, str]  # a split is train, validation or test
    start: float
    end: float | None


def open_sheet(path: Path, reading: Reading) -> Sheet:
    typed = parse_columns(reading.columns)

    def is_header(names: list[str]) -> bool:
        roles = assign_roles(names, typed)
        has_label = "label" in roles or (reading.verifies and "speaker" in roles)
        return "path" in roles and has_label

    path_name, label_name = (typed.get(role) or role for role in ("path", "label"))
    advice = 'others are named as in --columns "path=clip label=sound"'
    return Sheet(path, is_header, f"{path_name} and {label_name}; {advice}")


def read_sheet(path: Path, reading: Reading) -> list[SheetRow]:
    sheet = open_sheet(path, reading)
    table = annotations.one_view(sheet.header, list(sheet.rows()))
    if not table:
        raise UserError(f"{path}: lists no recordings")
    roles = _roles(sheet, [cells for _, cells in table], reading)
    headers = {role: plain(sheet.header[index]) for role, index in roles.items()}
    scales = {role: 0.001 for role, name in headers.items() if name.endswith("ms")}
    rows, written_times = [], dict[str, str]()
    offset = (
        {} if (at := annotations.offset_column(sheet.header, roles)) is None else {"offset": at}
    )
    named = (
        (place, {role: row[n] for role, n in (roles | offset).items()}) for place, row in table
    )
    for place, cells in (one for row in named for one in annotations.by_region(*row)):
        check_cells(place, cells, ["path", "label"])
        for role in cells.keys() & {"label", "domain", "group", "speaker"}:
            check_is_value(role, cells[role], place)
        for role in cells.keys() & {"start", "end", "duration"}:
            written_times.setdefault(cells[role], place)
        if split := cells.get("split"):
            cells["split"] = _split(place, headers["split"], split)
        rows.append(SheetRow(place, cells, *times.span(place, cells, scales)))
    times.refuse_thousands(written_times)
    return rows


def _roles(sheet: Sheet, table: Sequence[Sequence[str]], reading: Reading) -> dict[str, int]:
    typed = parse_columns(reading.columns)
    roles = assign_roles(sheet.header, typed)
    if absent := [name for role, name in typed.items() if name and role not in roles]:
        advice = suggest(absent[0], sheet.header)
        raise UserError(f"--columns: {sheet.path} has no column '{absent[0]}'; {advice}")
    names = [plain(name) for name in sheet.header]
    if twice := [names[index] for index in roles.values() if names.count(names[index]) > 1]:
        raise UserError(f"{sheet.path}:{sheet.start}: has two columns named {twice[0]}; keep one")
    if reading.verifies and "speaker" in roles:
        speaker = roles.pop("speaker")
        if not typed.get("label"):
            roles["label"] = speaker

    values = [{cells[index] for cells in table} - {""} for index in range(len(names))]
    if "split" not in typed:
        _find_split(sheet, roles, values)
    used = [f"{role}={sheet.header[index]}" for role, index in roles.items()]
    print(f"{sheet.path}: {len(table):,} rows, with the columns {' '.join(used)}")
    unused = [i for i in range(len(names)) if i not in roles.values() and values[i]]
    reading.left_out.add(
        f"columns of {sheet.path.name} with no role, which --columns can give",
        [", ".join(sheet.header[i] or f"column {i + 1}" for i in unused)] if unused else [],
    )
    return roles


def _find_split(sheet: Sheet, roles: dict[str, int], values: Sequence[set[str]]) -> None:
    """Go by what the columns hold: under any header, rows marked `test` must not be trained on."""
    if "split" in roles:
        name, held = plain(sheet.header[roles["split"]]), values[roles["split"]]
        if name.startswith(("split", "is")) or any(map(likely_split, held)):
            return
        del roles["split"]  # such as the subsets `clean` and `noisy`
    taken = {roles["path"], roles["label"]}
    free = {i: held for i, held in enumerate(values) if i not in taken}
    free = {i: held for i, held in free.items() if 0 < len(held) <= MOST_SPLIT_NAMES}
    for index, held in free.items():
        one_word_each = all(" " not in value for value in held)  # unlike notes
        if one_word_each and "test" in splits_of(held).values():
            for role in [role for role, column in roles.items() if column == index]:
                del roles[role]
            roles["split"] = index
            return
    if (domain := roles.get("domain")) in free:
        remedy = 'add a split column, or give --columns "split=" if it is a domain'
        refuse_lone_test(values[domain], sheet.path, remedy)


def _split(place: str, header: str, cell: str) -> str:
    sides: Mapping[str, tuple[str, str]] = {
        "istest": ("train", "test"),
        "istrain": ("test", "train"),
    }
    if header in sides and cell.lower() in TRUTH:
        return sides[header][TRUTH[cell.lower()]]
    if not (split := likely_split(cell)):
        raise UserError(f"{place}: '{cell}' is not a split; write train, validation or test")
    return split
