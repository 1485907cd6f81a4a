"""Relaxed-IN, RFN's channel-wise counterpart: λ·LN(x) + (1 − λ)·IN(x)."""

from pydantic import Field
from torch import Tensor, nn

from pyrfn.model.layers.rfn import relaxed_instance_norm
from pyrfn.model.methods.base import Site
from pyrfn.model.methods.rfn import InstanceNormMethod


class RelaxedIn(InstanceNormMethod):
    needs_frequency = False
    search_space = {"relaxation": (0, 0.25, 0.5, 0.75, 1)}

    relaxation: float = Field(0.5, ge=0, le=1)

    def layer(self, site: Site) -> nn.Module:
        return RelaxedInstanceNorm(self.relaxation, self.eps)

    def erases(self) -> set[str]:
        return {"level", "channel"} if self.relaxation == 0 else {"level"}


class RelaxedInstanceNorm(nn.Module):
    def __init__(self, relaxation: float, eps: float) -> None:
        super().__init__()
        self.relaxation = relaxation
        self.eps = eps

    def forward(self, x: Tensor) -> Tensor:
        maps = x.unsqueeze(2) if x.dim() == 3 else x
        return relaxed_instance_norm(maps, self.relaxation, self.eps).reshape(x.shape)
