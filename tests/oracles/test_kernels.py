"""Each kernel at its edges, on every ISA that this CPU has, against ONNX Runtime."""

import json
from math import erf

import numpy as np
import pytest

from tests.support.graphs import assert_matches, integers, noise, one_node, parse, reference, save
from tests.support.ingot_cli import ingot, run

ISAS = ("generic", "avx2", "avx512")


def kernels_of(artifact):
    return json.loads(ingot("inspect", artifact, "--json").stdout)["stats"]["kernels"]


CONVS = {
    "stem": ("gemm", (1, 3, 23, 29), (20, 3, 7, 7), {"strides": [2, 2], "pads": [3, 2, 1, 3]}),
    "pointwise": ("gemm", (2, 33, 5, 7), (70, 33, 1, 1), {}),
    "strided pointwise": ("gemm", (1, 16, 9, 9), (17, 16, 1, 1), {"strides": [2, 2]}),
    "deep": ("gemm", (1, 1100, 4, 3), (24, 1100, 2, 2), {"pads": [1, 1, 0, 0]}),
    "many taps": ("gemm", (1, 70, 9, 9), (8, 70, 5, 5), {"dilations": [2, 1], "pads": [2, 2, 2, 2]}),
    "grouped": ("gemm", (2, 12, 8, 8), (18, 4, 3, 3), {"group": 3, "auto_pad": "SAME_LOWER", "strides": [2, 1]}),
    "narrow groups": ("depthwise", (2, 32, 19, 17), (32, 4, 3, 3), {"group": 8, "pads": [1, 1, 1, 1]}),
    "narrow groups that widen": ("gemm", (2, 32, 19, 17), (48, 4, 3, 3), {"group": 8, "pads": [1, 1, 1, 1]}),
    "wide groups": ("gemm", (1, 300, 9, 8), (210, 100, 3, 3), {"group": 3, "pads": [1, 0, 1, 2]}),
    "multiplier": ("gemm", (1, 5, 8, 8), (10, 1, 3, 3), {"group": 5}),
    "depthwise 3": ("depthwise", (2, 19, 9, 16), (19, 1, 3, 3), {"group": 19, "pads": [1, 1, 1, 1]}),
    "depthwise 3/2": (
        "depthwise",
        (1, 32, 15, 17),
        (32, 1, 3, 3),
        {"group": 32, "strides": [2, 2], "pads": [0, 0, 1, 1]},
    ),
    "depthwise 5": ("depthwise", (1, 40, 7, 7), (40, 1, 5, 5), {"group": 40, "pads": [2, 2, 2, 2]}),
    "depthwise 5/2": (
        "depthwise",
        (1, 24, 9, 31),
        (24, 1, 5, 5),
        {"group": 24, "strides": [2, 2], "pads": [2, 2, 2, 2]},
    ),
    "depthwise 7": ("depthwise", (1, 40, 9, 16), (40, 1, 7, 7), {"group": 40, "pads": [3, 3, 3, 3]}),
    "depthwise multiplier": ("depthwise", (2, 11, 8, 9), (33, 1, 3, 3), {"group": 11, "pads": [1, 0, 1, 1]}),
    "depthwise dilated": (
        "depthwise",
        (1, 7, 12, 20),
        (7, 1, 2, 4),
        {"group": 7, "dilations": [3, 2], "strides": [1, 3]},
    ),
    "winograd 4": ("winograd", (2, 50, 21, 18), (77, 50, 3, 3), {"pads": [1, 0, 2, 1]}),
    "winograd 2": ("winograd", (1, 160, 6, 6), (130, 160, 3, 3), {"pads": [1, 1, 1, 1]}),
    "1-d": ("gemm", (2, 6, 40), (9, 6, 5), {"dilations": [3], "pads": [6, 6]}),
    "3-d": ("gemm", (2, 4, 6, 7, 5), (6, 2, 3, 2, 3), {"group": 2, "strides": [2, 1, 1], "pads": [1, 0, 1, 1, 1, 0]}),
}
ENDINGS = {
    "plain": "y = Identity(c)",
    "residual and clamp": "s = Add(r, c) y = Clip(s, low, high)",
    "program": "g = Sigmoid(c) s = Mul(c, g) y = Sub(s, r)",
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("case", CONVS)
def test_conv(case, ending, tmp_path):
    kernel, x_shape, w_shape, attributes = CONVS[case]
    feeds = {"x": noise(*x_shape)}
    weights = {"w": noise(*w_shape) / np.float32(np.prod(w_shape[1:]) ** 0.5), "b": noise(w_shape[0])}
    model = one_node("Conv", feeds, weights, outputs=["c"], **attributes)
    shape = reference(model, feeds)[0].shape
    # The residual comes from a pool, so that it is channels-last like the convolution's result.
    tail = parse(
        f"g (float{list(shape)} z) => (float[{','.join('?' * len(shape))}] y) "
        f"{{ r = MaxPool<kernel_shape={[1] * (len(shape) - 2)}>(z) {ENDINGS[ending]} }}",
        low=np.float32(-0.5),
        high=np.float32(1),
    ).graph
    del model.graph.output[:]
    model.graph.MergeFrom(tail)
    artifact = assert_matches(model, feeds | {"z": noise(*shape, seed=1)}, tmp_path, isas=ISAS, tolerance=2e-5)
    assert kernel in kernels_of(artifact)


@pytest.mark.parametrize("case", [name for name in CONVS if "winograd" not in name])
@pytest.mark.parametrize("signed", [False, True])
def test_integer_conv_is_exact(case, signed, tmp_path):
    _, x_shape, w_shape, attributes = CONVS[case]
    dtype, low = (np.int8, -128) if signed else (np.uint8, 0)
    feeds = {"x": integers(low, low + 256, *x_shape, dtype=dtype)}
    weights = {
        "w": integers(low, low + 256, *w_shape, dtype=dtype),
        "xz": dtype(low + 100),
        "wz": dtype(0 if signed else 7),
    }
    assert_matches(one_node("ConvInteger", feeds, weights, **attributes), feeds, tmp_path, isas=ISAS, tolerance=0)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((1, 7), (7, 1)),
        ((131, 65), (65, 129)),
        ((3, 1300), (1300, 40)),
        ((2, 3, 9, 5), (2, 1, 5, 18)),
        ((9, 5), (4, 5, 3)),
        ((5,), (2, 5, 3)),
        ((2, 4, 5), (5,)),
        ((0, 4), (4, 3)),
        ((3, 0), (0, 2)),
    ],
)
@pytest.mark.parametrize("constant", [False, True])
def test_matmul(a, b, constant, tmp_path):
    feeds = {"a": noise(*a)} | ({} if constant else {"b": noise(*b)})
    model = one_node("MatMul", feeds, {"b": noise(*b)} if constant else {})
    assert_matches(model, feeds, tmp_path, isas=ISAS, oracle=reference)


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32, np.int64])
def test_matmul_of_other_types(dtype, tmp_path):
    feeds = {"a": integers(-9, 9, 2, 5, 21, dtype=dtype), "b": integers(-9, 9, 21, 19, dtype=dtype)}
    assert_matches(one_node("MatMul", feeds), feeds, tmp_path, oracle=reference, tolerance=0)


def test_f64_conv_and_pools(tmp_path):
    model = parse(
        "g (double[1,4,7,6] x) => (double[?,?,?,?] m, double[?,?,?,?] a) { c = Conv<group=2, pads=[1,0,1,1]>(x, w) "
        "m = MaxPool<kernel_shape=[2,2], strides=[2,2]>(c) a = AveragePool<kernel_shape=[3,2], pads=[1,1,1,0]>(c) }",
        w=noise(6, 2, 3, 2, dtype=np.float64),
    )
    assert_matches(model, {"x": noise(1, 4, 7, 6, dtype=np.float64)}, tmp_path, oracle=reference, tolerance=1e-12)


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 2]},
        {"strides": [4, 1], "dilations": [1, 2], "group": 2},
        {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
    ],
)
def test_conv_transpose(attributes, tmp_path):
    feeds = {"x": noise(2, 4, 5, 6)}
    weights = {"w": noise(4, 3, 3, 4), "b": noise(3 * attributes.get("group", 1))}
    assert_matches(one_node("ConvTranspose", feeds, weights, **attributes), feeds, tmp_path)


@pytest.mark.parametrize(
    ("op", "extra"), [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
)
def test_pool(op, extra, tmp_path):
    feeds = {"x": noise(2, 19, 11, 8)}
    model = one_node(
        op, feeds, opset=19, kernel_shape=[3, 2], strides=[2, 3], pads=[1, 1, 2, 0], dilations=[2, 1], **extra
    )
    assert_matches(model, feeds, tmp_path, isas=ISAS)


@pytest.mark.parametrize("op", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceLogSumExp"])
@pytest.mark.parametrize("axes", [[3], [1], [0, 2], [0, 1, 2, 3]])
def test_reduce(op, axes, tmp_path):
    feeds = {"x": noise(3, 300, 5, 37) + 1}
    assert_matches(
        one_node(op, feeds, {"axes": np.array(axes)}), feeds, tmp_path, isas=ISAS, oracle=reference, tolerance=5e-5
    )


@pytest.mark.parametrize("op", ["Exp", "Tanh", "Sigmoid", "Erf", "Gelu", "Softplus"])
def test_vector_math_is_accurate(op, tmp_path):
    x = np.concatenate([np.linspace(-80, 80, 4001), np.linspace(-5, 5, 4001), np.geomspace(1e-20, 1, 200)]).astype(
        np.float32
    )
    exact = {
        "Exp": np.exp,
        "Tanh": np.tanh,
        "Sigmoid": lambda v: 1 / (1 + np.exp(-v)),
        "Erf": np.vectorize(erf),
        "Gelu": lambda v: v * (1 + np.vectorize(erf)(v / 2**0.5)) / 2,
        "Softplus": lambda v: np.logaddexp(v, 0),
    }[op](x.astype(np.float64))
    model = one_node(op, {"x": x}, opset=20)
    for isa in ISAS:
        actual = run(save(model, tmp_path), {"x": x}, tmp_path, env={"INGOT_ISA": isa})[0]
        np.testing.assert_allclose(
            actual, exact, rtol=5e-5 if op == "Softplus" else 1e-6, atol=1e-6 if op == "Gelu" else 0
        )


@pytest.mark.parametrize(("op", "exact"), [("Log", np.log), ("Sin", np.sin), ("Cos", np.cos)])
def test_logarithms_and_sines_are_accurate_everywhere(op, exact, tmp_path):
    anything = np.random.default_rng(0).integers(0, 2**32, 200_000, np.uint32).view(np.float32)
    near_zeros = np.arange(-50_000, 50_000) * np.pi / 2
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45]
    x = np.concatenate([anything, near_zeros, np.linspace(0.5, 2, 9999), special], dtype=np.float32)
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.float64))
    for isa in ISAS:
        actual = run(save(one_node(op, {"x": x}), tmp_path), {"x": x}, tmp_path, env={"INGOT_ISA": isa})[0]
        np.testing.assert_allclose(actual, expected, rtol=3e-7)


@pytest.mark.parametrize("groups", [1, 4, 24])
@pytest.mark.parametrize("sides", [(50,), (9, 7), (70, 64)])
def test_group_norm_between_convolutions(groups, sides, tmp_path):
    """As PyTorch exports it, on values whose mean is far from 0."""
    model = parse(
        f"""g (float[n,3,{",".join("hw"[: len(sides)])}] x) => (float[] y) {{
            a = Conv(x, w, far) rows = Reshape(a, grouped) m = InstanceNormalization(rows, scale, bias)
            s = Shape(a) b = Reshape(m, s) c = LeakyRelu(b) y = Conv(c, v) }}""",
        w=noise(24, 3, *[1] * len(sides)),
        v=noise(5, 24, *[1] * len(sides)),
        far=noise(24) + 10,
        grouped=[0, groups, -1],
        scale=noise(groups),
        bias=noise(groups, seed=1),
    )
    artifact = assert_matches(model, [{"x": noise(n, 3, *sides)} for n in (1, 3)], tmp_path, isas=ISAS)
    assert "normalize" not in json.loads(ingot("inspect", artifact, "--json").stdout)["stats"]["kernels"]


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("scales", [(3, 2.5), (0.6, 4), (0.4, 0.7)])
def test_resize_after_a_convolution(mode, scales, tmp_path):
    model = parse(
        f'g (float[n,3,h,w] x) => (float[] y) {{ a = Conv(x, k) y = Resize<mode="{mode}">(a, "", scales) }}',
        k=noise(21, 3, 1, 1),
        scales=np.float32([1, 1, *scales]),
    )
    artifact = assert_matches(model, [{"x": noise(2, 3, 11, 20)}, {"x": noise(1, 3, 40, 9)}], tmp_path, isas=ISAS)
    assert "2 blend" in ingot("inspect", artifact).stdout


@pytest.mark.parametrize("target", ["tape", "native"])
def test_producers_write_into_a_concat_and_readers_take_its_parts(target, tmp_path):
    model = parse(
        """g (float[n,32,h,w] x) => (float[] y, float[] b, float[] z) {
            a = Conv(x, point) r = Relu(a) low, high = Split<axis=1, num_outputs=2>(r)
            s = Conv<pads=[1,1,1,1]>(high, square) b = Add(s, high) t = Conv(low, half) u = LeakyRelu(t)
            inner = Concat<axis=1>(b, u) all = Concat<axis=1>(r, inner, b, x) y = Conv(all, last)
            d = Conv<group=16>(u, each) z = Concat<axis=1>(d, u) }""",
        point=noise(32, 32, 1, 1),
        square=noise(16, 16, 3, 3),
        half=noise(16, 16, 1, 1),
        each=noise(16, 1, 1, 1),
        last=noise(7, 112, 1, 1),
    )
    samples = [{"x": noise(*shape)} for shape in [(1, 32, 1, 1), (2, 32, 21, 18)]]
    assert_matches(model, samples, tmp_path, target=target)


def test_channels_that_are_shuffled_and_summed_in_groups(tmp_path):
    model = parse(
        """g (float[n,3,h,w] x) => (float[] y, float[] z) {
            a = Conv(x, first) b = Conv(x, second) c = Concat<axis=1>(a, b) m = Mul(c, gain) r = Relu(m)
            tail = Shape<start=2>(x) split = Concat<axis=0>(groups, tail) whole = Shape(r)
            g = Reshape(r, split) t = Transpose<perm=[0,2,1,3,4]>(g) s = Reshape(t, whole) y = Conv<group=6>(s, last)
            e = Exp(g) z = ReduceSum<keepdims=0>(e, one) }""",
        first=noise(10, 3, 1, 1) / 4,
        second=noise(14, 3, 1, 1) / 4,
        gain=noise(24, 1, 1),
        last=noise(24, 4, 3, 3),
        groups=[0, 3, 8],
        one=[1],
    )
    assert_matches(model, [{"x": noise(2, 3, 8, 3)}, {"x": noise(1, 3, 9, 30)}], tmp_path, isas=ISAS)


def test_a_concat_of_two_products_copies_nothing(tmp_path):
    feeds, weights = {"x": noise(9, 20)}, {"v": noise(20, 5), "w": noise(20, 70)}
    text = "g (float[9,20] x) => (float[] y) { a = MatMul(x, v) b = MatMul(x, w) y = Concat<axis=1>(a, b) }"
    artifact = assert_matches(parse(text, **weights), feeds, tmp_path, isas=ISAS)
    assert json.loads(ingot("inspect", artifact, "--json").stdout)["stats"]["kernels"] == {"gemm": 2}


@pytest.mark.parametrize("dilation", [1, 5, 12])
def test_convolution_that_mostly_reads_padding(dilation, tmp_path):
    feeds = {"x": noise(2, 40, 9, 14)}
    model = one_node("Conv", feeds, {"w": noise(20, 40, 3, 3)}, dilations=[dilation] * 2, pads=[dilation + 1] * 4)
    assert_matches(model, feeds, tmp_path, isas=ISAS)


@pytest.mark.parametrize(
    ("heads", "key_heads", "queries", "keys", "depth"), [(2, 2, 1, 1, 3), (6, 2, 50, 77, 20), (1, 1, 25, 16, 80)]
)
def test_attention(heads, key_heads, queries, keys, depth, tmp_path):
    feeds = {
        "q": noise(2, heads, queries, depth),
        "k": noise(2, key_heads, keys, depth, seed=1),
        "v": noise(2, key_heads, keys, depth + 1),
        "mask": noise(2, 1, queries, keys),
    }
    artifact = assert_matches(one_node("Attention", feeds, opset=23), feeds, tmp_path, isas=ISAS, oracle=reference)
    assert "attention" in kernels_of(artifact)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int16, np.float16, np.float32, np.int64])
def test_strided_copies(dtype, tmp_path):
    feeds = {"x": integers(0, 2 if dtype == np.bool_ else 100, 3, 70, 2, 131, dtype=dtype)}
    assert_matches(
        one_node("Transpose", feeds, perm=[3, 0, 2, 1]), feeds, tmp_path, isas=ISAS, tolerance=0, oracle=reference
    )


@pytest.mark.parametrize("cpu", ["generic", "x86-64-v3"])
def test_native_for_an_older_cpu(cpu, tmp_path):
    model = parse(
        "g (float[5,33] x) => (float[5,21] y) { m = MatMul(x, w) t = Tanh(m) y = Softmax(t) }", w=noise(33, 21) / 6
    )
    assert_matches(model, {"x": noise(5, 33)}, tmp_path, "--cpu", cpu, target="native")
