"""Compares Ingot with ONNX Runtime on the models of scripts.export.classical."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from scripts.check.models import TOLERANCE
from tests.support.classical import as_tensors
from tests.support.closeness import error_over_range
from tests.support.ingot_cli import compile_model, run
from tests.support.plain_onnx_runtime import plain_session


def largest_error(path: Path, target: str) -> float:
    feeds = {"X": np.load(path.with_suffix(".npy"))}
    with tempfile.TemporaryDirectory() as scratch:
        artifact = compile_model(path, target, Path(scratch, "artifact"))
        expected = as_tensors(plain_session(onnx.load(path)).run(None, feeds), artifact)
        pairs = zip(run(artifact, feeds, Path(scratch)), expected, strict=True)
        return max(error_over_range(*pair) for pair in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", choices=["tape", "native"], action="append")
    arguments = parser.parse_args()
    errors = []
    for path in sorted(arguments.folder.glob("*.onnx")):
        for target in arguments.target or ["tape", "native"]:
            try:
                errors.append(largest_error(path, target))
                note = f"error {errors[-1]:.1e} of the range"
            except RuntimeError as error:
                errors.append(np.inf)
                note = str(error)
            print(f"{'ok  ' if errors[-1] <= TOLERANCE else 'FAIL'} {path.stem:<26} {target:<7} {note}", flush=True)
    return int(not errors or not all(error <= TOLERANCE for error in errors))


if __name__ == "__main__":
    sys.exit(main())
