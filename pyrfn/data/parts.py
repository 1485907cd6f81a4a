"""Data directories that are cut from another: subsets, splits and folds."""

import os
from collections.abc import Collection
from pathlib import Path

from pyrfn.data.datadir import PARENT, DataDir, Tables, restrict, write_data_dir
from pyrfn.data.tables import Table, write_table
from pyrfn.data.trials import ENROLMENT_MAP, TRIALS, Trials
from pyrfn.files import read_record, write_record

FORMAT_VERSION = 1


class Part(DataDir):
    """Reads as a data directory before it is written, so that planning need write nothing.

    Args:
        rule: how it was chosen, in words.
    """

    def __init__(self, parent: DataDir, path: Path, tables: Tables, rule: str) -> None:
        self.path, self.parent, self.rule = path, parent, rule
        self.names = sorted(tables)
        self.trials: Trials | None = None
        self.enrolment: dict[str, str] = {}
        self._tables = {}
        for name, values in tables.items():
            source = parent.table(name) if name in parent.names else Table(path / name)
            self._tables[name] = table = Table(source.path)  # a message names the parent's line
            table.update(sorted(values.items()))
            table.lines = {key: source.lines.get(key, 1) for key in values}

    def write(self) -> None:
        """Unchanged tables are left alone, since other jobs may be reading them."""
        tables, is_there = self.tables(), (self.path / "spk2utt").exists()
        if not is_there or DataDir(self.path).tables_without_features() != tables:
            write_data_dir(self.path, tables)
        if self.enrolment:
            write_table(self.path / ENROLMENT_MAP, self.enrolment)
        if self.trials is not None:
            self.trials.write(self.path / TRIALS)
        record = {"parent": os.path.relpath(self.parent.path, self.path), "rule": self.rule}
        write_record(self.path / PARENT, FORMAT_VERSION, record)


class CorpusDirs:
    """A corpus's data directories by name: those on disk, and the parts that are planned."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts: dict[str, Part] = {}
        self._read: dict[str, DataDir] = {}

    def __contains__(self, name: str) -> bool:
        return name in self.parts or (self.path / name).is_dir()

    def __getitem__(self, name: str) -> DataDir:
        if name not in self.parts and name not in self._read:
            self._read[name] = DataDir(self.path / name)
        return self.parts.get(name) or self._read[name]

    def derive(self, parent: DataDir, name: str, ids: Collection[str], rule: str) -> Part:
        """Plan a directory with these utterances of the parent."""
        tables = restrict(parent.tables_without_features(), ids)
        self.parts[name] = Part(parent, self.path / name, tables, rule)
        return self.parts[name]

    def write(self) -> None:
        """The planned parts, which are read from disk afterwards."""
        for part in self.parts.values():
            part.write()
        self.parts.clear()


def has_trials(data: DataDir) -> bool:
    return data.trials is not None if isinstance(data, Part) else (data.path / TRIALS).exists()


def lineage(corpus_dir: Path, name: str) -> list[str]:
    """A data directory's name, then that of the one that it was cut from, and so on."""
    names = [name]
    while (path := corpus_dir / names[-1] / PARENT).exists():
        parent = os.path.normpath(Path(names[-1], read_record(path, FORMAT_VERSION)["parent"]))
        if parent in names:
            break
        names.append(parent)
    return names
