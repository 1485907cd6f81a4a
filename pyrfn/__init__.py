"""Audio models that keep working on devices, speakers and genres they never trained on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyrfn.version import __version__ as __version__

if TYPE_CHECKING:
    from pyrfn.api import diagnose, evaluate, train
    from pyrfn.corpora.base import Corpus
    from pyrfn.methods.base import Method
    from pyrfn.methods.network import build_backbone
    from pyrfn.nn.attach import add_rfn
    from pyrfn.nn.backbones.base import Backbone
    from pyrfn.nn.cpu.native import compiled_kernels
    from pyrfn.nn.rfn import RFN
    from pyrfn.training.predictor import Predictor
    from pyrfn.use.adapt import adapt_run
    from pyrfn.use.audit import audit
    from pyrfn.use.calibration import calibrate
    from pyrfn.use.detector import Detector
    from pyrfn.use.export import export
    from pyrfn.use.gallery import Gallery

__all__ = [
    "RFN",
    "Backbone",
    "Corpus",
    "Detector",
    "Gallery",
    "Method",
    "Predictor",
    "adapt_run",
    "add_rfn",
    "audit",
    "build_backbone",
    "calibrate",
    "compiled_kernels",
    "diagnose",
    "evaluate",
    "export",
    "train",
]

# Imported on first use, so that commands which need no network start without torch.
_MODULES = {
    "RFN": "pyrfn.nn.rfn",
    "Backbone": "pyrfn.nn.backbones.base",
    "Corpus": "pyrfn.corpora.base",
    "Detector": "pyrfn.use.detector",
    "Gallery": "pyrfn.use.gallery",
    "Method": "pyrfn.methods.base",
    "Predictor": "pyrfn.training.predictor",
    "adapt_run": "pyrfn.use.adapt",
    "add_rfn": "pyrfn.nn.attach",
    "audit": "pyrfn.use.audit",
    "build_backbone": "pyrfn.methods.network",
    "calibrate": "pyrfn.use.calibration",
    "compiled_kernels": "pyrfn.nn.cpu.native",
    "diagnose": "pyrfn.api",
    "evaluate": "pyrfn.api",
    "export": "pyrfn.use.export",
    "train": "pyrfn.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pyrfn' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
