"""A trained model as ONNX, from waveform to output, checked against PyTorch."""

import copy
import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyrfn.data.batches import MAX_EXAMPLE_SECONDS
from pyrfn.errors import UserError
from pyrfn.files import write_file
from pyrfn.model.model import Model, windows_of
from pyrfn.model.pretrained import Encoder
from pyrfn.use.onnx.graph_frontend import GraphFrontend

FORMAT_VERSION = 1
TOLERANCE = 1e-4  # of an output, or of the largest output where that is above 1
FOLDED_VALUES = 256  # a larger constant is left for the runtime to compute


class _WholeClip(nn.Module):
    """`Model` without its loops over windows, which a graph of free length cannot hold."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, config = model, model.frontend.config
        self.frontend = model.frontend if config.kind == "waveform" else GraphFrontend(config)

    def forward(self, waveforms: Tensor) -> Tensor:
        model, features = self.model, self.frontend(waveforms)
        if model.window:
            windows = windows_of(features, model.window)
            return model.backbone(windows.flatten(0, 1)).unflatten(0, windows.shape[:2]).mean(0)
        frames, shortest = features.shape[3], model.backbone.min_frames or model.frames
        if shortest > 1:
            steps = torch.arange(torch.sym_max(frames, shortest))
            features = features[..., steps % torch.full((), frames)]
        if model.spare_frames and (longest := model.backbone.max_frames):
            # A still longer clip fails, rather than lose its end.
            kept = torch.sym_max(torch.sym_min(frames, longest), frames - model.spare_frames)
            features = features.index_select(3, torch.arange(kept))
        return model.backbone(features)


def export(model: Model, path: Path, seconds: float | None = None) -> dict[str, Any]:
    """Write the file only if ONNX Runtime agrees with PyTorch. Returns its metadata.

    Args:
        seconds: fix the input's length. Otherwise it is free, if the model allows that.
    """
    graph, metadata, difference = checked_graph(model, seconds)
    write_file(path, content_of(graph, metadata))
    return metadata | {"difference": difference}


def content_of(graph: Any, metadata: dict[str, Any]) -> bytes:
    from pyrfn.use.onnx.graph_size import shrink

    graph = copy.deepcopy(graph)
    shrink(graph.graph)
    graph.metadata_props.add(key="pyrfn", value=json.dumps(metadata))
    return graph.SerializeToString()


def checked_graph(model: Model, seconds: float | None) -> tuple[Any, dict[str, Any], float]:
    """The ONNX model, its metadata, and how far its outputs are from PyTorch's."""
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError:
        raise UserError("exporting needs pyrfn's extra 'onnx'; install that") from None
    config, backbone = model.frontend.config, model.backbone
    usual = config.samples_for(model.frames)
    fixed = config.samples(seconds) if seconds else None
    has_one_length = backbone.max_frames and not isinstance(backbone, Encoder)
    if not fixed and (has_one_length or config.kind == "mel"):  # PCEN loops over the frames
        fixed = usual
    longest = longest_samples(model)
    if fixed and backbone.max_frames and config.frames(fixed) > config.frames(longest):
        raise UserError(f"{model.config.backbone} takes {longest / config.sample_rate:g} s at most")

    graph = _trace(model, fixed or min(2 * usual, longest), fixed is None, model.outputs)
    metadata = {
        "format_version": FORMAT_VERSION,
        "sample_rate": config.sample_rate,
        "samples": fixed,
        "max_samples": fixed or longest,
        "speech_only": config.speech_only,
        "around_word": config.samples(config.pad_to_seconds) if config.around_word else None,
        "labels": model.labels if model.outputs == "logits" else None,
    }

    session = onnxruntime.InferenceSession(content_of(graph, metadata))
    chance, worst = np.random.default_rng(0), 0.0
    for batch, length in [(1, usual), (3, min(usual * 3 // 2 + 1, longest)), (2, usual // 7 + 1)]:
        waveforms = chance.normal(0, 0.1, (batch, fixed or length)).astype(np.float32)
        waveforms[2:, length // 2 :] = 0  # digital silence, as in a padded clip
        with torch.no_grad():
            expected = model(torch.from_numpy(waveforms)).numpy()
        [found] = session.run(None, {"waveforms": waveforms})
        worst = np.maximum(worst, np.abs(found - expected).max() / max(np.abs(expected).max(), 1))
    if not worst <= TOLERANCE:
        raise UserError(f"ONNX Runtime differs from PyTorch by {worst:.1e}, so nothing is written")
    return graph, metadata, float(worst)


def longest_samples(model: Model) -> int:
    """What the network takes at once."""
    config, frames = model.frontend.config, None if model.window else model.backbone.max_frames
    return (
        config.samples_for(frames + model.spare_frames)
        if frames
        else config.samples(MAX_EXAMPLE_SECONDS)
    )


def _trace(model: Model, samples: int, free_length: bool, output: str) -> Any:
    from onnxscript.optimizer import optimize

    axes = {0: "batch"} | ({1: "samples"} if free_length else {})
    logging.disable(logging.WARNING)  # the exporter's notices are about its own workings
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _WholeClip(model).eval(),
                (torch.zeros(2, samples),),
                input_names=["waveforms"],
                output_names=[output],
                dynamic_shapes=[axes],
                verbose=False,
                optimize=False,
            )
            assert program
            optimize(program.model, output_size_limit=FOLDED_VALUES)
    except torch.onnx.OnnxExporterError as error:
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        advice = "; try a fixed length, with --seconds" * free_length
        raise UserError(f"torch cannot export this model: {cause}{advice}") from None
    finally:
        logging.disable(logging.NOTSET)
    return program.model_proto
