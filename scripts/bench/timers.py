"""Ways to time one model: Ingot's artifacts, ONNX Runtime and OpenVINO."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tests.support.c_api import Instance, buffers
from tests.support.ingot_cli import Array

onnxruntime.set_default_logger_severity(3)

# A shared machine changes its speed within a second, so turns are short.
SECONDS_PER_TURN = 0.04
# ONNX Runtime's threads spin for a while after a run, and would take a core from the next runtime.
SECONDS_TO_SETTLE = 0.1

Feeds = dict[str, Array]
# Runs the model the given number of times, and returns the best time in milliseconds.
Timer = Callable[[int], float]


def time_calls(call: Callable[[], object], repeat: int, settle: float = 0.003) -> float:
    best = float("inf")
    for _ in range(repeat):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    time.sleep(settle)
    return best * 1000


def load_feeds(model: Path, file: str) -> Feeds:
    """In the order of the model's inputs, as the C API takes them."""
    arrays = np.load(model.with_name(file))
    inputs = onnx.load(model, load_external_data=False).graph.input
    return {value.name: arrays[value.name] for value in inputs if value.name in arrays}


def shape_flags(feeds: Feeds) -> list[str]:
    return [f"--input-shape={name}={'x'.join(map(str, array.shape))}" for name, array in feeds.items()]


def through_c_api(instance: Instance, feeds: Feeds) -> Timer:
    """The instance has fixed shapes. A call copies the inputs in, and leaves the outputs in its arena."""
    inputs = [np.ascontiguousarray(array) for array in feeds.values()]
    return lambda repeat: time_calls(partial(instance.call, "compute", buffers(inputs)), repeat)


def onnx_runtime(model: Path, feeds: Feeds, threads: int) -> Timer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Fix the dynamic sizes, because Ingot is compiled for fixed ones too.
    for value in onnxruntime.InferenceSession(model).get_inputs():
        for name, size in zip(value.shape, feeds[value.name].shape, strict=True):
            if isinstance(name, str):
                options.add_free_dimension_override_by_name(name, size)
    run = partial(onnxruntime.InferenceSession(model, options).run, None, feeds)
    return partial(time_calls, run, settle=SECONDS_TO_SETTLE if threads > 1 else 0)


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
    repeat = max(2, round(SECONDS_PER_TURN * 1000 / timers["tape"](2)))
    turns = [{name: timer(repeat) for name, timer in timers.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in timers}
