"""ResNorm, RFN's predecessor: a small share of the input, plus IFN."""

from pydantic import Field
from torch import Tensor, nn

from pyrfn.model.layers.rfn import RFN
from pyrfn.model.methods.base import Site
from pyrfn.model.methods.rfn import InstanceNormMethod


class ResNorm(InstanceNormMethod):
    search_space = {"shortcut": (0.03, 0.1, 0.3, 1)}

    shortcut: float = Field(0.1, gt=0)

    def layer(self, site: Site) -> nn.Module:
        return ResidualNorm(self.shortcut, self.eps)


class ResidualNorm(nn.Module):
    def __init__(self, shortcut: float, eps: float) -> None:
        super().__init__()
        self.shortcut = shortcut
        self.ifn = RFN(0.0, eps)

    def forward(self, x: Tensor) -> Tensor:
        return self.ifn(x).add(x, alpha=self.shortcut)
