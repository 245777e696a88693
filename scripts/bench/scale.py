"""Measures how compile time and memory grow with ten times the nodes, weights or calibration samples."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from tests.support import fashion_mnist
from tests.support.closeness import error_over_range
from tests.support.ingot_cli import INGOT, ROOT, run
from tests.support.long_graphs import Steps, chain, convolutions, many_nodes, save

# Writes a model of the given size to a folder, and returns the arguments for `ingot compile`.
Job = Callable[[Path, int], list[object]]


def compile_and_watch(arguments: list[object], output: Path) -> tuple[float, float, int]:
    """Returns the total CPU seconds, the user CPU seconds, and the peak bytes of anonymous memory."""
    peak, process = 0, subprocess.Popen([INGOT, "-q", "compile", *map(str, arguments), "-o", output])
    while (ended := os.wait4(process.pid, os.WNOHANG))[0] == 0:
        fields = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2].split()
        peak = max(peak, int(fields[0]) * 1024 if fields else 0)
        time.sleep(0.002)
    if ended[1] != 0:
        raise RuntimeError(f"compiling {arguments} failed")
    return ended[2].ru_utime + ended[2].ru_stime, ended[2].ru_utime, peak


def target_flags(target: str) -> list[object]:
    return ["--target", target, *["--calibrate=synthetic"] * (target == "tosa-bi")]


def nodes_job(block: Callable[[int], Steps], target: str, folder: Path, count: int) -> list[object]:
    return [many_nodes(folder, count, block), *target_flags(target)]


def weights_job(target: str, folder: Path, megabytes: int, layers: int = 12) -> list[object]:
    """A chain of square matmuls with external weights. Also saves an input and NumPy's result for it."""
    side, random = round((megabytes * 1e6 / 4 / layers) ** 0.5), np.random.default_rng(0)
    x = expected = random.standard_normal((1, side), np.float32)
    nodes, weights = [], []
    with (folder / "weights.bin").open("wb") as file:
        for i in range(layers):
            weight, alpha = (random.random((side, side), np.float32) - 0.5) * (12 / side) ** 0.5, 1.0 + (i % 3 == 0)
            tensor = onnx.TensorProto(name=f"w{i}", data_type=onnx.TensorProto.FLOAT, dims=weight.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights.bin", "offset": file.tell(), "length": weight.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            weight.tofile(file)
            weights.append(tensor)
            nodes.append(onnx.helper.make_node("Gemm", [f"v{i}", f"w{i}"], [f"v{i + 1}"], transB=i % 2, alpha=alpha))
            expected = alpha * expected @ (weight.T if i % 2 else weight)
    np.savez(folder / "sample.npz", x=x, expected=expected)
    return [save(nodes, weights, [1, side], folder / "large.onnx"), *target_flags(target)]


def samples_job(ranges: str, folder: Path, count: int) -> list[object]:
    np.save(folder / "samples.npy", fashion_mnist.load("t10k")[0][:count])
    flags = ["--target=tosa-bi", f"--calibrate={folder}/samples.npy", f"--ranges={ranges}"]
    return [ROOT / "golden/fashion/model.onnx", *flags]


# Each job with its base size.
JOBS: dict[str, tuple[Job, int]] = {
    "nodes, tape": (partial(nodes_job, chain, "tape"), 2000),
    "nodes, tosa-fp": (partial(nodes_job, chain, "tosa-fp"), 2000),
    "nodes, tosa-bi": (partial(nodes_job, chain, "tosa-bi"), 1000),
    "nodes, json": (partial(nodes_job, chain, "json"), 2000),
    "nodes, native": (partial(nodes_job, chain, "native"), 2000),
    "nodes of a CNN, tape": (partial(nodes_job, convolutions, "tape"), 2000),
    "nodes of a CNN, tosa-bi": (partial(nodes_job, convolutions, "tosa-bi"), 1000),
    "nodes of a long graph, tape": (partial(nodes_job, chain, "tape"), 10_000),
    "MB of weights, tape": (partial(weights_job, "tape"), 320),
    "MB of weights, native": (partial(weights_job, "native"), 100),
    "MB of weights, tosa-bi": (partial(weights_job, "tosa-bi"), 50),
    "samples, minmax": (partial(samples_job, "minmax"), 500),
    "samples, mse": (partial(samples_job, "mse"), 500),
}


def measure(name: str, scratch: Path, rounds: int) -> str:
    job, usual = JOBS[name]
    small, large = scratch / "small", scratch / "large"
    for folder in (small, large):
        folder.mkdir()
    commands = {small / "out": job(small, usual), large / "out": job(large, 10 * usual)}
    runs = [[compile_and_watch(arguments, output) for output, arguments in commands.items()] for _ in range(rounds)]
    (time_1, time_10), (user_1, user_10), (bytes_1, bytes_10) = np.min(runs, axis=0).T
    if name == "MB of weights, tape":
        sample = np.load(large / "sample.npz")
        if (error := error_over_range(run(large / "out", {"v0": sample["x"]}, large)[0], sample["expected"])) > 1e-4:
            raise RuntimeError(f"the large tape is off by {error}")
    return (
        f"| {usual:,} {name} | {time_1:.2f} s, {time_10:.2f} s | {time_10 / time_1:.1f} | {user_10 / user_1:.1f} "
        f"| {bytes_1 / 1e6:.0f} MB, {bytes_10 / 1e6:.0f} MB | {bytes_10 / bytes_1:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", nargs="?", default="", help="a part of the names of the jobs to run")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    for name in (name for name in JOBS if arguments.match in name):
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(name, Path(scratch), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
