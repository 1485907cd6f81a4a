"""Replaying a training step as a CUDA graph: one launch in the place of hundreds.

The recipes' networks are so small that a GPU would otherwise spend its time waiting for Python.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pyrfn.data.batches import Batch

STEPS_BEFORE_RECORDING = 3  # alike and in a row; the libraries make their plans in these
LARGEST_SHARE = 0.25  # of the card's memory, since a graph keeps its own beside the rest


class _Recording(NamedTuple):
    kind: object
    graph: "torch.cuda.CUDAGraph"
    batch: Batch  # the graph reads this batch, and writes this loss and these gradients
    loss: Tensor
    gradients: list[Tensor | None]


class Replay:
    """Gives what `backward` gives: a batch's loss, with the gradients left in the parameters.

    Only the GPU's work is recorded. So `backward` is called as usual if it draws random numbers
    on the CPU, and for a batch of another shape, such as an epoch's last.
    """

    def __init__(
        self, backward: Callable[[Batch], Tensor], parameters: Iterable[nn.Parameter]
    ) -> None:
        self._backward, self._parameters = backward, list(parameters)
        self._recording: _Recording | None = None
        self._last_kind: object = None
        self._alike = 0
        self._draws_on_cpu = False

    def __call__(self, batch: Batch, settings: object) -> Tensor:
        """`settings` stands for the Python values that `backward` reads and that may change."""
        kind = ([tensor.shape for tensor in batch.tensors()], batch.share, settings)
        self._alike, self._last_kind = self._alike + 1 if kind == self._last_kind else 0, kind
        is_recorded = self._recording is not None and self._recording.kind == kind
        if not is_recorded and self._alike == STEPS_BEFORE_RECORDING and self._can_record():
            self._recording = None  # frees its memory first
            self._recording = self._record(kind, batch)
        if self._recording and self._recording.kind == kind:
            return self._replay(self._recording, batch)
        state = torch.get_rng_state()
        loss = self._backward(batch)
        self._draws_on_cpu |= not torch.equal(state, torch.get_rng_state())
        return loss

    def _can_record(self) -> bool:
        free, _ = torch.cuda.mem_get_info()
        room = LARGEST_SHARE * (free + torch.cuda.memory_reserved())
        return not self._draws_on_cpu and torch.cuda.max_memory_allocated() < room

    def _record(self, kind: object, batch: Batch) -> _Recording:
        graph, own = torch.cuda.CUDAGraph(), batch.map(torch.clone)
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            loss = self._backward(own)
        return _Recording(kind, graph, own, loss, [one.grad for one in self._parameters])

    def _replay(self, recording: _Recording, batch: Batch) -> Tensor:
        for own, given in zip(recording.batch.tensors(), batch.tensors(), strict=True):
            own.copy_(given)
        recording.graph.replay()
        for parameter, gradient in zip(self._parameters, recording.gradients, strict=True):
            parameter.grad = gradient
        return recording.loss.clone()
