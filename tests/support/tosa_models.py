"""Small ONNX models for the TOSA tests, in ONNX's text syntax. Each stands for one kind of lowering."""

import json
import re
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnx.parser


@dataclass
class Case:
    """`w<4,3>` in the body is a random weight of that shape, and `p<4>` a positive one."""

    inputs: str
    body: str
    constants: dict = field(default_factory=dict)
    outputs: str = "y"
    # Integer inputs are drawn from 0 up to this.
    highest: int = 2

    def model(self):
        random, constants = np.random.default_rng(1), dict(self.constants)

        def weight(match):
            shape = [int(size) for size in match[2].split(",")]
            fan_in = shape[0] if len(shape) == 2 else np.prod(shape[1:]) if len(shape) > 2 else 4
            values = random.uniform(0.5, 1.5, shape) if match[1] == "p" else random.normal(0, fan_in**-0.5, shape)
            name = f"weight{len(constants)}"
            constants[name] = values.astype(np.float32)
            return name

        body = re.sub(r"\b([wp])<([\d,]+)>", weight, self.body).replace(";", "\n")
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": 23]> case ({self.inputs}) => () {{ {body} }}'
        )
        for name, value in constants.items():
            array = np.asarray(value, np.float32 if isinstance(value, float) else None)
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        for node in model.graph.node:
            node.name = f"{node.op_type}_{node.output[0]}"
        types = {
            value.name: value
            for value in [*onnx.shape_inference.infer_shapes(model).graph.value_info, *model.graph.input]
        }
        model.graph.output.extend(types[name] for name in self.outputs.split())
        return model

    def samples(self, count, seed=0):
        random, arrays = np.random.default_rng(seed), {}
        for value in self.model().graph.input:
            shape = [count, *(dim.dim_value for dim in value.type.tensor_type.shape.dim)]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            high = 2 if "mask" in value.name else self.highest
            drawn = random.uniform(-2, 2, shape) if dtype.kind == "f" else random.integers(0, high, shape)
            if "mask" in value.name:
                drawn[..., 0] = 1
            arrays[value.name] = drawn.astype(dtype)
        return arrays


IMAGE = "float[1,4,12,11] x"
TOKENS = "float[2,9,32] x"
HEADS = "float[1,4,9,8] q, float[1,2,9,8] k, float[1,2,9,8] v"
RANK_8 = "float[2,3,2,3,2,3,2,2] x"

CNN = Case(
    "float[1,3,16,16] x",
    "c = Sub(x, w<1,3,1,1>); a = Conv<pads=[1,1,1,1], strides=[2,2]>(c, w<8,3,3,3>, w<8>); r = Relu(a);"
    "b = Conv<pads=[1,1,1,1]>(r, w<8,8,3,3>, w<8>); s = Add(b, r); t = Clip(s, zero, six);"
    "m = MaxPool<kernel_shape=[2,2], strides=[2,2]>(t); f = Flatten(m); y = Gemm(f, w<128,10>, w<10>)",
    {"zero": 0.0, "six": 6.0},
)

ENCODER = Case(
    "int64[1,12] ids, int64[1,12] mask",
    "e = Gather(p<50,32>, ids); x = LayerNormalization(e, p<32>, w<32>);"
    "q0 = MatMul(x, w<32,32>); q1 = Reshape(q0, heads); q = Transpose<perm=[0,2,1,3]>(q1);"
    "k0 = MatMul(x, w<32,32>); k1 = Reshape(k0, heads); k = Transpose<perm=[0,2,3,1]>(k1);"
    "v0 = MatMul(x, w<32,32>); v1 = Reshape(v0, heads); v = Transpose<perm=[0,2,1,3]>(v1);"
    "m0 = Unsqueeze(mask, axes); m1 = Cast<to=1>(m0); m2 = Sub(one, m1); m = Mul(m2, lowest);"
    "s0 = MatMul(q, k); s1 = Div(s0, three); s = Add(s1, m); p = Softmax(s); o0 = MatMul(p, v);"
    "o1 = Transpose<perm=[0,2,1,3]>(o0); o = Reshape(o1, width); r = Add(o, x);"
    "n = LayerNormalization(r, p<32>, w<32>); h = MatMul(n, w<32,64>); g = Gelu(h); f = MatMul(g, w<64,32>);"
    "y = Add(f, n)",
    {"heads": [1, 12, 4, 8], "width": [1, 12, 32], "axes": [1, 2], "one": 1.0, "three": 3.0, "lowest": -3.4e38},
    highest=50,
)

CASES = {
    "cnn": CNN,
    "residual": Case(CNN.inputs, CNN.body.replace("Sub(x, w<1,3,1,1>)", "Conv(x, w<3,3,1,1>)"), CNN.constants),
    "encoder": ENCODER,
    "conv-uneven-stride": Case(IMAGE, "y = Conv<strides=[5,4], pads=[0,1,0,0]>(x, w<6,4,3,2>, w<6>)"),
    "conv-grouped": Case(IMAGE, "c = Conv<group=2, pads=[1,1,1,1]>(x, w<6,2,3,3>, w<6>); y = Relu(c)"),
    "conv-many-groups": Case("float[1,132,3,3] x", "y = Conv<group=66>(x, w<66,2,2,2>, w<66>)"),
    "conv-depthwise-dilated": Case(IMAGE, "y = Conv<group=4, dilations=[2,3], pads=[2,2,2,2]>(x, w<8,1,3,3>)"),
    "conv-1d": Case("float[2,4,20] x", "y = Conv<strides=[2]>(x, w<5,4,3>, w<5>)"),
    "conv-3d": Case("float[1,3,5,6,6] x", "y = Conv<pads=[1,1,1,1,1,1]>(x, w<4,3,3,3,3>, w<4>)"),
    "conv-transposed": Case(IMAGE, "y = ConvTranspose<strides=[2,2], pads=[1,1,0,0]>(x, w<4,3,3,3>, w<3>)"),
    "conv-computed-weights": Case(IMAGE + ", float[3,4,2,2] k, float[3] b", "y = Conv(x, k, b)"),
    "max-pool-ceil": Case(IMAGE, "y = MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(x)"),
    "max-pool-dilated": Case(IMAGE, "y = MaxPool<kernel_shape=[2,3], dilations=[2,2], pads=[1,1,1,1]>(x)"),
    "max-pool-3d": Case("float[1,2,6,6,6] x", "y = MaxPool<kernel_shape=[2,2,2], strides=[2,2,2]>(x)"),
    "average-pool": Case(IMAGE, "y = AveragePool<kernel_shape=[2,3], strides=[2,2], pads=[1,1,1,1]>(x)"),
    "average-pool-with-pads": Case(
        IMAGE, "y = AveragePool<kernel_shape=[2,2], pads=[1,1,1,1], count_include_pad=1>(x)"
    ),
    "average-pool-dilated": Case(IMAGE, "y = AveragePool<kernel_shape=[2,2], dilations=[2,2], pads=[1,1,1,1]>(x)"),
    "squeeze-excite": Case(
        IMAGE, "g = GlobalAveragePool(x); c = Conv(g, w<4,4,1,1>); s = HardSigmoid(c); y = Mul(x, s)"
    ),
    "resize-nearest": Case(IMAGE, "y = Resize(x, , s)", {"s": np.float32([1, 1, 2, 3])}),
    "resize-linear": Case(IMAGE, 'y = Resize<mode="linear">(x, , , s)', {"s": [1, 4, 29, 17]}),
    "pad": Case(IMAGE, "y = Pad(x, pads, fill)", {"pads": [0, 0, 1, 2, 0, 1, 0, 1], "fill": 2.5}),
    "pad-reflect": Case(IMAGE, 'y = Pad<mode="reflect">(x, pads)', {"pads": [0, 0, 2, 2, 0, 0, 2, 2]}),
    "slice-steps": Case(IMAGE, "y = Slice(x, a, b, c, d)", {"a": [11, 1], "b": [0, 11], "c": [2, 3], "d": [-3, 4]}),
    "reductions": Case(
        IMAGE,
        "y = ReduceMean(x, a); z = ReduceMax(x, a); u = ReduceSum(x, a); v = ReduceL2(x, a)",
        {"a": [1, 3]},
        "y z u v",
    ),
    "activations": Case(
        IMAGE,
        "c = Conv(x, w<4,4,1,1>); y = HardSwish(c); z = Mish(c); u = LeakyRelu(c); v = Tanh(c); t = Softsign(c)",
        outputs="y z u v t",
    ),
    "table-between-convs": Case(
        IMAGE, "c = Conv(x, w<8,4,1,1>); s = Sigmoid(c); h = Mul(c, s); y = Conv(h, w<4,8,1,1>)"
    ),
    "prelu": Case(IMAGE, "y = PRelu(x, w<4,1,1>)"),
    "arithmetic": Case(
        "float[3,1,5] a, float[4,5] b",
        "m = Mul(a, b); s = Sub(m, a); t = Max(s, b); c = Less(w<5>, p<5>); y = Where(c, t, a)",
    ),
    "quotient": Case("float[4,5] a, float[4,5] b", "d = Sub(b, three); y = Div(a, d)", {"three": 3.0}),
    "softmax": Case(TOKENS, "y = Softmax<axis=1>(x); z = LogSoftmax(x)", outputs="y z"),
    "softmax-of-large-factor": Case(
        TOKENS, "t = Tanh(x); s = Mul(t, p<32>); u = Div(s, big); v = Mul(u, big); y = Softmax(v)", {"big": 1e5}
    ),
    "layer-norm": Case(TOKENS, "y = LayerNormalization(x, w<32>, w<32>)"),
    "layer-norm-quiet": Case(TOKENS, "q = Mul(x, tiny); y = LayerNormalization(q, p<32>)", {"tiny": 2e-3}),
    "rms-norm": Case(TOKENS, "y = RMSNormalization(x, p<32>)"),
    "instance-norm": Case(IMAGE, "y = InstanceNormalization(x, p<4>, w<4>)"),
    "attention-causal": Case(HEADS, "y = Attention<is_causal=1>(q, k, v)"),
    "attention-masked": Case(HEADS + ", bool[9,9] mask", "y = Attention(q, k, v, mask)"),
    "attention-biased": Case(HEADS + ", float[9,9] bias", "y = Attention(q, k, v, bias)"),
    "gelu-far-out": Case(TOKENS, "m = Mul(x, far); y = Gelu(m)", {"far": np.float32([1] * 31 + [40])}),
    "matmul-broadcast": Case("float[2,1,3,8] a, float[4,8,5] b", "y = MatMul(a, b)"),
    "gather": Case(
        "float[3,7,4] x, int64[2,5] i", "j = Sub(i, three); y = Gather<axis=1>(x, j)", {"three": 3}, highest=9
    ),
    "cumsum": Case(TOKENS, "y = CumSum(x, axis)", {"axis": 1}),
    "lstm": Case("float[4,1,6] x", "y = LSTM<hidden_size=5>(x, w<1,20,6>, w<1,20,5>)"),
    "rank-8": Case(RANK_8, "t = Transpose<perm=[7,5,3,1,6,4,2,0]>(x); s = Add(t, w<2,1>); y = Concat<axis=3>(s, t)"),
    "long-concat": Case("float[2,3] a, float[2,1] b", f"y = Concat<axis=1>({', '.join(['a', 'b'] * 70)})"),
    "repeated-outputs": Case("float[2,3] x", "y = Relu(x); z = Identity(y); u = Identity(x)", outputs="y z u"),
    "bytes": Case(
        "uint8[1,3,4,4] x", "f = Cast<to=1>(x); y = Conv(f, w<2,3,1,1>); z = Add(x, x)", outputs="y z", highest=256
    ),
    "argmax": Case(
        "int32[4,9] i",
        "x = Cast<to=1>(i); y = ArgMax<axis=1>(x); z = ArgMin<axis=0, keepdims=0>(x)",
        outputs="y z",
        highest=20,
    ),
}


def save(case, folder):
    """Returns the paths of the model and of its calibration samples."""
    onnx.save(case.model(), folder / "model.onnx")
    np.savez(folder / "samples.npz", **case.samples(64))
    return folder / "model.onnx", folder / "samples.npz"


def first(case):
    """An input that calibration has not seen."""
    return {name: array[0] for name, array in case.samples(1, seed=1).items()}


def decibels(found, expected):
    noise = np.sum((found.astype(np.float64) - expected) ** 2)
    return 10 * np.log10(np.sum(expected.astype(np.float64) ** 2) / noise) if noise else np.inf


def operators(file):
    return json.loads(file.with_name(file.name + ".json").read_text())["stats"]["kernels"]
