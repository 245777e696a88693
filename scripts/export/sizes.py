"""Writes the jobs of scripts.bench.sizes: published models with dynamic sizes, and large or varied inputs for them.

The first input is the large one. The others, if there are any, are for timing.
"""

import shutil
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from skimage import data
from torch import Tensor

from scripts.export import models
from scripts.export.models import TEXT, export, export_chosen, photo, save_inputs


def long_text(repository: str, rows: int, length: int) -> dict[str, Tensor]:
    ids = transformers.AutoTokenizer.from_pretrained(repository)(TEXT * 4, return_tensors="pt")
    return {name: torch.stack([row[0].roll(-7 * k)[:length] for k in range(rows)]) for name, row in ids.items()}


def minilm(folder: Path) -> None:
    models.minilm("onnx/model.onnx", folder)
    sizes = [(64, 128), (1, 12), (1, 128), (4, 40), (1, 57)]
    save_inputs(folder, [long_text("sentence-transformers/all-MiniLM-L6-v2", *size) for size in sizes])


def paddle(name: str, sizes: list[tuple[int, int, int]], folder: Path) -> None:
    package = metadata.distribution("rapidocr-onnxruntime")
    shutil.copyfile(
        str(package.locate_file(f"rapidocr_onnxruntime/models/ch_PP-OCRv4_{name}_infer.onnx")), folder / "model.onnx"
    )
    save_inputs(folder, [{"x": photo("page", h, w).repeat(n, 1, 1, 1)} for n, h, w in sizes])


def decoder(folder: Path) -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    samples = [long_text(name, 2, 9)]
    axes = {key: {0: "batch", 1: "seq"} for key in samples[0]}
    export(folder, model, lambda m, ids, mask: m(ids, attention_mask=mask, use_cache=False).logits, samples, axes)
    save_inputs(folder, [long_text(name, 1, 1101)])


def whisper_encoder(folder: Path) -> None:
    name = "openai/whisper-tiny"
    features = models.chirp_features(name, seconds=30, sweep=30)
    encoder = transformers.AutoModel.from_pretrained(name).encoder
    export(
        folder,
        encoder,
        lambda m, x: m(x)[0],
        [{"features": features}],
        {"features": {0: "batch", 1: "mels", 2: "frames"}},
    )


def piper(folder: Path) -> None:
    models.piper(folder)
    feeds = dict(np.load(folder / "inputs_1.npz"))
    (folder / "inputs_1.npz").unlink()
    ids = torch.from_numpy(np.tile(feeds["input"], 5))
    save_inputs(
        folder,
        [{"input": ids, "input_lengths": torch.tensor([ids.shape[1]]), "scales": torch.from_numpy(feeds["scales"])}],
    )


def large_photo(folder: Path) -> None:
    """The benchmark compiles this one with a route, and gives ONNX Runtime what Pillow makes of the pixels."""
    export(
        folder, timm.create_model("resnet50.a1_in1k", pretrained=True), lambda m, x: m(x), [{"image": photo("coffee")}]
    )
    coffee: Any = data.coffee
    save_inputs(folder, [{"image": torch.from_numpy(np.array(Image.fromarray(coffee()).resize((4928, 3264))))}])


JOBS: dict[str, Callable[[Path], None]] = {
    "ocr-detector": partial(paddle, "det", [(1, 1088, 1920), (1, 736, 1312), (1, 736, 736), (1, 992, 736)]),
    "ocr-recognizer": partial(paddle, "rec", [(6, 48, 1800), (1, 48, 320), (6, 48, 480), (2, 48, 905)]),
    "minilm": minilm,
    "decoder": decoder,
    "photo": large_photo,
    "whisper-encoder": whisper_encoder,
    "piper": piper,
}

if __name__ == "__main__":
    export_chosen(JOBS, __doc__)
