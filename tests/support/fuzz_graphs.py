"""Compares a target with ONNX Runtime on one random graph, and reduces a failure to a golden case."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from tests.support.ingot_cli import INGOT, ROOT, Array, compile_model, ingot, read_outputs, run, write_case
from tests.support.plain_onnx_runtime import plain_session
from tests.support.random_graphs import MOST_N, Generator
from tests.support.tosa_reference import Reference

TOLERANCE = 1e-4
ISAS = ["generic", "avx2", "avx512"]
TARGETS = ["tape", "native", "reference", "json", "tosa-fp", "tosa-bi"]


def samples_for(model: onnx.ModelProto) -> list[Array]:
    axes = model.graph.input[0].type.tensor_type.shape.dim
    shapes = [[n if axis.dim_param else axis.dim_value for axis in axes] for n in (MOST_N, 1, 4)]
    return [np.random.default_rng(seed).standard_normal(shape, np.float32) for seed, shape in enumerate(shapes)]


def oracle(model: onnx.ModelProto, samples: Sequence[Array]) -> list[list[Array]]:
    session = plain_session(model)
    return [session.run(None, {"x": x}) for x in samples]


def size_of(expected: Array) -> float:
    """The magnitude that errors are measured against. It is at least 0.1, because inputs and weights are near 1: a
    much smaller result comes from cancellation, and has the same absolute error."""
    return float(np.abs(expected.astype(np.float64)).max(initial=0.1))


def difference(actual: Array, expected: Array) -> str:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"expected {expected.dtype}{expected.shape}, found {actual.dtype}{actual.shape}"
    error = np.abs(actual.astype(np.float64) - expected).max(initial=0) / size_of(expected)
    return "" if error <= TOLERANCE else f"an error of {error:.1e}"


def tosa_results(target: str, file: Path, samples: Sequence[Array]) -> list[list[Array]]:
    """Runs the first sample in Arm's reference model. Returns an empty list if Ingot refuses the graph."""
    flags = [f"--dim=n={MOST_N}"] * (samples[0].shape != samples[1].shape)
    if target == "tosa-bi":
        (file.parent / "calibration").mkdir()
        np.save(file.parent / "calibration/x.npy", samples[0])
        flags.append("--min-snr=0")  # only bit-exactness is checked, not accuracy
    result = ingot("compile", file, "--target", target, "-o", file.with_suffix(".tosa"), *flags, check=False)
    if result.returncode not in (0, 3):
        raise RuntimeError(result.stderr)
    return [] if result.returncode == 3 else [Reference(file.with_suffix(".tosa")).run({"x": samples[0]})]


def cpu_results(target: str, file: Path, samples: Sequence[Array]) -> list[list[Array]]:
    """Runs each sample with a different instruction set."""
    folder, flags = file.parent, [f"--dim=n=1..{MOST_N}"] * (samples[0].shape != samples[1].shape)
    if target == "json":
        file, target, flags = compile_model(file, "json", folder / "model.json", *flags), "tape", []
    artifact = compile_model(file, target, folder / "artifact", *flags)
    isas = np.roll(ISAS, file.stat().st_size)
    # `ingot-tape` starts several times faster than `ingot run`.
    command = [INGOT.with_name("ingot-tape"), artifact] if target == "tape" else [artifact]
    results = []
    for x, isa in zip(samples, isas, strict=True):
        np.save(folder / "x.npy", x)
        flags = [f"--input={folder}/x.npy", f"--output-dir={folder}"]
        ended = subprocess.run([*map(str, command), *flags], env={"INGOT_ISA": isa}, capture_output=True, text=True)
        if ended.returncode != 0:
            raise RuntimeError(f"exit status {ended.returncode}: {ended.stderr}")
        results.append(read_outputs(folder))
    return results


def fault(model: onnx.ModelProto, target: str) -> str | None:
    """Describes what went wrong. Empty if the target agrees, and None if it refuses the graph as unsupported."""
    samples = samples_for(model)
    expected = oracle(model, samples)
    with tempfile.TemporaryDirectory() as scratch:
        if target == "reference":
            write_case(model, samples[:1], expected[0], Path(scratch))
            allowed = TOLERANCE * max(map(size_of, expected[0]))
            Path(scratch, "case.json").write_text(f'{{"atol": {allowed}}}')
            result = ingot("check", scratch, "--target", target, check=False)
            return result.stdout + result.stderr if result.returncode != 0 else ""
        file = Path(scratch, "model.onnx")
        onnx.save(model, file)
        try:
            results = (tosa_results if "tosa" in target else cpu_results)(target, file, samples)
            if target == "tosa-bi" and results:
                # A random graph may lose any amount of precision in 8 bits, so compare with Arm's integers instead.
                ours = run(file.with_suffix(".tosa"), {"x": samples[0]}, file.parent)
                return "" if all(map(np.array_equal, ours, results[0])) else "differs from Arm's reference model"
        except (RuntimeError, ValueError) as error:
            return str(error)
    pairs = [pair for each in zip(results, expected, strict=False) for pair in zip(*each, strict=True)]
    return max(difference(*pair) for pair in pairs) if pairs else None


def cut_at(model: onnx.ModelProto, outputs: Sequence[str]) -> onnx.ModelProto:
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if node.output[0] in needed:
            nodes.append(node)
            needed.update(node.input)
    weights = [weight for weight in model.graph.initializer if weight.name in needed]
    ports = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph(nodes[::-1], "g", model.graph.input, ports, weights)
    return onnx.helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)


def shrunk(model: onnx.ModelProto, target: str) -> onnx.ModelProto:
    """Cuts the graph at the first value that is wrong as its only output. Failing that, tries to drop one output."""
    outputs = [output.name for output in model.graph.output]
    choices = [[node.output[0]] for node in model.graph.node] + [[*outputs[:i], *outputs[i + 1 :]] for i in range(3)]
    return next((cut for cut in (cut_at(model, choice) for choice in choices) if fault(cut, target)), model)


def try_seed(target: str, seed: int) -> str | None:
    model = Generator(seed).build()
    if not (found := fault(model, target)):
        return found
    folder = ROOT / f"build/failures/{target}-{seed}"
    model = shrunk(model, target)
    sample = samples_for(model)[:1]
    write_case(model, sample, oracle(model, sample)[0], folder)
    return f"{folder}: {len(model.graph.node)} nodes: {fault(model, target) or found}"
