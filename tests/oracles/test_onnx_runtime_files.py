"""What ONNX Runtime's own quantizers and optimizer write, against ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from tests.support import fashion_mnist
from tests.support.graphs import assert_matches, integers, noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import ROOT, compile_model, ingot, run

DEMO = ROOT / "golden/fashion/model.onnx"


def microsoft(op, feeds, weights=None, inputs=None, outputs=1, **attributes):
    return one_node(op, feeds, weights, inputs, outputs, domain="com.microsoft", **attributes)


def assert_runs_as_integers(path, folder):
    ir = ingot("compile", path, "--target", "tape", "-o", folder / "t", "--dump-ir", "fuse").stdout
    products = [line for line in ir.splitlines() if "= conv(" in line or "= matmul(" in line]
    assert products
    assert all(": i32[" in line for line in products)


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
@pytest.mark.parametrize("activations", [quantization.QuantType.QUInt8, quantization.QuantType.QInt8])
def test_statically_quantized_cnn(form, activations, tmp_path):
    images = fashion_mnist.load("t10k")[0][:40, None]
    samples = iter({"image": image} for image in images[8:])
    reader = type("Reader", (), {"get_next": lambda _: next(samples, None)})()
    path = tmp_path / "quantized.onnx"
    quantization.quantize_static(DEMO, path, reader, form, per_channel=True, activation_type=activations)
    assert_runs_as_integers(path, tmp_path)
    model = onnx.load(path)
    step = next(onnx.numpy_helper.to_array(each) for each in model.graph.initializer if each.name == "logits_scale")
    for image in images[:8]:
        # A sum that lands on a tie may round either way, which moves a result by one step.
        difference = run(tmp_path / "t", {"image": image}, tmp_path)[0] - onnx_runtime(model, {"image": image})[0]
        assert np.abs(difference).max() <= 1.001 * step


@pytest.mark.parametrize("weights", [quantization.QuantType.QUInt8, quantization.QuantType.QInt8])
def test_dynamically_quantized(weights, tmp_path):
    model = parse(
        """g (float[5,2,12] x) => (float[?,?,?] y, float[?,?,?,?] z) {
            y = MatMul(x, m) z = LSTM<hidden_size=8, direction="bidirectional">(x, w, r) }""",
        m=noise(12, 20),
        w=noise(2, 32, 12) / 3,
        r=noise(2, 32, 8) / 3,
    )
    quantization.quantize_dynamic(save(model, tmp_path), tmp_path / "q.onnx", weight_type=weights)
    quantized = onnx.load(tmp_path / "q.onnx")
    assert {"MatMulInteger", "DynamicQuantizeLSTM"} <= {node.op_type for node in quantized.graph.node}
    assert_runs_as_integers(tmp_path / "q.onnx", tmp_path)
    assert_matches(quantized, {"x": noise(5, 2, 12)}, tmp_path, tolerance=1e-4)


U8 = {"x": integers(0, 256, 2, 6, 5, 4, dtype=np.uint8)}
IN_OUT = {"xs": np.float32(0.031), "xz": np.uint8(120), "ys": np.float32(0.0173), "yz": np.uint8(90)}
SECOND = {"b": integers(0, 256, 2, 6, 5, 4, dtype=np.uint8)[::-1].copy(), "bs": np.float32(0.011), "bz": np.uint8(3)}
BINARY = ["x", "xs", "xz", "b", "bs", "bz", "ys", "yz"]


@pytest.mark.parametrize(
    ("op", "weights", "inputs", "attributes"),
    [
        ("QLinearAdd", SECOND, BINARY, {}),
        ("QLinearMul", SECOND, BINARY, {}),
        ("QLinearConcat", SECOND, BINARY[6:] + BINARY[:6], {"axis": 1}),
        ("QLinearWhere", SECOND | {"c": noise(2, 6, 5, 4) > 0}, ["c", *BINARY], {}),
        ("QLinearSigmoid", {}, None, {}),
        ("QLinearLeakyRelu", {}, None, {"alpha": 0.3}),
        ("QLinearGlobalAveragePool", {}, None, {"channels_last": 1}),
        ("QLinearAveragePool", {}, None, {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
    ],
)
def test_qlinear(op, weights, inputs, attributes, tmp_path):
    model = microsoft(op, U8, IN_OUT | weights, inputs, **attributes)
    difference = run(save(model, tmp_path), U8, tmp_path)[0].astype(int) - onnx_runtime(model, U8)[0]
    assert np.abs(difference).max() <= 1
    assert (difference != 0).mean() < 0.01


X = {"x": noise(2, 7, 16)}
NORM = {"gamma": noise(16), "beta": noise(16, seed=1), "bias": noise(16, seed=2)}
SKIP = X | {"skip": noise(2, 7, 16, seed=3)}
IMAGE = {"x": noise(1, 3, 6, 6)}
W8 = {
    "w": integers(-64, 64, 16, 12, dtype=np.int8),
    "ws": np.abs(noise(12)),
    "wz": np.zeros(12, np.int8),
    "b": noise(12),
}
QKV = {"w": noise(16, 48) / 4, "b": noise(48)}
MASK = {"mask": np.int32([[1] * 7, [1] * 4 + [0] * 3])}
KV = {"k": noise(2, 5, 16, seed=1), "v": noise(2, 5, 16, seed=2)}
ANGLES = {"cos": np.cos(noise(32, 8)), "sin": np.sin(noise(32, 8))}
EMBEDDINGS = {
    "words": noise(30, 16),
    "places": noise(9, 16),
    "kinds": noise(2, 16),
    "gamma": noise(16),
    "beta": noise(16, seed=1),
}
IDS = {"ids": integers(0, 30, 2, 7, dtype=np.int32), "segments": integers(0, 2, 2, 7, dtype=np.int32)}

CASES = {
    "Gelu": ("Gelu", X),
    "BiasGelu": ("BiasGelu", X, {"b": noise(16)}),
    "FastGelu": ("FastGelu", X, {"b": noise(16)}),
    "QuickGelu": ("QuickGelu", X),
    "SkipLayerNormalization": ("SkipLayerNormalization", SKIP, NORM, None, ["y", "", "", "sum"]),
    "SkipSimplifiedLayerNormalization": (
        "SkipSimplifiedLayerNormalization",
        SKIP,
        {"gamma": noise(16)},
        {"epsilon": 1e-5},
    ),
    "EmbedLayerNormalization": ("EmbedLayerNormalization", IDS | MASK, EMBEDDINGS, [*IDS, *EMBEDDINGS, "mask"], 2),
    "FusedConv": (
        "FusedConv",
        IMAGE,
        {"w": noise(4, 3, 3, 3), "b": noise(4), "z": noise(1, 4, 4, 4)},
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
    ),
    "FusedGemm": (
        "FusedGemm",
        {"x": noise(3, 5)},
        {"w": noise(4, 5), "b": noise(4)},
        {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.2},
    ),
    "FusedMatMul": (
        "FusedMatMul",
        X | {"b": noise(9, 2, 7)},
        {},
        {"alpha": 0.3, "transA": 1, "transB": 1, "transBatchB": 1},
    ),
    "DynamicQuantizeMatMul": ("DynamicQuantizeMatMul", X, W8),
    "MatMulIntegerToFloat": (
        "MatMulIntegerToFloat",
        {"x": integers(0, 256, 3, 16, dtype=np.uint8)},
        W8 | {"xs": np.float32(0.1), "xz": np.uint8(9)},
        ["x", "w", "xs", "ws", "xz", "wz", "b"],
    ),
    "Attention": ("Attention", X | MASK, QKV, ["x", "w", "b", "mask"], {"num_heads": 2}),
    "Attention by lengths": (
        "Attention",
        X | {"mask": np.int32([7, 3])},
        QKV,
        ["x", "w", "b", "mask"],
        {"num_heads": 4},
    ),
    "Attention with a past": (
        "Attention",
        X | {"past": noise(2, 2, 2, 3, 8)},
        QKV,
        ["x", "w", "b", "", "past"],
        2,
        {"num_heads": 2, "unidirectional": 1},
    ),
    "QAttention": (
        "QAttention",
        {"x": integers(0, 256, 2, 7, 16, dtype=np.uint8)} | MASK,
        {
            "w": integers(-64, 64, 16, 48, dtype=np.int8),
            "b": noise(48),
            "xs": np.float32(0.01),
            "ws": np.float32(0.01),
            "xz": np.uint8(128),
        },
        ["x", "w", "b", "xs", "ws", "mask", "xz"],
        {"num_heads": 2},
    ),
    "MultiHeadAttention": (
        "MultiHeadAttention",
        X | KV | {"b": noise(48), "mask": MASK["mask"][:, :5], "bias": noise(1, 2, 7, 5)},
        {},
        {"num_heads": 2},
    ),
    "MultiHeadAttention with a past": (
        "MultiHeadAttention",
        {"q": noise(2, 5, 16)} | KV | {"pk": noise(2, 2, 3, 8), "pv": noise(2, 2, 3, 8, seed=1)},
        {},
        ["q", "k", "v", "", "", "", "pk", "pv"],
        3,
        {"num_heads": 2, "unidirectional": 1},
    ),
    "RotaryEmbedding": (
        "RotaryEmbedding",
        {"x": noise(2, 7, 32), "at": integers(0, 32, 2, 7)},
        ANGLES,
        {"interleaved": 1},
    ),
    "RotaryEmbedding from an offset": ("RotaryEmbedding", {"x": noise(2, 3, 7, 16), "at": np.int64([4])}, ANGLES),
    "GatherBlockQuantized": (
        "GatherBlockQuantized",
        {"at": np.int64([[3, 0]])},
        {"table": integers(0, 256, 5, 16, dtype=np.uint8), "scales": noise(5, 2)},
        ["table", "at", "scales"],
        {"block_size": 16},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_operator(case, tmp_path):
    arguments = list(CASES[case])
    attributes = arguments.pop() if len(arguments) > 3 and isinstance(arguments[-1], dict) else {}
    assert_matches(microsoft(*arguments, **attributes), arguments[1], tmp_path)


@pytest.mark.parametrize(("bits", "zero_points"), [(4, False), (4, True), (8, True)])
def test_matmul_n_bits(bits, zero_points, tmp_path):
    depth, columns, block, blocks = 80, 6, 32, 3
    weights = {
        "w": integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8),
        "scales": noise(columns * blocks),
    }
    if zero_points:
        weights["zeros"] = integers(0, 256, columns * -(-blocks * bits // 8), dtype=np.uint8)
    feeds = {"x": noise(2, 3, depth)}
    assert_matches(
        microsoft("MatMulNBits", feeds, weights, K=depth, N=columns, bits=bits, block_size=block), feeds, tmp_path
    )


@pytest.mark.parametrize(
    ("new", "lengths", "attributes"),
    [
        (5, [5, 5], {}),
        (1, [7, 4], {"do_rotary": 1}),
        (3, [9], {"local_window_size": 4}),
        (1, [7], {"softcap": 2.0, "scale": 0.5}),
    ],
)
def test_group_query_attention(new, lengths, attributes, tmp_path):
    batch, past = len(lengths), max(lengths) - new
    feeds = {
        "q": noise(batch, new, 64),
        "k": noise(batch, new, 32),
        "v": noise(batch, new, 32, seed=1),
        "pk": noise(batch, 2, past, 16),
        "pv": noise(batch, 2, past, 16, seed=1),
        "last": np.int32(lengths) - 1,
        "total": np.array(max(lengths), np.int32),
    }
    weights = ANGLES if "do_rotary" in attributes else {}
    model = microsoft("GroupQueryAttention", feeds, weights, outputs=3, num_heads=4, kv_num_heads=2, **attributes)
    assert_matches(model, feeds, tmp_path)


def test_attribute_that_is_not_understood_is_refused(tmp_path):
    path = save(microsoft("Gelu", X, future_mode=1), tmp_path)
    result = ingot("compile", path, "--target", "tape", "-o", tmp_path / "t", check=False)
    assert result.returncode == 3
    assert "future_mode" in result.stderr


def test_transformer_layer_becomes_few_kernels(tmp_path):
    tape = compile_model(ROOT / "golden/encoder/model.onnx", "tape", tmp_path / "t", "--dim=seq=1..32")
    kernels = json.loads(ingot("inspect", tape, "--json").stdout)["stats"]["kernels"]
    assert {name: kernels.get(name) for name in ("gemm", "attention", "normalize", "softmax", "reduce")} == {
        "gemm": 4,
        "attention": 1,
        "normalize": 2,
        "softmax": None,
        "reduce": None,
    }
