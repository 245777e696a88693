"""Models without bounds on their sizes, and the flags that give bounds."""

import ctypes
import json
import re
import subprocess

import numpy as np
import onnx
import pytest

from tests.support.c_api import Instance, compile_for_api
from tests.support.graphs import assert_close, assert_matches, noise, onnx_runtime, parse, save
from tests.support.ingot_cli import IS_SANITIZED, compile_model, ingot, input_flags, run
from tests.support.limited import limited

TARGETS = pytest.mark.parametrize("target", ["tape", "native"])
F32 = [np.dtype(np.float32)]
OUTER = "g (float[n] x) => (float[?] y) { c = Unsqueeze(x, at1) p = Mul(c, x) s = Softmax(p) y = MatMul(s, x) }"


def contract(artifact):
    return json.loads(ingot("inspect", artifact, "--json").stdout)


def convolution():
    return parse("g (float[n,3,h,w] x) => (float[?,?,?,?] y) { y = Conv(x, k) }", k=noise(4, 3, 5, 5))


def test_a_dimension_without_a_bound_has_none(tmp_path):
    model = parse("g (float[batch,seq] x) => (float[batch,seq] y) { y = Softmax(x) }")
    tape = assert_matches(model, [{"x": noise(*shape)} for shape in [(70, 3), (1, 70_000)]], tmp_path, "--strict")
    assert contract(tape)["dims"] == {name: {"min": 0, "max": 2**31 - 1} for name in ("batch", "seq")}
    assert contract(tape)["stats"]["assumed_sizes"] == {"batch": 1, "seq": 128}


@TARGETS
def test_a_size_of_1_broadcasts_and_a_shared_name_binds_nothing(target, tmp_path):
    model = parse(
        """g (float[n,r,k] a, float[n,k,k] b, float[n,r,k] c) => (float[?,?,?] y) {
            p = MatMul(a, b) s = Add(p, c) m = Greater(c, a) y = Where(m, s, a) }"""
    )
    shapes = [(3, 3, 3, 4, 4), (1, 3, 3, 4, 1), (3, 1, 1, 1, 5), (1, 1, 6, 2, 2), (2, 1, 2, 1, 0)]
    samples = [
        {"a": noise(a, rows, 7), "b": noise(b, 7, 7), "c": noise(c, others, 7, seed=1)}
        for a, b, c, rows, others in shapes
    ]
    artifact = assert_matches(model, samples, tmp_path, target=target)
    with pytest.raises(RuntimeError, match=r"(?s)exited with 2.*axis 0 of input c"):
        run(artifact, samples[0] | {"c": noise(2, 4, 7)}, tmp_path)


@TARGETS
def test_a_rank_that_depends_on_sizes(target, tmp_path):
    model = parse(
        """g (float[n,m,3] x) => (float[] y, int64[?] shape, float[?] sums) {
            s = Squeeze(x) y = Exp(s) shape = Shape(y) r = ReduceSum(s, at0) sums = Reshape(r, flat) }""",
        at0=[0],
        flat=[-1],
    )
    assert_matches(model, [{"x": noise(n, m, 3)} for n in (1, 4) for m in (1, 2)], tmp_path, target=target)


def test_input_shape_takes_ranges(tmp_path):
    samples = [{"x": noise(1, 3, 8, 2000)}, {"x": noise(2, 3, 16, 5)}]
    tape = assert_matches(convolution(), samples, tmp_path, "--input-shape=x=1..2x3x8..16x?")
    assert contract(tape)["dims"]["h"] == {"min": 8, "max": 16}
    with pytest.raises(RuntimeError, match=r"input x.*axis 2"):
        run(tape, {"x": noise(1, 3, 17, 8)}, tmp_path)


def test_only_bounds_give_a_fixed_arena(tmp_path):
    model = save(convolution(), tmp_path)
    result = ingot("compile", model, "--target=tape", "--max-arena=1GB", "-o", tmp_path / "t", check=False)
    assert (result.returncode, "--dim" in result.stderr) == (1, True)
    for flags, is_fixed in (([], False), (["--input-shape=x=1..2x3x8..16x9", "--max-arena=1MB"], True)):
        compile_model(model, "native", tmp_path / "out", "--emit=source", "--prefix=m", *flags)
        macros = re.findall(r"#define M_(\w+)_BYTES", (tmp_path / "out/m.h").read_text())
        assert macros == ["INPUT_0", "OUTPUT_0", "MEMORY"] * is_fixed


def test_a_size_that_the_model_cannot_take_names_its_input_and_axis(tmp_path):
    tape = compile_model(save(convolution(), tmp_path), "tape", tmp_path / "t")
    with pytest.raises(RuntimeError, match="axis 3 of input x"):
        run(tape, {"x": noise(1, 3, 8, 2)}, tmp_path)


@TARGETS
def test_an_instance_outlives_a_request_for_too_much_memory(target, tmp_path):
    model = parse(OUTER, at1=[1])
    with Instance(compile_for_api(save(model, tmp_path), target, tmp_path / "m"), F32, threads=2) as instance:
        for size in (30, 500):
            assert_close(instance.run([noise(size)]), onnx_runtime(model, {"x": noise(size)}))
            with pytest.raises(RuntimeError, match="memory"):
                instance.run([np.zeros(5_000_000, np.float32)])


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers cannot run under a limit")
def test_a_cap_on_address_space_is_a_clear_error(tmp_path):
    tape = compile_model(save(parse(OUTER, at1=[1]), tmp_path), "tape", tmp_path / "t")
    result = limited("run", tape, *input_flags({"x": noise(40_000)}, tmp_path))
    assert result.returncode == 2
    assert re.search(r"memory.*axis 0 of input x", result.stderr)


def test_an_instance_in_the_callers_memory_takes_what_fits(tmp_path):
    model = parse(OUTER, at1=[1])
    instance = Instance(compile_for_api(save(model, tmp_path), "native", tmp_path / "m"), F32)
    memory = ctypes.create_string_buffer(1 << 20)
    instance.function("create_in").restype = ctypes.c_void_p
    instance.handle = ctypes.c_void_p(instance.function("create_in")(memory, ctypes.c_size_t(len(memory))))
    with pytest.raises(RuntimeError, match="memory"):
        instance.run([noise(1000)])
    assert_close(instance.run([noise(100)]), onnx_runtime(model, {"x": noise(100)}))
    assert [instance.function(name)(instance.handle, 0) for name in ("input_bytes", "output_bytes")] == [400, 400]


@pytest.mark.parametrize("target", ["tosa-bi", "tosa-fp"])
def test_tosa_takes_sizes_from_the_samples(target, tmp_path):
    model = save(convolution(), tmp_path)
    result = ingot("compile", model, "--target", target, "-o", tmp_path / "m.tosa", check=False)
    assert result.returncode == 2
    assert re.search(r"input x.*axis 2.*--input-shape x=1x3xNxN", result.stderr)
    (tmp_path / "calibration").mkdir()
    np.save(tmp_path / "calibration/x.npy", noise(8, 3, 12, 20))
    assert contract(compile_model(model, target, tmp_path / "m.tosa"))["inputs"][0]["shape"] == [1, 3, 12, 20]


@TARGETS
def test_profile_finds_sizes_that_the_model_takes(target, tmp_path):
    model = parse(
        """g (float[n,c,h,w] x) => (float[?,?,?] y) {
            p = Conv<strides=[16,1]>(x, k) y = Squeeze(p, at2) }""",
        k=noise(4, 3, 16, 200),
        at2=[2],
    )
    artifact = compile_model(save(model, tmp_path), target, tmp_path / "m")
    assert "median" in ingot("profile", artifact, "--repeat=1", "--warm-up=0").stdout


@TARGETS
def test_metadata_reaches_the_contract(target, tmp_path):
    model, metadata = convolution(), {"character": 'a\n"\\\n字', "": "*/"}
    onnx.helper.set_model_props(model, metadata)
    assert contract(compile_model(save(model, tmp_path), target, tmp_path / "m"))["metadata"] == metadata


def run_on_protos(artifact, protos, folder):
    paths = [folder / f"in_{index}.pb" for index in range(len(protos))]
    for path, proto in zip(paths, protos, strict=True):
        path.write_bytes(proto.SerializeToString())
    subprocess.run([artifact, "--input", *paths, "-o", folder / "out"], check=True)
    return onnx.numpy_helper.to_list(onnx.SequenceProto.FromString((folder / "out/output_0.pb").read_bytes()))


def test_sequences_and_optionals_as_inputs_and_outputs(tmp_path):
    model = parse(
        """g (seq(float[?,?]) xs, optional(float[?,?]) extra) => (seq(float[?,?]) ys) {
            negated = SequenceMap(xs) <body = each (float[?,?] a) => (float[?,?] b) { b = Neg(a) }>
            has = OptionalHasElement(extra)
            ys = If(has) <
                then_branch = t () => (seq(float[?,?]) m) {
                    e = OptionalGetElement(extra) m = SequenceInsert(negated, e) },
                else_branch = e () => (seq(float[?,?]) s) { s = Identity(negated) }> }"""
    )
    program = compile_model(save(model, tmp_path), "native", tmp_path / "m")
    for xs, extra in [([noise(2, 3), noise(0, 4), noise(50, 1)], noise(3, 3)), ([noise(1, 1)], None)]:
        protos = [onnx.numpy_helper.from_list(xs, "xs"), onnx.numpy_helper.from_optional(extra, "extra", 1)]
        assert_close(run_on_protos(program, protos, tmp_path), onnx_runtime(model, {"xs": xs, "extra": extra})[0])
