"""Which examples make up each batch of an epoch."""

import numpy as np

from pyrfn.config import TrainConfig
from pyrfn.data.batches import BatchOrder, TrainingSet


def batches_of_epoch(
    settings: TrainConfig, data: TrainingSet, epoch: int, chance: np.random.Generator,
    processes: int, by_domain: bool,
) -> list[BatchOrder]:  # fmt: skip
    """The epoch after the last is the final phase. `by_domain` keeps the number of steps."""
    size, is_final = settings.batch_size, epoch == settings.epochs
    before, after = (settings.steps_in(n, len(data)) for n in (epoch, epoch + 1))
    steps = settings.final_steps if is_final else after - before
    if settings.is_balanced:
        batches = data.balanced(size, steps, chance, settings.sampling == "balanced_in_domains")
    elif is_final or settings.sampling == "replacement":
        batches = data.sampled(size, steps, chance)
    elif settings.distinct_labels:
        batches = data.distinct(size, chance, settings.max_per_label)
    else:  # the last batch needs an example for each process, and two for batch norm
        batches = data.shuffled(size, chance, settings.max_per_label, max(processes, 2))
    return (
        data.by_domain(size, len(batches), chance, settings.is_balanced) if by_domain else batches
    )
