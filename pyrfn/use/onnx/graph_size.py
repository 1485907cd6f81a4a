"""Making an ONNX graph smaller without changing what it computes."""

from collections.abc import Iterable
from itertools import count

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

MOSTLY_ZERO = 0.8
FEWEST_VALUES = 500  # a smaller table saves less than its extra nodes take


def shrink(graph: GraphProto) -> None:
    """Runtimes infer the shapes again, and rebuild the tables once, on loading."""
    for table in list(graph.initializer):
        values = numpy_helper.to_array(table)
        is_large = table.data_type == TensorProto.FLOAT and values.size >= FEWEST_VALUES
        if is_large and MOSTLY_ZERO <= (values == 0).mean() < 1:
            _store_sparsely(graph, table, values)
    graph.ClearField("value_info")
    for part in [graph, *graph.node, *graph.initializer, *graph.input, *graph.output]:
        part.ClearField("metadata_props")  # stack traces, with the paths of the exporting machine
    if not any(one.HasField("g") for node in graph.node for one in node.attribute):
        _shorten_names(graph)


def replace_table(
    graph: GraphProto, table: TensorProto, arrays: dict[str, np.ndarray], nodes: Iterable[NodeProto]
) -> None:
    """`nodes` compute the table from `arrays`."""
    graph.initializer.remove(table)
    graph.initializer.extend(numpy_helper.from_array(array, key) for key, array in arrays.items())
    for at, node in enumerate(nodes):
        graph.node.insert(at, node)


def _store_sparsely(graph: GraphProto, table: TensorProto, values: np.ndarray) -> None:
    name, places = table.name, np.flatnonzero(values)
    arrays = {
        f"{name}/size": np.array([values.size]),
        f"{name}/shape": np.array(values.shape),
        f"{name}/places": places.astype(np.int32),
        f"{name}/values": values.ravel()[places],
    }
    size, shape, *entries = arrays
    nodes = [
        helper.make_node("ConstantOfShape", [size], [f"{name}/zeros"]),
        helper.make_node("ScatterElements", [f"{name}/zeros", *entries], [f"{name}/flat"]),
        helper.make_node("Reshape", [f"{name}/flat", shape], [name]),
    ]
    replace_table(graph, table, arrays, nodes)


def _shorten_names(graph: GraphProto) -> None:
    names = {"": ""} | {one.name: one.name for one in [*graph.input, *graph.output]}
    numbers = count()

    def short(name: str) -> str:
        return names[name] if name in names else names.setdefault(name, f"v{next(numbers)}")

    for table in graph.initializer:
        table.name = short(table.name)
    for index, node in enumerate(graph.node):
        node.name = f"n{index}"
        node.input[:], node.output[:] = list(map(short, node.input)), list(map(short, node.output))
