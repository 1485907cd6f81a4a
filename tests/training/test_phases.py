"""Freezing, averaging, fine-tuning, and the schedules of WeSpeaker's recipe."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.signal import resample_poly
from torch.testing import assert_close

from pyrfn.data.augment import Speeds
from pyrfn.data.batches import BatchOrder
from pyrfn.data.features import make_missing
from pyrfn.errors import UserError
from pyrfn.runs import Run
from pyrfn.steps.features import Archives
from pyrfn.steps.settings import training_settings
from pyrfn.training import loop
from pyrfn.training.loop import Trainer
from pyrfn.training.optimiser import learning_rate
from tests.helpers import ROOT, first_batch, plan_for, plan_of, run_stages, trainer_for

SPEAKERS = "task=verification verification.embedding_size=8 augment.speeds=[0.8, 1, 1.25]"
TWO_PHASES = (
    f"{SPEAKERS} verification.margin_ramp=[0.25, 0.75] "
    "train.keep=average train.average_fraction=0.5 "
    "fine_tune={epochs: 2, margin: 0.5, crop_seconds: 0.6, batch_size: 4, interpolation: 0.5}"
)


def speaker_trainer(work, settings, epochs="4"):
    """Without a plan, since the tiny corpus has no trials."""
    data = work / "data/tiny/train"
    config = training_settings(work / "conf/tiny.yaml", data, set=settings, epochs=epochs)
    make_missing(Archives.of(config, training=True).stores(loop.DataDir(data)))
    return Trainer(config, loop.open_training_set(config, data.parent))


@pytest.mark.parametrize("backbone", ["bcresnet1", "fast_resnet34"])
@pytest.mark.usefixtures("always_fused")
def test_frozen_stages_keep_their_weights_and_statistics(work, backbone):
    _, [first] = run_stages(work, backbone=backbone, method="rfn")
    settings = "train.freeze=2 data.validation=auto"
    _, [second] = run_stages(work, init_from=str(first.path), set=settings)
    before, after = load_file(first.model), load_file(second.model)
    for name in before:
        is_frozen = name.startswith(("stem", "stages.0", "stages.1"))
        assert torch.equal(before[name], after[name]) == is_frozen, name


def test_random_weights_are_not_frozen(work):
    with pytest.raises(UserError, match="random weights"):
        plan_for(work, set="train.freeze=all")


def test_the_average_is_the_mean_of_the_last_epochs(work, monkeypatch):
    ends, epoch = [], Trainer.epoch

    def noting(self, number):
        record = epoch(self, number)
        ends.append({k: v.clone() for k, v in self.model.backbone.state_dict().items()})
        return record

    monkeypatch.setattr(Trainer, "epoch", noting)
    settings = "train.keep=average train.average_fraction=0.6"
    trainer_for(work, method="vanilla", epochs="5", set=settings).fit(run := Run(work / "run"))
    for name, found in load_file(run.model).items():
        if found.is_floating_point():
            assert_close(found, torch.stack([one[name] for one in ends[2:]]).mean(0))


def test_margins_crops_and_speakers_follow_the_phases(work, monkeypatch):
    steps, step = [], Trainer.step

    def noting(self, batch, rate):
        steps.append((self.task.loss.margin, batch.inputs.shape, int(batch.labels.max())))
        return step(self, batch, rate)

    monkeypatch.setattr(Trainer, "step", noting)
    (trainer := speaker_trainer(work, TWO_PHASES)).fit(Run(work / "run"))
    margins, shapes, labels = zip(*steps, strict=True)
    rising = [0.3 * (1 - 0.001**u) for u in (0.25, 0.5, 0.75)]
    assert margins == pytest.approx([0, 0, 0, *rising, 0.3, 0.3, *[0.5] * 6])
    assert shapes == (*[(6, 8000)] * 8, *[(4, 9600)] * 6)
    speakers = len(trainer.data.labels)
    assert len(trainer.task.loss.centres) == 3 * speakers
    assert max(labels[:8]) >= 2 * speakers > speakers > max(labels[8:])


@pytest.mark.parametrize("saved_epochs", [3, 4, 5, 6])
def test_a_run_resumes_to_identical_weights_in_either_phase(work, monkeypatch, saved_epochs):
    speaker_trainer(work, TWO_PHASES).fit(whole := Run(work / "whole"))
    save = loop.save_checkpoint

    def dying(*arguments):
        save(*arguments)
        if len(arguments[-1]) == saved_epochs:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(loop, "save_checkpoint", dying)
        speaker_trainer(work, TWO_PHASES).fit(Run(work / "resumed"))
    speaker_trainer(work, TWO_PHASES).fit(resumed := Run(work / "resumed"))
    assert_close(load_file(resumed.model), load_file(whole.model), rtol=0, atol=0)


def test_a_new_speed_moves_the_pitch_and_makes_a_new_speaker(work):
    trainer = speaker_trainer(work, SPEAKERS)
    batch = (data := trainer.data)[BatchOrder([0] * 30, 0)]  # a tone of 400 Hz
    played = trainer.preprocess.speeds(batch.inputs, batch.speeds)
    pitches = 2.5 * torch.fft.rfft(played).abs().argmax(1)
    speeds = torch.tensor([1, 0.8, 1.25])[batch.labels // len(data.labels)]
    assert len(speeds.unique()) == 3 and len((batch.labels % len(data.labels)).unique()) == 1
    assert_close(pitches, 400 * speeds, atol=5, rtol=0)


@pytest.mark.parametrize("speed", ["9/10", "11/10", "1/2", "2", "93/100"])
def test_a_speed_is_scipys_resampling(speed):
    speed, waveforms = Fraction(speed), torch.randn(2, 4000)
    played = Speeds([Fraction(1), speed], 1900)(waveforms, torch.tensor([0, 1]))
    expected = resample_poly(waveforms[1].numpy(), speed.denominator, speed.numerator)[:1900]
    assert torch.equal(played[0], waveforms[0, :1900])
    np.testing.assert_allclose(played[1], expected, atol=0.02)


def test_noise_or_reverb_is_never_both(work):
    sounds = "{probability: 0.1, data: responses}"
    settings = f"augment.noise={sounds} augment.reverb={sounds} augment.noise_or_reverb=0.6"
    preprocess = trainer_for(work, method="vanilla", set=settings).preprocess
    preprocess.reverb.forward, preprocess.noise.forward = (lambda x: x + 1), (lambda x: x + 2)
    shares = preprocess._one_sound(torch.zeros(20_000, 1)).long().flatten().bincount() / 20_000
    assert shares.tolist() == pytest.approx([0.4, 0.3, 0.3], abs=0.015)


def test_adamw_and_label_smoothing_follow_their_formulas(work):
    settings = "train.optimiser=adamw train.weight_decay=0.5 train.label_smoothing=0.3"
    trainer = trainer_for(work, method="vanilla", set=f"{settings} train.precision=float32")
    logits, labels = torch.randn(4, 3), torch.tensor([0, 1, 2, 0])
    targets = 0.7 * torch.eye(3)[labels] + 0.1
    assert_close(trainer.task(logits, labels), -(targets * logits.log_softmax(1)).sum(1).mean())
    weight = trainer.model.backbone.head.weight
    before = weight.detach().clone()
    trainer.step(first_batch(trainer), 0.1)
    assert_close(
        weight.data, before * (1 - 0.1 * 0.5) - 0.1 * weight.grad / (weight.grad.abs() + 1e-8)
    )


def test_the_modern_table_is_wespeakers_recipe_on_cnceleb(tmp_path):
    plan = plan_of(ROOT / "egs/sv/conf", tmp_path, "cnceleb", table="modern")
    assert [row.needs.parameters for row in plan.cells] == [6_190_720] * 2 + [6_634_336] * 2
    config = plan.cells[0].config
    for epoch in (0, 3, 6, 149):
        published = 4 * 0.1 * math.exp(epoch / 150 * math.log(5e-5 / 0.1)) * min(epoch / 6, 1)
        found = learning_rate(config.train, 1000 * epoch, 1000)
        assert found == pytest.approx(published, rel=1e-3, abs=1e-4 * (epoch == 0))
    margins = [config.verification.margin_at(epoch / 150) for epoch in (19, 29, 39)]
    np.testing.assert_allclose(margins, [0, 0.2 * (1 - 0.001**0.5), 0.2], atol=1e-4)
    phases = config, config.fine_tuning()
    lengths = [c.features.frames(c.features.samples(c.augment.crop_seconds)) for c in phases]
    assert lengths == [200, 600]
