"""The real-time factor of each exported backbone with RFN on one core, beside PyTorch's.

usage: python benchmarks/onnx_speed.py

Each has its recipe's front end and untrained weights, and hears one clip at a time.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime
import torch

from pyrfn.model.model import Model
from pyrfn.report.text import markdown_table
from pyrfn.settings import Layer, read_config
from pyrfn.steps.resolving import resolve, stack
from pyrfn.use.onnx.graph import export

EGS = Path(__file__).parents[1] / "egs"
CASES = [  # backbone, recipe, seconds
    ("bcresnet1", "asc", 10),
    ("bcresnet8", "asc", 10),
    ("cpresnet", "asc", 10),
    ("cnn_trad_fpool3", "kws", 1),
    ("fast_resnet34", "sv", 4),
]


def seconds_of(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


@torch.no_grad()
def measure(backbone: str, recipe: str, seconds: int, path: Path) -> list[str]:
    layers = [
        *read_config(EGS / recipe / "conf/paper.yaml"),
        Layer({"backbone": backbone, "method": "rfn"}),
    ]
    config = resolve(stack(layers, backbone), None)
    samples = config.features.samples(seconds)
    model = Model(config, list("abcdefghij"), ["all"], config.features.frames(samples)).eval()
    export(model, path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, x = onnxruntime.InferenceSession(path, options), 0.1 * torch.randn(1, samples)
    calls = [partial(session.run, None, {"waveforms": x.numpy()}), partial(model, x)]
    rounds = [[seconds_of(call) for call in calls] for _ in range(15)]
    onnx, eager = map(statistics.median, zip(*rounds, strict=True))
    return [
        backbone,
        f"{seconds}",
        f"{onnx / seconds:.4f}",
        f"{eager / seconds:.4f}",
        f"{onnx / eager:.1f}",
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(*case, Path(folder) / "model.onnx") for case in CASES]
    print(markdown_table([["Backbone", "Clip (s)", "ONNX Runtime", "PyTorch", "Ratio"], *rows], 1))
