"""Batch-instance normalisation (Nam and Kim, 2018)."""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from pyrfn.model.layers.rfn import rfn

Norm = nn.BatchNorm1d | nn.BatchNorm2d


class BatchInstanceNorm(nn.Module):
    """γ·(ρ·BN(x) + (1 − ρ)·IN(x)) + β, with a gate ρ for each channel that starts at 1.

    With `per_frequency`, IFN takes the place of IN.
    """

    def __init__(self, batch_norm: Norm, per_frequency: bool) -> None:
        super().__init__()
        self.batch_norm = batch_norm
        self.per_frequency = per_frequency
        self.gate = nn.Parameter(torch.ones(batch_norm.num_features))

    def forward(self, x: Tensor) -> Tensor:
        # With the gate in their scales, the two norms' own kernels do all the work on the map.
        norm = self.batch_norm
        scale = norm.weight if norm.affine else torch.ones_like(self.gate)
        batch_scale = scale * self.gate
        batch = functional_call(norm, {"weight": batch_scale}, (x,), tie_weights=False)
        if self.per_frequency:
            mixed = batch.addcmul(rfn(x, 0.0, norm.eps), (scale - batch_scale).view(-1, 1, 1))
        else:
            # With channels last in bfloat16, the CPU's group norm is seven times as slow.
            own = torch.group_norm(x.contiguous(), len(scale), scale - batch_scale, None, norm.eps)
            mixed = batch + own
        return mixed.to(x.dtype)
