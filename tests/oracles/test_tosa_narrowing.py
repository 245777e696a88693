"""i64 and f64 in 32 bits, and f32 in f16: right, or refused with the cause."""

import numpy as np
import onnx
import pytest

from tests.support.graphs import assert_close, noise, onnx_runtime, parse, save
from tests.support.ingot_cli import compile_model, ingot, run
from tests.support.tosa_models import decibels
from tests.support.tosa_reference import Reference

CONSTANTS = {
    "one": np.int64(1),
    "zero": np.int64(0),
    "ten": np.int64(10),
    "first": np.array([0]),
    "table": noise(40, 3),
    "tenth": np.float64(0.1),
    "start": np.float64(1_700_000_000),
}


def model_of(inputs, body, **constants):
    model = parse(f"g ({inputs}) => (y) {{ {body} }}", **constants)
    read = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in CONSTANTS.items() if k in read
    )
    for node in model.graph.node:
        node.name = f"{node.op_type}_{node.output[0]}"
    return model


@pytest.mark.parametrize(
    ("inputs", "body", "node", "flag"),
    [
        ("int64[2] x", "y = Mul(x, x)", "Mul_y", "i64"),
        ("int32[2] x", "w = Cast<to=7>(x) s = Mul(w, w) y = Div(s, ten)", "Mul_s", "i64"),
        ("float[2] x", "e = Exp(x) y = Cast<to=7>(e)", "Cast_y", "i64"),
        ("double[2] x", "y = Sub(x, start)", "Sub_y", "f64"),
        ("double[2] x", "y = Abs(x)", "Abs_y", "f64"),
        ("double[2] x", "y = Less(x, start)", "Less_y", "f64"),
        ("int64[2] x", "d = Cast<to=11>(x) s = Sub(d, start) y = Cast<to=1>(s)", "Sub_s", "f64"),
        ("float[2] x", "d = Cast<to=11>(x) a = Add(d, start) s = Sub(a, start) y = Cast<to=1>(s)", "Sub_s", "f64"),
    ],
)
def test_narrowing_that_may_change_results_must_be_asked_for(inputs, body, node, flag, tmp_path):
    command = ["compile", save(model_of(inputs, body), tmp_path), "--target", "tosa-fp", "-o", tmp_path / "m.tosa"]
    result = ingot(*command, check=False)
    assert (result.returncode, node in result.stderr, f"--narrow {flag}" in result.stderr) == (3, True, True)
    assert not (tmp_path / "m.tosa").exists()
    ingot(*command, "--narrow", flag)


@pytest.mark.parametrize(
    ("x", "body"),
    [
        (np.array([2, 5]), "s = Mul(x, x) i = Add(s, ten) y = Gather(table, i)"),
        (np.array([2**31 - 1, -(2**31)]), "e = Equal(x, zero) m = Cast<to=7>(e) y = CumSum(m, zero)"),
        (np.array([70_000, -3]), "c = Clip(x, zero, ten) y = Mul(c, c)"),
        (np.array([1e18, -3.7], np.float32), "i = Cast<to=7>(x) y = Clip(i, zero, ten)"),
        (np.array([1_700_000_040.5, 1 / 3]), "m = Mul(x, tenth) f = Cast<to=1>(m) y = Sqrt(f)"),
        (np.array([1.5, 1 / 3], np.float32), "n = Neg(x) y = Cast<to=11>(n)"),
    ],
)
def test_harmless_narrowing_needs_no_flag(x, body, tmp_path):
    model = model_of({"int64": "int64", "float32": "float", "float64": "double"}[x.dtype.name] + "[2] x", body)
    file = compile_model(save(model, tmp_path), "tosa-fp", tmp_path / "m.tosa")
    for found in (Reference(file).run({"x": x}), run(file, {"x": x}, tmp_path)):
        assert_close(found, onnx_runtime(model, {"x": x}), 1e-6)


@pytest.mark.parametrize("target", ["tosa-fp", "tosa-bi"])
def test_a_sum_of_i64_limits_its_input(target, tmp_path):
    file = compile_model(save(model_of("int64[8] x", "y = ReduceSum(x, first)"), tmp_path), target, tmp_path / "m.tosa")
    most = 2**28 - 1
    assert Reference(file).contract["inputs"][0]["valid_range"] == [-most, most]
    assert run(file, {"x": np.full(8, most)}, tmp_path)[0] == 8 * most
    with pytest.raises(RuntimeError, match=r"input x.*do not fit -268435455"):
        run(file, {"x": np.full(8, most + 1)}, tmp_path)


def test_an_input_that_would_become_infinite_is_refused(tmp_path):
    model = save(model_of("float[2] x", "y = Relu(x)"), tmp_path)
    file = compile_model(model, "tosa-fp", tmp_path / "m.tosa", "--precision", "f16")
    assert run(file, {"x": np.array([np.inf, 65504], np.float32)}, tmp_path)[0].tolist() == [np.inf, 65504]
    with pytest.raises(RuntimeError, match=r"input x.*f16.*do not fit"):
        run(file, {"x": np.array([1, 1e5], np.float32)}, tmp_path)


NORM = """s = ReduceSum(x, last) m = Mul(s, share) c = Sub(x, m) q = Mul(x, x) t = ReduceSum(q, last) p = Mul(t, share)
    mm = Mul(m, m) v = Sub(p, mm) d = Sqrt(v) y = Div(c, d)"""


@pytest.mark.parametrize(
    ("body", "x", "b"),
    [
        (NORM, noise(1, 512) + 18, None),
        ("q = Mul(x, x) m = ReduceMean(q, last) y = Sqrt(m)", noise(1, 512) * 300, None),
        ("a = Add(x, tiny) y = Log(a)", np.array([[0, 1, 2]], np.float32), None),
        ("a = Abs(x) c = Max(a, tiny) y = Div(x, c)", np.array([[0, 1, -2]], np.float32), None),
        ("e = Exp(x) s = ReduceSum(e, last) y = Div(e, s)", noise(1, 9) + 20, None),
        ("t = Tanh(x) a = Add(t, b) y = Softmax(a)", noise(1, 3), np.array([[-300, -301, -302.5]], np.float32)),
        ("t = Tanh(x) a = Add(t, b) y = Softmax(a)", noise(1, 3), np.array([[0, -3e38, 0]], np.float32)),
    ],
)
def test_f16_keeps_f32_where_it_would_overflow_or_vanish(body, x, b, tmp_path):
    feeds = {"x": x} if b is None else {"x": x, "b": b}
    inputs = ", ".join(f"float{list(x.shape)} {name}" for name in feeds)
    model = model_of(inputs, body, last=[1], share=np.float32(1 / 512), tiny=np.float32(1e-10))
    file = compile_model(save(model, tmp_path), "tosa-fp", tmp_path / "m.tosa", "--precision", "f16")
    for [found] in (Reference(file).run(feeds), run(file, feeds, tmp_path)):
        assert decibels(found, onnx_runtime(model, feeds)[0]) > 40


def test_f16_is_compared_with_float(tmp_path):
    model = save(
        model_of("float[1,8] x", "m = MatMul(x, w) y = Mul(m, small)", w=noise(8, 8) * 1e3, small=noise(8)), tmp_path
    )
    command = ["compile", model, "--target", "tosa-fp", "--precision", "f16", "-o", tmp_path / "m.tosa"]
    np.save(tmp_path / "large.npy", noise(9, 8) * 100)
    result = ingot(*command, "--calibrate", tmp_path / "large.npy", check=False)
    assert (result.returncode, "overflows f16" in result.stderr, "MatMul_m" in result.stderr) == (1, True, True)
    assert not (tmp_path / "m.tosa").exists()

    np.save(tmp_path / "usual.npy", noise(9, 8))
    ingot(*command, "--calibrate", tmp_path / "usual.npy")
    assert Reference(tmp_path / "m.tosa").contract["outputs"][0]["snr_db"] > 55
    with pytest.raises(RuntimeError, match="overflows f16"):
        run(tmp_path / "m.tosa", {"x": noise(1, 8) * 100}, tmp_path)


def test_an_overflow_of_f16_stops_the_run(tmp_path):
    model = save(model_of("float[2] x", "y = Mul(x, factor)", factor=np.float32(1000)), tmp_path)
    file = compile_model(model, "tosa-fp", tmp_path / "m.tosa", "--precision", "f16")
    with pytest.raises(RuntimeError, match=r"Mul_y.*overflows f16"):
        run(file, {"x": np.array([1, 100], np.float32)}, tmp_path)


def test_f16_without_samples_is_tried_on_made_up_ones(tmp_path):
    model = save(model_of("float[1,8] x", "a = Add(x, big) t = Relu(a) y = Sub(t, big)", big=np.float32(3e4)), tmp_path)
    result = ingot(
        "compile", model, "--target", "tosa-fp", "--precision", "f16", "-o", tmp_path / "m.tosa", check=False
    )
    assert (result.returncode, "made-up" in result.stderr, "Sub_y" in result.stderr) == (1, True, True)
