from collections import Counter

import numpy as np
import pytest

from tests.helpers import ROOT, shell, trainer_for


@pytest.fixture
def lopsided(work):
    """Domain B has one clip of 'low' and two of 'mid', against the six of domain A."""
    table, gone = work / "data/tiny/train/wav.scp", ("train00B", "train20B", "train21B")
    lines = table.read_text().splitlines(keepends=True)
    table.write_text("".join(line for line in lines if not line.startswith(gone)))
    shell(ROOT / "utils/fix_data_dir.sh", table.parent)
    return work


def drawn(trainer):
    epochs = (trainer._steps(0, np.random.default_rng(seed))[0] for seed in range(500))
    return [[trainer.data.ids[at] for at in one.indices] for own in epochs for one in own]


@pytest.mark.parametrize("method", ["group_dro", "dann", "coral"])
def test_a_method_that_compares_domains_gets_as_much_of_each(lopsided, method):
    batches = drawn(trainer_for(lopsided, method=method))
    assert {"".join(sorted(key[-1] for key in batch)) for batch in batches} == {"AAABBB"}


def test_classes_are_balanced_within_each_domain(lopsided):
    batches = drawn(trainer_for(lopsided, set="train.sampling=balanced_in_domains"))
    counts = Counter(key[5] + key[-1] for batch in batches for key in batch)
    assert counts["0B"] == pytest.approx(counts["1B"], rel=0.1)
    assert counts["0A"] + counts["0B"] == pytest.approx(counts["2A"], rel=0.1)
