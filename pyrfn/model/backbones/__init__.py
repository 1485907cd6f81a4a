"""The backbones that start from random weights, by name."""

from collections.abc import Callable
from functools import partial

from pyrfn.errors import UserError, suggest
from pyrfn.model.backbones.base import Backbone
from pyrfn.model.backbones.bcresnet import BCResNet
from pyrfn.model.backbones.cnn_trad import CnnTradFpool3
from pyrfn.model.backbones.cpmobile import CPMobile
from pyrfn.model.backbones.cpresnet import CPResNet
from pyrfn.model.backbones.ecapa import EcapaTdnn
from pyrfn.model.backbones.fast_resnet34 import FastResNet34
from pyrfn.model.backbones.resnet34 import ResNet34
from pyrfn.plugins import BC_RESNET, PRETRAINED, is_import_path, load_class

BACKBONES: dict[str, Callable[..., Backbone]] = {
    "cpresnet": CPResNet,
    "cnn_trad_fpool3": CnnTradFpool3,
    "fast_resnet34": FastResNet34,
    "cpmobile": CPMobile,
    "resnet34": ResNet34,
    "ecapa_tdnn": EcapaTdnn,
}


def find_backbone(name: str) -> Callable[..., Backbone]:
    """The constructor for a name. It takes `num_outputs`, `input_shape` and keyword options."""
    if is_import_path(name):
        return load_class(name, Backbone)
    if match := BC_RESNET.fullmatch(name):
        return partial(BCResNet, float(match["width"]))
    if name not in BACKBONES:
        advice = suggest(name, ["bcresnet1", "bcresnet8", *BACKBONES, *PRETRAINED])
        raise UserError(f"unknown backbone '{name}'; {advice}")
    return BACKBONES[name]
