"""Seeded random graphs with shared values, inner outputs, broadcasting and a dynamic size, against ONNX Runtime."""

import os

import numpy as np
import onnx
import pytest

from graphs import assert_matches, noise, parse

SEEDS = range(int(os.environ.get("INGOT_RANDOM_GRAPHS", "150")))
N = "n"  # the dynamic size


class Generator:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.model = parse("g () => () {}", opset=20)
        self.input_shape = [self.pick([1, 2, 3, 5, 17, 24]) for _ in range(self.pick([2, 3, 4, 4]))]
        self.input_shape[self.pick(range(len(self.input_shape)))] = self.pick([N, 4])
        self.values = [("x", self.input_shape)]
        self.model.graph.input.append(onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.input_shape))

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, array):
        name = f"c{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        return name

    def weight(self, *shape, fan_in=1):
        return self.constant((self.random.standard_normal(shape) / fan_in**0.5).astype(np.float32))

    def add(self, op, inputs, shape, **attributes):
        name = f"v{len(self.values)}"
        self.model.graph.node.append(onnx.helper.make_node(op, inputs, [name], **attributes))
        self.values.append((name, list(shape)))
        return name

    def unary(self, x, shape, _):
        self.add(self.pick(["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Gelu", "HardSwish", "LeakyRelu"]), [x], shape)

    def binary(self, x, shape, _):
        fitting = [
            name
            for name, other in self.values
            if len(other) <= len(shape) and all(a in (1, b) for a, b in zip(other[::-1], shape[::-1], strict=False))
        ]
        smaller = [1 if size == N else self.pick([1, 1, size]) for size in shape][self.pick(range(len(shape) + 1)) :]
        operands = [x, self.pick([self.pick(fitting), self.weight(*smaller)])]
        self.add(self.pick(["Add", "Add", "Mul", "Mul", "Sub", "Max", "Min"]), operands[:: self.pick([1, -1])], shape)

    def transpose(self, x, shape, _):
        perm = self.random.permutation(len(shape)).tolist()
        self.add("Transpose", [x], [shape[axis] for axis in perm], perm=perm)

    def reshape(self, x, shape, axis):
        if axis + 1 < len(shape) and len(shape) > 2 and N not in shape[axis : axis + 2]:
            parts, rest = [shape[axis] * shape[axis + 1]], shape[axis + 2 :]
        elif len(shape) < 5:
            first = 2 if shape[axis] != N and shape[axis] % 2 == 0 else 1
            parts, rest = (
                [first, N if shape[axis] == N else shape[axis] // first][:: self.pick([1, -1])],
                shape[axis + 1 :],
            )
        else:
            return
        target = shape[:axis] + parts + rest
        self.add("Reshape", [x, self.constant([-1 if size == N else size for size in target])], target)

    def along_axis(self, x, shape, axis):
        def resized(size):
            return [*shape[:axis], size, *shape[axis + 1 :]]

        size = shape[axis]
        kind = self.pick(
            ["reduce", "softmax", "reverse", "sum"]
            + ([] if size == N else ["slice", "concat", "pad", "gather", "tile"])
        )
        if kind == "reduce":
            self.add(self.pick(["ReduceMean", "ReduceMax"]), [x, self.constant([axis])], resized(1))
        elif kind == "softmax":
            self.add("Softmax", [x], shape, axis=axis)
        elif kind == "sum":
            self.add("CumSum", [x, self.constant(axis)], shape, reverse=self.pick([0, 1]))
        elif kind == "reverse":
            self.add("Slice", [x, *(self.constant([each]) for each in (-1, -9999, axis, -1))], shape)
        elif kind == "slice":
            start, step = self.pick(range(size)), self.pick([1, 2])
            self.add(
                "Slice",
                [x, *(self.constant([each]) for each in (start, size, axis, step))],
                resized(len(range(start, size, step))),
            )
        elif kind == "concat":
            self.add(
                "Concat",
                [x, self.pick([name for name, other in self.values if other == shape])],
                resized(2 * size),
                axis=axis,
            )
        elif kind == "pad":
            self.add(
                "Pad",
                [x, self.constant([1, 2]), "", self.constant([axis])],
                resized(size + 3),
                mode=self.pick(["constant", "edge"]),
            )
        elif kind == "gather":
            self.add("Gather", [x, self.constant(self.random.integers(-size, size, 2))], resized(2), axis=axis)
        else:
            self.add("Tile", [x, self.constant([2 if k == axis else 1 for k in range(len(shape))])], resized(2 * size))

    def matmul(self, x, shape, _):
        if shape[-1] == N:
            return
        if N not in shape[-2:] and self.pick([True, False, False]):
            perm = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            keys = self.add("Transpose", [x], [shape[axis] for axis in perm], perm=perm)
            scores = self.add("MatMul", [self.add("Tanh", [x], shape), keys], [*shape[:-1], shape[-2]])
            self.add("MatMul", [self.add("Softmax", [scores], [*shape[:-1], shape[-2]]), x], shape)
        else:
            columns = self.pick([1, 6, 70])
            self.add("MatMul", [x, self.weight(shape[-1], columns, fan_in=shape[-1])], [*shape[:-1], columns])

    def window(self, x, shape, _):
        if len(shape) < 3 or shape[1] == N:
            return
        kernel = [self.pick([1, 3, 3])] * (len(shape) - 2)
        window = {"kernel_shape": kernel, "pads": [k // 2 for k in kernel] * 2}
        if self.pick([True, False, False]):
            self.add(self.pick(["MaxPool", "AveragePool"]), [x], shape, **window)
            return
        groups = self.pick([1, 1, shape[1]])
        outputs, depth = (self.pick([3, 32]), shape[1]) if groups == 1 else (groups, 1)
        weights = self.weight(outputs, depth, *kernel, fan_in=depth * np.prod(kernel))
        self.add(
            "Conv",
            [x, weights, self.pick(["", self.weight(outputs)])],
            [shape[0], outputs, *shape[2:]],
            group=groups,
            **window,
        )

    def build(self):
        steps = [
            self.unary,
            self.binary,
            self.binary,
            self.binary,
            self.transpose,
            self.reshape,
            self.along_axis,
            self.matmul,
            self.window,
        ]
        while len(self.values) < 16:
            x, shape = self.pick(self.values[-2:] if self.pick([True, True, False]) else self.values)
            if np.prod([9 if size == N else size for size in shape]) < 200_000:
                self.pick(steps)(x, shape, int(self.pick(range(len(shape)))))
        for name, _ in [self.values[-1], self.values[-2], self.pick(self.values[1:-2])]:
            self.model.graph.output.add(name=name)
        return self.model


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed, tmp_path):
    generator = Generator(seed)
    is_dynamic = N in generator.input_shape
    samples = [
        {"x": noise(*(n if size == N else size for size in generator.input_shape))}
        for n in ((1, 9) if is_dynamic else (0,))
    ]
    flags = ["--dim=n=1..9"] if is_dynamic else []
    assert_matches(
        generator.build(), samples, tmp_path, *flags, tolerance=1e-4, isas=[["generic", "avx2", "avx512"][seed % 3]]
    )
