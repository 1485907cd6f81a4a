"""What a user gave and a corpus does not use, counted and named with the reason."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pyrfn.errors import some_of
from pyrfn.files import write_file

LEFT_OUT = "left_out.txt"  # in data/<corpus>/


class LeftOut:
    def __init__(self) -> None:
        self.names: dict[str, list[str]] = defaultdict(list)
        self._shown: set[str] = set()

    def add(self, reason: str, names: Iterable[object]) -> None:
        for name in names:
            self.names[reason].append(printable(name))

    def show(self) -> None:
        """Print a line for each reason that has not had one."""
        for reason, names in self.names.items():
            if reason not in self._shown:
                print(f"Left out, {reason} ({len(names):,}): {some_of(sorted(names))}")
        self._shown.update(self.names)

    def write(self, corpus_dir: Path) -> None:
        """Show them, and list every one in a file."""
        self.show()
        lines = [f"{name}\t{why}\n" for why, names in self.names.items() for name in sorted(names)]
        if lines:
            write_file(corpus_dir / LEFT_OUT, "".join(lines))
        else:
            (corpus_dir / LEFT_OUT).unlink(missing_ok=True)
        if any(len(names) > 3 for names in self.names.values()):
            print(f"{corpus_dir / LEFT_OUT} names all that is left out")


def printable(name: object) -> str:
    """With any bytes of a file name that are not UTF-8 written as `\\xe9`."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")
