"""Common-specific decomposition (Piratla et al., 2020), as in its authors' speech experiments."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Criterion, Layout, Method

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch

INITIAL_RANGE = 0.076


class Csd(Method):
    search_space = {"rank": (2, 3, 4), "specific_weight": (0.25, 0.5, 0.75)}

    rank: int = Field(2, ge=2, le=64)
    specific_weight: float = Field(0.5, ge=0, le=1)
    orthogonality_weight: float = Field(1.0, ge=0)

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        if not layout.outputs_are_logits:
            raise UserError("it splits the classifier, and a verification network has none")
        layout.require_domains()
        backbone.replace_head(DecomposedHead(self.rank, layout))

    def reads_domains(self) -> bool:
        return True

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        head = backbone.head
        assert isinstance(head, DecomposedHead)
        embeddings = backbone.embed(batch.inputs)
        common = criterion(head(embeddings), batch.labels)
        specific = criterion(head.specific(embeddings, batch.domains), batch.labels)
        fit = self.specific_weight * specific + (1 - self.specific_weight) * common
        return fit + self.orthogonality_weight * head.orthogonality()


class DecomposedHead(nn.Module):
    """A common classifier, the only one used after training, and others that domains mix in."""

    def __init__(self, rank: int, layout: Layout) -> None:
        super().__init__()
        weight = torch.empty(rank, layout.num_outputs, layout.embedding_size)
        self.weight = nn.Parameter(weight.uniform_(-INITIAL_RANGE, INITIAL_RANGE))
        self.common_logit = nn.Parameter(0.01 * torch.randn(1))
        self.domain_logits = nn.Parameter(1e-4 * torch.randn(layout.num_domains, rank - 1))

    def forward(self, embeddings: Tensor) -> Tensor:
        return embeddings @ self.weight[0].T

    def specific(self, embeddings: Tensor, domains: Tensor) -> Tensor:
        common = self.common_logit.expand(len(domains), 1)
        shares = torch.cat([common, self.domain_logits[domains]], 1).sigmoid()  # (N, K)
        return (torch.einsum("nd,kcd->nkc", embeddings, self.weight) * shares[..., None]).sum(1)

    def orthogonality(self) -> Tensor:
        """How far each class's K weight vectors are from orthonormal."""
        gram = (self.weight[:, None] * self.weight[None]).sum(3)  # (K, K, classes)
        return (gram - torch.eye(len(gram), device=gram.device)[..., None]).square().mean()
