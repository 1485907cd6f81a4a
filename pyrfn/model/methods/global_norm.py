"""Global Norm and Global FreqNorm: standardise the input with the training set's statistics."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from tqdm import tqdm

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Method, Order, Site

if TYPE_CHECKING:
    from pyrfn.data.batches import TrainingSet


class GlobalNorm(Method):
    order = Order.FIXED_NORM
    role = "standardise the input with fixed statistics"
    per_frequency: ClassVar[bool] = False

    eps: float = Field(1e-5, gt=0)

    def layer(self, site: Site) -> nn.Module | None:
        if site.stage > 0:
            return None
        return Standardise(site.bins if self.per_frequency else 1, self.eps)

    def fit(self, backbone: Backbone, data: TrainingSet) -> None:
        layers = list(backbone.site(0))
        for position, layer in enumerate(layers):
            if isinstance(layer, Standardise):
                before = nn.Sequential(*layers[:position])  # such as PCEN
                utterances = tqdm(data.whole_features(), "statistics", len(data), mininterval=5)
                layer.fit(map(before, utterances))

    def alters(self) -> str:
        return "frequency" if self.per_frequency else "level"


class GlobalFreqNorm(GlobalNorm):
    per_frequency = needs_frequency = True


class Standardise(nn.Module):
    """(x − mean) / std, with one pair for each bin or one for all. They are saved in the model."""

    mean: Tensor
    std: Tensor

    def __init__(self, bins: int, eps: float) -> None:
        super().__init__()
        self.eps = eps
        self.register_buffer("mean", torch.zeros(bins, 1))
        self.register_buffer("std", torch.ones(bins, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std

    def fit(self, utterances: Iterable[Tensor]) -> None:
        """Pool all frames of features of shape (1, 1, bins, frames)."""
        count = 0
        total, squares = torch.zeros(2, *self.mean.shape, dtype=torch.float64)
        for features in utterances:
            rows = features.double().reshape(len(self.mean), -1)
            count += rows.shape[1]
            total += rows.sum(1, keepdim=True)
            squares += rows.square().sum(1, keepdim=True)
        mean = total / count
        self.mean.copy_(mean)
        self.std.copy_(((squares / count - mean.square()).clamp(min=0) + self.eps).sqrt())
