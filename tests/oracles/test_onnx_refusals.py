"""What the ONNX importer does not know, or cannot get right, it refuses."""

import numpy as np
import pytest

from tests.support.graphs import assert_close, noise, one_node, parse, save
from tests.support.ingot_cli import ingot, run


def refusal(model, folder):
    result = ingot("compile", save(model, folder), "--target", "tape", "-o", folder / "m.tape", check=False)
    return result.returncode, result.stderr


@pytest.mark.parametrize("opset", [28, 29])
def test_an_unchanged_operator_is_read_in_a_later_opset(opset, tmp_path):
    feeds = {"x": noise(2, 3)}
    model = save(one_node("Relu", feeds, opset=opset), tmp_path)
    ingot("compile", model, "--target", "tape", "-o", tmp_path / "m.tape", "--strict")
    assert_close(run(tmp_path / "m.tape", feeds, tmp_path), [feeds["x"].clip(0)])


@pytest.mark.parametrize(("op", "opset"), [("Mod", 28), ("Gemm", 29), ("Add", 30)])
def test_an_operator_that_may_have_changed_is_refused(op, opset, tmp_path):
    status, message = refusal(one_node(op, {"a": noise(3, 3), "b": noise(3, 3)}, opset=opset), tmp_path)
    assert (status, f"{op} of opset {opset}" in message) == (3, True)


def test_a_function_has_an_opset_of_its_own(tmp_path):
    text = """g (float[2] x) => (y) { y = local.f(x) }
        <domain: "local", opset_import: ["": 28]> f (a) => (b) { b = Mod(a, a) }"""
    assert refusal(parse(text), tmp_path)[0] == 3


def test_each_call_of_a_function_draws_other_noise(tmp_path):
    text = """g (float[999] x) => (y, z) { y = local.f(x) z = local.f(x) }
        <domain: "local", opset_import: ["": 18]> f (a) => (b) { b = RandomNormalLike(a) }"""
    y, z = run(save(parse(text), tmp_path), {"x": noise(999)}, tmp_path)
    assert abs(np.corrcoef(y, z)[0, 1]) < 0.2


def test_noise_that_would_repeat_in_a_loop_is_refused(tmp_path):
    text = """g (float[3,2] x) => (y) {
        y = Scan<num_scan_inputs=1, body=b (float[2] row) => (float[2] r) { r = RandomNormalLike(row) }>(x) }"""
    status, message = refusal(parse(text), tmp_path)
    assert (status, "same noise in every turn" in message) == (3, True)


def test_celu_cannot_divide_by_zero(tmp_path):
    assert refusal(one_node("Celu", {"x": noise(3)}, alpha=0.0), tmp_path)[0] == 2


def test_new_weights_under_other_names_are_refused(tmp_path):
    model = parse(
        "g (float[1,4] x) => (y) { m = MatMul(x, MatMul_12) y = Add(m, bias) }", MatMul_12=noise(4, 3), bias=noise(3)
    )
    command = [
        "compile",
        save(model, tmp_path),
        "--target",
        "tape",
        "-o",
        tmp_path / "m.tape",
        "--weights",
        tmp_path / "w.npz",
    ]
    np.savez(tmp_path / "w.npz", bias=noise(3, seed=1), weight=noise(3, 4))
    result = ingot(*command, check=False)
    assert (result.returncode, "would keep its old MatMul_12" in result.stderr) == (2, True)
    np.savez(tmp_path / "w.npz", bias=noise(3, seed=1), other_head=noise(5, 4))
    assert "unused-weights" in ingot(*command).stderr
