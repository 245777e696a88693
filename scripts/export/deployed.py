"""Writes the rest of the benchmark's models: detection, segmentation, OCR, speech, recurrent and mobile networks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from scripts.export import models, sizes
from scripts.export.models import calibration_photos, export, export_chosen, photo, save_inputs
from scripts.export.networks import PyramidDetector, UNet


def vision(make: Callable[[], nn.Module], side: int, folder: Path, batch: int = 1) -> None:
    model = make()
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([nn.functional.interpolate(calibration_photos()[:8], side)], model)

    def first_result(model: Any, image: Tensor) -> Any:
        result = model(image)
        return result["out"] if isinstance(result, dict) else result

    images = torch.cat([photo(name, side, side) for name in models.CALIBRATION_PHOTOS[:batch]])
    export(folder, model, first_result, [{"image": images}])


def video(folder: Path) -> None:
    frames = torch.stack([photo(name, 64, 64) for name in models.CALIBRATION_PHOTOS[:8]], 2)
    model = torchvision.models.video.r3d_18()
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([frames], model)
    export(folder, model, lambda m, x: m(x), [{"frames": frames}])


def segmenter(name: str, folder: Path) -> None:
    vision(partial(torchvision.models.get_model, name, weights_backbone=None), 384, folder)


def sentences(rows: int, length: int, folder: Path) -> None:
    models.minilm("onnx/model.onnx", folder)
    save_inputs(folder, [sizes.long_text("sentence-transformers/all-MiniLM-L6-v2", rows, length)])


def recurrent(kind: Callable[..., nn.Module], folder: Path, **options: Any) -> None:
    model = kind(80, 256, num_layers=2, batch_first=True, **options)
    export(folder, model, lambda m, x: m(x)[0], [{"frames": photo("camera", 200, 80)[0, :1]}])


def wav2vec2(folder: Path) -> None:
    seconds = torch.arange(32000) / 16000
    model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    export(folder, model, lambda m, x: m(x).logits, [{"audio": torch.sin(2000 * (1 + seconds) * seconds)[None]}])


def quantized(name: str, folder: Path, operators: Sequence[str] | None = None) -> None:
    """Calibrated on the input that it is timed on."""
    (MODELS | models.MODELS)[name](folder)
    models.quantize(folder, [dict(np.load(folder / "inputs_0.npz"))], operators)


TIMM = {
    "mobilenetv3": ("mobilenetv3_large_100", 224),
    "regnety": ("regnety_008", 224),
    "densenet": ("densenet121", 224),
    "dla": ("dla34", 224),
    "convnext": ("convnext_nano", 224),
    "mobilevitv2": ("mobilevitv2_100", 256),
    "swin": ("swin_tiny_patch4_window7_224", 224),
    "beit": ("beit_base_patch16_224", 224),
}
MODELS: dict[str, Callable[[Path], None]] = {
    **{name: partial(vision, partial(timm.create_model, kind), side) for name, (kind, side) in TIMM.items()},
    "shufflenet": partial(vision, torchvision.models.shufflenet_v2_x1_0, 224),
    "resnet18-batch8": partial(vision, partial(timm.create_model, "resnet18"), 224, batch=8),
    "unet": partial(vision, UNet, 256),
    "pyramid-detector": partial(vision, PyramidDetector, 416),
    "lraspp": partial(segmenter, "lraspp_mobilenet_v3_large"),
    "deeplab": partial(segmenter, "deeplabv3_mobilenet_v3_large"),
    "ocr-detector": partial(sizes.paddle, "det", [(1, 640, 640)]),
    "ocr-recognizer": partial(sizes.paddle, "rec", [(1, 48, 320)]),
    "minilm-short": partial(sentences, 1, 12),
    "minilm-batch8": partial(sentences, 8, 32),
    "whisper-encoder": sizes.whisper_encoder,
    "wav2vec2": wav2vec2,
    "resnet18-3d": video,
    "gru": partial(recurrent, nn.GRU, bidirectional=True),
    "lstm-256": partial(recurrent, nn.LSTM),
    **{f"{name}-qdq": partial(quantized, name) for name in ("resnet18", "pyramid-detector", "unet")},
    # Transformers lose their accuracy if more than their products is quantized.
    "beit-qdq": partial(quantized, "beit", operators=["MatMul"]),
}

if __name__ == "__main__":
    export_chosen(MODELS, __doc__)
