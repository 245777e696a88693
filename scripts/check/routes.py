"""Compares routes with timm's and torchvision's own pipelines, on JPEG photographs. Needs the export environment."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from PIL import Image
from skimage import data
from torch import Tensor
from torchvision.models.detection.image_list import ImageList
from torchvision.transforms.functional import to_tensor

from scripts.export.models import CALIBRATION_PHOTOS, Call
from tests.support.ingot_cli import Array, compile_model, ingot, read_outputs

PHOTOS = ["chelsea", "coffee", "hubble_deep_field", "clock", "horse", "page", "colorwheel", "moon"]
BOX_PIXELS = 0.05


def save_photos(names: list[str], folder: Path) -> list[Path]:
    folder.mkdir()
    for name in names:
        Image.fromarray(getattr(data, name)()).convert("RGB").save(folder / f"{name}.jpg", quality=90)
    return [folder / f"{name}.jpg" for name in names]


def run_on(artifact: Path, target: str, photo: Path) -> list[Array]:
    """Returns the outputs for one photo. An executable is run directly, so it gets the decoded pixels."""
    outputs = artifact.with_name("outputs")
    if target == "native":
        np.save(artifact.with_name("pixels.npy"), np.asarray(Image.open(photo)))
        subprocess.run([artifact, artifact.with_name("pixels.npy"), "-o", outputs], check=True, capture_output=True)
    else:
        ingot("run", artifact, "--input", photo, "--output-dir", outputs)
    return read_outputs(outputs)


def check_classifier(model: Path, photos: list[Path], folder: Path) -> bool:
    network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    library: Any = timm.data
    settings = library.resolve_data_config(model=network)
    transform = library.create_transform(**settings)
    expected = [network(transform(Image.open(photo))[None]).softmax(1).topk(5) for photo in photos]
    route = {"crop-fraction": settings["crop_pct"], "interpolation": settings["interpolation"]}
    route |= {"image-mean": settings["mean"], "image-std": settings["std"], "softmax": True, "top-k": 5}
    save_photos(CALIBRATION_PHOTOS, folder / "samples")
    (folder / "config.json").write_text(json.dumps({"route": route, "calibrate": "samples"}))
    passed = True
    for target in ("tape", "native", "tosa-fp", "tosa-bi"):
        artifact = compile_model(model, target, folder / target, "--config", folder / "config.json")
        pairs = [(run_on(artifact, target, photo), best) for photo, best in zip(photos, expected, strict=True)]
        same = sum(np.array_equal(found[1], best.indices) for found, best in pairs)
        first = sum(found[1][0, 0] == best.indices[0, 0].item() for found, best in pairs)
        shared = sum(len(set(found[1][0]) & set(best.indices[0].tolist())) for found, best in pairs)
        error = max(np.abs(found[0] - best.values.numpy()).max() for found, best in pairs)
        print(
            f"ResNet-50 {target:8} the top five in order for {same} of {len(photos)} photos, the first for {first}; "
            f"{shared} of {5 * len(photos)} classes; probabilities within {error:.1e}"
        )
        passed &= same == len(photos) or target == "tosa-bi"  # integers reorder classes that are nearly tied
    return passed


def ssd_lite(photos: list[Path]) -> Any:
    """Random weights, with batch norms fitted to the photos so that scores and boxes depend on the image."""
    torch.manual_seed(0)
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=21, score_thresh=0.12, detections_per_img=100
    )
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    images, _ = network.eval().transform([to_tensor(Image.open(photo)) for photo in photos])
    network.train().head(list(network.backbone(images.tensors).values()))
    return network.eval()


def matched_boxes(found: list[Array], wanted: dict[str, Tensor]) -> tuple[int, float]:
    """Returns how many of torchvision's boxes Ingot also found, in any order, and their largest error in pixels."""
    boxes, scores, classes = found
    alike = (classes == wanted["labels"].numpy()[:, None]) & (np.abs(scores - wanted["scores"].numpy()[:, None]) < 1e-3)
    gaps = np.where(alike, np.abs(boxes - wanted["boxes"].numpy()[:, None]).max(2), np.inf).min(1, initial=np.inf)
    return int((gaps < BOX_PIXELS).sum()), float(gaps[gaps < BOX_PIXELS].max(initial=0))


def check_detector(photos: list[Path], folder: Path) -> bool:
    network = ssd_lite(photos)
    blank = torch.zeros(1, 3, 320, 320)
    core = Call(network, lambda m, x: tuple(m.head(list(m.backbone(x).values())).values())).eval()
    torch.onnx.export(core, (blank,), folder / "ssd.onnx", dynamo=False, opset_version=17)
    anchors = network.anchor_generator(ImageList(blank, [(320, 320)]), list(network.backbone(blank).values()))
    np.save(folder / "anchors.npy", anchors[0].numpy())
    route = {"no-antialias": True, "image-mean": 0.5, "image-std": 0.5, "boxes": "deltas", "anchors": "anchors.npy"}
    route |= {"box-weights": network.box_coder.weights, "box-scores": "softmax", "background": "first"}
    route |= {"score-threshold": network.score_thresh, "iou-threshold": network.nms_thresh}
    route |= {"max-candidates": network.topk_candidates, "max-boxes": network.detections_per_img}
    (folder / "ssd.json").write_text(json.dumps({"route": route}))
    expected = [network([to_tensor(Image.open(photo))])[0] for photo in photos]
    total = sum(len(each["boxes"]) for each in expected)
    passed = total > 0
    for target in ("tape", "native", "tosa-fp"):
        artifact = compile_model(folder / "ssd.onnx", target, folder / target, "--config", folder / "ssd.json")
        results = [run_on(artifact, target, photo) for photo in photos]
        counts, gaps = zip(*map(matched_boxes, results, expected), strict=True)
        given = sum(len(each[0]) for each in results)
        print(
            f"SSDlite   {target:8} {given} boxes; {sum(counts)} of torchvision's {total}, within {max(gaps):.4f} pixels"
        )
        passed &= sum(counts) == total == given
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that scripts/export/models.py wrote resnet50 to")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the photos, configs and artifacts")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        photos = save_photos(PHOTOS, folder / "photos")
        results = [
            check_classifier(arguments.models / "resnet50/model.onnx", photos, folder),
            check_detector(photos, folder),
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
