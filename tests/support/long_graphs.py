"""ONNX graphs with any number of nodes, to see how compile time and memory grow."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

Steps = list[tuple[str, list[str]]]


def save(nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], shape: list[int], path: Path) -> Path:
    port = onnx.helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, shape)
    graph = onnx.helper.make_graph(nodes, "g", [port], [onnx.ValueInfoProto(name=nodes[-1].output[0])], weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]), path)
    return path


def chain(i: int) -> Steps:
    """Five nodes. The last reads a value from much earlier, which keeps many buffers alive."""
    return [("MatMul", [f"w{i}"]), ("Tanh", []), ("Add", [f"v{i}"]), ("Softmax", []), ("Mul", [f"v{i // 2}"])]


def convolutions(i: int) -> Steps:
    return [("Conv", [f"w{i}"]), ("Relu", []), ("Conv", [f"w{i}"]), ("Add", [f"v{i}"]), ("Tanh", [])]


def many_nodes(folder: Path, count: int, block: Callable[[int], Steps] = chain) -> Path:
    nodes, weights, pixels = [], [], [1, 1] * (block is convolutions)
    for i in range(0, count, 5):
        weight = np.random.default_rng(i).standard_normal((8, 8, *pixels), np.float32)
        weights.append(onnx.numpy_helper.from_array(weight, f"w{i}"))
        for k, (op, others) in enumerate(block(i), i):
            nodes.append(onnx.helper.make_node(op, [f"v{k}", *others], [f"v{k + 1}"]))
    return save(nodes, weights, [1, 8, *[4 * one for one in pixels]], folder / "nodes.onnx")
