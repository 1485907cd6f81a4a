"""Short runs on real recordings. Each must clearly beat guessing."""

import json

import pytest

from tests.helpers import shell


def overall(run):
    return json.loads((run / "results.json").read_text())["overall"]


@pytest.mark.slow
def test_scenes_through_real_microphones(egs, real_data):
    corpora = real_data / "corpora"
    corpus = ["--corpus", "esc10", "--corpus-dir", corpora / "esc10"]
    small = ["--nj", "1", "--epochs", "8", "--set", "features.num_bins=64"]
    shell(
        "./run.sh",
        *corpus,
        "--ir-dir",
        corpora / "micirp",
        "--method",
        "rfn",
        *small,
        cwd=egs / "asc",
    )
    assert overall(egs / "asc/exp/esc10/bcresnet1_rfn/seed0") > 40  # of ten classes


@pytest.mark.slow
def test_keywords_of_unheard_speakers(egs, real_data):
    corpus = ["--corpus", "speech_commands", "--corpus-dir", real_data / "corpora/speech_commands"]
    task = ["--nj", "1", "--keywords", "yes no", "--num-speakers", "50", "--method", "rfn"]
    small = ["--backbone", "bcresnet1", "--epochs", "15", "--set", "train.learning_rate=0.05"]
    shell("./run.sh", *corpus, *task, *small, cwd=egs / "kws")
    run = egs / "kws/exp/speech_commands/bcresnet1_rfn_spk50/seed0"
    assert overall(run) > 65  # the largest class is about 42% of the clips
