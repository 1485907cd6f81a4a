"""A pretrained encoder as a backbone: each layer is a stage, and the pool weighs them all."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Annotated, Any, NamedTuple, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, Pooling
from pyrfn.model.pretrained.cache import OutputCache
from pyrfn.model.pretrained.files import ModelFiles
from pyrfn.settings import Settings

# Adam moves a number by about its rate at each step, which would leave a short run's mix uniform.
LOGIT_SCALE = 10

Size = Annotated[int, Field(ge=1, le=8192)]
Depth = Annotated[int, Field(ge=1, le=48)]


class Parts(NamedTuple):
    """The library's model, cut into stages that give (N, channels, frames)."""

    stem: nn.Module
    stages: list[nn.Module]
    channels: int
    # Where each of the library's modules has gone, by its name in the model's files.
    stored: dict[str, nn.Module]


class Architecture(Settings):
    """The part of a `config.json` that shapes an encoder."""

    @property
    @abstractmethod
    def feature_settings(self) -> dict[str, Any]: ...

    @property
    @abstractmethod
    def min_frames(self) -> int: ...

    @property
    @abstractmethod
    def max_frames(self) -> int: ...

    @property
    @abstractmethod
    def prefixes(self) -> list[str]:
        """Those that the encoder's tensors may have in a file."""

    @abstractmethod
    def build(self) -> Parts: ...

    def prepare_input(self, encoder: Backbone, normalised: bool) -> None:
        """Called before any method attaches. With `normalised`, one will standardise the input."""


class Encoder(Backbone):
    def __init__(
        self, architecture: Architecture, num_outputs: int, pooling: Pooling, files: ModelFiles
    ) -> None:
        stem, stages, channels, stored = architecture.build()
        size = channels * (1 if pooling == "mean" else 2)
        super().__init__(stem, stages, LayerMix(len(stages), size), nn.Linear(size, num_outputs))
        self.architecture, self.pooling, self.files = architecture, pooling, files
        self.min_frames, self.max_frames = architecture.min_frames, architecture.max_frames
        self.cache: OutputCache | None = None
        self._stored = stored

    def load_pretrained(self) -> None:
        places = {
            f"{name}.{key}": tensor
            for name, module in self._stored.items()
            for key, tensor in module.state_dict().items()
        }
        for name, tensor in self.files.read_weights(places, self.architecture.prefixes).items():
            if tensor.shape != places[name].shape:
                raise UserError(f"{self.files.source}: its {name} does not fit its config.json")
            places[name].copy_(tensor)

    def cache_outputs(self, in_training: bool = False) -> None:
        """For a stem and stages that will not change, unless a method has a layer between them."""
        if any(self.site(n) for n in range(1, len(self.sites))):
            return
        found = hashlib.sha256(f"{self.architecture} {self.pooling}".encode())
        for tensor in self.stages.state_dict().values():
            found.update(tensor.cpu().contiguous().numpy())
        self.cache = OutputCache(found.hexdigest()[:16], in_training)

    @contextmanager
    def uncached(self) -> Iterator[None]:
        cache, self.cache = self.cache, None
        try:
            yield
        finally:
            self.cache = cache

    def layer_weights(self) -> list[float]:
        return cast(LayerMix, self.pool).weights.tolist()

    def gather_sites(self, outputs: Iterable[Tensor]) -> Tensor:
        """(N, stages, size): each stage's statistics over time."""
        return torch.stack([self._statistics(x) for x in islice(outputs, 1, None)], 1)

    def _statistics(self, x: Tensor) -> Tensor:
        frames = layer_norm(x.transpose(1, 2).float(), x.shape[1:2])
        mean = frames.mean(1)
        if self.pooling == "mean":
            return mean
        return torch.cat([mean, ((frames - mean[:, None]).square().mean(1) + 1e-5).sqrt()], 1)

    def _last_map(self, features: Tensor) -> Tensor:
        if self.cache is None or (self.training and not self.cache.in_training):
            return super()._last_map(features)
        return self.cache(self.sites[0](features), self._after_input)

    def _after_input(self, x: Tensor) -> Tensor:
        statistics, x = [], self.stem(x)
        for stage in self.stages:
            statistics.append(self._statistics(x := stage(x)))
        return torch.stack(statistics, 1)


class LayerMix(nn.Module):
    """(N, layers, size) → (N, size): standardised, then summed with learned weights."""

    def __init__(self, layers: int, size: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(layers * size, affine=False)
        self.logits = nn.Parameter(torch.zeros(layers))

    @property
    def weights(self) -> Tensor:
        return (LOGIT_SCALE * self.logits).softmax(0)

    def forward(self, x: Tensor) -> Tensor:
        return (self.norm(x.flatten(1)).view_as(x) * self.weights[:, None]).sum(1)


class TransformerLayer(nn.Module):
    """The library's layer on (N, channels, frames), and the norm that may follow the last."""

    def __init__(self, layer: nn.Module, norm: nn.Module | None = None) -> None:
        super().__init__()
        self.layer = layer
        self.norm = norm or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        output = self.attend(x.transpose(1, 2))
        return self.norm(output[0] if isinstance(output, tuple) else output).transpose(1, 2)

    def attend(self, frames: Tensor) -> Tensor | tuple[Tensor, ...]:
        return self.layer(frames, attention_mask=None)
