"""ONNX's backend node tests: where they are, and how their outputs are compared."""

import re
from pathlib import Path

import numpy as np
import onnx

from tests.support.ingot_cli import ROOT, Array

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
REFUSED = ROOT / "tests/conformance_refused.txt"
# These store 1.9e-7, the rounding error of an f32 FFT, where the true value is 0, and the tolerance is 1e-7.
# They are compared, at that same tolerance, with NumPy's f64 transform of their input.
STORED_WITH_NOISE = {"test_dft_inverse", "test_dft_inverse_opset19"}


def difference(actual: Array, expected: Array) -> str:
    """Describes a mismatch, or is empty. The tolerances are those of ONNX's own test runner."""
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"expected {expected.dtype}{list(expected.shape)}, found {actual.dtype}{list(actual.shape)}"
    if "float" not in expected.dtype.name:
        return "" if np.array_equal(actual, expected) else "integers differ"
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    close = np.isclose(
        got, wanted, rtol=2**-6 if expected.dtype.name == "bfloat16" else 1e-3, atol=1e-7, equal_nan=True
    )
    return "" if close.all() else f"{(~close).sum()} differ, such as {got[~close][0]} for {wanted[~close][0]}"


def expected_output(data: Path, index: int) -> Array:
    if data.parent.name not in STORED_WITH_NOISE:
        return onnx.numpy_helper.to_array(onnx.load_tensor(data / f"output_{index}.pb"))
    signal = onnx.numpy_helper.to_array(onnx.load_tensor(data / "input_0.pb")).astype(np.float64)
    exact = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    return np.stack([exact.real, exact.imag], -1).astype(np.float32)


def inputs_to_freeze(message: str, graph: onnx.GraphProto) -> set[str]:
    """The inputs that an error message asks to make constant. If it says that a size is too large, all i64 inputs."""
    if "may need more than" in message:
        return {value.name for value in graph.input if value.type.tensor_type.elem_type == onnx.TensorProto.INT64}
    return set(re.findall(r"--const (\S+)=FILE", message))
