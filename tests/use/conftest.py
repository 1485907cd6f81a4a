import json

import numpy as np
import pytest

from pyrfn.corpora.common import Clip, CorpusInfo, write_clips, write_unlabelled
from pyrfn.corpora.demo_speakers import DemoSpeakers
from tests.helpers import ROOT, prepare, run_stages, write_wav
from tests.use.beeps import PITCHES, beep, hiss

BEEPS = """\
features: {num_bins: 32, window_ms: 32, hop_ms: 20, fft_size: 512}
augment: {shift_seconds: 0.05, shift_fill: zeros, negatives: {probability: 0.3}}
train: {epochs: 25, batch_size: 12, learning_rate: 0.05, precision: float32}
"""
VOICES = f"""\
extends: {json.dumps(str(ROOT / "egs/sv/conf/demo.yaml"))}
backbone: bcresnet1
backbone_options: {{pooling: mean}}
features: {{num_bins: 40}}
augment: {{crop_seconds: 0.5}}
verification: {{margin: 0.3, margin_ramp: null}}
train: {{epochs: 2, learning_rate: 1e-3, precision: float32}}
scoring: {{backend: cosine}}
"""


def trained_in(work, config):
    (work / "conf").mkdir()
    (work / "conf/tiny.yaml").write_text(config)
    return run_stages(work, method="vanilla")[1][0].path


@pytest.fixture(scope="session")
def beeps(tmp_path_factory):
    """The run of a classifier of short beeps, with hiss for its negatives."""
    work, chance = tmp_path_factory.mktemp("beeps"), np.random.default_rng(0)
    corpus = work / "data/tiny"
    for name, takes in [("train", 16), ("validation", 10), ("test", 4)]:
        clips = []
        for label in PITCHES:
            for take in range(takes):
                path = write_wav(work / f"{name}/{label}/{label}{take}.wav", beep(label, chance))
                clips.append(Clip(f"{name}-{path.stem}", path, label, "all", name + path.stem))
        write_clips(corpus / name, clips)
    write_unlabelled(corpus / "negatives", [write_wav(work / "hiss.wav", hiss(5, chance))])
    CorpusInfo("beeps").write(corpus)
    return trained_in(work, BEEPS)


@pytest.fixture(scope="session")
def voices(tmp_path_factory):
    """The run of a speaker network."""
    work = tmp_path_factory.mktemp("voices")
    DemoSpeakers().get(work / "source", "")
    prepare("demo-speakers", work / "source", work / "data/tiny")
    return trained_in(work, VOICES)
