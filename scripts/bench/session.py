"""Puts `ingot.InferenceSession` in ONNX Runtime's place in RapidOCR and in Silero's wrapper, and times both."""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import rapidocr_onnxruntime
import silero_vad
import torch
from PIL import Image, ImageDraw

import ingot
from scripts.bench.report import replace_section, table
from scripts.tosa import hard_data
from tests.support.ingot_cli import Array

SESSIONS = (ingot.InferenceSession, onnxruntime.InferenceSession)
Work = Callable[[], object]


def page(random: np.random.Generator) -> Array:
    image = Image.new("RGB", (int(random.integers(800, 1000)), 1200), "white")
    for top in range(40, 1150, 56):
        ImageDraw.Draw(image).text((40, top), hard_data.phrase(random, 6), "black", hard_data.font(random, 16, 24))
    return np.asarray(image)


def load_reader(pages: list[Array], session: Any) -> Work:
    with patch("rapidocr_onnxruntime.utils.infer_engine.InferenceSession", session):
        reader = rapidocr_onnxruntime.RapidOCR()
    return lambda: [[(box, text) for box, text, _ in reader(each)[0]] for each in pages]


def load_listener(sound: Array, session: Any) -> Work:
    with patch("onnxruntime.InferenceSession", session):
        model = silero_vad.load_silero_vad(onnx=True)
    return lambda: silero_vad.get_speech_timestamps(torch.from_numpy(sound), model)


def race(load: Callable[[Any], Work], rounds: int) -> list[str]:
    times = np.empty((rounds, len(SESSIONS), 2))
    for turn in times:
        results = []
        for index, session in enumerate(SESSIONS):
            start = time.perf_counter()
            work = load(session)
            loaded = time.perf_counter()
            results.append(work())
            turn[index] = loaded - start, time.perf_counter() - start
            del work
        if not results[0] or results[0] != results[1]:
            raise SystemExit(f"the results differ:\n{results[0]}\n{results[1]}")
    ours, theirs = times.min(axis=0) * 1000
    return [*(f"{total:,.0f} ({loading:.0f})" for loading, total in (ours, theirs)), f"{theirs[1] / ours[1]:.2f}×"]


def call_costs(rounds: int) -> Array:
    """In microseconds."""
    text = '<ir_version: 10, opset_import: ["": 18]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
    model, feeds, count = onnx.parser.parse_model(text).SerializeToString(), {"x": np.ones(4, np.float32)}, 20000
    calls = [partial(session(model).run, None, feeds) for session in SESSIONS]
    seconds = [[timeit.timeit(call, number=count) for call in calls] for _ in range(rounds)]
    return np.asarray(np.min(seconds, axis=0) / count * 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    pages = [page(random) for _ in range(4)]
    minute = 60 * hard_data.SAMPLE_RATE
    sound = np.resize(hard_data.speech_frames(random, 20)[:, hard_data.CONTEXT :], 5 * minute)
    jobs = {
        "RapidOCR, one page": partial(load_reader, pages[:1]),
        "RapidOCR, four pages": partial(load_reader, pages),
        "Silero, one minute": partial(load_listener, sound[:minute]),
        "Silero, five minutes": partial(load_listener, sound),
    }
    rows = [[name, *race(load, arguments.rounds)] for name, load in jobs.items()]
    ours, theirs = call_costs(arguments.rounds)
    text = table(["Job", "Ingot", "ONNX Runtime", "Speedup"], rows)
    text += f"\nA call of a model with one node takes {ours:.1f} µs, and in ONNX Runtime {theirs:.1f} µs.\n"
    print(text)
    if arguments.write:
        replace_section("session", text)


if __name__ == "__main__":
    main()
