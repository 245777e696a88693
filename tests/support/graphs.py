"""Small ONNX models from text, and a comparison of Ingot with an outside implementation."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.support.ingot_cli import compile_model, run
from tests.support.plain_onnx_runtime import plain_session


def parse(text, opset=18, **weights):
    """`text` is a graph, and any functions, in ONNX's text syntax. `weights` become initializers."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "ai.onnx.ml": 3, "local": 1]> {text}'
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    return model


def one_node(op, feeds, weights=None, inputs=None, outputs=1, opset=18, domain="", **attributes):
    """A model of one operator, whose inputs are the feeds and then the weights, unless `inputs` orders them."""
    weights = weights or {}
    names = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    node = onnx.helper.make_node(op, inputs or [*feeds, *weights], names, domain=domain, **attributes)
    model = parse("g () => () {}", opset, **weights)
    model.graph.node.append(node)
    for name, array in feeds.items():
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        )
    for name in filter(None, names):
        model.graph.output.add(name=name)
    return model


def noise(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int64):
    return np.random.default_rng([high, *shape]).integers(low, high, shape).astype(dtype)


def onnx_runtime(model, feeds):
    return plain_session(model).run(None, feeds)


def reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def save(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def assert_close(actual, expected, tolerance=1e-5):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        # Against the larger of the range and the size, as values that are all nearly equal have almost no range.
        scale = max(np.ptp(wanted.astype(np.float64)), np.abs(wanted.astype(np.float64)).max()) if wanted.size else 0
        np.testing.assert_allclose(
            got.astype(np.float64), wanted.astype(np.float64), rtol=0, atol=tolerance * scale, equal_nan=False
        )


def assert_matches(model, samples, folder, *flags, oracle=onnx_runtime, target="tape", tolerance=1e-5, isas=("",)):
    """Compiles once, and runs the artifact on each sample."""
    artifact = compile_model(save(model, folder), target, folder / "artifact", *flags)
    for feeds in samples if isinstance(samples, list) else [samples]:
        expected = oracle(model, feeds)
        for isa in isas:
            assert_close(run(artifact, feeds, folder, env={"INGOT_ISA": isa}), expected, tolerance)
    return artifact
