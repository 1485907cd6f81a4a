"""The RFN paper's instance statistics: the mean and deviation at each place along one axis."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

AUDIO_AXES = {"frequency": 2, "channel": 1, "time": 3}
IMAGE_AXES = {"height": 2, "channel": 1, "width": 3}

Statistics = dict[tuple[int, str], np.ndarray]  # by stage and axis: (examples, 2 × its length)


def instance_statistics(x: Tensor, axis: int) -> Tensor:
    """(N, C, F, T) → (N, 2 × the length of `axis`)."""
    std, mean = torch.std_mean(x, [other for other in (1, 2, 3) if other != axis], correction=0)
    return torch.cat([mean, std], 1)


@torch.no_grad()
def collect_statistics(
    stages: Callable[[Tensor], Iterable[Tensor]], batches: Iterable[Tensor], axes: Mapping[str, int]
) -> Statistics:
    """`stages` gives a batch's activations at the input and after each stage."""
    parts = defaultdict(list)
    for batch in batches:
        for stage, x in enumerate(stages(batch)):
            for name, axis in axes.items():
                parts[stage, name].append(instance_statistics(x.float(), axis).cpu().numpy())
    return {key: np.concatenate(own) for key, own in parts.items()}
