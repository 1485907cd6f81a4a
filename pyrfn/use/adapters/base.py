"""The interface of a way of adapting, and what several of them need."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pyrfn.model.model import Model
from pyrfn.use.adapters.statistics import BandStatistics

VALUES_AT_ONCE = 2**19  # of features in one batch; this bounds the memory
SMALLEST_BATCH = 16

Training = Callable[[], BandStatistics]  # may have to read the training audio


class Adapter(ABC):
    @abstractmethod
    def refusal(self, model: Model) -> str | None:
        """Why it could do nothing for this model."""

    @abstractmethod
    def apply(self, model: Model, examples: Tensor, training: Training) -> str:
        """Change a model in evaluation mode to suit (N, 1, bins, frames), and say what changed."""


def batch_size(examples: Tensor) -> int:
    return max(VALUES_AT_ONCE // examples[0].numel(), SMALLEST_BATCH)


def batches(examples: Tensor, larger: int = 1) -> tuple[Tensor, ...]:
    """Of nearly equal size, so that none is too small for statistics."""
    return examples.tensor_split(-(-len(examples) // (larger * batch_size(examples))))


@torch.no_grad()
def probabilities(model: Model, examples: Tensor) -> Tensor:
    """(N, classes)."""
    return torch.cat([model.backbone(batch) for batch in batches(examples)]).softmax(1)


def entropy(shares: Tensor) -> Tensor:
    """In nats, along the last axis."""
    return -(shares * shares.clamp(min=1e-12).log()).sum(-1)


def batch_norms(model: Model) -> list[nn.BatchNorm1d | nn.BatchNorm2d]:
    kinds = (nn.BatchNorm1d, nn.BatchNorm2d)
    return [m for m in model.backbone.modules() if isinstance(m, kinds) and m.track_running_stats]


def erasing_bands(model: Model) -> str | None:
    """Why a change to each band of the input would not reach the network."""
    if model.frontend.config.kind == "waveform":
        return f"{model.config.backbone} takes the waveform, which has no bands"
    names = [name for name, method in model.methods.items() if "frequency" in method.erases()]
    return f"{names[0]} normalises each band of the input, which undoes it" if names else None
