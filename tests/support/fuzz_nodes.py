"""Mutates the attributes, sizes, constants and values of one of ONNX's node tests, and runs it on a target.

The result is checked if ONNX Runtime and `onnx.reference` agree. A failure is saved in build/failures as a golden case.
"""

import multiprocessing
import os
import re
import subprocess
import tempfile
import warnings
from collections import defaultdict
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from tests.support.fuzz_seeds import with_constant_integers
from tests.support.ingot_cli import INGOT, ROOT, Array, ingot, input_flags, read_outputs, write_case
from tests.support.node_tests import CASES, REFUSED
from tests.support.plain_onnx_runtime import plain_session

Feeds = dict[str, Array]
MOST_SIZE = 64


@cache
def cases_by_operator() -> dict[str, list[Path]]:
    refused, found = REFUSED.read_text().split(), defaultdict(list)
    for case in sorted(CASES.iterdir()):
        if case.name not in refused and not re.search("expanded|bernoulli|random|training", case.name):
            graph = onnx.load(case / "model.onnx").graph
            if all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output]):
                found[graph.node[-1].op_type].append(case)
    return found


@cache
def attributes_of(operator: str) -> list[onnx.AttributeProto]:
    nodes = (onnx.load(case / "model.onnx").graph.node[-1] for case in cases_by_operator()[operator])
    return [attribute for node in nodes for attribute in node.attribute]


class Variant:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        operators = cases_by_operator()
        # Operators with more tests have more ways to go wrong, so they are picked more often.
        shares = np.array([len(cases) ** 0.7 for cases in operators.values()])
        cases = operators[self.random.choice(list(operators), p=shares / shares.sum())]
        self.case = cases[self.random.integers(len(cases))]
        self.model = with_constant_integers(self.case)
        self.node = self.model.graph.node[-1]
        names = [port.name for port in onnx.load(self.case / "model.onnx").graph.input]
        files = {port.name: f"test_data_set_0/input_{names.index(port.name)}.pb" for port in self.model.graph.input}
        self.feeds = {name: onnx.numpy_helper.to_array(onnx.load_tensor(self.case / files[name])) for name in files}
        changes = [self.borrow_attribute, self.change_attribute, self.change_constant, self.resize, self.change_opset]
        changes += [self.change_values] * 2
        for _ in range(self.random.integers(1, 6)):
            changes[self.random.integers(len(changes))]()
        self.declare_ports()

    def near(self, value: int) -> int:
        return int(self.random.choice([value + 1, value - 1, -value, self.random.integers(-2, 5)]))

    def borrow_attribute(self) -> None:
        if known := attributes_of(self.node.op_type):
            chosen = known[self.random.integers(len(known))]
            kept = [each for each in self.node.attribute if each.name != chosen.name]
            self.node.ClearField("attribute")
            self.node.attribute.extend([*kept, chosen])

    def change_attribute(self) -> None:
        if not self.node.attribute:
            return
        attribute = self.node.attribute[self.random.integers(len(self.node.attribute))]
        if attribute.HasField("i"):
            attribute.i = self.near(attribute.i)
        elif attribute.HasField("f"):
            attribute.f = self.random.choice([0, 0.3, 1, 2, -0.5])
        elif attribute.ints:
            index = self.random.integers(len(attribute.ints))
            attribute.ints[index] = self.near(attribute.ints[index])

    def change_constant(self) -> None:
        for weight in self.model.graph.initializer:
            values = onnx.numpy_helper.to_array(weight).copy()
            if values.size and self.random.random() < 0.5:
                index = self.random.integers(values.size)
                values.flat[index] = self.near(int(values.flat[index]) // 2)
                weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))

    def resize(self) -> None:
        """Resizes axes of equal size together, as they usually must match. New values are drawn from the old ones."""
        if sizes := [size for array in self.feeds.values() for size in array.shape]:
            old, new = self.random.choice(sizes), self.random.choice([0, 1, 1, 2, 3, 4, 7, 17])
            share = self.random.choice([0.5, 1])
            for name, array in self.feeds.items():
                shape = [new if size == old and self.random.random() < share else size for size in array.shape]
                if array.size and tuple(shape) != array.shape:
                    self.feeds[name] = self.random.choice(array.ravel(), shape)

    def change_values(self) -> None:
        """Adds what random noise never has: ties, zeros, extremes, and values that are not finite."""
        if names := [name for name, array in self.feeds.items() if array.dtype.kind == "f"]:
            name = self.random.choice(names)
            # See Numerics in docs/onnx.md for the results that ONNX leaves undefined.
            is_open = name != names[0] or self.node.op_type in ("MaxPool", "Cast", "CastLike")
            x, special = self.feeds[name], self.random.choice([0, 1, -1] + [np.inf, -np.inf, np.nan] * (not is_open))
            with np.errstate(all="ignore"):
                sprinkled = np.where(self.random.random(x.shape) < 0.2, special, x)
                choices = [np.round(x), np.round(2 * x) / 2, np.zeros_like(x), -x, 100 * x, x / 1000, *[sprinkled] * 3]
                self.feeds[name] = np.asarray(choices[self.random.integers(len(choices))], x.dtype)

    def change_opset(self) -> None:
        self.model.opset_import[0].version = self.random.integers(11, 24)

    def declare_ports(self) -> None:
        """Makes one size dynamic, and turns some inputs after the first into constants."""
        graph = self.model.graph
        graph.ClearField("input")
        for output in graph.output:
            output.ClearField("type")
        self.open_size = int(self.random.integers(1, 9))
        for index, (name, array) in enumerate(list(self.feeds.items())):
            if index > 0 and self.random.random() < (0.9 if array.ndim < 2 else 0.5):
                graph.initializer.append(onnx.numpy_helper.from_array(self.feeds.pop(name), name))
                continue
            shape = ["n" if size == self.open_size else size for size in array.shape]
            dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
        self.model.ir_version = min(self.model.ir_version, 10)


def agree(these: list[Array], those: list[Array], tolerance: float) -> bool:
    def close(a: Array, b: Array) -> bool:
        if (a.dtype, a.shape) != (b.dtype, b.shape) or "float" not in a.dtype.name:
            return a.dtype == b.dtype and np.array_equal(a, b)
        share = tolerance * (1 if a.dtype.itemsize >= 4 else 100)
        a, b = a.astype(np.float64), b.astype(np.float64)
        return np.allclose(a, b, share, share * np.abs(b[np.isfinite(b)]).max(initial=0.01), equal_nan=True)

    return len(these) == len(those) and all(map(close, these, those))


def ask_oracles(model: onnx.ModelProto, feeds: Feeds, answer: Connection) -> None:
    warnings.simplefilter("ignore")
    os.close(2)
    expected = plain_session(model).run(None, feeds)
    if agree([np.asarray(each) for each in ReferenceEvaluator(model).run(None, feeds)], expected, 1e-5):
        answer.send(expected)


def agreed_outputs(model: onnx.ModelProto, feeds: Feeds) -> list[Array] | None:
    """The outputs on which both oracles agree, or None. They run in a child process, as the model may crash them."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=ask_oracles, args=(model, feeds, sender))
    process.start()
    sender.close()
    try:
        return list(receiver.recv()) if receiver.poll(5) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def run_on(target: str, variant: Variant, folder: Path) -> tuple[subprocess.CompletedProcess[str], list[Array]]:
    """Compiles and runs the variant. Returns the result of the last command, and the outputs."""
    onnx.save(variant.model, folder / "m.onnx")
    sizes = f"1..{MOST_SIZE}" if target == "tape" else variant.open_size
    flags = [f"--dim=n={sizes}"] * any(variant.open_size in array.shape for array in variant.feeds.values())
    result = ingot("compile", folder / "m.onnx", "--target", target, "-o", folder / "m", *flags, check=False)
    if result.returncode == 0:
        # `ingot-tape` starts several times faster than `ingot run`.
        program = [INGOT.with_name("ingot-tape")] if target == "tape" else [INGOT, "run"]
        command = [*program, folder / "m", *input_flags(variant.feeds, folder), f"--output-dir={folder}"]
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    return result, read_outputs(folder)


def try_seed(target: str, seed: int) -> tuple[str, str]:
    """Returns a verdict and a message."""
    variant = Variant(seed)
    expected = agreed_outputs(variant.model, variant.feeds)
    with tempfile.TemporaryDirectory() as scratch:
        result, outputs = run_on(target, variant, Path(scratch))
    said = f"{variant.case.name}, seed {seed}: {' '.join(result.stderr.replace(scratch, '').split())}"
    if result.returncode not in (0, 2, 3):
        verdict = "crashed"
    elif expected is None:
        return "without an oracle", said
    elif result.returncode != 0:
        return "refused", said
    else:
        verdict = "right" if agree(outputs, expected, 1e-4) else "wrong"
    if verdict != "right":
        write_case(variant.model, list(variant.feeds.values()), expected or [], ROOT / f"build/failures/node-{seed}")
    return verdict, said
