"""Random graphs without bounds, on one instance whose sizes grow and shrink, down to 1 and 0."""

import re
import tempfile
from pathlib import Path

import numpy as np
import onnx

from tests.support.c_api import Instance, compile_for_api
from tests.support.fuzz_graphs import difference
from tests.support.ingot_cli import Array
from tests.support.plain_onnx_runtime import plain_session
from tests.support.random_graphs import Generator

# Each takes the value of one run: growing, shrinking, and the same again.
SIZES = [4, 1, 23, 0, 9, 9, 2, 37, 1, 0, 5]
# ONNX does not say what these make of an empty tensor, and ONNX Runtime's answers are arbitrary.
UNDEFINED_IF_EMPTY = {"ReduceMean", "ReduceMax", "Conv", "MaxPool", "AveragePool"}


class SizeGenerator:
    """Matrices of several inputs, whose sizes are unrelated, broadcast, or decided by data."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.lines: list[str] = []
        self.values = ["a", "b", "c"]
        names = [self.random.choice(["n", "m", "k", "n", "?"], 2) for _ in self.values]
        self.inputs = [f"float[{r},{c}] {value}" for value, (r, c) in zip(self.values, names, strict=True)]

    def step(self) -> str:
        """Statements that define `@`. Other names that start with it are their own."""
        x, y = self.random.choice(self.values[-4:]), self.random.choice(self.values)
        axis = self.random.integers(2)
        steps = [
            f"@ = {self.random.choice(['Add', 'Mul', 'Sub', 'Max'])}({x}, {y})",
            f"@ = Add({y}, {x})",
            f"@c = Greater({x}, half) @ = Where(@c, {y}, half)",
            f"@ = Tanh({x})",
            f"@ = Transpose({x})",
            f"@ = Concat<axis={axis}>({x}, {x})",
            f"@ = Slice({x}, at0, at2, at{axis})",
            f"@ = Slice({x}, at1, far, at{axis})",
            f"@ = ReduceSum({x}, at{axis})",
            f"@s = Shape<end=1>({x}) @t = ReduceSum({y}) @f = Add(table, @t) @p = Slice(@f, at0, @s, at0) @ = Neg(@p)",
            f"@s = Shape({y}) @ = Expand({x}, @s)",
            f"@t = Transpose({x}) @p = MatMul({x}, @t) @ = Tanh(@p)",
            f"@s = ReduceSum<keepdims=0>(a, at{1 - axis}) @k = Greater(@s, half) @ = Compress<axis={axis}>(a, @k)",
            f"@s = Squeeze({x}) @n = Neg(@s) @ = Reshape(@n, row)",
            "@k = Greater(b, half) @z = NonZero(@k) @ = Cast<to=1>(@z)",
            f"""@s = Size({y}) @c = Greater(@s, five) @ = If(@c) <
                then_branch = t () => (float[?,?] @t) {{ @t = Concat<axis={axis}>({x}, {x}) }},
                else_branch = e () => (float[?,?] @e) {{ @e = Neg({x}) }}>""",
            f"""@s = Size({y}) @n = Mod(@s, five) @ = Loop(@n, yes, {x}) <
                body = b (int64 @i, bool @c, float[?,?] @v) => (bool @d, float[?,?] @w) {{
                    @d = Identity(@c) @r = ReduceSum(@v, at{axis}) @t = Tanh(@r)
                    @w = Concat<axis={axis}>(@v, @t) }}>""",
        ]
        return steps[self.random.integers(len(steps))]

    def build(self) -> onnx.ModelProto:
        while len(self.values) < 9:
            self.lines.append(self.step().replace("@", f"v{len(self.values)}_"))
            self.values.append(f"v{len(self.values)}_")
        self.lines.append(f"squeezed = Squeeze({self.values[-2]})")
        outputs = ", ".join(f"float[] {name}" for name in (self.values[-1], self.values[-3], "squeezed"))
        constants = """float half = {0.5}, int64[1] at0 = {0}, int64[1] at1 = {1}, int64[1] at2 = {2}, int64 five = {5},
            int64[1] far = {9223372036854775807}, int64[2] row = {1, -1}, bool yes = {1},
            float[3,1] table = {1, 2, 3}"""
        body = "\n".join(self.lines)
        graph = f"g ({', '.join(self.inputs)}) => ({outputs}) <{constants}> {{{body}}}"
        return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {graph}')


def samples_for(model: onnx.ModelProto, seed: int) -> list[dict[str, Array]]:
    """Where there are several inputs, each size is the run's own, or 1, or rarely another."""
    random = np.random.default_rng(seed)
    is_mixed = len(model.graph.input) > 1

    def size(axis: onnx.TensorShapeProto.Dimension, usual: int) -> int:
        if axis.HasField("dim_value"):
            return int(axis.dim_value)
        return int(random.choice([usual, 1, 2], p=[0.65, 0.3, 0.05])) if is_mixed else usual

    return [
        {
            value.name: random.standard_normal(
                [size(axis, usual) for axis in value.type.tensor_type.shape.dim], np.float32
            )
            for value in model.graph.input
        }
        for usual in SIZES * (2 if is_mixed else 1)
    ]


def try_seed(target: str, seed: int) -> tuple[int, str]:
    """Returns how many runs agreed with ONNX Runtime, and what went wrong, if anything did."""
    model = (SizeGenerator(seed) if seed % 2 else Generator(seed)).build()
    session = plain_session(model)
    is_undefined_if_empty = any(node.op_type in UNDEFINED_IF_EMPTY for node in model.graph.node)
    agreed = 0
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, Path(scratch, "model.onnx"))
        artifact = compile_for_api(Path(scratch, "model.onnx"), target, Path(scratch, "model"))
        with Instance(artifact, [np.dtype(np.float32)] * len(model.graph.output), threads=1 + seed % 3) as instance:
            for feeds in samples_for(model, seed):
                shapes = [array.shape for array in feeds.values()]
                try:
                    expected = session.run(None, feeds)
                except Exception:
                    expected = None
                if is_undefined_if_empty and any(0 in shape for shape in shapes):
                    expected = None
                # Without an expected result it runs all the same, as the instance must survive that.
                try:
                    actual = instance.run(list(feeds.values()))
                except RuntimeError as error:
                    if expected is not None or re.search("damaged|does not fit", str(error)):
                        return agreed, f"seed {seed} at {shapes}: {error}"
                    continue
                if expected is not None and (found := max(map(difference, actual, expected))):
                    return agreed, f"seed {seed} at {shapes}: {found}"
                agreed += expected is not None
    return agreed, ""
