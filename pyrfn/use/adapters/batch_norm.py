"""Batch-norm re-estimation with a prior (Schneider et al., 2020)."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from pyrfn.model.model import Model
from pyrfn.use.adapters.base import Adapter, Training, batch_norms, batches

PRIOR = 16  # the stored statistics count as so many examples


class BatchNorm(Adapter):
    def refusal(self, model: Model) -> str | None:
        return None if batch_norms(model) else f"{model.config.backbone} has no batch norm"

    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        reestimate(model, examples)
        layers, share = len(batch_norms(model)), share_of(examples)
        return f"the statistics of {layers} batch norms, now {share:.0%} from the new audio"


def share_of(examples: Tensor) -> float:
    return len(examples) / (len(examples) + PRIOR)


@torch.no_grad()
def reestimate(model: Model, examples: Tensor) -> None:
    """Each layer is updated before it is used, so the next measures what it will really get."""
    with ExitStack() as hooks:
        for norm in batch_norms(model):
            hooks.enter_context(norm.register_forward_pre_hook(_Estimate(norm, share_of(examples))))
        for batch in batches(examples, 4):  # no gradients are kept, and larger ones are more exact
            model.backbone(batch)


class _Estimate:
    def __init__(self, norm: Any, share: float) -> None:
        self.share = share
        self.prior = torch.stack([norm.running_mean, norm.running_var]).double()
        self.sums = torch.zeros_like(self.prior)  # of the values and their squares, by example
        self.count = 0

    def __call__(self, norm: Any, inputs: tuple[Tensor]) -> None:
        rows = inputs[0].reshape(len(inputs[0]), norm.num_features, -1)  # a sub-band is a channel
        variance, mean = (part.double() for part in torch.var_mean(rows, (0, 2), correction=0))
        self.sums += len(rows) * torch.stack([mean, variance + mean.square()])
        self.count += len(rows)
        mean, squares = self.sums / self.count
        measured = torch.stack([mean, squares - mean.square()])
        mixed = self.prior.lerp(measured, self.share)
        norm.running_mean.copy_(mixed[0])
        norm.running_var.copy_(mixed[1])
