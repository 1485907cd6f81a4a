"""One process's part in a run that several processes train together."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from pyrfn.data.batches import BatchOrder
from pyrfn.model.layers.shared_norm import share_batch_norms


class Team(NamedTuple):
    """By default, a process that trains alone."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes files."""
        return self.rank == 0

    def share(self, request: BatchOrder) -> BatchOrder:
        own = request.indices[self.rank :: self.size]
        return BatchOrder(own, request.seed + self.rank, len(own) / len(request.indices))

    def mean(self, value: Tensor) -> Tensor:
        if self.size > 1:
            torch.distributed.all_reduce(value)
        return value / self.size

    def join(self, objective: nn.Module, *, may_skip_parameters: bool) -> nn.Module:
        """The module that, called on a share, gives the gradients of the whole batch."""
        if self.size == 1:
            return objective
        # About strides along axes of size 1, which cost nothing.
        warnings.filterwarnings("ignore", "Grad strides do not match")
        share_batch_norms(objective)
        joined = DistributedDataParallel(objective, find_unused_parameters=may_skip_parameters)
        joined.broadcast_buffers = False  # shared norms keep them equal
        return joined
