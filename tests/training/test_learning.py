"""Every method and every backbone learns to tell three rhythms apart, through the real trainer."""

import numpy as np
import pytest
import torch
from torch import nn

from pyrfn import Backbone
from pyrfn.config import RunConfig
from pyrfn.corpora.common import Clip, write_clips, write_unlabelled
from pyrfn.data.datadir import DataDir
from pyrfn.data.extract import extract
from pyrfn.data.store import Store
from pyrfn.model.backbones import BACKBONES
from pyrfn.model.methods.registry import METHODS
from pyrfn.model.model import front_end_of, methods_of
from pyrfn.runs import Run
from pyrfn.training.loop import Trainer, open_training_set
from tests.helpers import write_wav

RATE, HOP, FRAMES = 8000, 128, 20
PERIODS = (2, 5, 10)  # in frames
FEATURES = {"sample_rate": RATE, "num_bins": 32, "window_ms": 16, "hop_ms": 16, "fft_size": 256}
TRAIN = {
    "epochs": 4,
    "batch_size": 12,
    "optimiser": "adam",
    "learning_rate": 0.01,
    "precision": "float32",
}


class Small(Backbone):
    """Has all that any method works on, and takes a fraction of a real backbone's time."""

    def __init__(self, num_outputs, input_shape):
        def stage(inputs):
            conv = nn.Conv2d(inputs, 8, (3, 5), stride=(2, 1), padding=(1, 2), bias=False)
            return nn.Sequential(conv, nn.BatchNorm2d(8), nn.ReLU())

        pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        super().__init__(stage(1), [stage(8), stage(8)], pool, nn.Linear(8, num_outputs))


SMALL = f"{__name__}:Small"
# Where the common settings do not suit a backbone.
OWN_TRAIN = {
    "cnn_trad_fpool3": {"learning_rate": 0.001},
    "resnet34": {"learning_rate": 0.002},
    "cpmobile": {"epochs": 7},
    "cpresnet": {"epochs": 8},
    SMALL: {"epochs": 6},
}
OWN_OPTIONS = {"cpresnet": {"width": 16}, "resnet34": {"width": 16}, "ecapa_tdnn": {"width": 32}}


def rhythms(count, seed):
    """Labels, and noise that is switched on and off with their periods.

    The level and the phase are random, and the spectrum is flat. So a class shows only over time,
    where no normalisation can remove it.
    """
    chance, labels = np.random.default_rng(seed), np.arange(count) % len(PERIODS)
    periods = np.array(PERIODS)[labels, None]
    frames = np.round(np.arange(FRAMES * HOP) / HOP) + chance.integers(10, size=(count, 1))
    loudness = np.where(frames % periods < periods / 2, 1, 0.05)
    return labels, loudness * chance.normal(0, chance.uniform(0.05, 0.2, (count, 1)), frames.shape)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, clips = tmp_path_factory.mktemp("rhythms"), []
    for n, (label, samples) in enumerate(zip(*rhythms(120, seed=0), strict=True)):
        path = write_wav(folder / f"audio/{n:03}.wav", samples, RATE)
        clips.append(Clip(path.stem, path, str(label), "AB"[n % 2], path.stem))
    write_clips(folder / "train", clips)
    response = write_wav(folder / "response.wav", [0.5, 0.3, -0.2], RATE)
    write_unlabelled(folder / "responses", [response])
    return folder


def accuracy_after_training(corpus, run_dir, backbone, method):
    """On new clips."""
    config = RunConfig(
        backbone=backbone,
        backbone_options=OWN_OPTIONS.get(backbone, {}),
        method=method,
        features=FEATURES,
        train=TRAIN | OWN_TRAIN.get(backbone, {}),
        runtime={"checkpoint_seconds": 1000},
    )
    for waveforms in (False, True):
        front_end = front_end_of(config, methods_of(config))
        if not (store := Store(DataDir(corpus / "train"), front_end, waveforms)).is_current():
            extract([store], 1, 1)
            store.merge(1)
    trainer = Trainer(config, open_training_set(config, corpus))
    trainer.fit(Run(run_dir))
    labels, samples = rhythms(60, seed=1)
    with torch.no_grad():
        logits = trainer.model.eval()(torch.from_numpy(samples).float())
    return (logits.argmax(1).numpy() == labels).mean()


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns(corpus, tmp_path, method):
    assert accuracy_after_training(corpus, tmp_path, SMALL, method) >= 0.9


@pytest.mark.usefixtures("always_fused")
@pytest.mark.parametrize("backbone", ["bcresnet1", *BACKBONES])
def test_each_backbone_learns_on_its_fast_path(corpus, tmp_path, backbone):
    assert accuracy_after_training(corpus, tmp_path, backbone, "rfn") >= 0.9


def test_the_problem_is_not_solved_without_updates(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)
    assert accuracy_after_training(corpus, tmp_path, SMALL, "rfn") < 0.7
