"""Compiles the Fashion-MNIST model of golden/ to each target, and classifies some test images with each."""

import numpy as np

from tests.support import fashion_mnist
from tests.support.ingot_cli import ROOT, compile_model, run

IMAGES = 10
CALIBRATION_IMAGES = 256


def main() -> None:
    folder = ROOT / "build/demo"
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "calibration.npy", fashion_mnist.load("train")[0][:CALIBRATION_IMAGES])
    model = ROOT / "golden/fashion/model.onnx"
    artifacts = [
        compile_model(model, "tape", folder / "fashion.tape"),
        compile_model(model, "native", folder / "fashion"),
        compile_model(model, "tosa-bi", folder / "fashion.tosa", "--calibrate", folder / "calibration.npy"),
    ]
    print("Compiled", ", ".join(str(artifact.relative_to(ROOT)) for artifact in artifacts), end="\n\n")
    rows = [["label", "tape", "native", "tosa-bi"]]
    for image, label in zip(*(part[:IMAGES] for part in fashion_mnist.load("t10k")), strict=True):
        guesses = [run(artifact, {"image": image[None]}, folder)[0].argmax() for artifact in artifacts]
        rows.append([fashion_mnist.CLASSES[index] for index in (label, *guesses)])
    for row in rows:
        print("".join(f"{cell:<14}" for cell in row).rstrip())


if __name__ == "__main__":
    main()
