"""Seeded random ONNX graphs: odd and empty shapes, a dynamic size, shared values, inner outputs, integers, and the
patterns that Ingot's rewrites look for, whole or with one detail changed."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx

T = TypeVar("T")
N = -1  # the dynamic size
MOST_N = 9
Shape = list[int]


class Value(NamedTuple):
    name: str
    shape: Shape
    # Whether every implementation has the same bits here, so that it may be rounded or compared.
    is_exact: bool = False

    def resized(self, axis: int, size: int) -> Shape:
        return [*self.shape[:axis], size, *self.shape[axis + 1 :]]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.graph = onnx.GraphProto(name="g")
        shape = [self.pick([1, 2, 3, 5, 17, 24]) for _ in range(self.pick([1, 2, 3, 3, 4, 4, 4]))]
        shape[self.pick(range(len(shape)))] = self.pick([N] * 9 + [4] * 10 + [0])
        self.input = Value("x", shape, True)
        self.values = [self.input]
        sizes = ["n" if size == N else size for size in shape]
        self.graph.input.append(onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, sizes))

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.random.integers(len(choices))]

    def mostly(self, usual: T, *others: T) -> T:
        return usual if self.random.random() < 0.85 else self.pick(others)

    def constant(self, array: Any, dtype: Any = None) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array, dtype), name))
        return name

    def real(self, number: Any) -> str:
        return self.constant(number, np.float32)

    def weight(self, *shape: int, fan_in: int = 1) -> str:
        return self.real(self.random.standard_normal(shape) / fan_in**0.5)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.graph.node)}"
        self.graph.node.append(onnx.helper.make_node(op, inputs, [name], **attributes))
        return name

    def keep(self, name: str, shape: Shape, is_exact: bool = False) -> str:
        """Lets later nodes read the value, and makes it a candidate output."""
        self.values.append(Value(name, list(shape), is_exact))
        return name

    def exact_value(self) -> Value:
        return self.pick([each for each in self.values if each.is_exact and 0 not in each.shape] or [self.input])

    def broadcastable(self, shape: Shape) -> Shape:
        return [1 if size == N else self.pick([1, 1, size]) for size in shape][self.pick(range(len(shape) + 1)) :]

    def unary(self, x: Value, _: int) -> None:
        op = self.pick(["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Gelu", "HardSwish", "LeakyRelu", "Erf", "Clip"])
        bounds = [self.real(self.pick([-1, 0])), self.real(self.pick([0.5, 6]))] if op == "Clip" else []
        self.keep(self.node(op, x.name, *bounds), x.shape, x.is_exact and op in ("Relu", "Neg", "Abs", "Clip"))

    def binary(self, x: Value, _: int) -> None:
        def fits(other: Shape) -> bool:
            return len(other) <= len(x.shape) and all(
                a in (1, b) for a, b in zip(other[::-1], x.shape[::-1], strict=False)
            )

        shared = self.pick([each.name for each in self.values if fits(each.shape)])
        other = self.pick([shared, shared, self.weight(*self.broadcastable(x.shape)), self.real(self.pick([0, 1, 2]))])
        op = self.pick(["Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"])
        self.keep(self.node(op, *[x.name, other][:: self.pick([1, -1])]), x.shape)

    def transpose(self, x: Value, _: int) -> None:
        perm = self.random.permutation(len(x.shape)).tolist()
        self.keep(self.node("Transpose", x.name, perm=perm), [x.shape[axis] for axis in perm], x.is_exact)

    def reshape(self, x: Value, axis: int) -> None:
        shape, size = x.shape, x.shape[axis]
        if axis + 1 < len(shape) and len(shape) > 2 and N not in shape[axis : axis + 2]:
            target = [*shape[:axis], size * shape[axis + 1], *shape[axis + 2 :]]
        else:
            first = 2 if size % 2 == 0 else 1
            target = [*shape[:axis], *[first, size // first][:: self.pick([1, -1])], *shape[axis + 1 :]]
        if len(target) < 6:
            self.keep(
                self.node("Reshape", x.name, self.constant(target), allowzero=int(0 in shape)), target, x.is_exact
            )

    def move_along(self, x: Value, axis: int) -> None:
        size = x.shape[axis]
        kind = self.pick(["reverse"] if size == N else ["reverse", "slice", "concat", "pad", "gather", "expand"])
        if kind == "reverse":
            name = self.node("Slice", x.name, *(self.constant([each]) for each in (-1, -9999, axis, -1)))
        elif kind == "slice":
            start, step = self.pick(range(size + 1)) // self.mostly(2, 1), self.pick([1, 2])
            name = self.node("Slice", x.name, *(self.constant([each]) for each in (start, size, axis, step)))
            size = len(range(start, size, step))
        elif kind == "concat":
            other = self.pick([each for each in self.values if each.shape == x.shape and each.is_exact >= x.is_exact])
            name, size = self.node("Concat", x.name, other.name, axis=axis), 2 * size
        elif kind == "pad" and 0 not in x.shape:
            mode = self.pick(["constant", "edge"])
            name, size = self.node("Pad", x.name, self.constant([1, 2]), "", self.constant([axis]), mode=mode), size + 3
        elif kind == "gather" and size > 0:
            name, size = self.node("Gather", x.name, self.constant(self.random.integers(-size, size, 2)), axis=axis), 2
        else:
            times = self.constant([1 + (k == axis) for k in range(len(x.shape))])
            name, size = self.node("Expand" if size == 1 else "Tile", x.name, times), 2 * size
        self.keep(name, x.resized(axis, size), x.is_exact)

    def fold_along(self, x: Value, axis: int) -> None:
        op = self.pick(["ReduceMean", "ReduceMax", "Softmax", "CumSum"])
        if op == "Softmax":
            self.keep(self.node(op, x.name, axis=axis), x.shape)
        elif op == "CumSum":
            self.keep(self.node(op, x.name, self.constant(axis), reverse=self.pick([0, 1])), x.shape)
        else:
            self.keep(self.node(op, x.name, self.constant([axis])), x.resized(axis, 1))

    def matmul(self, x: Value, _: int) -> None:
        if x.shape[-1] != N:
            columns = self.pick([1, 6, 70])
            weights = self.weight(x.shape[-1], columns, fan_in=max(x.shape[-1], 1))
            self.keep(self.node("MatMul", x.name, weights), [*x.shape[:-1], columns])

    def window(self, x: Value, _: int) -> None:
        if len(x.shape) < 3 or x.shape[1] == N:
            return
        channels, sides = x.shape[1], x.shape[2:]
        kernel = [self.pick([1, 3, 3, 5])] * len(sides)
        strides = [1 if size == N else self.pick([1, 1, 2]) for size in sides]
        window: dict[str, Any] = {"kernel_shape": kernel, "strides": strides, "pads": [k // 2 for k in kernel] * 2}
        sides = [(size + step - 1) // step for size, step in zip(sides, strides, strict=True)]
        if self.pick([True, False, False]):
            self.keep(self.node(self.pick(["MaxPool", "AveragePool"]), x.name, **window), [*x.shape[:2], *sides])
            return
        source, dilation = x.name, self.mostly(1, 2)
        window |= {"dilations": [dilation] * len(sides), "pads": [pad * dilation for pad in window["pads"]]}
        if self.pick([True, False, False]):
            pads, axes = self.constant(window.pop("pads")), self.constant(range(2, len(x.shape)))
            source = self.node("Pad", source, pads, self.real(self.pick([0, 0, 1])), axes)
        groups = self.pick([1, 1, channels])
        outputs, depth = (self.pick([3, 32]), channels) if groups == 1 else (groups, 1)
        weights = self.weight(outputs, depth, *kernel, fan_in=depth * prod(kernel))
        name = self.node("Conv", source, weights, self.pick(["", self.weight(outputs)]), group=groups, **window)
        self.keep(name, [x.shape[0], outputs, *sides])
        if self.pick([True, False]):
            variances = self.real(self.random.uniform(0.5, 2, outputs))
            statistics = [self.weight(outputs) for _ in range(3)]
            self.keep(self.node("BatchNormalization", name, *statistics, variances), self.values[-1].shape)

    def windows(self, x: Value, axis: int) -> None:
        """One or two convolutions or pools. Layout passes must move a node between them to channels-last."""
        self.window(x, axis)
        if self.values[-1].name != x.name and self.pick([True, False]):
            self.move_along(self.values[-1], self.pick(range(len(self.values[-1].shape))))
        if self.is_small(self.values[-1]) and 0 not in self.values[-1].shape:
            self.window(self.values[-1], axis)

    def almost_nothing(self, x: Value, axis: int) -> None:
        """Nodes that the simplification rules remove or replace with cheaper ones."""
        kind, size = self.pick(["select", "empty", "gather", "broadcast"]), x.shape[axis]
        if kind == "select":
            condition = self.constant(self.random.random(self.mostly([], self.broadcastable(x.shape))) < 0.5)
            self.keep(self.node("Where", condition, x.name, self.real(2)), x.shape, x.is_exact)
        elif kind == "empty" and N not in x.shape:
            more = self.mostly(0, 1)
            parts = [x.name, self.weight(*x.resized(axis, more))][:: self.pick([1, -1])]
            self.keep(self.node("Concat", *parts, axis=axis), x.resized(axis, size + more))
        elif kind == "gather" and size > 2:
            indices = self.pick([0, -size]) + np.array(self.mostly([0, 1, 2], [0, 2, 1], [1, 1, 1], [0, 1, size - 1]))
            order = indices[:: self.pick([1, -1])] - self.mostly(0, int(indices[0] >= 0))
            self.keep(self.node("Gather", x.name, self.constant(order), axis=axis), x.resized(axis, 3), x.is_exact)
        elif len(x.shape) < 4:
            repeated = self.node("Expand", x.name, self.constant([2] + [1] * len(x.shape)))
            self.keep(self.node("Sub", repeated, self.weight(*self.broadcastable([2, *x.shape]))), [2, *x.shape])

    def norm(self, x: Value, axis: int) -> None:
        def mean(name: str) -> str:
            return self.node("ReduceMean", name, self.constant([self.mostly(-1, axis)]))

        centred = self.pick([x.name, self.node(self.mostly("Sub", "Add"), x.name, mean(x.name))])
        square = self.node("Pow", self.mostly(centred, x.name), self.real(self.mostly(2, 4)))
        # A large epsilon, because a row of equal values would else magnify rounding errors.
        root = self.node("Sqrt", self.node("Add", mean(square), self.real(self.pick([0.1, 0.5]))))
        name = self.keep(self.node("Div", centred, root), x.shape)
        for op in self.mostly(["Mul", "Add"], ["Add", "Mul"], ["Sub"]):
            row = self.mostly([abs(x.shape[-1])], self.broadcastable(x.shape))
            name = self.keep(self.node(op, name, self.weight(*row)), x.shape)

    def gelu(self, x: Value, _: int) -> None:
        if self.pick([True, False]):
            curve = self.node("Erf", self.node("Div", x.name, self.real(self.mostly(2**0.5, 1.4, 2))))
        else:
            cube = self.node(
                "Mul", self.node("Pow", x.name, self.real(self.mostly(3, 2))), self.real(self.mostly(0.044715, 0.05))
            )
            curve = self.node(
                "Tanh", self.node("Mul", self.node("Add", x.name, cube), self.real(self.mostly(0.7978846, 0.79)))
            )
        gate = self.keep(self.node(self.mostly("Add", "Sub"), curve, self.real(self.mostly(1, 2))), x.shape)
        half = self.node("Mul", self.mostly(x.name, gate), self.real(self.mostly(0.5, 0.25)))
        self.keep(self.node("Mul", half, gate), x.shape)

    def attention(self, x: Value, _: int) -> None:
        rank = len(x.shape)
        if rank < 2 or x.shape[-2] > 100 or x.shape[-2] == N:
            return
        bounded, shape = self.node("Tanh", x.name), [*x.shape[:-1], x.shape[-2]]
        keys = self.node("Transpose", bounded, perm=[*range(rank - 2), rank - 1, rank - 2])
        scores = self.node(
            self.pick(["Mul", "Div"]), self.node("MatMul", bounded, keys), self.real(self.pick([2, -0.7]))
        )
        if self.pick([True, False]):
            scores = self.node(self.mostly("Add", "Sub", "Mul"), scores, self.weight(*self.broadcastable(shape)))
        weights = self.node("Softmax", scores, axis=self.mostly(-1, -2))
        if self.pick([True, False, False]):
            raised = self.node("Exp", self.node("Sub", scores, self.node("ReduceMax", scores, self.constant([-1]))))
            weights = self.node(
                "Div", raised, self.node("ReduceSum", raised, self.constant([self.mostly(-1, rank - 1)]))
            )
        self.keep(weights, shape)
        self.keep(self.node("MatMul", weights, x.name), x.shape)

    def integers(self, *_: object) -> None:
        x = self.exact_value()
        dtype, shape = self.pick([np.uint8, np.int8]), x.shape
        scale, zero = self.real(self.pick([0.02, 0.25])), self.constant(self.pick([0, 3, 100]), dtype)
        stored = self.node("QuantizeLinear", x.name, scale, zero)
        kind = self.pick(["dequantize", "product", "arithmetic", "select"])
        if kind == "product" and shape[-1] > 0 and 0 not in shape:
            weights = self.constant(self.random.integers(0, 64, (shape[-1], 5)), dtype)
            sums, shape = self.node("MatMulInteger", stored, weights, zero, self.constant(31, dtype)), [*shape[:-1], 5]
        elif kind == "arithmetic":
            wide = self.node("Cast", stored, to=onnx.TensorProto.INT32)
            sums = self.node(self.pick(["Mul", "Div", "Mod", "BitwiseXor", "Max"]), wide, self.constant(-7, np.int32))
            sums = self.node("Cast", sums, to=self.pick([onnx.TensorProto.INT8, onnx.TensorProto.INT64]))
        elif kind == "select":
            self.keep(self.node("Where", self.node("Greater", x.name, self.real(0.3)), x.name, scale), shape, True)
            return
        else:
            self.keep(self.node("DequantizeLinear", stored, scale, zero), shape, True)
            return
        self.keep(self.node("Mul", self.node("Cast", sums, to=onnx.TensorProto.FLOAT), self.real(2**-9)), shape, True)

    def whole_numbers(self, *_: object) -> None:
        """Floats used as integers, where an error in the last bit becomes one of a whole unit."""
        x = self.exact_value()
        factor, shape = self.real(self.pick([3, 7, 41, 47, 49, 55, 255])), x.shape
        whole = self.node(self.pick(["Round", "Floor", "Ceil"]), self.node("Mul", x.name, self.real(4)))
        whole = self.node("Clip", whole, self.real(-60), self.real(60))
        if self.pick([True, True, False]):
            divisor = self.pick([factor, self.node("Add", self.node("Abs", whole), factor)])
            name = self.node("Div", self.node("Mul", whole, self.mostly(divisor, self.real(5))), divisor)
        else:
            root = self.node("Add", whole, factor)
            name = self.node("Sqrt", self.node("Mul", root, self.mostly(root, self.node("Mul", root, self.real(2)))))
        name = self.node("Neg", name) if self.pick([True, False]) else name
        step = self.pick(["Floor", "Ceil", "Cast", "GreaterOrEqual"])
        if step == "Cast":
            name = self.node(step, name, to=onnx.TensorProto.INT32)
        else:
            name = self.node(step, name, *[whole] * (step == "GreaterOrEqual"))
        self.keep(self.node("Mul", self.node("Cast", name, to=onnx.TensorProto.FLOAT), self.real(2**-5)), shape, True)

    def fake_quantized(self, *_: object) -> None:
        """QDQ, as quantizers write it. The scales are powers of two, so that every implementation rounds alike."""
        x = self.exact_value()
        dtype, shape = self.pick([np.uint8, np.int8]), x.shape

        def rounded(name: str, scale: float, zero: int) -> str:
            grid = self.real(scale), self.constant(zero, dtype)
            return self.node("DequantizeLinear", self.node("QuantizeLinear", name, *grid), *grid)

        def weights(*sizes: int, axis: int) -> str:
            axis = self.mostly(axis, 1 - axis)
            scales = self.real(2.0 ** self.random.integers(-7, -4, sizes[axis]))
            zeros = self.constant(self.random.integers(0, self.mostly(1, 3), sizes[axis]), np.int8)
            stored = self.constant(self.random.integers(-16, 16, sizes), np.int8)
            return self.node("DequantizeLinear", stored, scales, zeros, axis=axis)

        name, kind = rounded(x.name, 2**-4, 60), self.pick(["Transpose", "MaxPool", "MatMul", "Conv", "Conv"])
        window = {"kernel_shape": [3] * len(shape[2:]), "pads": [1, 1] * len(shape[2:])}
        if 0 in shape or kind == "Transpose":
            name, shape = self.node("Transpose", name), shape[::-1]
        elif kind == "MaxPool" and len(shape) > 2:
            name = self.node(kind, name, **window)
        elif kind == "Conv" and len(shape) > 2 and shape[1] != N:
            name = self.node(kind, name, weights(5, shape[1], *window["kernel_shape"], axis=0), **window)
            shape = x.resized(1, 5)
        elif shape[-1] != N:
            name, shape = self.node("MatMul", name, weights(shape[-1], 7, axis=1)), [*shape[:-1], 7]
        name = self.node("Relu", name) if self.pick([True, False, False]) else name
        self.keep(rounded(name, self.mostly(2**-4, 2**-3), self.mostly(60, 61)), shape, True)

    def is_small(self, x: Value) -> bool:
        return x is self.input or prod(MOST_N if size == N else size for size in x.shape) < 100_000

    def build(self) -> onnx.ModelProto:
        # ONNX does not say what most of the others make of an empty tensor.
        for_empty: list[Callable[[Value, int], None]] = [self.unary, self.binary, self.transpose, self.move_along]
        steps = [*for_empty, self.binary, self.reshape, self.fold_along, self.matmul, self.window, self.windows]
        steps += [self.norm, self.gelu, self.attention, self.integers, self.fake_quantized, self.almost_nothing]
        steps += [self.whole_numbers]
        while len(self.values) < 16:
            x = self.pick(self.values[-2:] if self.pick([True, True, False]) else self.values)
            if self.is_small(x):
                self.pick(for_empty if 0 in x.shape else steps)(x, self.pick(range(len(x.shape))))
        for value in (self.values[-1], self.values[-2], self.pick(self.values[1:-2])):
            self.graph.output.add(name=value.name)
        return onnx.helper.make_model(self.graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 20)])
