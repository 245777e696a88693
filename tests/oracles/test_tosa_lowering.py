"""Each kind of lowering, judged by Arm's reference model at level 8K against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from tests.support.closeness import error_over_range
from tests.support.graphs import noise, parse
from tests.support.ingot_cli import compile_model, run
from tests.support.tosa_checks import check_integer_graph, onnx_runtime
from tests.support.tosa_models import CASES, first, operators, save
from tests.support.tosa_reference import Reference


def check_case(name, folder, least_decibels, *flags):
    model, samples = save(CASES[name], folder)
    file = compile_model(model, "tosa-bi", folder / "m.tosa", "--calibrate", samples, *flags)
    check_integer_graph(model, file, first(CASES[name]), least_decibels)
    return file


# One rounding to 8 bits leaves about 40 dB, and these models round a handful of times.
@pytest.mark.parametrize("name", CASES)
def test_integer_graph(name, tmp_path):
    check_case(name, tmp_path, 28)


@pytest.mark.parametrize(
    "name", ["cnn", "encoder", "conv-grouped", "activations", "attention-causal", "average-pool-dilated"]
)
def test_16_bit_activations(name, tmp_path):
    file = check_case(name, tmp_path, 38, "--extension", "int16")
    assert "EXT-INT16" in Reference(file).contract["route"]["needs"]["features"]


@pytest.mark.parametrize(("extension", "least_decibels"), [("int4", 12), ("doubleround", 28)])
def test_other_extensions(extension, least_decibels, tmp_path):
    file = check_case("cnn", tmp_path, least_decibels, "--extension", extension)
    assert Reference(file).contract["route"]["needs"]["features"] == ["PRO-INT", f"EXT-{extension.upper()}"]


@pytest.mark.parametrize(
    ("name", "precision"), [*((name, "f32") for name in CASES), ("cnn", "f16"), ("encoder", "f16")]
)
def test_float_graph(name, precision, tmp_path):
    model, _ = save(CASES[name], tmp_path)
    file = compile_model(model, "tosa-fp", tmp_path / "m.tosa", "--precision", precision)
    feeds = first(CASES[name])
    for outputs in (Reference(file).run(feeds), run(file, feeds, tmp_path)):
        for found, expected in zip(outputs, onnx_runtime(model, feeds), strict=True):
            assert error_over_range(found, expected) <= {"f32": 1e-5, "f16": 5e-3}[precision]


def float_results(body, feeds, folder, precision="f32", **weights):
    """`y` from Arm's reference model and from `ingot run`, and the graph's operators."""
    inputs = ", ".join(f"float{list(array.shape)} {name}" for name, array in feeds.items())
    onnx.save(parse(f"g ({inputs}) => (y) {{ {body} }}", **weights), folder / "m.onnx")
    file = compile_model(folder / "m.onnx", "tosa-fp", folder / "m.tosa", "--precision", precision)
    return Reference(file).run(feeds)[0], run(file, feeds, folder)[0], operators(file)


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("step", ["Floor", "Ceil"])
@pytest.mark.parametrize(
    "exact",
    [
        "p = Mul(a, b) q = Div(p, b)",
        "p = Mul(a, n) q = Div(p, n)",
        "p = Mul(a, b) r = Div(p, b) s = Transpose(r) t = Neg(s) u = Transpose(t) q = Abs(u)",
        "p = Mul(a, a) q = Sqrt(p)",
        "p = Mul(a, a) q = Pow(p, half)",
        "m = ReduceMean(a, last) q = Expand(m, sizes)",
    ],
)
def test_a_whole_quotient_stays_whole(exact, step, precision, tmp_path):
    a, b = np.mgrid[1:42, 1:42].astype(np.float32)
    weights = {"n": np.float32(41), "half": np.float32(0.5), "last": [1], "sizes": a.shape}
    for found in float_results(f"{exact} y = {step}(q)", {"a": a, "b": b}, tmp_path, precision, **weights)[:2]:
        np.testing.assert_array_equal(found, a)


@pytest.mark.parametrize(("exact", "function"), [("Div(a, b)", np.divide), ("Sqrt(a)", lambda a, _: np.sqrt(a))])
def test_a_compared_quotient_has_the_bits_of_ieee_754(exact, function, tmp_path):
    random = np.random.default_rng(0)
    usual = np.ldexp(random.standard_normal((2, 20_000)), random.integers(-40, 40, (2, 20_000)))
    edges = np.reshape(np.meshgrid(*[[0, 1, -4, 2.0**-120, 2.0**120, np.inf, -np.inf]] * 2), (2, -1))
    a, b = np.hstack([usual, edges]).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = function(a, b)
    feeds = {"a": a, "b": b, "expected": expected}
    for found in float_results(f"q = {exact} y = Equal(q, expected)", feeds, tmp_path)[:2]:
        np.testing.assert_array_equal(found, ~np.isnan(expected))


@pytest.mark.parametrize(
    "body", ["y = Div(a, b)", "q = Div(a, b) e = Exp(q) y = Floor(e)", "q = Div(a, n) y = Floor(q)"]
)
def test_other_quotients_cost_one_product(body, tmp_path):
    feeds = {name: np.ones(3, np.float32) for name in "ab"}
    assert float_results(body, feeds, tmp_path, n=np.float32(8))[2]["MUL"] == 1


@pytest.mark.parametrize(("precision", "largest", "tolerance"), [("f32", 3e38, 1e-5), ("f16", 6e4, 5e-3)])
@pytest.mark.parametrize(("op", "function"), [("Asinh", np.arcsinh), ("Acosh", np.arccosh)])
def test_inverse_hyperbolic_functions_do_not_overflow(op, function, precision, largest, tolerance, tmp_path):
    a = np.geomspace(2, largest, 500).astype(np.float32)
    for found in float_results(f"y = {op}(a)", {"a": a}, tmp_path, precision)[:2]:
        np.testing.assert_allclose(found, function(a.astype(np.float64)), rtol=tolerance)


def test_max_pool_gives_the_first_index_of_equals(tmp_path):
    feeds = {"x": np.round(noise(2, 3, 6, 7))}
    results = float_results("m, y = MaxPool<kernel_shape=[3, 2], pads=[1, 1, 1, 0]>(x)", feeds, tmp_path)
    for found in results[:2]:
        np.testing.assert_array_equal(found, onnx_runtime(tmp_path / "m.onnx", feeds)[0], strict=True)


@pytest.mark.parametrize("name", ["residual", "squeeze-excite", "table-between-convs"])
@pytest.mark.parametrize(("form", "activations"), [("QDQ", "QInt8"), ("QDQ", "QUInt8"), ("QOperator", "QUInt8")])
def test_quantized_model_keeps_its_scales(name, form, activations, tmp_path):
    model, _ = save(CASES[name], tmp_path)
    feeds = iter({"x": x} for x in CASES[name].samples(32)["x"])
    quantization.quantize_static(
        model, model, type("Reader", (), {"get_next": lambda _: next(feeds, None)})(),
        quantization.QuantFormat[form], per_channel=True, activation_type=quantization.QuantType[activations],
    )  # fmt: skip
    file = compile_model(model, "tosa-bi", tmp_path / "m.tosa", "--strict")
    contract = Reference(file).contract
    assert contract["route"]["selection"]["calibration"]["source"] == "none"
    constants = [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(model).graph.initializer]
    assert contract["inputs"][0]["physical"]["scale"] in [float(array) for array in constants if array.shape == ()]
    check_integer_graph(model, file, first(CASES[name]), 35)


def test_a_mask_input_may_hold_minus_infinity(tmp_path):
    case = CASES["attention-biased"]
    model, samples = save(case, tmp_path)
    arrays = case.samples(64)
    arrays["bias"][..., 5:] = -np.inf
    np.savez(samples, **arrays)
    file = compile_model(model, "tosa-bi", tmp_path / "m.tosa", "--calibrate", samples)
    check_integer_graph(model, file, {name: array[0] for name, array in arrays.items()}, 28)


def test_plain_cnn_has_no_transposes_and_one_rescale_for_each_rounding(tmp_path):
    file = check_case("cnn", tmp_path, 28)
    assert Reference(file).contract["inputs"][0]["physical"]["perm"] == [0, 2, 3, 1]
    counts = operators(file)
    assert "TRANSPOSE" not in counts
    # One after each of three products; two around the SUB, and three around the ADD.
    assert counts["RESCALE"] == 3 + 2 + 3


def test_a_chain_of_one_variable_is_one_table(tmp_path):
    counts = operators(check_case("table-between-convs", tmp_path, 28))
    assert counts["TABLE"] == 1
    assert "MUL" not in counts
