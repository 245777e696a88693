"""ONNX's backend node tests: where they are, and how their outputs are compared."""

import re
from pathlib import Path

import numpy as np
import onnx

from tests.support.ingot_cli import ROOT, Array
from tests.support.plain_onnx_runtime import plain_session

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
REFUSED = ROOT / "tests/conformance_refused.txt"
# These store 1.9e-7, the rounding error of an f32 FFT, where the true value is 0, and the tolerance is 1e-7.
# They are compared, at that same tolerance, with NumPy's f64 transform of their input.
STORED_WITH_NOISE = {"test_dft_inverse", "test_dft_inverse_opset19"}
# ONNX names no generator, and these store numbers that do not come from their seed.
STORED_WITH_OTHER_RANDOM_NUMBERS = {"test_bernoulli_seed", "test_bernoulli_seed_expanded"}

Value = Array | list[Array] | None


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


def read_value(path: Path, declared: onnx.TypeProto) -> Value:
    """A tensor; a list for a sequence; or None for an empty optional."""
    if path.suffix == ".npy":
        array: Array = np.load(path)
        return array
    if declared.HasField("sequence_type"):
        return list(onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes())))
    if declared.HasField("optional_type"):
        optional = onnx.OptionalProto.FromString(path.read_bytes())
        is_empty = not optional.HasField("tensor_value") and not optional.HasField("sequence_value")
        held: Value = None if is_empty else onnx.numpy_helper.to_optional(optional)
        return held
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def value_difference(actual: Value, expected: Value) -> str:
    if isinstance(actual, np.ndarray) and isinstance(expected, np.ndarray):
        return difference(actual, expected)
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return next(filter(None, map(difference, actual, expected)), "")
    return "" if actual is None and expected is None else "the sequences or optionals differ in length"


def seeded_output(data: Path) -> Array:
    """Bernoulli as the specification defines it, from ONNX Runtime's uniform numbers for the same seed."""
    chance = onnx.numpy_helper.to_array(onnx.load_tensor(data / "input_0.pb"))
    model = onnx.load(data.parent / "model.onnx")
    drawn = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> g (float[?] x) => (float[?] y) { y = RandomUniformLike<seed=0.0>(x) }'
    )
    uniform = plain_session(drawn).run(None, {"x": chance})[0]
    is_expanded = model.graph.node[0].op_type != "Bernoulli"
    # The function that ONNX expands it to compares the other way round.
    result: Array = (uniform > chance if is_expanded else uniform < chance).astype(chance.dtype)
    return result


def expected_value(data: Path, index: int, declared: onnx.TypeProto) -> Value:
    if declared.HasField("tensor_type"):
        return expected_output(data, index)
    return read_value(data / f"output_{index}.pb", declared)


def expected_output(data: Path, index: int) -> Array:
    if data.parent.name in STORED_WITH_OTHER_RANDOM_NUMBERS:
        return seeded_output(data)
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
