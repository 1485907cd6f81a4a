"""Deep CORAL (Sun and Saenko, 2016), as in DomainBed: match the embeddings of all domains."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor

from pyrfn.methods.base import Criterion, Layout, Method
from pyrfn.nn.backbones.base import Backbone

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch


class Coral(Method):
    search_space = {"weight": (0.1, 0.3, 1, 3, 10)}

    weight: float = Field(1.0, gt=0)

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        layout.require_domains()

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        outputs, embedding = backbone.outputs_and_embedding(batch.inputs)
        with torch.autocast(embedding.device.type, enabled=False):
            penalty = mismatch(embedding.flatten(1).float(), batch.domains)
        return criterion(outputs, batch.labels) + self.weight * penalty


def mismatch(embeddings: Tensor, domains: Tensor) -> Tensor:
    """The mean squared difference of two domains' means, plus that of their covariances.

    It is averaged over the pairs of domains that have two examples each in the batch.
    """
    present, counts = domains.unique(return_counts=True)
    groups = [embeddings[domains == one] for one in present[counts > 1]]
    if len(groups) < 2:
        return embeddings.new_zeros(())
    means = torch.stack([own.mean(0) for own in groups])  # (domains, size)
    covariances = torch.stack([own.T.cov() for own in groups])  # (domains, size, size)
    # The mean over all pairs of a squared difference is twice the sample variance.
    return 2 * (means.var(0).mean() + covariances.var(0).mean())
