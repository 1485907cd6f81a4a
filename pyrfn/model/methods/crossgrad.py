"""CrossGrad (Shankar et al., 2018): also train on inputs nudged towards another domain."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pyrfn.data.config import FeatureConfig
from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Criterion, Layout, Method

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch


class CrossGrad(Method):
    search_space = {"step_size": (10, 100, 1000, 10_000, 100_000), "alpha": (0.25, 0.5, 0.75)}

    step_size: float = Field(10.0, gt=0)
    alpha: float = Field(0.5, gt=0, le=1)
    clip: float = Field(0.1, gt=0)
    # The original also perturbs the domain network's input; the keyword benchmark does not.
    symmetric: bool = True

    _domain_network: Backbone

    def front_end(self, features: FeatureConfig) -> FeatureConfig:
        if features.kind == "mel":
            raise UserError("its additive steps would swamp or negate linear Mel energies")
        return features

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        layout.require_domains()
        self._domain_network = layout.new_backbone(layout.num_domains)

    def helpers(self) -> list[nn.Module]:
        return [self._domain_network]

    def reads_domains(self) -> bool:
        return True

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        def label_loss(inputs: Tensor) -> Tensor:
            return criterion(backbone(inputs), batch.labels)

        def domain_loss(inputs: Tensor) -> Tensor:
            return cross_entropy(self._domain_network(inputs), batch.domains)

        inputs = batch.inputs.detach().requires_grad_()
        label, domain = label_loss(inputs if self.symmetric else batch.inputs), domain_loss(inputs)
        crossed = label_loss(self._nudged(inputs, batch.share * domain))
        if not self.symmetric:
            return label + domain + self.alpha * crossed
        crossed = crossed + domain_loss(self._nudged(inputs, batch.share * label))
        return (1 - self.alpha) * (label + domain) + self.alpha * crossed

    def _nudged(self, inputs: Tensor, loss: Tensor) -> Tensor:
        (gradient,) = torch.autograd.grad(loss, inputs, retain_graph=True)
        return inputs.detach() + self.step_size * gradient.clamp(-self.clip, self.clip)
