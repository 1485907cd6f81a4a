import json
import math
import multiprocessing
import re

import pytest
import torch
from safetensors.torch import load_file

from pyrfn.errors import UserError
from pyrfn.runs import Run
from pyrfn.training.loop import Trainer
from pyrfn.training.start import train
from tests.helpers import (
    extract_features,
    first_batch,
    make_tiny_corpus,
    plan_for,
    run_stages,
    trainer_for,
)

KEYWORD_STYLE = (
    "train.sampling=replacement train.nesterov=true train.final_steps_per_epoch=0.75 "
    "augment.shift_fill=zeros augment.noise={probability: 0.8, data: responses}"
)


def same_weights(first, second):
    one, other = load_file(first.model), load_file(second.model)
    return one.keys() == other.keys() and all(torch.equal(one[k], other[k]) for k in one)


def recorded_steps(work, monkeypatch, **options):
    steps = []

    def record(self, batch, rate):
        steps.append((batch, rate))
        return torch.zeros(())

    monkeypatch.setattr(Trainer, "step", record)
    trainer_for(work, method="vanilla", **options).fit(Run(work / "run"))
    return steps


@pytest.mark.parametrize(
    ("method", "settings", "killed_at"),
    [
        ("rfn", "augment.specaugment.masks=1", 5),
        ("crossgrad+bin+dir", "", 5),
        ("mixup+global_freqnorm", "runtime.loader_workers=1", 5),
        ("csd", KEYWORD_STYLE, 5),
        ("csd", KEYWORD_STYLE, 9),  # in the final phase
    ],
)
@pytest.mark.usefixtures("always_fused")
def test_an_interrupted_run_resumes_to_identical_weights(
    work, monkeypatch, method, settings, killed_at
):
    plan = plan_for(work, method=method, epochs="4", set=settings)
    extract_features(plan)
    config, whole, resumed = plan.cells[0].config, Run(work / "whole"), Run(work / "resumed")
    train(config, plan.data.path, whole)

    steps, step = iter(range(100)), Trainer.step

    def dying(self, *arguments):
        if next(steps) == killed_at:
            raise KeyboardInterrupt
        return step(self, *arguments)

    monkeypatch.setattr(Trainer, "step", dying)
    with pytest.raises(KeyboardInterrupt):
        train(config, plan.data.path, resumed)
    train(config, plan.data.path, resumed)
    assert f"resuming after epoch {killed_at // 2}" in resumed.log.read_text()
    assert same_weights(whole, resumed)


def test_a_seed_decides_the_result_whatever_the_number_of_jobs(tmp_path):
    runs = []
    for nj in (1, 3):
        make_tiny_corpus(tmp_path / str(nj))
        runs.append(run_stages(tmp_path / str(nj), nj=nj, method="rfn", seeds="0 1")[1])
    assert same_weights(runs[0][0], runs[1][0])
    assert runs[0][0].predictions.read_text() == runs[1][0].predictions.read_text()
    assert not same_weights(*runs[0])


def test_it_learns_from_48_khz_audio_with_no_distributed_variables(tmp_path, monkeypatch):
    for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"):
        monkeypatch.delenv(name, raising=False)
    make_tiny_corpus(tmp_path, rate=48000)
    _, [run] = run_stages(tmp_path, method="ln", backbone="bcresnet2", epochs="40")
    assert json.loads(run.results.read_text())["overall"] > 90
    assert re.search(r"epoch 40/40: .* compute [\d.]+ s, data wait [\d.]+ s", run.log.read_text())


def test_the_time_left_counts_the_later_epochs_and_the_final_phase(work, monkeypatch):
    spent = {"loss": 1, "rate": 1, "compute_seconds": 100, "data_seconds": 20}
    monkeypatch.setattr(Trainer, "epoch", lambda _, epoch: {"epoch": epoch + 1, **spent})
    # An epoch is two steps, so a final phase of three is an epoch and a half.
    _, [run] = run_stages(work, method="vanilla", epochs="3", set="train.final_steps_per_epoch=1")
    left = re.findall(r", (\d+ \w+) left", run.log.read_text())
    assert left == ["7 min", "5 min", "3 min", "0 s"]


def test_epochs_share_their_workers_and_get_the_same_batches_as_without(work, monkeypatch):
    workers, seen = [], []

    def record(self, batch, rate):
        workers.append(frozenset(child.pid for child in multiprocessing.active_children()))
        seen.append((batch.inputs.sum().item(), torch.rand(()).item()))
        return torch.zeros(())

    monkeypatch.setattr(Trainer, "step", record)
    for count in (0, 1):
        trainer = trainer_for(work, epochs="3", set=f"runtime.loader_workers={count}")
        trainer.fit(Run(work / f"run{count}"))
    assert seen[:6] == seen[6:]
    assert len(set(workers[6:])) == 1
    assert len(workers[6] - workers[5]) == 1


@pytest.mark.parametrize(("batch_size", "filled"), [(2, 2), (3, 3), (6, 3)])
def test_distinct_labels_repeats_none_in_a_batch(work, monkeypatch, batch_size, filled):
    settings = f"train.distinct_labels=true train.batch_size={batch_size}"
    batches = [batch for batch, _ in recorded_steps(work, monkeypatch, epochs="10", set=settings)]
    assert {(len(batch.labels), len(batch.labels.unique())) for batch in batches} == {(filled,) * 2}
    assert len(torch.cat([batch.inputs for batch in batches]).unique(dim=0)) == 12


def test_warm_up_then_cosine_with_every_utterance_once_an_epoch(work, monkeypatch):
    settings = "train.warmup_fraction=0.2 augment.shift_seconds=0"
    steps = recorded_steps(work, monkeypatch, epochs="10", set=settings)
    cosine = [0.01 * (1 + math.cos(math.pi * step / 16)) for step in range(16)]
    assert [rate for _, rate in steps] == pytest.approx([0.005, 0.01, 0.015, 0.02, *cosine])
    assert len(torch.cat([batch.inputs for batch, _ in steps[:2]]).unique(dim=0)) == 12


def test_the_keyword_schedule_draws_with_replacement_and_ends_at_its_own_rate(work, monkeypatch):
    settings = f"{KEYWORD_STYLE} train.schedule=constant train.warmup_fraction=0"
    steps = recorded_steps(work, monkeypatch, epochs="8", set=settings)
    assert [rate for _, rate in steps] == [0.02] * 16 + [1e-4] * 6
    assert any(len(batch.inputs.unique(dim=0)) < 6 for batch, _ in steps[:16])


def test_divergence_is_an_error_and_leaves_no_model(work):
    with pytest.raises(UserError, match=r"lower train\.learning_rate"):
        run_stages(work, method="vanilla", set="train.learning_rate=1e30")
    assert not list(work.rglob("model.safetensors"))


@pytest.mark.parametrize(("rounding", "count"), [("once", 7 * 12 // 5), ("each_epoch", 7 * 3)])
def test_the_benchmark_rounds_its_steps_once(work, monkeypatch, rounding, count):
    settings = f"train.sampling=replacement train.batch_size=5 train.round_steps={rounding}"
    assert len(recorded_steps(work, monkeypatch, epochs="7", set=settings)) == count


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(
    "method",
    [
        "rfn+freq_mixstyle+dir",
        "crossgrad",
        "csd",
        "mixup+bifn",
        "swad+dann",
        "group_dro+filter_augment",
        "coral",
    ],
)
def test_training_on_a_gpu(work, method):
    _, [run] = run_stages(work, method=method, ngpu=1, set=KEYWORD_STYLE)
    assert "on cuda" in run.log.read_text()
    assert math.isfinite(json.loads(run.results.read_text())["log_loss"]["overall"])


def test_a_step_leaves_no_denormal_momentum_and_restores_the_arithmetic(work):
    trainer = trainer_for(work, method="vanilla")
    trainer.step(batch := first_batch(trainer), 0.01)
    weight = next(trainer.model.parameters())
    weight.register_hook(torch.zeros_like)
    trainer.optimiser.param_groups[0]["weight_decay"] = 0
    momentum = trainer.optimiser.state[weight]["momentum_buffer"].fill_(1e-40)
    assert momentum.all()
    trainer.step(batch, 0.01)
    assert not momentum.any()
    assert torch.tensor(1e-38) / 100 > 0
