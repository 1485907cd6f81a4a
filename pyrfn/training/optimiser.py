"""The optimiser and its schedule."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import nn

from pyrfn.config import TrainConfig
from pyrfn.model.methods.base import ParameterGroup


def build_optimiser(
    parameters: Iterable[nn.Parameter], special: Sequence[ParameterGroup], config: TrainConfig
) -> torch.optim.Optimizer:
    taken = {parameter for group in special for parameter in group.parameters}
    rest = ParameterGroup([parameter for parameter in parameters if parameter not in taken])
    groups = [
        {
            "params": group.parameters,
            "rate_factor": group.rate_factor,
            "weight_decay": config.weight_decay if group.weight_decay else 0.0,
        }
        for group in [rest, *special]
        if group.parameters or not special  # a closed model has none
    ]
    if config.optimiser != "sgd":
        kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
        return kind(groups, betas=(config.momentum, 0.999), fused=True)
    # Unfused, a Nesterov step allocates a copy of every parameter.
    fused = config.nesterov or None
    return torch.optim.SGD(groups, momentum=config.momentum, nesterov=config.nesterov, fused=fused)


def learning_rate(config: TrainConfig, step: int, steps_per_epoch: int) -> float:
    """The rate for a step, counted from 0: a linear rise, then the schedule."""
    total = config.epochs * steps_per_epoch
    warmup = int(config.warmup_fraction * total)
    if config.schedule == "exponential":  # as in WeSpeaker, it falls during the warm-up too
        fall = (config.final_learning_rate / config.learning_rate) ** (step / total)
        return config.learning_rate * fall * min((step + 1) / max(warmup, 1), 1)
    if step < warmup:
        return config.learning_rate * (step + 1) / warmup
    if config.schedule == "constant":
        return config.learning_rate
    if config.schedule == "step":
        drops = step // steps_per_epoch // config.step_epochs
        return config.learning_rate * config.step_factor**drops
    return config.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2


def set_learning_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = rate * group["rate_factor"]
