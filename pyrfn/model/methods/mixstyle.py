"""MixStyle (Zhou et al., 2021) and Freq-MixStyle: lend each example another's statistics."""

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor, nn
from torch.distributions import Beta

from pyrfn.model.methods.base import Method, Order, Site


class MixStyle(Method):
    order = Order.AUGMENTATION
    search_space = {"probability": (0.1, 0.25, 0.5), "alpha": (0.1, 0.3), "stages": ([1], [1, 2])}

    probability: float = Field(0.5, gt=0, le=1)
    alpha: float = Field(0.1, gt=0)
    eps: float = Field(1e-6, gt=0)
    stages: list[NonNegativeInt] | None = Field([1, 2], min_length=1)  # None is all that it can use

    def layer(self, site: Site) -> nn.Module | None:
        # The last stage's channel means are the embedding: mixing them would mix the classes.
        if site.stage == 0 or site.is_last or not self._acts_at(site):
            return None
        return MixStatistics(self, over=(2, 3) if site.bins else (2,))

    def alters(self) -> str:
        return "channel"

    def _acts_at(self, site: Site) -> bool:
        return self.stages is None or site.stage in self.stages


class FreqMixStyle(MixStyle):
    """With the defaults of Schmid et al.'s DCASE systems."""

    needs_frequency = True
    search_space = {"probability": (0.1, 0.2, 0.4, 0.8), "alpha": (0.1, 0.3, 0.6)}

    probability: float = Field(0.4, gt=0, le=1)
    alpha: float = Field(0.3, gt=0)
    stages: list[NonNegativeInt] | None = Field([0], min_length=1)

    def layer(self, site: Site) -> nn.Module | None:
        return MixStatistics(self, over=(1, 3)) if self._acts_at(site) else None

    def alters(self) -> str:
        return "frequency"


class MixStatistics(nn.Module):
    def __init__(self, settings: MixStyle, over: tuple[int, ...]) -> None:
        super().__init__()
        self.settings = settings
        self.over = over

    def forward(self, x: Tensor) -> Tensor:
        settings = self.settings
        if not self.training:
            return x
        mixes = torch.rand((), device=x.device) < settings.probability
        if x.is_cpu and not mixes:  # reading the toss would make the CPU wait for a GPU
            return x
        values = x.detach().float()
        mean = values.mean(self.over, keepdim=True)
        count = max(x.numel() // mean.numel() - 1, 1)
        variance = (values - mean).square_().sum(self.over, keepdim=True) / count
        std = (variance + settings.eps).sqrt()

        alpha = mean.new_full((len(x), *[1] * (x.dim() - 1)), settings.alpha)
        share = Beta(alpha, alpha, validate_args=False).sample().where(mixes, 1)
        partners = torch.randperm(len(x), device=x.device)
        gain = std[partners].lerp(std, share) / std
        return ((x - mean) * gain + mean[partners].lerp(mean, share)).to(x.dtype)
