"""Audio models that keep working on devices, speakers and genres they never trained on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pyrfn.version import __version__ as __version__

if TYPE_CHECKING:
    from pyrfn.api import diagnose, evaluate, train
    from pyrfn.corpora.base import Corpus
    from pyrfn.model.backbones.base import Backbone
    from pyrfn.model.cpu.native import compiled_kernels
    from pyrfn.model.layers.attach import add_rfn
    from pyrfn.model.layers.rfn import RFN
    from pyrfn.model.methods.base import Method
    from pyrfn.model.methods.network import build_backbone
    from pyrfn.use.adapt import adapt_run
    from pyrfn.use.audit import audit
    from pyrfn.use.calibration import calibrate
    from pyrfn.use.detector import Detector
    from pyrfn.use.gallery import Gallery
    from pyrfn.use.importing.runs import import_model
    from pyrfn.use.onnx.export import export
    from pyrfn.use.predictor import Predictor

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
    "import_model",
    "train",
]

# Imported on first use, so that commands which need no network start without torch.
_MODULES = {
    "RFN": "pyrfn.model.layers.rfn",
    "Backbone": "pyrfn.model.backbones.base",
    "Corpus": "pyrfn.corpora.base",
    "Detector": "pyrfn.use.detector",
    "Gallery": "pyrfn.use.gallery",
    "Method": "pyrfn.model.methods.base",
    "Predictor": "pyrfn.use.predictor",
    "adapt_run": "pyrfn.use.adapt",
    "add_rfn": "pyrfn.model.layers.attach",
    "audit": "pyrfn.use.audit",
    "build_backbone": "pyrfn.model.methods.network",
    "calibrate": "pyrfn.use.calibration",
    "compiled_kernels": "pyrfn.model.cpu.native",
    "diagnose": "pyrfn.api",
    "evaluate": "pyrfn.api",
    "export": "pyrfn.use.onnx.export",
    "import_model": "pyrfn.use.importing.runs",
    "train": "pyrfn.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pyrfn' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
