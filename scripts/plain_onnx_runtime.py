"""ONNX Runtime as an oracle."""

import onnx
import onnxruntime

onnxruntime.set_default_logger_severity(3)


def plain_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Without its optimizer, which has had wrong fusions, and whose fused integer kernels saturate on some CPUs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
