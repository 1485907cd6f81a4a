"""Validation during training, and keeping the best epoch."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from pyrfn.config import RunConfig
from pyrfn.model.methods.base import Method
from pyrfn.model.model import methods_of
from pyrfn.tasks.base import Validated
from pyrfn.training.weights import WeightCopy


def reason_to_validate(config: RunConfig) -> str | None:
    """The setting or method whose final weights depend on validation data, if there is one."""
    if config.train.keep == "best":
        return "train.keep=best"
    methods = methods_of(config).items()
    return next((name for name, one in methods if one.overrides("after_validation")), None)


def sets_final_weights(methods: Iterable[Method]) -> bool:
    return any(method.overrides("finish") for method in methods)


class BestEpoch(WeightCopy):
    """The backbone at its best so far."""

    rank: Tensor  # of that epoch, as `Validated.rank`
    epoch: Tensor

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__(backbone)
        self.register_buffer("rank", torch.full((2,), math.inf, dtype=torch.float64))
        self.register_buffer("epoch", torch.tensor(0))

    def offer(self, backbone: nn.Module, validated: Validated, epoch: int) -> None:
        if validated.rank < tuple(self.rank.tolist()):
            self.rank.copy_(torch.tensor(validated.rank, dtype=torch.float64))
            self.epoch.fill_(epoch)
            self.take(backbone)

    def restore(self, backbone: nn.Module) -> int:
        """Returns the epoch."""
        self.give(backbone)
        return int(self.epoch)
