"""Times a 4-bit ONNX decoder's next token: with its cache inside a tape, through its own interface, and as GGUF."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from gguf import GGMLQuantizationType as Type

from scripts.bench.language import SIZES
from scripts.bench.report import replace_section, table
from scripts.bench.timers import SECONDS_TO_SETTLE
from tests.support.c_api import Instance
from tests.support.ingot_cli import Array, compile_model
from tests.support.tiny_gguf import write

DEPTHS, STEPS, THREADS = (0, 1000), 16, 2
FLOATS = np.dtype(np.float32)


def milliseconds(step: Callable[[int], object], past: int) -> float:
    """The median of some steps, each with one more token before it."""
    time.sleep(SECONDS_TO_SETTLE)
    times = []
    for index in range(STEPS):
        start = time.perf_counter()
        step(past + index)
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1000


def time_kept(tape: Instance, past: int) -> float:
    def step(before: int, count: int = 1) -> None:
        tape.set_dims(past=before, skip=count - 1)
        tape.run([np.full(count, 100)])

    if past > 0:
        step(0, past)
    return milliseconds(step, past)


def time_own(run: Callable[[Sequence[Array]], Sequence[Array]], shapes: Sequence[tuple[int, int]], past: int) -> float:
    """Each step's `present` is the next one's `past`."""
    cache: Sequence[Array] = [np.full((1, heads, past, depth), 0.1, np.float32) for heads, depth in shapes]

    def step(before: int) -> None:
        nonlocal cache
        _, *cache = run([np.array([[100]]), np.ones((1, before + 1), np.int64), np.array([[before]]), *cache])

    return milliseconds(step, past)


def with_8_bit_activations(model: Path, copy: Path) -> Path:
    proto = onnx.load(model)
    for node in proto.graph.node:
        if node.op_type == "MatMulNBits":
            others = [each for each in node.attribute if each.name != "accuracy_level"]
            node.ClearField("attribute")
            node.attribute.extend([*others, onnx.helper.make_attribute("accuracy_level", 4)])
    onnx.save(proto, copy)
    return copy


def compare(model: Path, twin: Path, folder: Path, rounds: int) -> tuple[list[list[str]], Path]:
    """A row for each depth, and the tape with the cache inside. `twin` is the tape of the GGUF model."""
    folder.mkdir()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options)
    names = [each.name for each in session.get_inputs()]
    shapes = [(each.shape[1], each.shape[3]) for each in session.get_inputs()[3:]]
    kept = compile_model(model, "tape", folder / "kept.tape", "--keep-state=auto")
    own = Instance(compile_model(model, "tape", folder / "own.tape"), [FLOATS] * (len(shapes) + 1), THREADS)
    # Like ONNX Runtime's own arena, these spare each step the cost of new pages.
    lengths = [SIZES["135M"].vocabulary, *(heads * (max(DEPTHS) + STEPS) * depth for heads, depth in shapes)]
    room = [np.ones(length, np.float32) for length in lengths]
    timers = [
        partial(time_own, lambda inputs: session.run(None, dict(zip(names, inputs, strict=True))), shapes),
        partial(time_kept, Instance(kept, [FLOATS], THREADS)),
        partial(time_own, partial(own.run, room=room), shapes),
        partial(time_kept, Instance(twin, [FLOATS], THREADS)),
    ]
    rows = []
    for past in DEPTHS:
        peer, *ours, gguf = np.min([[timer(past) for timer in timers] for _ in range(rounds)], axis=0)
        rows.append([str(past), f"{peer:.1f}", *(f"{each:.1f} ({peer / each:.2f}×)" for each in ours), f"{gguf:.1f}"])
    return rows, kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="model_q4.onnx, as scripts/export/decoders.py writes it")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        gguf = write(folder / "m.gguf", SIZES["135M"], lambda _: Type.Q4_0)
        twin = compile_model(gguf, "tape", folder / "gguf.tape")
        exact, kept = compare(arguments.model, twin, folder / "exact", arguments.rounds)
        copy = with_8_bit_activations(arguments.model, folder / "m.onnx")
        rounded, _ = compare(copy, twin, folder / "rounded", arguments.rounds)
        before, after = (round(file.stat().st_size / 1e6) for file in (arguments.model, kept))
    rows = [["f32", *row] for row in exact] + [["8 bits", *row] for row in rounded]
    text = table(["Activations", "Tokens cached", "ONNX Runtime", "Cache inside", "Own interface", "As GGUF"], rows)
    text += f"\nThe file has {before} MB, and its tape {after} MB.\n"
    print(text)
    if arguments.write:
        replace_section("decoders", text)


if __name__ == "__main__":
    main()
