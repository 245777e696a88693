"""Rewrites and chains that only large or particular models meet, against ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.support.closeness import error_over_range
from tests.support.ingot_cli import compile_model, ingot, run

RANDOM = np.random.default_rng(0)


def noise(*shape, size=1.0):
    return (RANDOM.standard_normal(shape) * size).astype(np.float32)


def filters(*shape):
    return noise(*shape, size=np.prod(shape[1:]) ** -0.5)


def saved(text, weights, folder):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def checked_kernels(model, samples, folder, target="tape", *flags, tolerance=1e-5):
    """Compares the results, and returns how often the plan calls each kernel."""
    artifact = compile_model(model, target, folder / target, *flags)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    for feeds in samples:
        for actual, expected in zip(run(artifact, feeds, folder), session.run(None, feeds), strict=True):
            assert error_over_range(actual, expected) <= tolerance
    return json.loads(ingot("inspect", artifact, "--json").stdout)["stats"]["kernels"]


@pytest.mark.parametrize("target", ["tape", "native"])
@pytest.mark.parametrize("flags", ["--input-shape=x=2x3x301x250", "", "--dim=n=1..3 --dim=h=1..320 --dim=w=1..2000"])
def test_a_stem_and_an_inverted_block_run_in_bands(target, flags, tmp_path):
    text = """block (float[n,3,h,w] x) => (float[n,16,?,?] y) {
        a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, stem) b = Conv(a, expand) c = HardSwish(b)
        d = Conv<group=96, pads=[1,1,1,1]>(c, depthwise) e = Conv(d, project) y = Add(a, e) }"""
    shapes = {"stem": (16, 3, 3, 3), "expand": (96, 16, 1, 1), "depthwise": (96, 1, 3, 3), "project": (16, 96, 1, 1)}
    model = saved(text, {name: filters(*shape) for name, shape in shapes.items()}, tmp_path)
    sizes = [(2, 3, 301, 250)] if "shape" in flags else [(1, 3, 1, 1), (3, 3, 301, 250), (1, 3, 5, 2000)]
    samples = [{"x": noise(*size)} for size in sizes]
    assert checked_kernels(model, samples, tmp_path, target, *flags.split())["chain"] > 0


def test_attention_with_a_bias_and_a_window_mask_is_one_kernel(tmp_path):
    text = """windows (float[4,3,70,8] q, float[4,3,8,70] k, float[4,3,70,8] v) => (float[4,3,70,8] y) {
        scores = MatMul(q, k) biased = Add(scores, bias) grouped = Reshape(biased, groups) masked = Add(grouped, mask)
        logits = Reshape(masked, flat) weights = Softmax(logits) y = MatMul(weights, v) }"""
    weights = {
        "bias": noise(1, 3, 70, 70),
        "mask": np.where(noise(1, 2, 1, 70, 70) > 0, np.float32(-100), np.float32(0)),
    }
    weights |= {"groups": [2, 2, 3, 70, 70], "flat": [4, 3, 70, 70]}
    feeds = {"q": noise(4, 3, 70, 8), "k": noise(4, 3, 8, 70), "v": noise(4, 3, 70, 8)}
    kernels = checked_kernels(saved(text, weights, tmp_path), [feeds], tmp_path)
    assert kernels["attention"] == 1
    assert "softmax" not in kernels


def test_a_shuffle_before_a_convolution_copies_nothing(tmp_path):
    text = """shuffle (float[1,5,7,12] x) => (float[1,5,7,8] y) {
        image = Transpose<perm=[0,3,1,2]>(x) split = Reshape(image, groups) turned = Transpose<perm=[0,2,1,3,4]>(split)
        mixed = Reshape(turned, flat) sums = Conv(mixed, w) y = Transpose<perm=[0,2,3,1]>(sums) }"""
    weights = {"groups": [1, 3, 4, 5, 7], "flat": [1, 12, 5, 7], "w": filters(8, 12, 1, 1)}
    assert checked_kernels(saved(text, weights, tmp_path), [{"x": noise(1, 5, 7, 12)}], tmp_path) == {"gemm": 1}


def test_shuffles_pass_through_splits_concats_and_depthwise_filters(tmp_path):
    def unit(x, y):
        return f"""kept{y}, taken{y} = Split<axis=1, num_outputs=2>({x}) sums{y} = Conv(taken{y}, w{y})
            both{y} = Concat<axis=1>(kept{y}, sums{y}) split{y} = Reshape(both{y}, groups)
            turned{y} = Transpose<perm=[0,2,1,3,4]>(split{y}) {y} = Reshape(turned{y}, flat)"""

    text = f"""units (float[1,3,5,7] x) => (float[1,8,5,7] y) {{ a = Conv(x, stem) {unit("a", "b")} {unit("b", "c")}
        d = Conv<group=12, pads=[1,1,1,1]>(c, depthwise, bias) e = Mul(d, gains) y = Conv(e, last) }}"""
    shapes = {"stem": (12, 3, 1, 1), "wb": (6, 6, 1, 1), "wc": (6, 6, 1, 1), "depthwise": (12, 1, 3, 3)}
    weights = {name: filters(*shape) for name, shape in (shapes | {"last": (8, 12, 1, 1)}).items()}
    weights |= {"groups": [1, 2, 6, 5, 7], "flat": [1, 12, 5, 7], "bias": noise(12), "gains": noise(12, 1, 1)}
    checked_kernels(saved(text, weights, tmp_path), [{"x": noise(1, 3, 5, 7)}], tmp_path)
    passes = json.loads(ingot("inspect", tmp_path / "tape", "--json").stdout)["passes"]
    assert sum(each["rewrites"].get("shuffle-into-weights", 0) for each in passes) == 2


def test_a_split_that_is_joined_again_copies_nothing(tmp_path):
    text = """joined (float[9,8] x) => (float[9,16] y) {
        sums = MatMul(x, w) a, b = Split<axis=1, num_outputs=2>(sums) y = Concat<axis=1>(a, b) }"""
    model = saved(text, {"w": filters(8, 16)}, tmp_path)
    assert checked_kernels(model, [{"x": noise(9, 8)}], tmp_path) == {"gemm": 1}


def test_a_long_sum_is_as_exact_as_onnx_runtimes(tmp_path):
    x, w = noise(4, 16384), noise(16384, 64)
    model = saved("long (float[4,16384] x) => (float[4,64] y) { y = MatMul(x, w) }", {"w": w}, tmp_path)
    [found], [peers] = run(model, {"x": x}, tmp_path), onnxruntime.InferenceSession(model).run(None, {"x": x})
    exact = x.astype(np.float64) @ w
    assert np.std(found - exact) < 2 * np.std(peers - exact)


def test_a_mean_is_taken_before_a_widening_convolution(tmp_path):
    text = """excite (float[2,4,9,11] x) => (float[2,24,9,11] y) {
        wide = Conv(x, w, b) mean = GlobalAveragePool(wide) y = Mul(wide, mean) }"""
    model = saved(text, {"w": filters(24, 4, 1, 1), "b": noise(24)}, tmp_path)
    assert checked_kernels(model, [{"x": noise(2, 4, 9, 11)}], tmp_path)["gemm"] == 2


@pytest.mark.parametrize("target", ["tape", "native"])
def test_a_quantized_activation_is_a_lookup(target, tmp_path):
    text = """silu (uint8[256] x) => (uint8[256] y) {
        real = DequantizeLinear(x, scale, zero) gate = Sigmoid(real) stored = QuantizeLinear(gate, fine)
        rounded = DequantizeLinear(stored, fine) gated = Mul(real, rounded) y = QuantizeLinear(gated, scale, zero) }"""
    model = saved(text, {"scale": np.float32(0.047), "fine": np.float32(1 / 255), "zero": np.uint8(101)}, tmp_path)
    feeds = {"x": np.arange(256, dtype=np.uint8)}
    assert checked_kernels(model, [feeds], tmp_path, target, tolerance=0) == {"lookup": 1}


def test_signed_activations_get_the_same_kernels(tmp_path):
    text = """tanh (float[256] x) => (int8[256] y) {
        stored = QuantizeLinear(x, scale, zero) real = DequantizeLinear(stored, scale, zero) bent = Tanh(real)
        y = QuantizeLinear(bent, fine, zero) }"""
    model = saved(text, {"scale": np.float32(0.02), "fine": np.float32(0.007), "zero": np.int8(-5)}, tmp_path)
    feeds = {"x": np.linspace(-3, 3, 256, dtype=np.float32)}
    assert checked_kernels(model, [feeds], tmp_path, tolerance=0)["lookup"] == 1


@pytest.mark.parametrize(("kernel", "group"), [(2, 1), (4, 1), (2, 2)])
def test_a_quantized_transposed_convolution_multiplies_bytes(kernel, group, tmp_path):
    text = f"""grow (uint8[1,8,5,6] x) => (float[n,c,h,w] y) {{
        real = DequantizeLinear(x, scale, zero) filters = DequantizeLinear<axis=1>(stored, scales, zeros)
        y = ConvTranspose<strides=[2,2], group={group}>(real, filters) }}"""
    constants = {
        "scale": np.float32(0.05),
        "zero": np.uint8(99),
        "stored": RANDOM.integers(-127, 128, (8, 6, kernel, kernel), np.int8),
        "scales": np.logspace(-3, -2, 6, dtype=np.float32),
        "zeros": np.zeros(6, np.int8),
    }
    model = saved(text, constants, tmp_path)
    checked_kernels(model, [{"x": RANDOM.integers(0, 256, (1, 8, 5, 6), np.uint8)}], tmp_path)
    program = ingot("compile", model, "--target=tape", "-o", tmp_path / "b.tape", "--dump-ir=legalize").stdout
    [conv] = [line for line in program.splitlines() if " conv(" in line]
    assert "i32" in conv


def test_powers_are_exact_where_a_float_can_hold_them(tmp_path):
    model = saved("power (float[n] x, float[n] p) => (float[n] y) { y = Pow(x, p) }", {}, tmp_path)
    odd = [0, -0.0, 1, -1, -2, 0.5, 1e-42, 3e38, np.inf, -np.inf, np.nan]
    x, p = (each.ravel().astype(np.float32) for each in np.meshgrid([*range(2, 40), *odd], [*range(-9, 30), *odd]))
    x, p = np.append(x, np.exp(noise(5000, size=10))), np.append(p, noise(5000, size=3))
    with np.errstate(all="ignore"):
        exact = x.astype(np.float64) ** p
        nearest = exact.astype(np.float32)
    [found] = run(model, {"x": x, "p": p}, tmp_path)
    np.testing.assert_allclose(found, nearest, rtol=2**-23, atol=2**-149)
    np.testing.assert_array_equal(found[exact == nearest], nearest[exact == nearest])
