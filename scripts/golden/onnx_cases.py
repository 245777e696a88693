"""Writes the golden cases' models and data, with ONNX Runtime's outputs as the expected ones.

The demo model itself comes from scripts/train/demo.py, and each expected.ir from `ingot check golden --update`.
"""

from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime

from tests.support import fashion_mnist
from tests.support.ingot_cli import ROOT, Array, write_data_set

RANDOM = np.random.default_rng(0)


def noise(*shape: int) -> Array:
    return np.asarray(RANDOM.standard_normal(shape) / shape[0] ** 0.5, np.float32)


def layer_norm(x: str, y: str) -> str:
    return f"""{y}_mean = ReduceMean<axes=[-1]>({x}) {y}_d = Sub({x}, {y}_mean) {y}_square = Pow({y}_d, two)
        {y}_variance = ReduceMean<axes=[-1]>({y}_square) {y}_sum = Add({y}_variance, epsilon) {y}_root = Sqrt({y}_sum)
        {y}_unit = Div({y}_d, {y}_root) {y}_scaled = Mul({y}_unit, gamma) {y} = Add({y}_scaled, beta)"""


def heads(name: str, perm: list[int]) -> str:
    return f"""{name}_product = MatMul(x, w{name}) {name}_sum = Add(bias, {name}_product)
        {name}_split = Reshape({name}_sum, split) {name} = Transpose<perm={perm}>({name}_split)"""


def encoder() -> tuple[str, dict[str, Array]]:
    """One layer of a BERT, with the nodes that PyTorch's exporter writes before opset 17."""
    text = f"""encoder (int64[1,seq] ids, float[1,seq] mask) => (float[1,seq,16] hidden) {{
        x = Gather(table, ids) {heads("q", [0, 2, 1, 3])} {heads("k", [0, 2, 3, 1])} {heads("v", [0, 2, 1, 3])}
        wide_mask = Unsqueeze<axes=[1,2]>(mask) hidden_keys = Sub(one, wide_mask) penalty = Mul(hidden_keys, far)
        products = MatMul(q, k) scores = Div(products, two) masked = Add(scores, penalty)
        weights = Softmax<axis=3>(masked) mixed = MatMul(weights, v) side_by_side = Transpose<perm=[0,2,1,3]>(mixed)
        shape = Shape(x) merged = Reshape(side_by_side, shape) projected = MatMul(merged, wo) sum = Add(projected, x)
        {layer_norm("sum", "middle")}
        up = MatMul(middle, w1) scaled = Div(up, root_two) curve = Erf(scaled) gate = Add(curve, one)
        gated = Mul(up, gate) gelu = Mul(gated, half) down = MatMul(gelu, w2) total = Add(down, middle)
        {layer_norm("total", "hidden")} }}"""
    numbers = {"one": 1, "two": 2, "half": 0.5, "root_two": 2**0.5, "far": -10000, "epsilon": 1e-5}
    weights: dict[str, Array] = {name: np.array(value, np.float32) for name, value in numbers.items()}
    weights |= {f"w{name}": noise(16, 16) for name in "qkvo"} | {
        name: noise(16) + 1 for name in ("bias", "gamma", "beta")
    }
    weights |= {"table": noise(50, 16) * 7, "w1": noise(16, 40), "w2": noise(40, 16), "split": np.array([0, 0, 4, 4])}
    return text, weights


def control_flow() -> tuple[str, dict[str, Array]]:
    """Halves the positive elements, however many they are, until their sum is small."""
    text = """control_flow (float[n] x) => (float[?] kept, float[?] sums) {
        positive = Greater(x, zero) start = Compress(x, positive)
        kept, sums = Loop(most, yes, start) <body = step (int64 i, bool c, float[?] v)
            => (bool go, float[?] next, float sum) {
            sum = ReduceSum<keepdims=0>(v) go = Greater(sum, half)
            next = If(go) <then_branch = halve () => (float[?] a) { a = Mul(v, half) },
                           else_branch = keep () => (float[?] b) { b = Identity(v) }> }> }"""
    return text, {
        "zero": np.array(0, np.float32),
        "half": np.array(0.5, np.float32),
        "most": np.array(20),
        "yes": np.array(True),
    }


def write_model(name: str, text: str, weights: dict[str, Array]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["": 12]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, key) for key, array in weights.items())
    (ROOT / "golden" / name).mkdir(exist_ok=True)
    onnx.save(model, ROOT / "golden" / name / "model.onnx")


def write_data(name: str, samples: Sequence[Sequence[Array]]) -> None:
    session = onnxruntime.InferenceSession(ROOT / "golden" / name / "model.onnx")
    for index, inputs in enumerate(samples):
        feeds = {value.name: array for value, array in zip(session.get_inputs(), inputs, strict=True)}
        write_data_set(inputs, session.run(None, feeds), ROOT / "golden" / name, index)


def main() -> None:
    write_data("fashion", [[image[None]] for image in fashion_mnist.load("t10k")[0][:2]])
    write_model("encoder", *encoder())
    write_data(
        "encoder", [[RANDOM.integers(0, 50, (1, n)), (np.arange(n)[None] < n - 2).astype(np.float32)] for n in (9, 30)]
    )
    write_model("control_flow", *control_flow())
    write_data("control_flow", [[noise(25) * 9]])


if __name__ == "__main__":
    main()
