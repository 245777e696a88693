"""Takes three published models that are hard to quantize out of their makers' Python packages."""

import argparse
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx

# Each model's package, and its place in the wheel.
MODELS = {
    "paddleocr": ("rapidocr-onnxruntime==1.4.4", "rapidocr_onnxruntime/models/ch_PP-OCRv4_rec_infer.onnx"),
    "silero": ("silero-vad==6.3", "silero_vad/data/silero_vad.onnx"),
    "yolox": ("ddddocr==1.6.1", "ddddocr/common_det.onnx"),
}


def read_model(package: str, place: str) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder, package], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            return onnx.load_from_string(wheel.read(place))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in MODELS.items():
        model = read_model(*source)
        if name == "silero":  # as `--const sr=FILE` would, so that both runtimes take the same inputs
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(16000), model.graph.input.pop().name))
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
