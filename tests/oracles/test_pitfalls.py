"""Mistakes that other compilers have shipped. Expected values follow from the operators' definitions."""

import numpy as np
import pytest

from tests.support.graphs import assert_close, assert_matches, noise, one_node, parse, reference, save
from tests.support.ingot_cli import compile_model, ingot, input_flags, run

TARGETS = pytest.mark.parametrize("target", ["tape", "native"])


def results(model, feeds, folder):
    return run(save(model, folder), feeds, folder)


@TARGETS
def test_fusion_keeps_a_value_that_is_also_an_output(target, tmp_path):
    model = parse(
        "g (float[4,9] x) => (float[4,9] y, float[4,9] s, float[4,9] m) "
        "{ m = MatMul(x, w) t = Mul(m, c) s = Sigmoid(t) y = Mul(m, s) }",
        w=noise(9, 9),
        c=np.float32(1.702),
    )
    assert_matches(model, {"x": noise(4, 9)}, tmp_path, target=target, oracle=reference)


@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize("shape", [(1, 4), (3, 1), (2, 1, 1)])
def test_fusion_respects_broadcasting(op, shape, tmp_path):
    model = parse(
        f"g (float[3,3] x) => (float y) {{ m = MatMul(x, w) y = {op}(m, b) }}", w=noise(3, 1), b=noise(*shape)
    )
    assert_matches(model, {"x": noise(3, 3)}, tmp_path, oracle=reference)


def test_identity_transpose_before_matmul(tmp_path):
    model = parse(
        "g (float[3,3] x) => (float[3,3] y) { t = Transpose<perm=[0,1]>(x) y = MatMul(t, w) }", w=noise(3, 3, seed=1)
    )
    assert_matches(model, {"x": noise(3, 3)}, tmp_path, oracle=reference)


@pytest.mark.parametrize(
    ("pads", "fill"), [([0, 0, 1, 2, 0, 0, 0, 1], 0), ([0, 0, 1, 2, 0, 0, 0, 1], 0.5), ([1, 0, 1, 1, 0, 0, 1, 1], 0)]
)
def test_only_spatial_zeros_become_a_convs_own_padding(pads, fill, tmp_path):
    text = "g (float[1,3,5,5] x) => (float y) { c = Conv(x, w) p = Pad(c, pads, fill) y = Conv(p, w) }"
    model = parse(text, pads=pads, fill=np.float32(fill), w=noise(3, 3, 3, 3))
    assert_matches(model, {"x": noise(1, 3, 5, 5)}, tmp_path)


NORM = """m = ReduceMean<axes=[{}]>(x) d = Sub(x, m) p = Pow(d, two) v = ReduceMean<axes=[{}]>(p)
    e = Add(v, c) s = Sqrt(e) y = Div({}, s)"""
GELU = "d = Div(x, {}) e = Erf(d) a = Add(e, {}) m = Mul({}, a) y = Mul(m, half)"
ATTENTION = "k = Transpose<perm=[0,2,1]>(x) s = MatMul(x, k) m = Add(s, {}) p = Softmax<axis={}>(m) y = MatMul(p, x)"


@pytest.mark.parametrize(
    ("nodes", "composite", "found"),
    [
        (NORM.format(-1, -1, "d"), "layer_norm", True),
        (NORM.format(1, -1, "d"), "layer_norm", False),
        (NORM.format(-1, 1, "d"), "_norm", False),
        (NORM.format(-1, -1, "x"), "_norm", False),
        (GELU.format("root", "one", "x"), "gelu", True),
        (GELU.format("two", "one", "x"), "gelu", False),
        (GELU.format("root", "two", "x"), "gelu", False),
        (GELU.format("root", "one", "d"), "gelu", False),
        (ATTENTION.format("row", -1), "attention", True),
        (ATTENTION.format("row", 1), "attention", False),
        (ATTENTION.format("wide", -1), "attention", False),
    ],
)
def test_patterns_with_one_detail_changed(nodes, composite, found, tmp_path):
    numbers = {"two": 2, "c": 1e-3, "root": 2**0.5, "one": 1, "half": 0.5}
    weights = {name: np.float32(value) for name, value in numbers.items()} | {
        "row": noise(6),
        "wide": noise(3, 1, 6, 6),
    }
    model = parse(f"g (float[2,6,6] x) => (float y) {{ {nodes} }}", opset=13, **weights)
    assert_matches(model, {"x": noise(2, 6, 6)}, tmp_path, oracle=reference)
    ir = ingot(
        "compile", tmp_path / "model.onnx", "--target", "tape", "-o", tmp_path / "t", "--dump-ir", "recognize"
    ).stdout
    assert (composite + "(" in ir) == found


@pytest.mark.parametrize("norm", ["LayerNormalization(x, s, b)", "RMSNormalization(x, s)"])
@pytest.mark.parametrize("steps", [("Mul", "Add"), ("Add", "Mul"), ("Mul", "Mul"), ("Add", "Add")])
def test_a_norm_that_takes_in_more_scales_and_shifts(norm, steps, tmp_path):
    weights = {name: noise(6, seed=seed) for seed, name in enumerate("sbpq")}
    nodes = f"n = {norm} t = {steps[0]}(n, p) y = {steps[1]}(t, q)"
    model = parse(f"g (float[3,6] x) => (float y) {{ {nodes} }}", opset=23, **weights)
    assert_matches(model, {"x": noise(3, 6)}, tmp_path, oracle=reference)


def test_convs_that_share_a_weight_keep_their_own_batch_norms(tmp_path):
    norms = {
        f"{kind}{i}": np.abs(noise(40, seed=4 * i + k)) + np.float32(0.1)
        for i in (1, 2)
        for k, kind in enumerate("sbmv")
    }
    model = parse(
        "g (float[1,8,5,5] x, float[1,8,5,5] z) => (float y1, float y2) { c1 = Conv(x, w) c2 = Conv(z, w) "
        "y1 = BatchNormalization(c1, s1, b1, m1, v1) y2 = BatchNormalization(c2, s2, b2, m2, v2) }",
        w=noise(40, 8, 3, 3),
        **norms,
    )
    assert_matches(model, {"x": noise(1, 8, 5, 5), "z": noise(1, 8, 5, 5, seed=1)}, tmp_path, oracle=reference)


def test_empty_name_is_an_omitted_input(tmp_path):
    feeds = {"x": noise(1, 3, 1, 2)}
    assert results(one_node("Squeeze", feeds, inputs=["x", ""]), feeds, tmp_path)[0].shape == (3, 2)


def test_initializer_listed_as_an_input(tmp_path):
    path = save(parse("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=np.float32([10, 20])), tmp_path)
    x, other = np.float32([1, 2]), np.float32([100, 200])
    assert run(path, {"x": x}, tmp_path)[0].tolist() == [11, 22]
    assert run(path, {"x": x, "w": other}, tmp_path)[0].tolist() == [101, 202]
    tape = compile_model(path, "tape", tmp_path / "t")
    refused = ingot("run", tape, *input_flags({"x": x, "w": other}, tmp_path), check=False)
    assert refused.returncode == 2
    assert "no input is named w" in refused.stderr


@TARGETS
def test_output_that_is_an_input_a_weight_or_listed_twice(target, tmp_path):
    model = parse(
        "g (float[2] x) => (float[2] x, float[2] w, float[2] y, float[2] y) { y = Neg(x) }", w=np.float32([5, 6])
    )
    outputs = run(compile_model(save(model, tmp_path), target, tmp_path / "a"), {"x": np.float32([1, 2])}, tmp_path)
    assert [y.tolist() for y in outputs] == [[1, 2], [5, 6], [-1, -2], [-1, -2]]


def test_grid_sample_rounds_before_it_reflects(tmp_path):
    feeds = {"x": noise(1, 1, 3, 2), "grid": np.float32([[[[-10, -10], [10, 10], [2, -2]]]])}
    assert_matches(one_node("GridSample", feeds, opset=20, mode="nearest", padding_mode="reflection"), feeds, tmp_path)


def test_window_that_overhangs(tmp_path):
    feeds = {"x": np.float32([[[1, 2, 3, 4, 5]]])}
    model = one_node("AveragePool", feeds, kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1)
    assert results(model, feeds, tmp_path)[0].ravel().tolist() == [1.5, 3.5, 5]


def test_conv_transpose_same_upper(tmp_path):
    feeds = {"x": noise(1, 1, 4, 4)}
    model = one_node("ConvTranspose", feeds, {"w": noise(1, 1, 3, 3)}, strides=[2, 2], auto_pad="SAME_UPPER")
    assert results(model, feeds, tmp_path)[0].shape == (1, 1, 8, 8)
    assert_matches(model, feeds, tmp_path)


@pytest.mark.parametrize(("opset", "axes"), [(11, (1, 2)), (13, (1,))])
def test_softmax_has_its_opsets_meaning(opset, axes, tmp_path):
    x = noise(2, 3, 4)
    expected = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
    assert_close(results(one_node("Softmax", {"x": x}, opset=opset, axis=1), {"x": x}, tmp_path), [expected])


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(9, 0, -3), (-1, -(2**63), -1), (100, -100, -4), (-100, 2**63 - 1, 7), (3, 3, 1), (2, 8, -1)],
)
def test_slice_with_negative_and_far_bounds(start, end, step, tmp_path):
    feeds = {"x": np.arange(10, dtype=np.float32)}
    model = one_node("Slice", feeds, {"s": [start], "e": [end], "a": [0], "t": [step]})
    assert results(model, feeds, tmp_path)[0].tolist() == list(range(10))[start:end:step]


@pytest.mark.parametrize("isa", ["generic", "avx2", "avx512"])
def test_integer_sums_do_not_saturate(isa, tmp_path):
    feeds = {"a": np.full((1, 64), 255, np.uint8)}
    path = save(one_node("MatMulInteger", feeds, {"b": np.full((64, 1), 127, np.int8)}), tmp_path)
    assert run(path, feeds, tmp_path, env={"INGOT_ISA": isa})[0].item() == 2_072_640


@pytest.mark.parametrize(
    ("op", "opset", "weights", "attributes"),
    [
        ("Upsample", 7, {}, {"scales": [1.0, 1.0, 2.0, 1.5], "mode": "linear"}),
        ("Resize", 10, {"s": np.float32([1, 1, 0.6, 2])}, {}),
        ("Clip", 7, {}, {"min": -0.25}),
        ("Pad", 7, {}, {"pads": [0, 0, 2, -1, 0, 0, 1, 2], "mode": "reflect"}),
        ("Slice", 9, {}, {"starts": [1, -3], "ends": [1000, -1], "axes": [2, 3]}),
        ("TopK", 9, {}, {"k": 2, "axis": 2, "outputs": 2}),
        ("Split", 11, {}, {"split": [1, 4], "axis": -2, "outputs": 2}),
        ("ReduceSum", 11, {}, {"axes": [-1, 1], "keepdims": 0}),
        ("LogSoftmax", 11, {}, {"axis": 2}),
        ("Hardmax", 11, {}, {}),
        ("GlobalLpPool", 7, {}, {"p": 3}),
        (
            "MaxRoiPool",
            7,
            {"r": np.float32([[0, 1, 0, 9, 7], [0, 4, 4, 30, 5]])},
            {"pooled_shape": [2, 3], "spatial_scale": 0.5},
        ),
    ],
)
def test_older_opsets(op, opset, weights, attributes, tmp_path):
    feeds = {"x": noise(1, 2, 5, 6)}
    assert_matches(one_node(op, feeds, weights, opset=opset, **attributes), feeds, tmp_path)


def test_cross_entropy_of_large_logits(tmp_path):
    feeds = {"x": noise(4, 5, 3) + np.float32(1e6), "labels": np.arange(12).reshape(4, 3) % 5}
    assert_matches(one_node("SoftmaxCrossEntropyLoss", feeds, outputs=2, reduction="none"), feeds, tmp_path)


@pytest.mark.parametrize("op", ["ReduceMax", "ArgMax"])
def test_only_1_keeps_the_reduced_axes(op, tmp_path):
    feeds = {"x": noise(3, 4)}
    assert_matches(one_node(op, feeds, keepdims=2), feeds, tmp_path)
