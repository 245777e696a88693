"""Times Ingot, ONNX Runtime and OpenVINO on the exported models. docs/performance.md has the method."""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnx
import onnxruntime

from scripts.bench.report import replace_section, table, write_chart
from scripts.bench.timers import Feeds, Timer, load_feeds, onnx_runtime, open_vino, race, shape_flags, through_c_api
from scripts.check.models import QUANTIZED_COSINE, TOLERANCE
from tests.support import fashion_mnist
from tests.support.c_api import Instance, compile_for_api
from tests.support.closeness import cosine, error_over_range
from tests.support.ingot_cli import ROOT, Array, compile_model, input_flags
from tests.support.plain_onnx_runtime import plain_session

FLOATS = ["resnet18", "resnet50", "mobilenetv2", "efficientnet-b0", "minilm", "bert", "vit"]
# From scripts.export.deployed.
DEPLOYED = ["mobilenetv3", "shufflenet", "regnety", "densenet", "dla", "convnext", "mobilevitv2", "swin", "beit"]
DEPLOYED += ["resnet18-batch8", "pyramid-detector", "unet", "lraspp", "deeplab", "ocr-detector", "ocr-recognizer"]
DEPLOYED += ["minilm-short", "minilm-batch8", "whisper-encoder", "wav2vec2", "resnet18-3d", "gru", "lstm-256"]
QUANTIZED = ["resnet50-qdq", "mobilenetv2-qdq"]
DEPLOYED_QUANTIZED = ["resnet18-qdq", "pyramid-detector-qdq", "unet-qdq", "beit-qdq"]


@dataclass
class Suite:
    models: list[str]
    threads: tuple[int, ...] = (1, 2)
    precision: str = "f32"

    @property
    def has_onnx_runtime(self) -> bool:
        """ONNX Runtime has no bf16 kernels for these CPUs."""
        return self.precision == "f32"


SUITES = {
    "f32": Suite(FLOATS + DEPLOYED),
    "int8": Suite(QUANTIZED + DEPLOYED_QUANTIZED),
    "bf16": Suite(["resnet18", "resnet50", "mobilenetv2", "minilm", "bert"], (1,), "bf16"),
    "demo": Suite(["demo"], (1,)),
}


def cpu_has(feature: str) -> bool:
    return feature in Path("/proc/cpuinfo").read_text().split()


def load(folder: Path, name: str) -> tuple[Path, Feeds]:
    if name == "demo":
        return ROOT / "golden/fashion/model.onnx", {"image": fashion_mnist.load("t10k")[0][:1]}
    model = folder / name / "model.onnx"
    return model, load_feeds(model, "inputs_0.npz")


def check_result(suite: Suite, model: Path, actual: Array, expected: Array) -> None:
    if suite.precision != "f32" or model.parent.name.endswith("-qdq"):
        is_right = cosine(actual, expected) >= QUANTIZED_COSINE
    else:
        is_right = error_over_range(actual, expected) <= TOLERANCE
    if not is_right:
        sys.exit(f"{model}: Ingot does not match ONNX Runtime: the cosine is {cosine(actual, expected)}")


def time_model(suite: Suite, model: Path, feeds: Feeds, rounds: int) -> dict[int, dict[str, float]]:
    is_quantized = model.parent.name.endswith("-qdq")
    expected = (plain_session(onnx.load(model)) if is_quantized else onnxruntime.InferenceSession(model)).run(
        None, feeds
    )
    flags = [*shape_flags(feeds), "--precision", suite.precision]
    times = {}
    with tempfile.TemporaryDirectory() as scratch:
        artifacts = {
            "native": compile_for_api(model, "native", Path(scratch, "native"), *flags),
            "tape": compile_for_api(model, "tape", Path(scratch, "tape"), *flags),
        }
        for threads in suite.threads:
            with ExitStack() as instances:
                timers: dict[str, Timer] = {}
                for target, artifact in artifacts.items():
                    instance = instances.enter_context(Instance(artifact, [y.dtype for y in expected], threads))
                    check_result(suite, model, instance.run(list(feeds.values()))[0], expected[0])
                    timers[target] = through_c_api(instance, feeds)
                timers["OpenVINO"] = timers["again"] = open_vino(model, feeds, threads, suite.precision)
                if suite.has_onnx_runtime:
                    timers["ONNX Runtime"] = onnx_runtime(model, feeds, threads)
                times[threads] = race(timers, rounds)
    return times


def run_suite(suite: Suite, folder: Path, rounds: int) -> tuple[str, dict[str, list[float]]]:
    peers = ["ONNX Runtime", "OpenVINO"] if suite.has_onnx_runtime else ["OpenVINO"]
    rows = []
    tape_shares = []
    speedups: dict[str, list[float]] = {name: [] for name in suite.models}
    for name, ratios in speedups.items():
        for threads, best in time_model(suite, *load(folder, name), rounds).items():
            noise = abs(best["again"] / best["OpenVINO"] - 1)
            best["OpenVINO"] = min(best["OpenVINO"], best["again"])
            ratios.append(min(best[peer] for peer in peers) / best["native"])
            tape_shares.append(best["native"] / best["tape"])
            times = [f"{best[each]:.3g}" for each in ("native", "tape", *peers)]
            rows.append([name, str(threads), *times, f"{ratios[-1]:.2f}×", f"{noise:.0%}"])
            print(*rows[-1], sep="\t", file=sys.stderr)
    text = table(["Model", "Threads", "Native", "Tape", *peers, "Speedup", "Noise"], rows)
    if len(speedups) > 1:
        means = [f"{geometric_mean(each):.2f}×" for each in zip(*speedups.values(), strict=True)]
        text += f"\nGeometric mean of the speedups: {' on one thread, '.join(means)}{' on two' * (len(means) - 1)}.\n"
        mean, least = geometric_mean(tape_shares), min(tape_shares)
        text += f"The tape has {mean:.2f}× the speed of native code by that mean, and {least:.2f}× at least.\n"
    return text, speedups


FIRST_RUN = """
import resource, sys, time, numpy, onnxruntime
feeds = dict(numpy.load(sys.argv[2]))
before, start = resource.getrusage(0).ru_maxrss, time.perf_counter()
onnxruntime.InferenceSession(sys.argv[1]).run(None, feeds)
print(time.perf_counter() - start, resource.getrusage(0).ru_maxrss - before)
"""


def time_first_result(folder: Path, rounds: int) -> str:
    """Python's own start and memory are not counted against ONNX Runtime."""
    model, feeds = load(folder, "resnet50")
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(compile_model(model, "native", Path(scratch, "model"))), *input_flags(feeds, Path(scratch))]
        for _ in range(rounds):
            start = time.perf_counter()
            log = subprocess.run(["time", "-f%M", *command], capture_output=True, check=True).stderr
            ours.append((time.perf_counter() - start, float(log)))
            peer = ["time", sys.executable, "-c", FIRST_RUN, str(model), str(model.with_name("inputs_0.npz"))]
            seconds, kilobytes = subprocess.run(peer, capture_output=True, check=True).stdout.split()
            theirs.append((float(seconds), float(kilobytes)))
    best = {"Native": np.min(ours, axis=0), "ONNX Runtime": np.min(theirs, axis=0)}
    rows = [[name, f"{each[0] * 1000:.0f} ms", f"{each[1] * 1.024e-3:.0f} MB"] for name, each in best.items()]
    return table(["ResNet-50", "Time to first result", "Peak memory"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("models", nargs="*", help="time these instead of the suite's models")
    parser.add_argument("--suite", choices=[*SUITES, "start"], default="f32")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    parser.add_argument("--list", action="store_true", help="print the names of the models to export")
    arguments = parser.parse_args()
    if arguments.list:
        print(*FLOATS, *QUANTIZED)
        return
    if arguments.suite == "bf16" and not cpu_has("avx512_bf16"):
        print("This CPU has no bf16 instructions.")
        return
    # Each class of CPU has its own tables for these.
    section = arguments.suite + ("-avx2" if arguments.suite in ("f32", "int8") and not cpu_has("avx512f") else "")
    if arguments.suite == "start":
        text = time_first_result(arguments.folder, arguments.rounds)
    else:
        suite = SUITES[arguments.suite]
        suite.models = arguments.models or suite.models
        text, speedups = run_suite(suite, arguments.folder, arguments.rounds)
        if arguments.write and section == "f32":
            write_chart(speedups)
    print(text)
    if arguments.write:
        replace_section(section, text)


if __name__ == "__main__":
    main()
