"""Measures what the search for precision reaches on three hard models, with no flags but the samples and the device."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from scripts.bench.report import MEASUREMENTS, replace_section, table
from scripts.tosa import hard_data
from scripts.tosa.vela import estimate
from tests.support.c_api import Instance
from tests.support.ingot_cli import Array, compile_model

Run = Callable[[Sequence[Array]], Sequence[Array]]


def stack(make: Callable[[np.random.Generator], Array], count: int, seed: int) -> Array:
    random = np.random.default_rng(seed)
    return np.stack([make(random) for _ in range(count)])


def line_agreement(exact: Run, rounded: Run) -> float:
    def reading(run: Run, line: Array) -> list[int]:
        return [letter for letter, _ in groupby(run([line[None]])[0][0].argmax(-1)) if letter != 0]

    return float(np.mean([reading(exact, x) == reading(rounded, x) for x in stack(hard_data.text_line, 300, 1)]))


def frame_agreement(exact: Run, rounded: Run) -> float:
    frames = hard_data.speech_frames(np.random.default_rng(1), 40)

    def decisions(run: Run) -> Array:
        state, found = np.zeros((2, 1, 128), np.float32), []
        for frame in frames:
            probability, state = run([frame[None], state])
            found.append(probability.item() > 0.5)
        return np.array(found)

    return float(np.mean(decisions(exact) == decisions(rounded)))


def overlaps(box: Array, others: Array) -> Array:
    common = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(-1)
    return np.asarray(common / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(-1) - common))


def boxes(output: Array) -> Array:
    """YOLOX's decoding and NMS."""
    cells = np.array([(x, y, step) for step in (8, 16, 32) for y, x in np.ndindex(416 // step, 416 // step)])
    centres, sizes = (output[:, :2] + cells[:, :2]) * cells[:, 2:], np.exp(output[:, 2:4]) * cells[:, 2:]
    scores = output[:, 4] * output[:, 5]
    kept = np.empty((0, 4))
    for box in np.hstack([centres - sizes / 2, centres + sizes / 2])[np.argsort(-scores)[: np.sum(scores > 0.25)]]:
        if np.all(overlaps(box, kept) < 0.45):
            kept = np.vstack([kept, box])
    return kept


def box_recall(exact: Run, rounded: Run) -> float:
    found = []
    for page in stack(hard_data.page, 100, 1):
        wanted, ours = (boxes(run([page[None]])[0][0]) for run in (exact, rounded))
        found += [np.any(overlaps(box, ours) > 0.5) for box in wanted]
    return float(np.mean(found))


class Task(NamedTuple):
    unit: str
    samples: Callable[[], Array]
    score: Callable[[Run, Run], float]


TASKS = {
    "paddleocr": Task("lines", lambda: stack(hard_data.text_line, 128, 0), line_agreement),
    "silero": Task("frames", lambda: hard_data.speech_frames(np.random.default_rng(0), 20), frame_agreement),
    "yolox": Task("boxes", lambda: stack(hard_data.page, 64, 0), box_recall),
}


def measure(model: Path, task: Task, scratch: Path, npu: str, *flags: str) -> tuple[float, float, float]:
    """The score, Vela's millions of cycles, and the seconds that the compile took."""
    start = time.perf_counter()
    graph = compile_model(model, "tosa-bi", scratch / "m.tosa", "--calibrate", scratch / "x.npy", "--npu", npu, *flags)
    seconds = time.perf_counter() - start
    outputs = json.loads(graph.with_suffix(".tosa.json").read_text())["outputs"]
    session = onnxruntime.InferenceSession(model)
    names = [each.name for each in session.get_inputs()]
    with Instance(compile_model(graph, "tape", scratch / "m.tape"), [np.dtype(np.float32)] * len(outputs), 0) as tape:
        score = task.score(lambda inputs: session.run(None, dict(zip(names, inputs, strict=True))), tape.run)
    return score, estimate(graph, npu).cycles / 1e6, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="written by scripts/export/hard.py")
    parser.add_argument("names", nargs="*", default=list(TASKS))
    parser.add_argument("--npu", nargs="+", default=["ethos-u55", "ethos-u85"])
    parser.add_argument("--write", action="store_true", help="put the table in docs/measurements.md")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.names:
            np.save(Path(folder) / "x.npy", TASKS[name].samples())
            for npu in arguments.npu:
                results = [
                    measure(arguments.models / f"{name}.onnx", TASKS[name], Path(folder), npu, *flags)
                    for flags in (["--min-snr=0"], [], ["--extension=int16", "--min-snr=0"])
                ]
                cells = [f"{score:.1%}, {cycles:.3g}" for score, cycles, _ in results]
                rows.append([f"{name}, {TASKS[name].unit}", npu, *cells, f"{results[1][2]:.0f} s"])
                print(*rows[-1], sep="\t", flush=True)
    if arguments.write:
        columns = ["Model", "Device", "Plain int8", "Default", "All int16", "Compile"]
        replace_section("precision", table(columns, rows), MEASUREMENTS)


if __name__ == "__main__":
    main()
