"""Compares Ingot with ONNX Runtime on the exported models, running each artifact on all of its inputs."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tests.support.closeness import cosine, error_over_range
from tests.support.ingot_cli import Array, compile_model, run
from tests.support.plain_onnx_runtime import plain_session

TOLERANCE = 1e-4
# Two correct programs may round a value to neighbouring quantization steps, and later layers then differ by whole
# steps. So quantized models are compared by cosine similarity.
QUANTIZED_COSINE = 0.995


def dim_flags(model: onnx.ModelProto, samples: list[dict[str, Array]]) -> list[str]:
    """Bounds each symbolic dimension by twice its largest size in the samples."""
    largest = {
        axis.dim_param: max(feeds[value.name].shape[index] for feeds in samples)
        for value in model.graph.input
        for index, axis in enumerate(value.type.tensor_type.shape.dim)
        if axis.dim_param
    }
    return [f"--dim={name}=1..{2 * size}" for name, size in largest.items()]


def check(folder: Path, targets: list[str], is_bounded: bool) -> bool:
    path = folder / "model.onnx"
    model = onnx.load(path, load_external_data=False)
    is_quantized = any("Quantize" in node.op_type for node in model.graph.node)
    samples = [dict(np.load(file)) for file in sorted(folder.glob("inputs_*.npz"))]
    # Quantized models run without ONNX Runtime's optimizer, because its fusions change where values are rounded.
    session = plain_session(onnx.load(path)) if is_quantized else onnxruntime.InferenceSession(path)
    expected = [output for feeds in samples for output in session.run(None, feeds)]
    flags = dim_flags(model, samples) if is_bounded else []
    passed = True
    for target in targets:
        with tempfile.TemporaryDirectory() as scratch:
            artifact = compile_model(path, target, Path(scratch) / "artifact", *flags)
            pairs = list(
                zip([y for feeds in samples for y in run(artifact, feeds, Path(scratch))], expected, strict=True)
            )
        error = max(error_over_range(*pair) for pair in pairs)
        least_cosine = min(cosine(*pair) for pair in pairs) if is_quantized else None
        agrees = error <= TOLERANCE if least_cosine is None else least_cosine >= QUANTIZED_COSINE
        note = "" if least_cosine is None else f", cosine {least_cosine:.6f}"
        print(
            f"{'ok  ' if agrees else 'FAIL'} {folder.name:<18} {target:<7}",
            f"{len(samples)} inputs, error {error:.1e} of the range{note}",
            flush=True,
        )
        passed &= agrees
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="default: every model in the folder")
    parser.add_argument("--target", choices=["tape", "native"], action="append")
    parser.add_argument("--bounded", action="store_true", help="compile with --dim bounds, for a fixed arena")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    names = arguments.names or sorted(each.parent.name for each in arguments.folder.glob("*/inputs_0.npz"))
    if not names:
        parser.error(f"{arguments.folder} holds no exported model")
    failed = False
    for name in names:
        try:
            failed |= not check(arguments.folder / name, arguments.target or ["tape", "native"], arguments.bounded)
        except RuntimeError as error:
            print(f"FAIL {name}: {error}", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
