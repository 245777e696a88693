"""Input past a stated limit is refused quickly, and input that is merely extreme takes no long time."""

import numpy as np
import pytest

from tests.support.graphs import assert_matches, noise, one_node, parse, save
from tests.support.ingot_cli import IS_SANITIZED, run
from tests.support.limited import limited
from tests.support.long_graphs import many_nodes


def nested_functions(depth, calls):
    body = "y = local.f{}(x)" if calls == 1 else "t = local.f{0}(x) y = local.f{0}(t)"
    bodies = [body.format(level + 1) for level in range(depth)] + ["y = Identity(x)"]
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = "".join(f"{header} f{level} (x) => (y) {{ {each} }}\n" for level, each in enumerate(bodies))
    return parse("g (float[2] x) => (float[2] y) { y = local.f0(x) }\n" + functions)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (one_node("Relu", {"x": np.zeros([1] * 17, np.float32)}), "16"),
        (nested_functions(70, 1), "64 deep"),
        (nested_functions(30_000, 1), "64 deep"),
        (nested_functions(40, 2), "1000000 nodes"),
        (one_node("ConstantOfShape", {}, {"shape": np.array([1 << 30, 1 << 30])}), "limit"),
        (
            one_node("MaxPool", {"x": np.zeros((1, 1, 2, 2), np.float32)}, kernel_shape=[1, 1], strides=[1, 1 << 40]),
            "limit",
        ),
    ],
    ids=["rank", "nesting", "long-chain", "nodes", "elements", "stride"],
)
def test_past_a_limit(model, cause, tmp_path):
    result = limited("compile", save(model, tmp_path), "--target", "tape", "-o", tmp_path / "out")
    assert result.returncode in (2, 3)
    assert cause in result.stderr


def test_folding_does_not_spell_out_a_large_constant(tmp_path):
    text = "g (float[1] x) => (float[1, 1] y) { a = Add(row, column) b = Mul(a, x) y = ReduceMax(b) }"
    model = parse(text, row=np.ones((1, 50_000), np.float32), column=np.ones((50_000, 1), np.float32))
    assert limited("compile", save(model, tmp_path), "--target", "tape", "-o", tmp_path / "out").returncode == 0
    assert (tmp_path / "out").stat().st_size < 1_000_000


def test_running_out_of_memory_is_an_error(tmp_path):
    if IS_SANITIZED:
        pytest.skip("the sanitizers cannot run under a limit")
    result = limited("compile", many_nodes(tmp_path, 100_000), "--target", "tape", "-o", tmp_path / "out", to=200 << 20)
    assert (result.returncode, "not enough memory" in result.stderr) == (2, True)


def test_attention_with_an_empty_result(tmp_path):
    feeds = {name: np.ones((1, 2, 3, depth), np.float32) for name, depth in (("q", 4), ("k", 4), ("v", 0))}
    model = save(one_node("Attention", feeds, opset=23), tmp_path)
    assert run(model, feeds, tmp_path)[0].shape == (1, 2, 3, 0)


@pytest.mark.parametrize("size", [11, 60_001])
def test_a_window_far_wider_than_its_axis(size, tmp_path):
    feeds = {"x": noise(1, 4, 2, 2)}
    total = np.square(feeds["x"]).sum(1, keepdims=True)
    model = one_node("LRN", feeds, size=size, alpha=float(size))
    assert_matches(model, feeds, tmp_path, oracle=lambda *_: [feeds["x"] / (1 + total) ** 0.75])


def test_an_empty_tensor_with_huge_sides(tmp_path):
    text = "g (float[1] x) => (float[] y) { a = Expand(x, shape) b = Softmax(a) y = CumSum(b, axis) }"
    model = save(parse(text, shape=[1 << 20, 1 << 20, 0], axis=0), tmp_path)
    np.save(tmp_path / "x.npy", noise(1))
    assert limited("run", model, "--input", tmp_path / "x.npy", "--output-dir", tmp_path).returncode == 0
    assert np.load(tmp_path / "output_0.npy").shape == (1 << 20, 1 << 20, 0)


def test_a_size_that_names_the_one_before_it_twice(tmp_path):
    steps = [f"v{i + 1} = Slice(v{i}, {'one, far' if i % 2 else 'before, last'})" for i in range(60)]
    text = f"g (float[n] v0) => (float[] v60) {{ {' '.join(steps)} }}"
    model = parse(text, one=[1], far=[150], before=[-140], last=[-1])
    assert_matches(model, [{"v0": noise(n)} for n in (3, 100, 200)], tmp_path, "--dim", "n=1..200")
