"""Batch-instance normalisation (Nam and Kim, 2018), and BIFN, which has IFN in place of IN."""

from contextlib import ExitStack
from typing import ClassVar

import torch
from pydantic import Field
from torch import nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone
from pyrfn.model.layers.batch_instance import BatchInstanceNorm, Norm
from pyrfn.model.layers.subspectral import is_plain_batch_norm
from pyrfn.model.methods.base import NO_FREQUENCY, Layout, Method, ParameterGroup


class Bin(Method):
    role = "replace the batch norms"
    search_space = {"gate_rate_factor": (1, 3, 10, 30)}
    per_frequency: ClassVar[bool] = False

    gate_rate_factor: float = Field(10.0, gt=0)

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        own = {name: m for name, m in backbone.named_modules() if not name.startswith("sites.")}
        norms: dict[str, Norm] = {name: m for name, m in own.items() if is_plain_batch_norm(m)}
        if not norms and (norms := _norms_over_time(backbone, own, layout)) and self.per_frequency:
            raise UserError(f"{NO_FREQUENCY} at its batch norms; try bin")
        if not norms:
            raise UserError("this backbone has no batch norm to replace")
        for name, norm in norms.items():
            backbone.set_submodule(name, BatchInstanceNorm(norm, self.per_frequency))

    def parameter_groups(self, backbone: Backbone) -> list[ParameterGroup]:
        return [ParameterGroup(_gates(backbone), self.gate_rate_factor, weight_decay=False)]

    def after_step(self, backbone: Backbone) -> None:
        gates: list[torch.Tensor] = [*_gates(backbone)]
        torch._foreach_clamp_min_(gates, 0)
        torch._foreach_clamp_max_(gates, 1)


class Bifn(Bin):
    per_frequency = True


def _norms_over_time(
    backbone: Backbone, modules: dict[str, nn.Module], layout: Layout
) -> dict[str, Norm]:
    """The 1-D norms that see frames. One that follows the pool has no instance to normalise."""
    norms = {name: m for name, m in modules.items() if isinstance(m, nn.BatchNorm1d)}
    axes: dict[nn.Module, int] = {}
    with ExitStack() as hooks, torch.no_grad():
        for norm in norms.values():
            note = norm.register_forward_pre_hook(lambda m, x: axes.update({m: x[0].dim()}))
            hooks.enter_context(note)
        backbone.eval()(torch.zeros(1, 1, *layout.input_shape))
    backbone.train()
    return {name: norm for name, norm in norms.items() if axes.get(norm) == 3}


def _gates(backbone: Backbone) -> list[nn.Parameter]:
    return [module.gate for module in backbone.modules() if isinstance(module, BatchInstanceNorm)]
