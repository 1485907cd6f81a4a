"""Holding the first parts of a network as they are: weights, statistics and all."""

from collections.abc import Iterable

from torch import nn

from pyrfn.data.batches import TrainingSet
from pyrfn.errors import UserError
from pyrfn.methods.base import Method, Order
from pyrfn.nn.backbones.base import Backbone
from pyrfn.plugins import is_import_path, is_pretrained
from pyrfn.training.config import RunConfig


def frozen_parts(config: RunConfig, backbone: Backbone) -> list[nn.Module]:
    """The stem and some stages. The sites, the pool and the head always learn."""
    name, wanted, stages = config.backbone, config.train.freeze, list(backbone.stages)
    if wanted == "none" or (wanted == "auto" and not is_pretrained(name)):
        return []
    if not (is_pretrained(name) or is_import_path(name) or config.init_from):
        raise UserError(f"train.freeze would keep {name}'s random weights; give --init-from too")
    if isinstance(wanted, int) and wanted > len(stages):
        raise UserError(f"train.freeze: {name} has {len(stages)} stages, not {wanted}")
    return [backbone.stem, *(stages[:wanted] if isinstance(wanted, int) else stages)]


def examples_recur(config: RunConfig, data: TrainingSet, methods: Iterable[Method]) -> bool:
    """Whether most clips reach the network unchanged in every epoch."""
    by_method = any(
        one.order == Order.AUGMENTATION or one.overrides("augment") or one.overrides("loss")
        for one in methods
    )
    is_cropped = data.typical_samples > data.samples
    return not (by_method or is_cropped or config.augment.changes_examples())
