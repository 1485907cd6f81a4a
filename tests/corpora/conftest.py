import itertools

import numpy as np
import pytest

from pyrfn.corpora.base import Request
from pyrfn.corpora.registry import find_corpus
from pyrfn.data.datadir import DataDir
from pyrfn.steps.corpus import preparation
from tests.helpers import write_wav


class Mine:
    """A user's corpus in `root`, whose files all differ, prepared into `data`."""

    def __init__(self, folder):
        self.root, self.data = folder / "mine", folder / "work/data/folder"
        self.root.mkdir()
        self._chance = np.random.default_rng(0)

    def add(self, template, *choices, seconds=0.05):
        """Write a file for each combination of the choices, and return their names."""
        names = [template.format(*chosen) for chosen in itertools.product(*choices)]
        for name in names:
            samples = self._chance.uniform(-0.5, 0.5, round(8000 * seconds))
            write_wav(self.root / name, samples, 8000)
        return names

    def write(self, name, *lines):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text("".join(f"{line}\n" for line in lines))

    def prepare(self, recipe="asc", corpus="folder", **options):
        request = Request(recipe, {"corpus_dir": str(self.root), **options})
        preparation.prepare(find_corpus(corpus, recipe), self.root, self.data, request)

    def values(self, split, table):
        return set(DataDir(self.data / split).table(table).values())

    def files(self, split):
        return {path.removeprefix(f"{self.root}/") for path in self.values(split, "wav.scp")}


@pytest.fixture
def mine(tmp_path):
    return Mine(tmp_path)
