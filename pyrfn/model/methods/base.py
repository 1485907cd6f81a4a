"""The interface of a method: its fields are its settings, and it overrides the hooks it needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from torch import Tensor, nn

from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone, InputShape
from pyrfn.settings import Settings

if TYPE_CHECKING:
    from pyrfn.data.batches import Batch, TrainingSet
    from pyrfn.data.config import FeatureConfig

Criterion = Callable[[Tensor, Tensor], Tensor]  # (outputs, labels) → the task's mean loss

NO_FREQUENCY = "it works along the frequency axis, and this network has none"


class Order(IntEnum):
    """When methods combine, their layers at a site come in this order."""

    FRONT_END = 0
    FIXED_NORM = 1
    AUGMENTATION = 2
    INSTANCE_NORM = 3
    OTHER = 4


class Site(NamedTuple):
    """A place for a layer: the input (stage 0) or the end of a stage."""

    stage: int
    channels: int
    bins: int  # 0 where there is no frequency axis: in a 1-D stage, or in the waveform
    is_last: bool


@dataclass(frozen=True)
class Layout:
    """What a method may need to know of the network that it joins."""

    sites: list[Site]  # those that the recipe allows
    embedding_size: int
    num_outputs: int
    num_domains: int
    new_backbone: Callable[[int], Backbone]  # a plain one of the same kind, with so many outputs
    outputs_are_logits: bool = True  # or else an embedding
    input_shape: InputShape = InputShape(0, 0)  # noqa: RUF009

    def require_domains(self) -> None:
        if self.num_domains < 2:
            raise UserError("it needs at least two training domains in utt2domain")


class ParameterGroup(NamedTuple):
    parameters: list[nn.Parameter]
    rate_factor: float = 1.0
    weight_decay: bool = True


class Method(Settings):
    """With nothing overridden, this is `vanilla`. Private attributes (`_name`) may hold state."""

    order: ClassVar[Order] = Order.OTHER
    # Two methods with one role cannot be combined. It completes "both ...".
    role: ClassVar[str | None] = None
    # Whether its layers go only at the sites that have a frequency axis.
    needs_frequency: ClassVar[bool] = False
    # The values that --tune may give each of its settings.
    search_space: ClassVar[Mapping[str, Sequence[object]]] = {}

    def front_end(self, features: FeatureConfig) -> FeatureConfig:
        """The features to use in place of the configured ones."""
        return features

    def layer(self, site: Site) -> nn.Module | None:
        """The layer for a site, if any."""
        return None

    def attach(self, backbone: Backbone, layout: Layout) -> None:
        """Change the network: by default, put `layer` at each site."""
        sites = [site for site in layout.sites if site.bins or not self.needs_frequency]
        if self.needs_frequency and not sites:
            raise UserError(NO_FREQUENCY)
        layers = {site.stage: self.layer(site) for site in sites}
        if self.overrides("layer") and all(layer is None for layer in layers.values()):
            if len(sites) < len(layout.sites):
                raise UserError(f"{NO_FREQUENCY} where its layers go")
            raise UserError("it has no layer for the sites in use; try the setting sites=all")
        for stage, layer in layers.items():
            if layer is not None:
                backbone.site(stage).append(layer)

    def fit(self, backbone: Backbone, data: TrainingSet) -> None:
        """Learn from the training data before the first step, and again on resuming."""

    def augment(self, waveforms: Tensor, domains: Tensor) -> Tensor:
        """Change training waveforms, (N, samples). Overriding this makes training read audio."""
        return waveforms

    def loss(self, backbone: Backbone, batch: Batch, criterion: Criterion) -> Tensor:
        return criterion(backbone(batch.inputs), batch.labels)

    def helpers(self) -> list[nn.Module]:
        """Modules that are trained and checkpointed with the backbone, but are not the model."""
        return []

    def parameter_groups(self, backbone: Backbone) -> list[ParameterGroup]:
        """Parameters that the optimiser treats differently from the rest."""
        return []

    def after_step(self, backbone: Backbone) -> None:
        """Runs after each update, without gradients."""

    def after_validation(self, backbone: Backbone, loss: float, progress: float) -> None:
        """Runs after each epoch, with `progress` from 0 to 1. Overriding it asks for validation."""

    def finish(self, backbone: Backbone) -> None:
        """Set the final weights. Batch norm's statistics are then measured again."""

    def data_dirs(self) -> list[str]:
        """Further data directories that it reads, relative to `data/<corpus>`."""
        return []

    def reads_domains(self) -> bool:
        """Whether it needs the domain of every example, which unlabelled audio lacks."""
        return False

    def wants_equal_domains(self) -> bool:
        """Whether each batch should hold as many examples of each domain."""
        return False

    def alters(self) -> str | None:
        """The one statistic that its layers shift and scale: "level", "frequency" or "channel"."""
        return None

    def erases(self) -> set[str]:
        """The statistics that its layers remove completely, undoing whatever altered them."""
        return set()

    def replaces_input_norm(self) -> bool:
        """Whether its layer takes the place of a network's own mean subtraction."""
        return self.order in (Order.FRONT_END, Order.FIXED_NORM, Order.INSTANCE_NORM)

    def overrides(self, hook: str) -> bool:
        return getattr(type(self), hook) is not getattr(Method, hook)


class DomainMethod(Method):
    """One that compares the domains within a batch."""

    equal_domains: bool = True

    def reads_domains(self) -> bool:
        return True

    def wants_equal_domains(self) -> bool:
        return self.equal_domains
