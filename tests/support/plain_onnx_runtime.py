"""ONNX Runtime as an oracle."""

import copy

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

onnxruntime.set_default_logger_severity(4)

# For each integer product: where its activation's zero point is, or None if it makes a u8 one itself, and where each
# of its weights and their zero point are.
PRODUCTS: dict[str, tuple[int | None, list[tuple[int, int]]]] = {
    "MatMulInteger": (2, [(1, 3)]),
    "ConvInteger": (2, [(1, 3)]),
    "QLinearMatMul": (2, [(3, 5)]),
    "QLinearConv": (2, [(3, 5)]),
    "QGemm": (2, [(3, 5)]),
    "MatMulIntegerToFloat": (4, [(1, 5)]),
    "QAttention": (6, [(1, 7)]),
    "DynamicQuantizeMatMul": (None, [(1, 3)]),
    "DynamicQuantizeLSTM": (None, [(1, 9), (2, 11)]),
}


def with_unsigned_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same products, with 128 added to i8 weights and their zero points where the activations are u8.

    On x86 without VNNI, ONNX Runtime's u8 by i8 kernels saturate at 16 bits; its u8 by u8 ones are exact.
    """
    model = copy.deepcopy(model)
    constants = {each.name: each for each in model.graph.initializer}
    signed = {name for name, each in constants.items() if each.data_type == onnx.TensorProto.INT8}
    unsigned = {name for name, each in constants.items() if each.data_type == onnx.TensorProto.UINT8}
    unsigned |= {node.output[2] for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"}
    for node in model.graph.node:
        activation, weights = PRODUCTS.get(node.op_type, (None, []))
        inputs = dict(enumerate(node.input))
        if activation is not None and inputs.get(activation) not in unsigned:
            continue
        for index in [index for pair in weights if signed >= set(map(inputs.get, pair)) for index in pair]:
            shifted = numpy_helper.to_array(constants[inputs[index]]).view(np.uint8) ^ np.uint8(128)
            node.input[index] += "/unsigned"
            if node.input[index] not in constants:
                constants[node.input[index]] = numpy_helper.from_array(shifted, node.input[index])
                model.graph.initializer.append(constants[node.input[index]])
    return model


def plain_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Without its optimizer, which has had wrong fusions, and whose fused integer kernels saturate on some CPUs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(with_unsigned_weights(model).SerializeToString(), options)
