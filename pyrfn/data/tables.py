"""Kaldi's text tables: a key, then the rest of the line as its value."""

from collections.abc import Mapping
from pathlib import Path

from pyrfn.errors import UserError
from pyrfn.files import numbered_lines, write_file


class Table(dict[str, str]):
    """Values by key, in the file's order, able to say where a key stands."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.lines: dict[str, int] = {}

    def place(self, key: str) -> str:
        return f"{self.path}:{self.lines[key]}"

    def elsewhere(self, key: str) -> str:
        """For a message that has begun with the place of another key."""
        return f"on line {self.lines[key]}"


def read_table(path: Path, *, allow_repeats: bool = False, allow_empty: bool = False) -> Table:
    """Read a table. Repeated lines may be allowed; a key with two different values never is."""
    table = Table(path)
    for number, line in numbered_lines(path):
        key, *rest = line.split(maxsplit=1)
        value = rest[0] if rest else ""
        # Two files joined with cat leave a byte-order mark inside.
        if not key.isprintable() or "\0" in value:
            raise UserError(f"{path}:{number}: {key!r} holds an invisible character; remove it")
        if not value and not allow_empty:
            hint = ", with a blank between, not a comma or semicolon" if {*key} & {*",;"} else ""
            raise UserError(f"{path}:{number}: '{key}' has no value; write 'key value'{hint}")
        if key in table and (table[key] != value or not allow_repeats):
            remedy = "run utils/fix_data_dir.sh" if table[key] == value else "keep one of the two"
            raise UserError(
                f"{path}:{number}: '{key}' is also on line {table.lines[key]}; {remedy}"
            )
        table[key] = value
        table.lines.setdefault(key, number)
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    # Code-point order is the byte order of UTF-8, which is how the C locale sorts.
    write_file(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))
