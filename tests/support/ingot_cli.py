"""Drives the `ingot` program as a user's script would."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
INGOT = Path(os.environ.get("INGOT", ROOT / "build/ingot"))
IS_SANITIZED = "sanitized" in INGOT.parts
# Python cannot load a sanitized library, so the plain one then runs what the sanitized compiler wrote.
TAPE_LIBRARY = (ROOT / "build" if IS_SANITIZED else INGOT.parent) / "libingot_tape.so"

Array = NDArray[Any]


def ingot(
    *arguments: object, check: bool = True, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    command = [str(INGOT), *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env={**os.environ, **(env or {})}
    )
    if check and result.returncode != 0:
        raise RuntimeError(f"{' '.join(command)} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def compile_model(model: Path, target: str, output: Path, *flags: object) -> Path:
    ingot("compile", model, "--target", target, "-o", output, *flags)
    return output


def input_flags(feeds: Mapping[str, Array], folder: Path) -> list[str]:
    """Saves the arrays in `folder`, and returns the flags that name them."""
    flags = []
    for index, (name, array) in enumerate(feeds.items()):
        path = folder / f"input_{index}.pb"
        onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array)), path)
        flags += ["--input", f"{name}={path}"]
    return flags


def write_data_set(inputs: Sequence[Array], outputs: Sequence[Array], case: Path, number: int = 0) -> None:
    folder = case / f"test_data_set_{number}"
    folder.mkdir(parents=True, exist_ok=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{kind}_{index}.pb")


def write_case(model: onnx.ModelProto, inputs: Sequence[Array], outputs: Sequence[Array], folder: Path) -> None:
    """Writes a golden case for `ingot check`."""
    write_data_set(inputs, outputs, folder)
    onnx.save(model, folder / "model.onnx")


def read_outputs(folder: Path) -> list[Array]:
    paths = sorted(folder.glob("output_*"), key=lambda path: int(path.stem.split("_")[1]))
    return [np.load(p) if p.suffix == ".npy" else onnx.numpy_helper.to_array(onnx.load_tensor(p)) for p in paths]


def run(
    artifact: Path,
    feeds: Mapping[str, Array],
    folder: Path,
    flags: Sequence[object] = (),
    env: Mapping[str, str] | None = None,
) -> list[Array]:
    ingot("run", artifact, *input_flags(feeds, folder), "--output-dir", folder / "outputs", *flags, env=env)
    return read_outputs(folder / "outputs")
