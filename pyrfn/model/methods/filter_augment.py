"""FilterAugment (Nam et al., 2022): play each example through a random equaliser."""

import math
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.data.config import FeatureConfig
from pyrfn.data.frontend import cosine_basis
from pyrfn.errors import UserError
from pyrfn.model.methods.base import NO_FREQUENCY, Method, Order, Site

BANDS = {
    "linear": (3, 5, 6),
    "step": (2, 4, 4),
}  # the fewest, the most, and the bins of the narrowest


class FilterAugment(Method):
    order = Order.AUGMENTATION
    needs_frequency = True
    search_space = {"max_gain_db": (3, 6, 12, 18), "shape": ("linear", "step")}

    max_gain_db: float = Field(6.0, gt=0, le=60)
    shape: Literal["linear", "step"] = "linear"

    _features: FeatureConfig = FeatureConfig()

    def front_end(self, features: FeatureConfig) -> FeatureConfig:
        if features.kind == "waveform":
            raise UserError(NO_FREQUENCY)
        if features.kind == "mel":
            raise UserError("it adds its gains to logarithms, not to linear Mel energies")
        self._features = features
        return features

    def layer(self, site: Site) -> nn.Module | None:
        return RandomEqualiser(self, self._features, site.bins) if site.stage == 0 else None

    def alters(self) -> str:
        return "frequency"


class RandomEqualiser(nn.Module):
    """A batch shares the edges of its bands, and each example has its own gains."""

    basis: Tensor  # (bins, bins): from decibels in each Mel band to a change of the features

    def __init__(self, settings: FilterAugment, features: FeatureConfig, bins: int) -> None:
        super().__init__()
        self.settings = settings
        basis = cosine_basis(bins) if features.kind == "mfcc" else torch.eye(bins)
        self.register_buffer("basis", basis * features.power * math.log(10) / 20, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        gains = self.gains(len(x)).to(x.device, non_blocking=True)
        with torch.autocast(x.device.type, enabled=False):
            return x + (gains @ self.basis)[:, None, :, None]

    def gains(self, count: int) -> Tensor:
        """(count, bins), in decibels."""
        bins, (fewest, most, narrowest) = len(self.basis), BANDS[self.settings.shape]
        bands = min(int(torch.randint(fewest, most + 1, ())), bins)
        narrowest = min(narrowest, bins // bands)
        slack = torch.randint(bins - bands * narrowest + 1, (bands - 1,)).sort().values
        inner = slack + narrowest * torch.arange(1, bands)
        edges = torch.cat([torch.tensor([0]), inner, torch.tensor([bins])])
        places = torch.arange(bins)
        band = torch.bucketize(places, inner, right=True)
        levels = self.settings.max_gain_db * (2 * torch.rand(count, bands + 1) - 1)
        if self.settings.shape == "step":
            return levels[:, band]
        along = (places - edges[band]) / edges.diff()[band]
        return levels[:, band].lerp(levels[:, band + 1], along)
