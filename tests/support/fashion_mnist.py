"""Fashion-MNIST (Zalando Research, MIT licence), read from Debian's dataset-fashion-mnist."""

import gzip
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

FOLDER = Path("/usr/share/datasets/fashion-mnist")
CLASSES = [
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
    "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot",
]  # fmt: skip


def load(split: Literal["train", "t10k"]) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Returns images as [n, 1, 28, 28] in 0..1, and their labels."""
    pixels = gzip.decompress((FOLDER / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FOLDER / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 1, 28, 28)
    return (images / 255).astype(np.float32), np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)
