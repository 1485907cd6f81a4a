"""SWAD (Cha et al., 2021): average the weights of every step in a valley of the validation loss."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn

from pyrfn.model.backbones.base import Backbone
from pyrfn.model.methods.base import Layout, Method


class Swad(Method):
    role = "choose the final weights"
    search_space = {"earliest": (0.25, 0.5, 0.75), "tolerance": (1.1, 1.3, 2)}

    opening_epochs: int = Field(3, ge=1, le=20)
    closing_epochs: int = Field(6, ge=1, le=20)
    tolerance: float = Field(1.3, ge=1)
    # The paper fine-tunes. From random weights, one noisy early epoch would open the valley.
    earliest: float = Field(0.5, ge=0, lt=1)

    _valley: "Valley"

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        self._valley = Valley(self)

    def fit(self, backbone: Backbone, data: object) -> None:
        self._valley.make_room(sum(one.numel() for one in backbone.parameters()))

    def helpers(self) -> list[nn.Module]:
        return [self._valley]

    def after_step(self, backbone: Backbone) -> None:
        self._valley.add_step(torch.cat([one.reshape(-1) for one in backbone.parameters()]))

    def after_validation(self, backbone: Backbone, loss: float, progress: float) -> None:
        self._valley.end_epoch(loss if progress > self.earliest else math.inf)

    def finish(self, backbone: Backbone) -> None:
        if (average := self._valley.average()) is not None:
            parameters = list(backbone.parameters())
            parts = average.split([one.numel() for one in parameters])
            for parameter, values in zip(parameters, parts, strict=True):
                parameter.copy_(values.view(parameter.shape))


class Valley(nn.Module):
    """The valley's ends are known only some epochs later, so the latest epochs are kept apart.

    A sum holds the weights, and then a last value that counts the steps.
    """

    running: Tensor  # the sum of this epoch
    recent: Tensor  # (epochs, size + 1): the sums of the latest, oldest first
    losses: Tensor  # (epochs,): theirs; infinite where the valley may not open
    inside: Tensor  # (epochs,): whether each is in the valley, as far as is known
    settled: Tensor  # the sum of the valley's earlier epochs
    limit: Tensor  # the loss that closes the valley: NaN before it opens, and -inf once closed

    def __init__(self, settings: Swad) -> None:
        super().__init__()
        self.settings = settings
        self.make_room(0)

    def make_room(self, size: int) -> None:
        """Only training needs it, and the other methods may add parameters until then."""
        epochs = max(self.settings.opening_epochs, self.settings.closing_epochs)
        self.register_buffer("running", torch.zeros(size + 1))
        self.register_buffer("recent", torch.zeros(epochs, size + 1))
        self.register_buffer("losses", torch.full((epochs,), math.inf))
        self.register_buffer("inside", torch.zeros(epochs, dtype=torch.bool))
        self.register_buffer("settled", torch.zeros(size + 1, dtype=torch.float64))
        self.register_buffer("limit", torch.tensor(math.nan))

    def add_step(self, weights: Tensor) -> None:
        self.running[:-1] += weights
        self.running[-1] += 1

    def end_epoch(self, loss: float) -> None:
        if self.limit == -math.inf:
            return
        self.settled += self.recent[0] * self.inside[0]
        newest = self.running, torch.tensor(loss), ~self.limit.isnan()
        for queue, value in zip((self.recent, self.losses, self.inside), newest, strict=True):
            queue.copy_(queue.roll(-1, 0))
            queue[-1] = value
        self.running.zero_()

        opening, closing = self.settings.opening_epochs, self.settings.closing_epochs
        first = self.losses[-opening:]
        if self.limit.isnan() and first[0].isfinite() and first[0] == first.min():
            self.limit.copy_(self.settings.tolerance * first.mean())
            self.inside[-opening:] = True
        elif self.losses[-closing:].min() > self.limit and self.losses[-closing].isfinite():
            self.limit.fill_(-math.inf)
            self.inside[-closing:] = False

    def average(self) -> Tensor | None:
        """If the loss never stopped falling, that of the last epoch. None before any step."""
        total = self.settled + self.recent[self.inside].sum(0)
        total = total if total[-1] else self.recent[-1]
        return total[:-1] / total[-1] if total[-1] else None
