"""Deep CORAL (Sun and Saenko, 2016), as in DomainBed: match the embeddings of all domains."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.layers.shared_norm import whole_batch
from pyrfn.model.methods.base import Criterion, DomainMethod, Layout

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch


class Coral(DomainMethod):
    search_space = {"weight": (0.1, 0.3, 1, 3, 10)}

    weight: float = Field(1.0, gt=0)

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        layout.require_domains()

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        outputs, embedding = backbone.outputs_and_embedding(batch.inputs)
        with torch.autocast(embedding.device.type, enabled=False):
            rows = embedding.flatten(1).to(torch.promote_types(embedding.dtype, torch.float32))
            penalty = mismatch(*(whole_batch(one, batch.share) for one in (rows, batch.domains)))
        return criterion(outputs, batch.labels) + self.weight * penalty


def mismatch(embeddings: Tensor, domains: Tensor) -> Tensor:
    """The mean squared difference of two domains' means, plus that of their covariances.

    It is averaged over the pairs of domains that have two examples each in the batch.
    """
    # By example, since a list of the batch's domains would have to be read back from a GPU.
    same = (domains[:, None] == domains).to(embeddings.dtype)  # (N, N)
    counts = same.sum(1, keepdim=True)  # (N, 1), of each example's domain
    shares = (counts > 1) / counts  # they add up to 1 in each domain that counts
    present, size = shares.sum().clamp(min=1), embeddings.shape[1]
    means = same @ embeddings / counts  # (N, size)
    of_means = (shares * (means - (shares * means).sum(0) / present).square()).sum() / size
    centred = (embeddings - means) / (counts - 1).clamp(min=1).sqrt()
    # Summed over two domains' examples, this is the inner product of their covariances.
    products = (centred @ centred.T).square()
    of_covariances = ((products * same).sum() - products.sum() / present) / size**2
    # The mean over all pairs of a squared difference is twice the sample variance.
    return 2 * (of_means + of_covariances) / (present - 1).clamp(min=1)
