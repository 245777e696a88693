"""Times Ingot beside ONNX Runtime, and beside OpenVINO if that is installed, on the models of export_models.py.

The programs take turns, so that a noisy machine slows them alike, and each keeps its best time of all rounds.
ONNX Runtime runs twice, as two entries: the ratio between those shows the noise.
"""

import argparse
import importlib.util
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnxruntime

from check_models import QUANTIZED_COSINE, TOLERANCE, cosine
from ingot_cli import INGOT, Array, compile_model, error_over_range, input_flags, run

MODELS = ["resnet18", "resnet50", "minilm", "mobilenetv2", "efficientnet-b0", "bert", "vit", "resnet50-qdq"]
SECONDS_PER_TURN = 0.25
# The peers' threads spin for a while after a run, and would take a core from the next program.
SECONDS_TO_SETTLE = 0.15

Feeds = dict[str, Array]
# Runs the model that often, and returns the best time in milliseconds.
Timer = Callable[[int], float]


def time_calls(call: Callable[[], object], repeat: int) -> float:
    best = float("inf")
    for _ in range(repeat):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    time.sleep(SECONDS_TO_SETTLE)
    return best * 1000


def time_program(command: list[str], repeat: int) -> float:
    log = subprocess.run([*command, "--repeat", str(repeat)], capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"best (\S+) ms", log)[0])


def onnx_runtime(model: Path, feeds: Feeds, threads: int) -> Timer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # It too is told the sizes, as Ingot is.
    for value in onnxruntime.InferenceSession(model).get_inputs():
        for name, size in zip(value.shape, feeds[value.name].shape, strict=True):
            if isinstance(name, str):
                options.add_free_dimension_override_by_name(name, size)
    return partial(time_calls, partial(onnxruntime.InferenceSession(model, options).run, None, feeds))


def open_vino(model: Path, feeds: Feeds, threads: int) -> Timer:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return partial(time_calls, partial(request.infer, feeds, share_outputs=True))


def checked_commands(model: Path, feeds: Feeds, scratch: Path) -> dict[str, list[str]]:
    """Compiles both CPU targets, and refuses to time one whose result is wrong."""
    shapes = [f"--input-shape={name}={'x'.join(map(str, array.shape))}" for name, array in feeds.items()]
    expected = onnxruntime.InferenceSession(model).run(None, feeds)[0]
    commands = {}
    for target in ("native", "tape"):
        artifact = compile_model(model, target, scratch / target, *shapes)
        actual = run(artifact, feeds, scratch)[0]
        is_quantized = model.parent.name.endswith("qdq")
        if (
            cosine(actual, expected) < QUANTIZED_COSINE
            if is_quantized
            else error_over_range(actual, expected) > TOLERANCE
        ):
            sys.exit(f"{model}: {target} does not match ONNX Runtime")
        program = [str(artifact)] if target == "native" else [str(INGOT), "run", str(artifact)]
        commands[target] = program + input_flags(feeds, scratch)
    return commands


def race(timers: dict[str, Timer], rounds: int) -> dict[str, float]:
    repeat = max(4, round(SECONDS_PER_TURN * 1000 / timers["ONNX Runtime"](2)))
    turns = [{name: timer(repeat) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in timers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("names", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--list", action="store_true", help="print the default models' names")
    arguments = parser.parse_args()
    if arguments.list:
        print(*MODELS)
        return

    peers = {"ONNX Runtime": onnx_runtime} | ({"OpenVINO": open_vino} if importlib.util.find_spec("openvino") else {})
    columns = ["Model", "Threads", "Native ms", "Tape ms", *(f"{peer} ms" for peer in peers)]
    columns += [*(f"Native vs {peer}" for peer in peers), "Noise"]
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    leads: dict[int, list[float]] = {1: [], 2: []}
    for name in arguments.names:
        model = arguments.folder / name / "model.onnx"
        feeds = dict(np.load(model.parent / "inputs_0.npz"))
        with tempfile.TemporaryDirectory() as scratch:
            commands = checked_commands(model, feeds, Path(scratch))
            for threads, ratios in leads.items():
                timers: dict[str, Timer] = {
                    target: partial(time_program, [*command, "--threads", str(threads)])
                    for target, command in commands.items()
                }
                timers |= {peer: start(model, feeds, threads) for peer, start in peers.items()}
                best = race(timers | {"again": onnx_runtime(model, feeds, threads)}, arguments.rounds)
                noise = best.pop("again") / best["ONNX Runtime"]
                best["ONNX Runtime"] *= min(noise, 1)
                cells = [f"{each:.3g}" for each in best.values()] + [
                    f"{best[peer] / best['native']:.2f}x" for peer in peers
                ]
                print(f"| {name} | {threads} |", " | ".join(cells), f"| {abs(noise - 1):.0%} |", flush=True)
                if not name.endswith("qdq"):
                    ratios.append(min(best[peer] for peer in peers) / best["native"])
    for threads, ratios in leads.items():
        if ratios:
            print(f"\nf32, {threads} threads, against the faster peer: geometric mean {geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
