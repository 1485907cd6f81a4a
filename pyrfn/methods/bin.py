"""Batch-instance normalisation (Nam and Kim, 2018), and BIFN, which has IFN in place of IN."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.methods.base import Layout, Method, ParameterGroup
from pyrfn.nn.backbones.base import Backbone
from pyrfn.nn.rfn import relaxed_instance_norm, rfn
from pyrfn.nn.subspectral import is_plain_batch_norm


class Bin(Method):
    role = "replace the batch norms"
    search_space = {"gate_rate_factor": (1, 3, 10, 30)}
    per_frequency: ClassVar[bool] = False

    gate_rate_factor: float = Field(10.0, gt=0)

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        own_norms = [
            (name, module)
            for name, module in backbone.named_modules()
            if is_plain_batch_norm(module) and not name.startswith("sites.")
        ]
        if not own_norms:
            raise UserError("this backbone has no batch norm to replace")
        for name, norm in own_norms:
            backbone.set_submodule(name, BatchInstanceNorm(norm, self.per_frequency))

    def parameter_groups(self, backbone: Backbone) -> list[ParameterGroup]:
        return [ParameterGroup(_gates(backbone), self.gate_rate_factor, weight_decay=False)]

    def after_step(self, backbone: Backbone) -> None:
        for gate in _gates(backbone):
            gate.clamp_(0, 1)


class Bifn(Bin):
    per_frequency = True


class BatchInstanceNorm(nn.Module):
    """γ·(ρ·BN(x) + (1 − ρ)·IN(x)) + β, with a gate ρ for each channel that starts at 1."""

    def __init__(self, batch_norm: nn.BatchNorm2d, per_frequency: bool) -> None:
        super().__init__()
        self.batch_norm = batch_norm
        self.per_frequency = per_frequency
        self.gate = nn.Parameter(torch.ones(batch_norm.num_features))

    def forward(self, x: Tensor) -> Tensor:
        norm = self.batch_norm
        instance = (rfn if self.per_frequency else relaxed_instance_norm)(x, 0.0, norm.eps)
        if norm.affine:
            instance = torch.addcmul(norm.bias.view(-1, 1, 1), instance, norm.weight.view(-1, 1, 1))
        batch = norm(x)
        return (instance + self.gate.view(-1, 1, 1) * (batch - instance)).to(x.dtype)


def _gates(backbone: Backbone) -> list[nn.Parameter]:
    return [module.gate for module in backbone.modules() if isinstance(module, BatchInstanceNorm)]
