"""GroupDRO (Sagawa et al., 2020): give more weight to the domains whose loss stays high."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.layers.shared_norm import whole_batch
from pyrfn.model.methods.base import Criterion, DomainMethod, Layout

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch


class GroupDro(DomainMethod):
    search_space = {"step_size": (0.001, 0.003, 0.01, 0.03, 0.1)}

    step_size: float = Field(0.01, gt=0)

    _weights: DomainWeights

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        layout.require_domains()
        self._weights = DomainWeights(layout.num_domains)

    def helpers(self) -> list[nn.Module]:
        return [self._weights]

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        # By example, since a list of the batch's domains would have to be read back from a GPU.
        outputs, domains, logits = backbone(batch.inputs), batch.domains, self._weights.logits
        losses = torch.vmap(criterion)(outputs[:, None], batch.labels[:, None])  # (N,)
        losses, domains = (whole_batch(one, batch.share) for one in (losses, domains))
        counts = (domains[:, None] == domains).sum(1)  # of each example's domain
        logits.index_add_(0, domains, self.step_size * losses.detach() / counts)
        # A batch may lack some domains, so the weights are shared among those that it has.
        return ((logits[domains] - counts.log()).softmax(0) * losses).sum()


class DomainWeights(nn.Module):
    logits: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("logits", torch.zeros(count))
