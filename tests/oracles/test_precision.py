"""How tosa-bi finds its precision: the search, parts, masks and streams. Arm's reference model runs the graphs."""

import json

import numpy as np
import pytest

from tests.support.graphs import noise, onnx_runtime, parse, save
from tests.support.ingot_cli import compile_model, ingot
from tests.support.tosa_checks import check_integer_graph
from tests.support.tosa_models import decibels
from tests.support.tosa_reference import Reference

U55, U85 = "--npu=ethos-u55", "--npu=ethos-u85"


def quantized(model, samples, folder, *flags, name="m.tosa"):
    np.savez(folder / "samples.npz", **samples)
    return compile_model(save(model, folder), "tosa-bi", folder / name, "--calibrate", folder / "samples.npz", *flags)


def ratio(model, file, feeds, part=np.s_[:]):
    return decibels(Reference(file).run(feeds)[0][part], onnx_runtime(model, feeds)[0][part])


def choices(file):
    return Reference(file).contract["route"]["selection"].get("choices", [])


def one_fragile_layer():
    """`fragile` adds a large wave to a small signal, and `cancel` takes it off again."""
    wave = 40 * noise(1, 32, 6, 6, seed=9)
    text = """g (float[1,32,6,6] x) => (y) { [first] a = Conv(x, w0) b = Relu(a) [second] c = Conv(b, w1)
        [fragile] d = Add(c, wave) [third] e = Conv(d, w2) [cancel] f = Sub(e, echo)
        h = Relu(f) [last] y = Conv(h, w3) }"""
    weights = {f"w{i}": noise(32, 32, 1, 1, seed=i) / 5 for i in range(4)}
    echo = np.einsum("oi,nihw->nohw", weights["w2"][..., 0, 0], wave)
    return parse(text, wave=wave / 4, echo=echo / 4, **weights), {"x": noise(64, 32, 6, 6)}


UNSEEN = {"x": noise(1, 32, 6, 6, seed=1)}


@pytest.mark.parametrize("flag", [U55, U85, "--extension=mixed-int16"])
def test_the_search_widens_only_what_needs_it(flag, tmp_path):
    model, samples = one_fragile_layer()
    plain = quantized(model, samples, tmp_path, flag, "--min-snr=0", name="plain.tosa")
    found = quantized(model, samples, tmp_path, flag)
    assert choices(plain) == []
    assert ratio(model, plain, UNSEEN) + 6 < ratio(model, found, UNSEEN)
    check_integer_graph(tmp_path / "model.onnx", found, UNSEEN, 20)
    widened = {choice.split("=")[0] for choice in choices(found) if choice.endswith("=a16")}
    assert "fragile" in widened
    assert not widened & {"x", "first"}


def test_the_saved_choices_give_the_same_graph(tmp_path):
    model, samples = one_fragile_layer()
    np.savez(tmp_path / "samples.npz", **samples)
    start = ["compile", save(model, tmp_path), "--target=tosa-bi", U85, "--calibrate", tmp_path / "samples.npz"]
    log = ingot(*start, "-o", tmp_path / "m.tosa").stderr
    assert "fragile" in log
    config = tmp_path / "m.tosa.choices.json"
    assert json.loads(config.read_text())["override"] == choices(tmp_path / "m.tosa")
    ingot(*start, "--config", config, "-o", tmp_path / "again.tosa")
    assert (tmp_path / "again.tosa").read_bytes() == (tmp_path / "m.tosa").read_bytes()


def test_overrides_widen_single_nodes(tmp_path):
    model, samples = one_fragile_layer()
    file = quantized(model, samples, tmp_path, U55, "--no-search", "--override=third=int16", "--override=cancel=int16")
    check_integer_graph(tmp_path / "model.onnx", file, UNSEEN, 20)
    assert Reference(file).contract["inputs"][0]["physical"]["dtype"] == "i8"


def test_adaptive_rounding_helps_on_correlated_inputs(tmp_path):
    model = parse("g (float[1,96] x) => (y) { y = MatMul(x, w) }", w=noise(96, 64))
    inputs = noise(257, 4) @ noise(4, 96)
    flags = ["--extension=int16,int4", "--override=*=w4", "--min-snr=0.1"]
    nearest = quantized(model, {"x": inputs[1:]}, tmp_path, *flags, "--no-adaptive-rounding", name="nearest.tosa")
    adaptive = quantized(model, {"x": inputs[1:]}, tmp_path, *flags)
    assert ratio(model, adaptive, {"x": inputs[:1]}) > ratio(model, nearest, {"x": inputs[:1]}) + 6


@pytest.mark.parametrize("flags", [[], [U55], [U85]])
def test_scores_keep_their_steps_beside_boxes(flags, tmp_path):
    text = """g (float[1,200,8] x) => (y) { b = MatMul(x, wide) l = MatMul(x, narrow) s = Sigmoid(l)
        y = Concat<axis=2>(b, s) }"""
    model = parse(text, wide=100 * noise(8, 4), narrow=noise(8, 3) / 3)
    file = quantized(model, {"x": noise(16, 200, 8)}, tmp_path, *flags)
    for part in (np.s_[..., :4], np.s_[..., 4:]):
        assert ratio(model, file, {"x": noise(1, 200, 8, seed=1)}, part) > 30


def test_joined_features_of_far_ranges_both_reach_the_next_layer(tmp_path):
    text = (
        "g (float[1,8,6,6] x) => (y) { a = Conv(x, loud) b = Conv(x, quiet) c = Concat<axis=1>(a, b) y = Conv(c, w) }"
    )
    evened = noise(8, 16, 1, 1) * np.repeat(np.float32([1 / 500, 1]), 8).reshape(16, 1, 1)
    model = parse(text, loud=500 * noise(8, 8, 1, 1), quiet=noise(8, 8, 1, 1, seed=1), w=evened)
    file = quantized(model, {"x": noise(16, 8, 6, 6)}, tmp_path)
    assert ratio(model, file, {"x": noise(1, 8, 6, 6, seed=1)}) > 28


MASKINGS = {
    "where": "k = Cast<to=9>(mask) m = Where(k, x, low)",
    "where-not": "k = Equal(mask, zero) m = Where(k, low, x)",
    "add": "k = Sub(one, mask) p = Mul(k, low) m = Add(x, p)",
    "subtract": "k = Sub(one, mask) n = Neg(low) p = Mul(k, n) m = Sub(x, p)",
    "blend": "k = Sub(one, mask) p = Mul(k, low) q = Mul(x, mask) m = Add(p, q)",
}


@pytest.mark.parametrize("last", ["ReduceMax(m, axes)", "Softmax(m)", "ArgMax<axis=-1>(m)"])
@pytest.mark.parametrize("spelling", MASKINGS)
def test_masks_in_any_spelling(spelling, last, tmp_path):
    low = np.float32(-np.inf if spelling.startswith("where") else -1e9)
    text = f"g (float[1,40,12] x, float[1,40,12] mask) => (y) {{ {MASKINGS[spelling]} y = {last} }}"
    model = parse(text, low=low, zero=np.float32(0), one=np.float32(1), axes=[2])
    samples = {"x": noise(33, 40, 12), "mask": ((noise(33, 40, 12, seed=1) > 0) | (np.arange(12) == 0)).astype("f")}
    file = quantized(model, {name: array[1:] for name, array in samples.items()}, tmp_path)
    feeds = {name: array[:1] for name, array in samples.items()}
    if last.startswith("ArgMax"):
        assert np.mean(Reference(file).run(feeds)[0] == onnx_runtime(model, feeds)[0]) >= 0.9
    else:
        assert ratio(model, file, feeds) > 28


@pytest.mark.parametrize("flags", [[], [U55], [U85]])
def test_a_logarithm_over_decades(flags, tmp_path):
    model = parse("g (float[1,64] x) => (y) { p = Mul(x, x) q = Add(p, tiny) y = Log(q) }", tiny=np.float32(1e-3))
    file = quantized(model, {"x": noise(64, 64)}, tmp_path, *flags)
    check_integer_graph(tmp_path / "model.onnx", file, {"x": noise(1, 64, seed=1)}, 28)


def test_f16_keeps_sums_of_squares_wide(tmp_path):
    text = """g (float[4,512] x) => (y) { p = Mul(x, x) s = ReduceSum(p, axes) m = Div(s, count) e = Add(m, tiny)
        r = Sqrt(e) y = Div(x, r) }"""
    model = parse(text, axes=[1], count=np.float32(512), tiny=np.float32(1e-9))
    file = compile_model(save(model, tmp_path), "tosa-fp", tmp_path / "m.tosa", "--precision=f16")
    assert ratio(model, file, {"x": 20 + noise(4, 512)}) > 50


@pytest.mark.parametrize(("dtype", "least"), [("i8", 30), ("i16", 36), ("i32", 36)])
def test_the_type_of_an_output_can_be_chosen(dtype, least, tmp_path):
    model = parse("g (float[1,32] x) => (y) { y = MatMul(x, w) }", w=noise(32, 64))
    reference = Reference(quantized(model, {"x": noise(64, 32)}, tmp_path, "--output-dtype", dtype))
    feeds, port = {"x": noise(1, 32, seed=1)}, reference.contract["outputs"][0]
    stored = reference.run_physical(reference.physical_inputs(feeds))[0]
    assert (stored.dtype, port["physical"]["dtype"]) == (np.dtype(f"int{dtype[1:]}"), dtype)
    found = (stored.astype(float) - port["physical"]["zero_point"]) * port["physical"]["scale"]
    assert decibels(found.reshape(1, 64), onnx_runtime(model, feeds)[0]) > least


def recurrent(state, next_state):
    text = f"""g (float[1,8] x, float[1,24] {state}) => (float[1,4] y, float[1,24] {next_state}) {{
        a = MatMul(x, w) b = Mul({state}, decay) {next_state} = Add(a, b) t = Tanh({next_state})
        y = MatMul(t, head) }}"""
    return parse(text, w=noise(8, 24) / 8, decay=np.float32(0.9), head=noise(24, 4))


@pytest.mark.parametrize(
    ("state", "next_state", "flags"), [("state", "state_out", []), ("h", "hn", []), ("u", "v", ["--state=u=v"])]
)
def test_a_state_is_fed_back_as_it_is(state, next_state, flags, tmp_path):
    model = recurrent(state, next_state)
    reference = Reference(quantized(model, {"x": noise(400, 8)}, tmp_path, U55, *flags))
    entering, leaving = reference.contract["inputs"][1], reference.contract["outputs"][1]
    assert leaving["feeds"] == state
    for field in ("dtype", "shape", "scale", "zero_point"):
        assert entering["physical"][field] == leaving["physical"][field]

    exact = np.zeros((1, 24), np.float32)
    stored = reference.physical_inputs({"x": noise(1, 8), state: exact})[1]
    port, found, expected = reference.contract["outputs"][0]["physical"], [], []
    for frame in noise(30, 1, 8, seed=1):
        result, stored = reference.run_physical([reference.physical_inputs({"x": frame, state: exact})[0], stored])
        wanted, exact = onnx_runtime(model, {"x": frame, state: exact})
        found.append((result.astype(float).ravel() - port["zero_point"]) * port["scale"])
        expected.append(wanted.ravel())
    assert decibels(np.array(found), np.array(expected)) > 22


@pytest.mark.parametrize(("pair", "message"), [("u", "INPUT=OUTPUT"), ("u=nothing", "nothing"), ("x=v", "x")])
def test_a_wrong_state_is_refused(pair, message, tmp_path):
    with pytest.raises(RuntimeError, match=f"(?s)exited with 2.*--state.*{message}"):
        quantized(recurrent("u", "v"), {"x": noise(40, 8)}, tmp_path, "--state", pair)


@pytest.mark.parametrize("varies", [False, True])
def test_an_input_that_chooses_a_branch_is_fixed_if_the_samples_agree(varies, tmp_path):
    text = """g (float[1,8] x, int64 rate) => (float[1,8] y) { is_fast = Equal(rate, fast)
        y = If(is_fast) <then_branch = a () => (float[1,8] p) { p = MatMul(x, w) },
                         else_branch = b () => (float[1,8] q) { q = Neg(x) }> }"""
    model = parse(text, fast=16000, w=noise(8, 8))
    samples = {"x": noise(40, 8), "rate": np.array([16000] * 39 + [8000 if varies else 16000])}
    if varies:
        with pytest.raises(RuntimeError, match="no control flow"):
            quantized(model, samples, tmp_path)
        return
    reference = Reference(quantized(model, samples, tmp_path))
    assert [warning["code"] for warning in reference.contract["warnings"]] == ["frozen-input"]
    feeds = {"x": noise(1, 8, seed=1)}
    assert decibels(reference.run(feeds)[0], onnx_runtime(model, feeds | {"rate": np.array(16000)})[0]) > 30
