"""Ways to time one model: Ingot's artifacts, ONNX Runtime and OpenVINO."""

import re
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnxruntime

from tests.support.ingot_cli import Array

onnxruntime.set_default_logger_severity(3)

SECONDS_PER_TURN = 0.25
# The other runtimes' threads spin for a while after a run, and would take a core from the next program.
SECONDS_TO_SETTLE = 0.15

Feeds = dict[str, Array]
# Runs the model the given number of times, and returns the best time in milliseconds.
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
    # Fix the dynamic sizes, because Ingot is compiled for fixed ones too.
    for value in onnxruntime.InferenceSession(model).get_inputs():
        for name, size in zip(value.shape, feeds[value.name].shape, strict=True):
            if isinstance(name, str):
                options.add_free_dimension_override_by_name(name, size)
    return partial(time_calls, partial(onnxruntime.InferenceSession(model, options).run, None, feeds))


def open_vino(model: Path, feeds: Feeds, threads: int, precision: str = "f32") -> Timer:
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return partial(time_calls, partial(request.infer, feeds, share_outputs=True))


def race(timers: dict[str, Timer], rounds: int) -> dict[str, float]:
    """Returns each timer's best time. The timers take turns, so that noise on the machine affects them equally."""
    repeat = max(3, round(SECONDS_PER_TURN * 1000 / timers["native"](2)))
    turns = [{name: timer(repeat) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in timers}
