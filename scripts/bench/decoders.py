"""Times a 4-bit ONNX decoder's next token: with its cache inside a tape, through its own interface, and as GGUF."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="model_q4.onnx, as scripts/export/decoders.py writes it")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(arguments.model, options)
    names = [each.name for each in session.get_inputs()]
    shapes = [(each.shape[1], each.shape[3]) for each in session.get_inputs()[3:]]
    with tempfile.TemporaryDirectory() as folder:
        kept = compile_model(arguments.model, "tape", Path(folder) / "kept.tape", "--keep-state=auto")
        own = Instance(
            compile_model(arguments.model, "tape", Path(folder) / "own.tape"), [FLOATS] * (len(shapes) + 1), THREADS
        )
        twin = write(Path(folder) / "m.gguf", SIZES["135M"], lambda _: Type.Q4_0)
        # Like ONNX Runtime's own arena, these spare each step the cost of new pages.
        lengths = [SIZES["135M"].vocabulary, *(heads * (max(DEPTHS) + STEPS) * depth for heads, depth in shapes)]
        room = [np.ones(length, np.float32) for length in lengths]
        timers = [
            partial(time_own, lambda inputs: session.run(None, dict(zip(names, inputs, strict=True))), shapes),
            partial(time_kept, Instance(kept, [FLOATS], THREADS)),
            partial(time_own, partial(own.run, room=room), shapes),
            partial(time_kept, Instance(compile_model(twin, "tape", Path(folder) / "gguf.tape"), [FLOATS], THREADS)),
        ]
        before, after = (round(file.stat().st_size / 1e6) for file in (arguments.model, kept))
        rows = []
        for past in DEPTHS:
            best = np.min([[timer(past) for timer in timers] for _ in range(arguments.rounds)], axis=0)
            rows.append(
                [
                    str(past),
                    f"{best[0]:.1f}",
                    *(f"{each:.1f} ({best[0] / each:.2f}×)" for each in best[1:3]),
                    f"{best[3]:.1f}",
                ]
            )
    text = table(["Tokens cached", "ONNX Runtime", "Cache inside", "Own interface", "As GGUF"], rows)
    text += f"\nThe file has {before} MB, and its tape {after} MB.\n"
    print(text)
    if arguments.write:
        replace_section("decoders", text)


if __name__ == "__main__":
    main()
