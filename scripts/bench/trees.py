"""Times Ingot and ONNX Runtime on the ensembles of 500 trees of scripts.export.classical, on one thread."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from scripts.bench.report import replace_section, table
from scripts.bench.timers import time_calls
from scripts.check.models import TOLERANCE
from tests.support.c_api import Instance, buffers, compile_for_api
from tests.support.closeness import error_over_range
from tests.support.ingot_cli import Array


def without_zip_map(path: Path) -> bytes:
    """ONNX Runtime would spend much of its time on making dictionaries."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "ZipMap":
            node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
            model.graph.output[-1].ClearField("type")
    serialized: bytes = model.SerializeToString()
    return serialized


def call_each(calls: Sequence[Callable[[], object]]) -> None:
    for call in calls:
        call()


def ingot_calls(instance: Instance, batches: Sequence[Array], outputs: Sequence[Array]) -> list[Callable[[], object]]:
    instance.run([batches[0]])
    return [partial(instance.function("run"), instance.handle, buffers([x]), buffers(outputs)) for x in batches]


def time_model(path: Path, scratch: Path, rounds: int) -> list[list[str]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(without_zip_map(path), options)
    x = np.load(path.with_suffix(".npy"))
    expected = session.run(None, {"X": x})
    dtypes = [each.dtype for each in expected]
    instances = [Instance(compile_for_api(path, target, scratch / path.stem), dtypes) for target in ("native", "tape")]
    for instance in instances:
        if not all(error_over_range(*pair) <= TOLERANCE for pair in zip(instance.run([x]), expected, strict=True)):
            sys.exit(f"{path.name} does not match ONNX Runtime")
    rows = []
    # At a batch of 1 each call gets another row, so that no branch is learnt.
    for batches in (np.split(x, len(x)), [x]):
        outputs = session.run(None, {"X": batches[0]})
        runners = [ingot_calls(instance, batches, outputs) for instance in instances]
        runners.append([partial(session.run, None, {"X": batch}) for batch in batches])
        turns = [[time_calls(partial(call_each, calls), 3) for calls in runners] for _ in range(rounds)]
        native, tape, peer = np.min(turns, axis=0) * 1000 / len(batches)
        times = [f"{each:,.1f}" for each in (native, tape, peer)]
        rows.append(
            [
                path.stem.removesuffix("-500"),
                f"{len(batches[0]):,}",
                *times,
                f"{peer / native:.1f}×",
                f"{peer / tape:.1f}×",
            ]
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        paths = sorted(arguments.folder.glob("*-500.onnx"))
        rows = [row for path in paths for row in time_model(path, Path(scratch), arguments.rounds)]
    text = table(["Model", "Batch", "Native", "Tape", "ONNX Runtime", "Speedup, native", "Speedup, tape"], rows)
    print(text)
    if arguments.write:
        replace_section("trees", text)


if __name__ == "__main__":
    main()
