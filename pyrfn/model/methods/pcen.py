"""Per-channel energy normalisation (Wang et al., 2017), in place of the logarithm."""

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError
from pyrfn.model.methods.base import Method, Order, Site


class Pcen(Method):
    order = Order.FRONT_END
    search_space = {"smoothing": (0.01, 0.025, 0.06, 0.15), "alpha": (0.6, 0.8, 0.98)}

    smoothing: float = Field(0.025, gt=0, le=1)
    alpha: float = Field(0.98, ge=0, le=1)
    delta: float = Field(2.0, gt=0)
    root: float = Field(0.5, gt=0, le=1)
    eps: float = Field(1e-6, gt=0)
    # The published constants assume samples of up to ±2³¹, and ours reach ±1.
    energy_scale: float = Field(2.0**62, gt=0, le=2.0**64)

    def front_end(self, features: FeatureConfig) -> FeatureConfig:
        if features.kind == "mfcc":
            raise UserError("it works on Mel energies, not MFCCs; set features.kind=logmel")
        if features.kind not in ("logmel", "mel"):
            raise UserError("it takes the place of the logarithm in the features logmel")
        return features.model_copy(update={"kind": "mel"})

    def layer(self, site: Site) -> nn.Module | None:
        return EnergyNorm(self) if site.stage == 0 else None


class EnergyNorm(nn.Module):
    """(E / (ε + M)^α + δ)^r − δ^r, with M a running mean of E that starts at its first frame."""

    def __init__(self, settings: Pcen) -> None:
        super().__init__()
        self.settings = settings

    def forward(self, energies: Tensor) -> Tensor:
        pcen = self.settings
        energies = energies.clamp(min=0) * pcen.energy_scale
        first, *later = energies.unbind(3)
        means = [first]
        for frame in later:
            means.append(means[-1].lerp(frame, pcen.smoothing))
        levelled = energies / (pcen.eps + torch.stack(means, 3)).pow(pcen.alpha)
        return (levelled + pcen.delta).pow(pcen.root) - pcen.delta**pcen.root
