"""Mixup (Zhang et al., 2018): train on blends of two examples, with their losses blended alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor
from torch.distributions import Beta

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Criterion, Method

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch


class Mixup(Method):
    search_space = {"alpha": (0.1, 0.2, 0.4, 1, 2)}

    alpha: float = Field(1.0, gt=0)

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        alpha = batch.inputs.new_full((), self.alpha)
        share = Beta(alpha, alpha, validate_args=False).sample()
        partners = torch.randperm(len(batch.labels), device=batch.labels.device)
        outputs = backbone(share * batch.inputs + (1 - share) * batch.inputs[partners])
        own, borrowed = criterion(outputs, batch.labels), criterion(outputs, batch.labels[partners])
        return share * own + (1 - share) * borrowed
