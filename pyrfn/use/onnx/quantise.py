"""An exported graph in int8. The front end and the normalisations stay in float32.

Their ranges are too wide for 256 steps, and quantising them is what ruins these small networks.
"""

import copy
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import ModelProto, NodeProto, helper, numpy_helper
from onnxruntime import quantization
from tqdm import tqdm

from pyrfn.use.onnx.graph_size import replace_table

MAX_DISTORTION = 0.04  # of the outputs on training audio, as a share of their spread
FEWEST_WEIGHTS = 256  # in a layer; fewer take less room than the nodes that would restore them
# The fewest products in an output, for a layer's activations to be in int8 too. Each is tried in
# turn. A layer with fewer averages too little of the rounding away, and gains little speed.
FEWEST_PRODUCTS = (32, 256, np.inf)


class Quantised(NamedTuple):
    graph: ModelProto
    layers: int  # of the network, with weights
    weights: int  # those of them with int8 weights
    activations: int  # those of them that also compute in int8
    distortion: float


def quantise(graph: ModelProto, clips: Sequence[np.ndarray]) -> Quantised:
    """`clips` are training waveforms. They set the ranges, and how many layers can bear int8."""
    expected, shapes = outputs_of(graph, clips), {t.name: t.dims for t in graph.graph.initializer}
    layers = [(node, shapes[node.input[1]]) for node in _layers(graph)]
    large = [(node, shape) for node, shape in layers if np.prod(shape) >= FEWEST_WEIGHTS]
    plans = dict.fromkeys(
        tuple(n.name for n, shape in large if np.prod(shape) / shape[_output_axis(n)] >= fewest)
        for fewest in FEWEST_PRODUCTS
    )
    spread = np.linalg.norm(expected - expected.mean(0)) + 1e-12
    for names in plans:
        small = _with_int8_activations(graph, names, clips) if names else copy.deepcopy(graph)
        _store_weights_as_int8(small)
        distortion = float(np.linalg.norm(outputs_of(small, clips) - expected) / spread)
        if distortion <= MAX_DISTORTION:
            break
    return Quantised(small, len(layers), len(large), len(names), distortion)


def outputs_of(graph: ModelProto, clips: Sequence[np.ndarray]) -> np.ndarray:
    session = session_of(graph)
    shown = tqdm(clips, "comparing", delay=5, mininterval=2, leave=False)
    return np.concatenate([session.run(None, {"waveforms": one[None]})[0] for one in shown])


def session_of(graph: ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # two take turns
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def _layers(graph: ModelProto) -> Iterator[NodeProto]:
    """The front end's tables stand on the left of its products, so these are the network's."""
    tables = {table.name for table in graph.graph.initializer if len(table.dims) > 1}
    products = (node for node in graph.graph.node if node.op_type in ("Conv", "Gemm", "MatMul"))
    return (node for node in products if node.input[1] in tables)


def _output_axis(node: NodeProto) -> int:
    is_transposed = any(one.name == "transB" and one.i for one in node.attribute)
    return 0 if node.op_type == "Conv" or is_transposed else -1


def _with_int8_activations(
    graph: ModelProto, names: Sequence[str], clips: Sequence[np.ndarray]
) -> ModelProto:
    class Reader(quantization.CalibrationDataReader):
        inputs = ({"waveforms": one[None]} for one in clips)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.inputs, None)

    logging.disable(logging.WARNING)  # its advice is on steps that the export has done
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, made = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
            onnx.save(graph, source)
            # Without VNNI, x86 processors overflow on full-range weights, so those have 7 bits.
            quantization.quantize_static(
                source, made, Reader(), nodes_to_quantize=list(names), per_channel=True,
                activation_type=quantization.QuantType.QUInt8, reduce_range=True,
            )  # fmt: skip
            return onnx.load(made)
    finally:
        logging.disable(logging.NOTSET)


def _store_weights_as_int8(graph: ModelProto) -> None:
    """With a scale for each output. A runtime turns them back into floats once, on loading."""
    axes = {node.input[1]: _output_axis(node) for node in _layers(graph)}
    for table in [one for one in graph.graph.initializer if one.name in axes]:
        name, values = table.name, numpy_helper.to_array(table)
        if values.size < FEWEST_WEIGHTS:
            continue
        others = tuple(np.delete(range(values.ndim), axes[name]))
        scale = np.maximum(np.abs(values).max(others, keepdims=True), 1e-30) / np.float32(127)
        arrays = {f"{name}/int8": np.round(values / scale).astype(np.int8), f"{name}/scale": scale}
        nodes = [
            helper.make_node("Cast", [f"{name}/int8"], [f"{name}/float"], to=table.data_type),
            helper.make_node("Mul", [f"{name}/float", f"{name}/scale"], [name]),
        ]
        replace_table(graph.graph, table, arrays, nodes)
