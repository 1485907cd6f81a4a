"""Which folder an experiment belongs in: the one with the same record, or a new one."""

import sys
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path

from pyrfn import identity
from pyrfn.errors import warn
from pyrfn.identity import Record, View


class Folders:
    """Naming one writes nothing. It is taken only by `claim`."""

    def __init__(self, exp_dir: Path) -> None:
        self._exp_dir = exp_dir
        records = {one: identity.read_experiment(one) for one in sorted(exp_dir.glob("*/"))}
        # One with a seed is a run that was trained by hand.
        self._records = {
            folder: one for folder, one in records.items() if one and "seed" not in one
        }
        self._unwritten: dict[Path, str] = {}  # and the name that was asked for

    def find(self, wanted: Record, view: View = dict) -> Iterator[Path]:
        """Those whose records, seen through `view`, equal the wanted one."""
        for folder, record in self._records.items():
            same_kind = record["config"]["backbone"] == wanted["config"]["backbone"]
            if same_kind and not identity.differences(view(record), view(wanted)):
                yield folder

    def of(self, name: str, record: Record) -> Path:
        folder = next(self.find(record), None)
        if not folder:
            paths = (self._exp_dir / (name if n == 1 else f"{name}_{n}") for n in count(1))
            folder = next(one for one in paths if not one.exists() and one not in self._records)
        elif record.keys() <= self._records[folder].keys():
            return folder
        self._records[folder], self._unwritten[folder] = record, name
        return folder

    def claim(self, wanted: Collection[Path]) -> None:
        """Write the records of these folders, and complete those that an earlier release wrote."""
        for folder, name in self._unwritten.items():
            record, first = self._records[folder], self._records.get(self._exp_dir / name)
            if folder.exists():
                warn(
                    f"{folder}: did not record the source of your class, so it is taken to be "
                    "today's; if you have edited the class since, use --force true"
                )
            elif folder not in wanted:
                continue
            elif first and folder.name != name:
                changed = identity.described(identity.differences(first, record))
                print(
                    f"{folder.name}: is new, since {name} is for another {changed}", file=sys.stderr
                )
            identity.write_experiment(folder, record)
