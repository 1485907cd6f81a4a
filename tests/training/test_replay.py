"""What a step must be like for a GPU to record it. These checks need no card."""

import contextlib

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pyrfn.model.methods.registry import METHODS
from pyrfn.training import loop
from tests.helpers import run_stages, trainer_for

DRAWS_ON_CPU = "filter_augment"  # so it is never recorded
SETTINGS = [
    "augment={telephone: 0.5, speed_change: 0.1} features.kind=mfcc",
    "augment.reverb={probability: 0.5, data: responses} augment.noise_or_reverb=0.6 "
    "augment.noise={probability: 1, data: responses, snr_db: [0, 9]}",
    "augment.negatives={probability: 0.5, neighbours: 0.3, hard_share: 0.5, noise: 0.2, "
    "data: responses}",
    "features={kind: fbank, centre: false} augment.telephone=0.5",
    "augment.specaugment={masks: 2, fill: silence} train.sampling=balanced",
    "methods.rfn.learnable=true",
    *(f"methods.rfn.towards={norm}" for norm in ("bn", "gn", "identity")),
    "distillation={teachers: [RUN], targets: stored}",
    "init_from=RUN train.freeze=2",
]


def with_an_earlier_run(work, settings):
    if "RUN" not in settings:
        return settings
    return settings.replace("RUN", str(run_stages(work, method="rfn")[1][0].path))


class Trace(TorchDispatchMode):
    """Every operation with its arguments, and those that take values from the host."""

    def __init__(self):
        super().__init__()
        self.operations, self.from_host = [], []

    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        if operation.namespace != "profiler":
            self.operations.append((operation, [getattr(one, "shape", one) for one in leaves]))
        if any(isinstance(one, torch.Tensor) and one.is_cpu and one.dim() for one in leaves):
            self.from_host.append(operation)
        return operation(*args, **(kwargs or {}))


class Literals(TorchFunctionMode):
    """A card gets these by a copy, which the meta device leaves out."""

    def __init__(self, from_host):
        super().__init__()
        self.from_host = from_host

    def __torch_function__(self, function, _, args=(), kwargs=None):
        is_index = function is torch.Tensor.__getitem__
        indices = args[1] if is_index and isinstance(args[1], tuple) else args[1:] * is_index
        is_literal = function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor)
        if is_literal or any(isinstance(one, list) for one in indices):
            self.from_host.append(function)
        return function(*args, **(kwargs or {}))


def can_be_recorded(work, monkeypatch, **options):
    """Tensors on the meta device have no values, so any read of one raises."""
    monkeypatch.setattr(loop, "find_device", lambda _: torch.device("meta"))
    monkeypatch.setattr(loop.Teachers, "logits_of", lambda _, data: torch.zeros(len(data), 3))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
    monkeypatch.setattr(torch, "_sample_dirichlet", torch.rand_like)  # it has no meta kernel
    trainer, traces = trainer_for(work, **options), []
    for batch in trainer.loader.read(trainer.data.sampled(6, 3, np.random.default_rng(0))):
        batch = batch.to(trainer.device)
        assert trainer.step(batch, 0.01).is_meta
        with Trace() as trace, Literals(trace.from_host):
            trainer._backward(batch)
        traces.append(trace)
    return all(not one.from_host and one.operations == traces[0].operations for one in traces)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_methods_steps_are_alike_and_stay_on_the_device(work, monkeypatch, method):
    settings = "augment.specaugment.masks=1 augment.shift_fill=zeros train.precision=float32"
    is_alike = can_be_recorded(work, monkeypatch, method=method, set=settings)
    assert is_alike == (method != DRAWS_ON_CPU)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.slow
def test_so_are_those_of_a_setting(work, monkeypatch, settings):
    assert can_be_recorded(work, monkeypatch, method="rfn", set=with_an_earlier_run(work, settings))


@pytest.mark.parametrize(
    "gain",
    [
        lambda x: np.random.default_rng().random(),
        lambda x: torch.tensor([2.0], device=x.device),
        lambda x: torch.ones(1).to(x.device),
        lambda x: x[:, [0]],
    ],
    ids=["chosen in Python", "a literal", "a copy", "a list of indices"],
)
def test_a_value_from_the_host_is_noticed(work, monkeypatch, gain):
    monkeypatch.setattr(loop.Criterion, "forward", lambda _, x, __: (x * gain(x)).sum())
    assert not can_be_recorded(work, monkeypatch, method="vanilla")
