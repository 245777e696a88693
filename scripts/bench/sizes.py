"""Measures models that are compiled without size flags: their memory on large inputs, and what having no bounds costs.

docs/performance.md has the method.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from scripts.bench.report import replace_section, table
from scripts.bench.timers import Feeds
from scripts.check.models import TOLERANCE
from tests.support.c_api import Instance, compile_for_api
from tests.support.closeness import error_over_range
from tests.support.ingot_cli import INGOT, compile_model, input_flags, read_outputs

ADDRESS_SPACE = 3_000_000_000
THREADS = 2
ROUTE = ["--image=rgb", "--image-mean=0.485,0.456,0.406", "--image-std=0.229,0.224,0.225"]
# It prints its peak memory in kB, less what Python and the libraries took before.
PEER = f"""
import resource, sys, numpy, onnxruntime
from PIL import Image
before = resource.getrusage(0).ru_maxrss
feeds = dict(numpy.load(sys.argv[2]))
if feeds.get("image", numpy.zeros(0)).dtype == numpy.uint8:
    small = numpy.array(Image.fromarray(feeds["image"]).resize((224, 224), Image.BILINEAR))
    scaled = (small / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    feeds["image"] = scaled.transpose(2, 0, 1)[None].astype("f")
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = {THREADS}
outputs = onnxruntime.InferenceSession(sys.argv[1], options).run(None, feeds)
print(resource.getrusage(0).ru_maxrss - before)
numpy.save(sys.argv[3], outputs[0])
"""


def peak_megabytes(command: list[object]) -> float:
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    done = subprocess.run(["time", "-f%M", *map(str, command)], capture_output=True, text=True, preexec_fn=cap)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return float(done.stderr.split()[-1]) * 1.024e-3


def memory_row(folder: Path, scratch: Path) -> list[str]:
    model, inputs = folder / "model.onnx", folder / "inputs_0.npz"
    # Under `time`, since a child of this process would start with this process's peak.
    peer = ["time", sys.executable, "-c", PEER, str(model), str(inputs), str(scratch / "expected.npy")]
    theirs = float(subprocess.run(peer, capture_output=True, check=True).stdout) * 1.024e-3
    feeds = dict(np.load(inputs))
    peaks, errors = [], []
    for target in ("native", "tape"):
        artifact = compile_model(model, target, scratch / target, *ROUTE * (folder.name == "photo"))
        program: list[object] = [artifact] if target == "native" else [INGOT.with_name("ingot-tape"), artifact]
        peaks.append(
            peak_megabytes([*program, *input_flags(feeds, scratch), f"--threads={THREADS}", "-o", scratch / "out"])
        )
        errors.append(error_over_range(read_outputs(scratch / "out")[0], np.load(scratch / "expected.npy")))
    if not max(errors) <= TOLERANCE:
        sys.exit(f"{folder.name} does not match ONNX Runtime: errors of {errors}")
    shape = " × ".join(map(str, next(iter(feeds.values())).shape))
    return [folder.name, shape, *(f"{each:,.0f}" for each in (*peaks, theirs)), f"{max(errors):.0e}"]


def seconds(instance: Instance, feeds: Feeds) -> float:
    start = time.perf_counter()
    instance.run(list(feeds.values()))
    return time.perf_counter() - start


def speed_row(folder: Path, target: str, scratch: Path, rounds: int) -> list[str]:
    """For each size, the fixed artifact's best time over the unbounded one's."""
    samples = [dict(np.load(path)) for path in sorted(folder.glob("inputs_*.npz"))[1:]]

    def started(name: str, *flags: str) -> Instance:
        stem = scratch / f"{folder.name}-{name}"
        return Instance(compile_for_api(folder / "model.onnx", target, stem, *flags), [np.dtype(np.float32)])

    fixed = [
        started(str(index), *(f"--input-shape={name}={'x'.join(map(str, x.shape))}" for name, x in feeds.items()))
        for index, feeds in enumerate(samples)
    ]
    unbounded = started("unbounded")

    def turn(own: Instance, feeds: Feeds) -> list[float]:
        # Each is timed after another instance's run, and after its own.
        return [seconds(instance, feeds) for instance in (own, own, unbounded, unbounded)]

    turns = [[turn(*pair) for pair in zip(fixed, samples, strict=True)] for _ in range(rounds)]
    first, again, changed, same = np.min(turns, axis=0).T
    return [
        folder.name,
        target,
        *(f"{ratios.min():.2f}× to {ratios.max():.2f}×" for ratios in (again / same, first / changed)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="default: every job in the folder")
    parser.add_argument("--suite", choices=["memory", "unbounded"], action="append")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--write", action="store_true", help="put the tables in docs/performance.md")
    arguments = parser.parse_args()
    folders = [arguments.folder / name for name in arguments.names] or sorted(arguments.folder.iterdir())
    for suite in arguments.suite or ["memory", "unbounded"]:
        with tempfile.TemporaryDirectory() as scratch:
            if suite == "memory":
                columns = ["Job", "First input", "Native", "Tape", "ONNX Runtime", "Error"]
                rows = [memory_row(folder, Path(scratch)) for folder in folders]
            else:
                columns = ["Model", "Target", "At the same size", "At a new size"]
                timed = [folder for folder in folders if (folder / "inputs_1.npz").exists()]
                rows = [
                    speed_row(folder, target, Path(scratch), arguments.rounds)
                    for folder in timed
                    for target in ("native", "tape")
                ]
        print(table(columns, rows))
        if arguments.write:
            replace_section(suite, table(columns, rows))


if __name__ == "__main__":
    main()
