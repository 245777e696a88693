"""Measures the TOSA figures of docs/measurements.md, running each graph in Arm's reference model at level 8K."""

import argparse
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from tests.support import fashion_mnist
from tests.support.closeness import cosine, error_over_range
from tests.support.ingot_cli import ROOT, ingot
from tests.support.plain_onnx_runtime import plain_session
from tests.support.tosa_reference import Array, Reference

Feeds = Mapping[str, Array]


@dataclass
class Bench:
    models: Path
    scratch: Path
    images: int
    flags: Sequence[str]

    def model(self, name: str) -> Path:
        return ROOT / "golden/fashion/model.onnx" if name == "demo" else self.models / name / "model.onnx"

    def compile(self, name: str, *flags: Any, target: str = "tosa-bi") -> Path:
        file = self.scratch / f"{name}.tosa"
        ingot("compile", self.model(name), "--target", target, "-o", file, *flags, *self.flags)
        return file

    def photos(self, name: str) -> list[Feeds]:
        return [dict(np.load(file)) for file in sorted((self.models / name).glob("inputs_*.npz"))]

    def calibration(self, name: str) -> list[Any]:
        if name == "demo" or name.startswith("fashion"):
            np.save(self.scratch / "fashion.npy", fashion_mnist.load("train")[0][:256])
            return ["--calibrate", self.scratch / "fashion.npy"]
        return ["--calibrate", next((self.models / name).glob("calibration.np*"))]


def onnx_runtime(model: Path, samples: Sequence[Feeds]) -> list[Array]:
    session = plain_session(onnx.load(model))
    return [session.run(None, dict(feeds))[0] for feeds in samples]


def reference_model(file: Path, samples: Sequence[Feeds]) -> list[Array]:
    reference = Reference(file)
    return [reference.run(feeds)[0] for feeds in samples]


def cosines(first: Sequence[Array], second: Sequence[Array]) -> str:
    values = [cosine(*pair) for pair in zip(first, second, strict=True)]
    return f"cosine {np.mean(values):.4f} mean, {np.min(values):.4f} least, over {len(values)}"


def relative_error(found: Sequence[Array], expected: Sequence[Array]) -> str:
    error = max(error_over_range(*pair) for pair in zip(found, expected, strict=True))
    return f"largest error {error:.1e} of the range"


def fashion(bench: Bench) -> None:
    images, labels = (part[: bench.images] for part in fashion_mnist.load("t10k"))
    samples = [{"image": image[None]} for image in images]

    def top1(logits: Sequence[Array]) -> str:
        return f"{np.mean(np.concatenate(logits).argmax(1) == labels):.2%}"

    for name in ("demo", "fashion-mobilenet", "fashion-vit"):
        file = bench.compile(name, *bench.calibration(name))
        feeds = iter({"image": image[None]} for image in np.load(bench.calibration(name)[1]))
        reader = type("Reader", (), {"get_next": lambda _, feeds=feeds: next(feeds, None)})()
        static = bench.scratch / "static.onnx"
        quantization.quantize_static(bench.model(name), static, reader, per_channel=True)
        print(
            f"{name}: top-1 on {len(labels)} images {top1(onnx_runtime(bench.model(name), samples))} float,",
            f"{top1(reference_model(file, samples))} tosa-bi, {top1(onnx_runtime(static, samples))} ONNX Runtime int8",
        )


def classifiers(bench: Bench) -> None:
    for name in ("resnet18", "resnet50", "resnet50-qdq"):
        file = bench.compile(name, *([] if name.endswith("qdq") else bench.calibration(name)))
        photos = bench.photos(name)
        print(f"{name}: {cosines(reference_model(file, photos), onnx_runtime(bench.model(name), photos))}")


def sentence_samples(bench: Bench) -> tuple[list[Feeds], list[str]]:
    arrays = dict(np.load(bench.models / "minilm/sentences.npz"))
    count, length = arrays["input_ids"].shape
    samples: list[Feeds] = [{name: array[i : i + 1] for name, array in arrays.items()} for i in range(count)]
    return samples, ["--dim", "batch_size=1", "--dim", f"sequence_length={length}"]


def minilm(bench: Bench) -> None:
    samples, sizes = sentence_samples(bench)
    file = bench.compile("minilm", *sizes, *bench.calibration("minilm"))

    def pooled(states: Sequence[Array]) -> list[Array]:
        return [state[feeds["attention_mask"] == 1].mean(0) for state, feeds in zip(states, samples, strict=True)]

    found, expected = reference_model(file, samples), onnx_runtime(bench.model("minilm"), samples)
    print(f"minilm: {cosines(pooled(found), pooled(expected))}")


def floats(bench: Bench) -> None:
    sentences, sizes = sentence_samples(bench)
    for name, samples, flags in (("resnet18", bench.photos("resnet18"), []), ("minilm", sentences, sizes)):
        for precision in ("f32", "f16"):
            file = bench.compile(name, *flags, "--precision", precision, target="tosa-fp")
            error = relative_error(reference_model(file, samples[:2]), onnx_runtime(bench.model(name), samples[:2]))
            print(f"{name}, tosa-fp {precision}: {error}")


def speed(bench: Bench) -> None:
    file = bench.compile("resnet18", *bench.calibration("resnet18"))
    reference, feeds = Reference(file), bench.photos("resnet18")[0]
    np.save(bench.scratch / "image.npy", feeds["image"])

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    run = [
        "run",
        file,
        "--input",
        f"image={bench.scratch / 'image.npy'}",
        "--output-dir",
        bench.scratch,
        "--threads",
        1,
    ]
    arm = min(seconds(lambda: reference.run(feeds)) for _ in range(3))
    once = min(seconds(lambda: ingot(*run)) for _ in range(5))
    each = (seconds(lambda: ingot(*run, "--repeat", 101)) - once) / 100
    equal = np.array_equal(np.load(bench.scratch / "output_0.npy"), reference.run(feeds)[0])
    print(
        f"resnet18: reference model {arm:.2f} s; ingot run {once:.3f} s ({arm / once:.0f}x), of which",
        f"{each:.4f} s is the inference ({arm / each:.0f}x); results {'equal' if equal else 'DIFFER'}",
    )


def main() -> None:
    figures = {figure.__name__: figure for figure in (fashion, classifiers, minilm, floats, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        type=Path,
        help="written by scripts/export/models.py, scripts/export/sentences.py and scripts/train/fashion.py",
    )
    parser.add_argument("figures", nargs="*", help=f"default: all of {', '.join(figures)}")
    parser.add_argument("--images", type=int, default=10000)
    parser.add_argument("--flags", default="", help="more flags for ingot compile")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.models, Path(scratch), arguments.images, arguments.flags.split())
        for name in arguments.figures or figures:
            figures[name](bench)


if __name__ == "__main__":
    main()
