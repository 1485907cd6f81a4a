"""Holding the first parts of a network as they are: weights, statistics and all."""

from collections.abc import Iterable

from torch import nn

from pyrfn.config import RunConfig
from pyrfn.data.batches import TrainingSet
from pyrfn.errors import UserError
from pyrfn.model.backbones.base import Backbone
from pyrfn.model.closed import Closed
from pyrfn.model.methods.base import Method, Order
from pyrfn.model.model import Model
from pyrfn.model.pretrained import Encoder
from pyrfn.plugins import is_import_path, is_pretrained


class Frozen:
    """What a phase of training holds. It has no dropout, and its norms keep their statistics."""

    def __init__(self, config: RunConfig, model: Model, data: TrainingSet) -> None:
        self._model, backbone = model, model.backbone
        self._parts = frozen_parts(config, backbone)
        self.parameters = [p for part in self._parts for p in part.parameters() if p.requires_grad]
        for parameter in self.parameters:
            parameter.requires_grad_(False)
        self.set_training()
        if isinstance(backbone, Encoder) and len(self._parts) > len(backbone.stages):
            backbone.cache_outputs(_examples_recur(config, data, model.methods.values()))

    def set_training(self) -> None:
        """In the place of `model.train()`."""
        self._model.train()
        for part in self._parts:
            part.eval()

    def release(self) -> None:
        for parameter in self.parameters:
            parameter.requires_grad_()
        if isinstance(self._model.backbone, Encoder):
            self._model.backbone.cache = None


def frozen_parts(config: RunConfig, backbone: Backbone) -> list[nn.Module]:
    """The stem and some stages. The sites, the pool and the head always learn."""
    name, wanted, stages = config.backbone, config.train.freeze, list(backbone.stages)
    if isinstance(backbone, Closed) and not config.is_borrowed:
        raise UserError(
            f"{name} is a closed model, and cannot be trained. To test it in a table, give the run "
            "that pyrfn import makes of it as --backbone"
        )
    if wanted == "none" or (wanted == "auto" and not is_pretrained(name)):
        return []
    if not (is_pretrained(name) or is_import_path(name) or config.init_from):
        raise UserError(f"train.freeze would keep {name}'s random weights; give --init-from too")
    if isinstance(wanted, int) and wanted > len(stages):
        raise UserError(f"train.freeze: {name} has {len(stages)} stages, not {wanted}")
    return [backbone.stem, *(stages[:wanted] if isinstance(wanted, int) else stages)]


def _examples_recur(config: RunConfig, data: TrainingSet, methods: Iterable[Method]) -> bool:
    """Whether most clips reach the network unchanged in every epoch."""
    by_method = any(
        one.order == Order.AUGMENTATION or one.overrides("augment") or one.overrides("loss")
        for one in methods
    )
    is_cropped = data.typical_samples > data.samples
    return not (by_method or is_cropped or config.augment.changes_examples())
