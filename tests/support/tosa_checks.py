"""Holds an integer graph against ONNX Runtime, and `ingot run` against Arm's reference model."""

import numpy as np
import onnx

from tests.support.ingot_cli import run
from tests.support.plain_onnx_runtime import plain_session
from tests.support.tosa_models import decibels
from tests.support.tosa_reference import Reference


def onnx_runtime(model, feeds):
    return plain_session(onnx.load(model)).run(None, feeds)


def check_integer_graph(model, file, feeds, least_decibels):
    reference = Reference(file)
    assert "PRO-FP" not in reference.contract["route"]["needs"]["features"]
    for found, expected in zip(reference.run(feeds), onnx_runtime(model, feeds), strict=True):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert (
            decibels(found, expected) >= least_decibels
            if expected.dtype.kind == "f"
            else np.array_equal(found, expected)
        )

    # Without its contract the graph takes its own tensors. Inputs at the ends of their types must not overflow it.
    bare = file.with_name("bare.tosa")
    bare.write_bytes(reference.graph)
    usual = reference.physical_inputs(feeds)
    extreme = [
        np.where(array > 0, np.iinfo(array.dtype).max, np.iinfo(array.dtype).min).astype(array.dtype)
        if "scale" in port["physical"] else array
        for array, port in zip(usual, reference.contract["inputs"], strict=True)
    ]  # fmt: skip
    names = [port["physical"]["name"] for port in reference.contract["inputs"]]
    for inputs in (usual, extreme):
        ours = run(bare, dict(zip(names, inputs, strict=True)), file.parent)
        for found, expected in zip(ours, reference.run_physical(inputs), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)
