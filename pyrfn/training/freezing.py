"""Holding the first parts of a network as they are: weights, statistics and all."""

from torch import nn

from pyrfn.errors import UserError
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


def is_fixed(backbone: Backbone, frozen: list[nn.Module]) -> bool:
    """Whether all between the input's site and the pool always gives the same for one input."""
    later_sites = range(1, len(backbone.sites))
    return len(frozen) > len(backbone.stages) and not any(backbone.site(n) for n in later_sites)
