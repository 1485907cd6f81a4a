"""Reading batches with workers that last as long as the run."""

from collections.abc import Iterator, Sequence

import torch
from torch.utils.data import DataLoader, Dataset

from pyrfn.data.batches import Batch, BatchOrder


class Loader:
    """Starting workers takes seconds where they are not forked, so epochs share them."""

    def __init__(self, data: Dataset[Batch], workers: int, *, pin_memory: bool) -> None:
        self._requests: list[BatchOrder] = []
        self._loader = DataLoader(
            data,
            batch_size=None,
            sampler=self._requests,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=pin_memory,
            # It draws a seed only on starting its workers, which a resumed run does later.
            generator=torch.Generator(),
        )

    def read(self, requests: Sequence[BatchOrder]) -> Iterator[Batch]:
        # A DataLoader made for each epoch takes this draw, and a seed's results include it.
        torch.empty((), dtype=torch.int64).random_()
        self._requests[:] = requests
        yield from self._loader
