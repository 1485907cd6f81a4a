"""DANN (Ganin et al., 2016): make the embedding useless to an adversary that names the domain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Criterion, DomainMethod, Layout

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch


class Dann(DomainMethod):
    search_space = {"weight": (0.01, 0.03, 0.1, 0.3, 1)}

    weight: float = Field(0.1, gt=0)
    width: int = Field(256, ge=1, le=8192)

    _adversary: nn.Module

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        layout.require_domains()
        self._adversary = nn.Sequential(
            nn.Linear(layout.embedding_size, self.width),
            nn.ReLU(),
            nn.Linear(self.width, layout.num_domains),
        )

    def helpers(self) -> list[nn.Module]:
        return [self._adversary]

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        outputs, embedding = backbone.outputs_and_embedding(batch.inputs)
        # The same values, whose gradient is reversed and scaled on its way to the backbone.
        held = embedding.detach()
        guesses = self._adversary((held - self.weight * (embedding - held)).flatten(1))
        return criterion(outputs, batch.labels) + cross_entropy(guesses.float(), batch.domains)
