"""TOSA's REQUIRE statements: `ingot run` reports a broken one, and valid ONNX causes none."""

import numpy as np
import pytest
from tosa_tools import tosa_serializer as ts

from tests.support.graphs import one_node, parse, save
from tests.support.ingot_cli import compile_model, run
from tests.support.tosa_reference import Reference, run_bytes

TYPES = {"int8": ts.DType.INT8, "int16": ts.DType.INT16, "int32": ts.DType.INT32, "float32": ts.DType.FP32}
MOST, LEAST = 2**31 - 1, -(2**31)


def i8(*values):
    return np.array(values, np.int8)


def i32(*values):
    return np.array(values, np.int32)


def f32(*values):
    return np.array(values, np.float32)


def graph_of(op, inputs, constants, result, attributes):
    """One operator, from Arm's own writer."""
    writer = ts.TosaSerializer(targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
    block = writer.currRegion.currBasicBlock
    names = [f"x{index}" for index in range(len(inputs))]
    for name, array in zip(names, inputs, strict=True):
        block.addTensor(name, array.shape, TYPES[array.dtype.name])
        block.addInput(name)
    names += [writer.addConst(array.shape, TYPES[array.dtype.name], array).name for array in constants]
    attribute = ts.TosaSerializerAttribute()
    attribute.setAttribute(getattr(ts.Op, op), *attributes)
    writer.addOperator(
        getattr(ts.Op, op), names, [writer.addOutput(result.shape, TYPES[result.dtype.name]).name], attribute
    )
    return writer.serialize()


RESCALE = [True, ts.RoundingMode.SINGLE_ROUND, False, False, False]
ROWS = np.zeros((1, 2, 1), np.int32)
# The operator, inputs that keep to its requirements, inputs that break one, its constants, its result, its attributes.
OPERATORS = [
    ("ADD", [i32(MOST), i32(0)], [i32(MOST), i32(1)], [], i32(0), []),
    ("SUB", [i32(-1), i32(LEAST)], [i32(0), i32(LEAST)], [], i32(0), []),
    ("ABS", [i32(LEAST + 1)], [i32(LEAST)], [], i32(0), []),
    ("NEGATE", [i32(LEAST + 1)], [i32(LEAST)], [i32(0), i32(0)], i32(0), []),
    ("INTDIV", [i32(7), i32(-2)], [i32(7), i32(0)], [], i32(0), []),
    ("INTDIV", [i32(MOST), i32(-1)], [i32(LEAST), i32(-1)], [], i32(0), []),
    ("MUL", [i32(MOST), i32(4)], [i32(MOST), i32(5)], [i8(2)], i32(0), []),
    ("REDUCE_SUM", [i32(MOST, -1, 1)], [i32(MOST, 1, 1)], [], i32(0), [0]),
    ("LOGICAL_LEFT_SHIFT", [i32(1), i32(31)], [i32(1), i32(32)], [], i32(0), []),
    ("LOGICAL_RIGHT_SHIFT", [i8(-1), i8(7)], [i8(-1), i8(8)], [], i8(0), []),
    ("ARITHMETIC_RIGHT_SHIFT", [i32(9), i32(0)], [i32(9), i32(-1)], [], i32(0), [False]),
    ("RESCALE", [i32(511)], [i32(512)], [i32(1 << 8), i8(10), i32(0), i8(0)], i8(0), RESCALE),
    ("POW", [f32(0), f32(2)], [f32(0), f32(0)], [], f32(0), []),
    ("POW", [f32(2), f32(2)], [f32(-2), f32(2)], [], f32(0), []),
    ("SCATTER", [ROWS, i32([1, 0]), ROWS + 1], [ROWS, i32([1, 1]), ROWS + 1], [], ROWS, []),
]


@pytest.mark.parametrize(("op", "good", "bad", "constants", "result", "attributes"), OPERATORS)
def test_a_broken_requirement_stops_the_run(op, good, bad, constants, result, attributes, tmp_path):
    file = tmp_path / "m.tosa"
    file.write_bytes(graph_of(op, good, constants, result, attributes))
    names = [f"x{index}" for index in range(len(good))]
    [found] = run(file, dict(zip(names, good, strict=True)), tmp_path)
    assert found.tobytes() == run_bytes(file.read_bytes(), good)[0].tobytes()
    if op != "INTDIV" or bad[1].all():  # a division by 0 kills Arm's model
        with pytest.raises(ValueError, match="UNPREDICTABLE"):
            run_bytes(file.read_bytes(), bad)
    with pytest.raises(RuntimeError, match=rf"(?s)exited with 2.*\({op}\).*REQUIRE"):
        run(file, dict(zip(names, bad, strict=True)), tmp_path)


def assert_both_give(expected, model, feeds, folder, target="tosa-fp"):
    file = compile_model(save(model, folder), target, folder / "m.tosa")
    for [found] in (Reference(file).run(feeds), run(file, feeds, folder)):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("target", ["tosa-fp", "tosa-bi"])
@pytest.mark.parametrize(("op", "expected"), [("Div", [0, -3, -7, 2]), ("Mod<fmod=1>", [0, -1, 0, 1])])
def test_a_quotient_that_is_discarded_may_divide_by_zero(op, expected, target, tmp_path):
    body = f"e = Equal(k, zero) q = {op}(x, k) y = Where(e, zero, q)"
    model = parse(f"g (int32[4] x, int32[4] k) => (y) {{ {body} }}", zero=np.int32(0))
    assert_both_give(expected, model, {"x": i32(5, -7, 7, 7), "k": i32(0, 2, -1, 3)}, tmp_path, target)


EDGES = f32(0, 1, -1, 0.5, -2, 3, np.inf, np.nan)


def test_powers_at_the_edges(tmp_path):
    x, exponent = (
        part.ravel() for part in np.meshgrid(np.append(EDGES, -np.inf).astype(np.float32), [*EDGES, -np.inf])
    )
    feeds = {"x": x, "e": exponent.astype(np.float32)}
    with np.errstate(all="ignore"):
        assert_both_give(np.power(*feeds.values()), one_node("Pow", feeds), feeds, tmp_path)


@pytest.mark.parametrize("exponent", [0, -2, 1.5, 4])
def test_constant_powers_at_the_edges(exponent, tmp_path):
    model = one_node("Pow", {"x": EDGES}, {"e": np.float32(exponent)})
    with np.errstate(all="ignore"):
        assert_both_give(EDGES**exponent, model, {"x": EDGES}, tmp_path)
