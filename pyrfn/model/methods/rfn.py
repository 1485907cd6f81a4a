"""RFN, its two extremes, and the variants that relax towards something else or learn λ."""

import math
from dataclasses import replace
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.layers.rfn import RFN, rfn
from pyrfn.model.methods.base import Layout, Method, Order, ParameterGroup, Site


class InstanceNormMethod(Method):
    order = Order.INSTANCE_NORM
    role = "normalise each instance at the same sites"
    needs_frequency = True

    eps: float = Field(1e-5, gt=0)


class Ifn(InstanceNormMethod):
    def layer(self, site: Site) -> nn.Module:
        return RFN(0.0, self.eps)

    def erases(self) -> set[str]:
        return {"level", "frequency"}


class Cmvn(Ifn):
    """Kaldi's per-utterance mean and variance normalisation: IFN at the input alone."""

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        super().attach(backbone, replace(layout, sites=layout.sites[:1]))


class Ln(InstanceNormMethod):
    def layer(self, site: Site) -> nn.Module:
        return RFN(1.0, self.eps)

    def erases(self) -> set[str]:
        return {"level"}


class Rfn(InstanceNormMethod):
    search_space = {"relaxation": (0, 0.25, 0.5, 0.75, 1)}

    relaxation: float = Field(0.5, ge=0, le=1)
    towards: Literal["ln", "bn", "gn", "identity"] = "ln"
    groups: int = Field(5, ge=1)
    learnable: bool = False

    @model_validator(mode="after")
    def _can_be_learned(self) -> Self:
        if self.learnable and self.relaxation in (0, 1):
            raise ValueError("a learnable relaxation must start strictly between 0 and 1")
        return self

    def layer(self, site: Site) -> nn.Module:
        if self.towards == "ln" and not self.learnable:
            return RFN(self.relaxation, self.eps)
        partner: nn.Module | None = None
        if self.towards == "bn":
            partner = nn.BatchNorm2d(site.channels, self.eps, affine=False)
        elif self.towards == "gn":
            groups = max(n for n in range(1, self.groups + 1) if site.channels % n == 0)
            partner = nn.GroupNorm(groups, site.channels, self.eps, affine=False)
        elif self.towards == "identity":
            partner = nn.Identity()
        return RfnVariant(self.relaxation, self.eps, partner, self.learnable)

    def parameter_groups(self, backbone: Backbone) -> list[ParameterGroup]:
        # Weight decay would pull every λ back to one half.
        layers = [layer for layer in backbone.modules() if isinstance(layer, RfnVariant)]
        return [ParameterGroup([p for m in layers for p in m.parameters()], weight_decay=False)]

    def erases(self) -> set[str]:
        if self.relaxation == 0:
            return {"level", "frequency"}
        return set() if self.towards == "identity" else {"level"}


class RfnVariant(nn.Module):
    """λ·partner(x) + (1 − λ)·IFN(x). No partner means LN; a learnable λ is a sigmoid's output."""

    def __init__(
        self, relaxation: float, eps: float, partner: nn.Module | None, learnable: bool
    ) -> None:
        super().__init__()
        self.relaxation = relaxation
        self.eps = eps
        self.partner = partner
        self.logit = None
        if learnable:
            self.logit = nn.Parameter(torch.tensor(math.log(relaxation / (1 - relaxation))))

    def forward(self, x: Tensor) -> Tensor:
        relaxation = self.relaxation if self.logit is None else self.logit.sigmoid()
        if self.partner is None:
            return rfn(x, relaxation, self.eps)
        return relaxation * self.partner(x) + (1 - relaxation) * rfn(x, 0.0, self.eps)
