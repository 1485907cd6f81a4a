"""What every backbone is made of."""

from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar, Literal, NamedTuple, cast

import torch
from torch import Tensor, nn

InputNorm = Literal["none", "mean"]
Pooling = Literal["mean", "statistics"]


class InputShape(NamedTuple):
    """The size of the training features."""

    bins: int
    frames: int


class GlobalMean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


class StatisticsPool(nn.Module):
    """The mean and deviation over time of each channel at each frequency."""

    def forward(self, x: Tensor) -> Tensor:
        variance, mean = torch.var_mean(x.flatten(1, 2), 2)
        return torch.cat([mean, (variance + 1e-7).sqrt()], 1)


class MeanSubtraction(nn.Module):
    """Removes each bin's mean over time, as speaker verification usually does."""

    def forward(self, x: Tensor) -> Tensor:
        return x - x.mean(3, keepdim=True)


class Backbone(nn.Module):
    """A stem, stages, a pooled embedding and a head, with sites where methods put layers.

    `sites[0]` is at the input and `sites[k]` follows stage k. All start empty. A stage gives
    (N, channels, bins, frames), or (N, channels, frames) where it has no frequency axis.

    Attributes:
        min_frames: a shorter input is repeated up to this length; None means the training length.
        max_frames: a longer input is seen by windows; None means that any length will do.
        head_before_pool: the head works on feature maps, and its output is pooled.
        input_norm: what goes at the input, unless a method normalises there itself.
        feature_settings: those that it needs, whatever the recipe says. With `{"kind":
            "waveform"}` its input is (N, 1, 1, samples), and a frame is one sample.
    """

    min_frames: int | None = None
    max_frames: int | None = None
    head_before_pool = False
    input_norm: InputNorm = "none"
    feature_settings: ClassVar[Mapping[str, object]] = {}

    def __init__(
        self, stem: nn.Module, stages: Iterable[nn.Module], pool: nn.Module, head: nn.Module
    ) -> None:
        super().__init__()
        self.stem = stem
        self.stages = nn.ModuleList(stages)
        self.pool = pool
        self.head = head
        self.sites = nn.ModuleList(nn.Sequential() for _ in range(len(self.stages) + 1))

    def forward(self, features: Tensor) -> Tensor:
        """(N, 1, F, T) → (N, num_outputs)."""
        if self.head_before_pool:
            return self.pool(self.head(self._last_map(features)))
        return self.head(self.embed(features))

    def embed(self, features: Tensor) -> Tensor:
        """(N, 1, F, T) → (N, embedding size)."""
        return self.pool(self._last_map(features))

    def outputs_and_embedding(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Those of `forward` and `embed`, from one pass."""
        if self.head_before_pool:
            last = self._last_map(features)
            return self.pool(self.head(last)), self.pool(last)
        embedding = self.embed(features)
        return self.head(embedding), embedding

    def site_outputs(self, features: Tensor) -> Iterator[Tensor]:
        """What leaves each site, in order."""
        x = self.sites[0](features)
        yield x
        x = self.stem(x)
        for index, stage in enumerate(self.stages, start=1):
            x = self.sites[index](stage(x))
            yield x

    def gather_sites(self, outputs: Iterable[Tensor]) -> Tensor:
        """What the pool is given, from what leaves each site. By default, the last of these."""
        for x in outputs:  # noqa: B007
            pass
        return x

    def site(self, stage: int) -> nn.Sequential:
        return cast(nn.Sequential, self.sites[stage])

    def replace_head(self, head: nn.Module) -> None:
        """Use a head that maps the embedding to the outputs."""
        self.head = head
        self.head_before_pool = False

    def _last_map(self, features: Tensor) -> Tensor:
        return self.gather_sites(self.site_outputs(features))
