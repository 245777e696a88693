"""Downloads or exports the real models that the benchmark and `make models-test` use.

Each is written to its own folder as model.onnx, with real inputs beside it as inputs_K.npz.
A name that ends in -dynamo comes from PyTorch's torch.export exporter, the others from TorchScript's.
"""

import argparse
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from skimage import data, transform
from torch import Tensor, nn

Feeds = dict[str, Tensor]
Axes = Mapping[str, Mapping[int, str]]

CALIBRATION_PHOTOS = ["astronaut", "rocket", "immunohistochemistry", "retina", "camera", "coins", "brick", "grass"]
TEST_PHOTOS = ["chelsea", "coffee", "hubble_deep_field", "clock"]
TEXT = (
    "A compiler reads a trained network once, decides how every layer will run, and leaves behind a file "
    "that needs nothing else. The harbour was quiet that morning, and the boats waited for the tide. "
) * 8


def photo(name: str, height: int = 224, width: int = 224, normalize: bool = True, crop: int = -1) -> Tensor:
    """One of scikit-image's photographs as [1, 3, height, width]; `crop` picks one of its four corners."""
    pixels = getattr(data, name)()
    if pixels.ndim == 2:
        pixels = np.stack([pixels] * 3, -1)
    if crop >= 0:
        rows, columns = pixels.shape[0] // 3, pixels.shape[1] // 3
        pixels = pixels[crop // 2 * rows :, crop % 2 * columns :][: 2 * rows, : 2 * columns]
    resize: Any = transform.resize
    pixels = resize(pixels, (height, width))
    if normalize:
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.from_numpy(pixels.transpose(2, 0, 1)[None].astype(np.float32, order="C"))


def calibration_photos() -> Tensor:
    return torch.cat([photo(name, crop=crop) for name in CALIBRATION_PHOTOS for crop in range(-1, 4)])


def tokens(repository: str, length: int) -> Feeds:
    tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
    return dict(tokenizer(TEXT, truncation=True, max_length=length, return_tensors="pt"))


def save_inputs(folder: Path, samples: Sequence[Feeds]) -> None:
    for index, feeds in enumerate(samples):
        arrays: dict[str, Any] = {name: value.numpy() for name, value in feeds.items()}
        np.savez(folder / f"inputs_{index}.npz", **arrays)


class Call(nn.Module):
    """Wraps a library's model so that it takes and returns plain tensors."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.model, *inputs)


def export(
    folder: Path, model: nn.Module, call: Callable[..., Any], samples: Sequence[Feeds], axes: Axes | None = None
) -> None:
    first, axes = samples[0], axes or {}
    options: dict[str, Any] = {"dynamo": False, "opset_version": 17, "dynamic_axes": axes}
    if folder.name.endswith("-dynamo"):
        shapes = (tuple(dict(axes.get(name, {})) for name in first),) if axes else None
        options = {"dynamo": True, "dynamic_shapes": shapes}
    with torch.no_grad():
        wrapped = Call(model, call).eval()
        torch.onnx.export(wrapped, tuple(first.values()), folder / "model.onnx", input_names=list(first), **options)
    save_inputs(folder, samples)


def classifier(name: str, folder: Path, pretrained: bool = True) -> None:
    model = timm.create_model(name, pretrained=pretrained)
    if not pretrained:
        # Without real statistics in its batch norms, a random network's activations shrink toward zero.
        with torch.no_grad():
            torch.optim.swa_utils.update_bn([calibration_photos()[:8]], model)
    export(folder, model, lambda m, x: m(x), [{"image": photo(name)} for name in TEST_PHOTOS])
    np.save(folder / "calibration.npy", calibration_photos().numpy())


def quantize(folder: Path, samples: Iterable[Mapping[str, Any]], operators: Sequence[str] | None = None) -> None:
    """Replaces the folder's model with ONNX Runtime's static QDQ form of it."""
    left = iter(samples)
    reader = type("Reader", (), {"get_next": lambda _: next(left, None)})()
    model = folder / "model.onnx"
    u8 = quantization.QuantType.QUInt8
    quantization.quantize_static(
        model, model, reader, op_types_to_quantize=operators, per_channel=True, activation_type=u8
    )


def quantized_classifier(name: str, folder: Path, pretrained: bool = True) -> None:
    classifier(name, folder, pretrained)
    quantize(folder, ({"image": image[None].numpy()} for image in calibration_photos()))


def minilm(file: str, folder: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), folder / "model.onnx")
    save_inputs(folder, [tokens("sentence-transformers/all-MiniLM-L6-v2", length) for length in (128, 7, 45)])


def bert(folder: Path) -> None:
    name = "google-bert/bert-base-uncased"
    keys = ["input_ids", "attention_mask", "token_type_ids"]
    samples = [{key: tokens(name, length)[key] for key in keys} for length in (128, 7, 45)]
    model = transformers.AutoModel.from_pretrained(name)
    export(folder, model, lambda m, *x: m(*x).to_tuple(), samples, {key: {1: "seq"} for key in keys})


def distilgpt2(folder: Path) -> None:
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()

    def step(model: Any, ids: Tensor, mask: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
        return result.logits, *(part for layer in result.past_key_values.layers for part in (layer.keys, layer.values))

    def sample(past: int, new: int) -> Feeds:
        ids = tokens(name, past + new)["input_ids"]
        with torch.no_grad():
            _, *cached = step(model, ids[:, :past], torch.ones_like(ids[:, :past]))
        feeds = {"input_ids": ids[:, past:].clone(), "attention_mask": torch.ones_like(ids)}
        return feeds | {f"past_{index}": part for index, part in enumerate(cached)}

    samples = [sample(5, 3), sample(40, 1), sample(2, 33)]
    axes = {key: {2: "past"} for key in samples[0]} | {"input_ids": {1: "seq"}, "attention_mask": {1: "total"}}
    export(folder, model, step, samples, axes)


def vit(folder: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(folder, model, lambda m, x: m(x).logits, [{"image": photo("chelsea")}])


def detr(folder: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export(folder, model, lambda m, x: m(x).to_tuple()[:2], [{"image": photo("coffee", 320, 480)}])


def chirp_features(repository: str, seconds: int, sweep: int) -> Any:
    """A speech model's input for a rising tone."""
    time = np.arange(seconds * 16000) / 16000
    chirp = np.sin(2 * np.pi * (200 + sweep * time) * time).astype(np.float32)
    extractor: Any = transformers.AutoFeatureExtractor
    return extractor.from_pretrained(repository)(chirp, sampling_rate=16000, return_tensors="pt").input_features


def whisper(folder: Path) -> None:
    name = "openai/whisper-tiny"
    features = chirp_features(name, seconds=3, sweep=300)
    samples = [{"features": features, "ids": tokens(name, length)["input_ids"]} for length in (9, 20)]
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)

    def transcribe(model: Any, features: Tensor, ids: Tensor) -> Any:
        return model(features, decoder_input_ids=ids, decoder_attention_mask=torch.ones_like(ids)).logits

    export(folder, model, transcribe, samples, {"ids": {1: "seq"}})


def lstm(folder: Path) -> None:
    model = nn.LSTM(28, 64, num_layers=2, bidirectional=True, batch_first=True)
    # The torch.export exporter makes an LSTM's sequence length static.
    lengths = (28,) if folder.name.endswith("-dynamo") else (28, 5, 90)
    samples = [{"rows": photo("camera", length, 28)[0]} for length in lengths]
    export(folder, model, lambda m, x: m(x)[0], samples, {"rows": {1: "seq"}} if len(lengths) > 1 else None)


def detector(folder: Path) -> None:
    """Faster R-CNN with its proposals, RoiAlign and NMS: trained ResNet-18 features under random heads."""
    backbone = torchvision.models.detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    backbone.body.load_state_dict(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict(), strict=False)
    model = torchvision.models.detection.FasterRCNN(
        backbone, num_classes=5, min_size=256, max_size=320, rpn_post_nms_top_n_test=100, box_detections_per_img=20
    )
    samples = [{"image": photo(name, 256, 320, normalize=False)[0]} for name in ("coffee", "chelsea")]
    export(folder, model, lambda m, x: tuple(m([x])[0].values()), samples)


def piper(folder: Path) -> None:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), folder / "model.onnx")
    table = json.loads(Path(hf_hub_download("rhasspy/piper-voices", voice + ".json")).read_text())["phoneme_id_map"]
    samples = []
    for phonemes in ("həlˈoʊ wˈɜːld.", "ðə bˈoʊts wˈeɪɾᵻd fɚðə tˈaɪd."):  # noqa: RUF001
        ids = [table[symbol][0] for phoneme in "^" + phonemes for symbol in (phoneme, "_")] + table["$"]
        scales = torch.tensor([0.0, 1.0, 0.0])  # noise, length, duration noise
        samples.append({"input": torch.tensor([ids]), "input_lengths": torch.tensor([len(ids)]), "scales": scales})
    save_inputs(folder, samples)


EXPORTED: dict[str, Callable[[Path], None]] = {
    "resnet18": partial(classifier, "resnet18.a1_in1k"),
    "resnet50": partial(classifier, "resnet50.a1_in1k"),
    "bert": bert,
    "distilgpt2": distilgpt2,
    "vit": vit,
    "detr": detr,
    "whisper": whisper,
    "lstm": lstm,
}
MODELS: dict[str, Callable[[Path], None]] = {
    "minilm": partial(minilm, "onnx/model.onnx"),
    **EXPORTED,
    "mobilenetv2": partial(classifier, "mobilenetv2_100", pretrained=False),
    "efficientnet-b0": partial(classifier, "efficientnet_b0", pretrained=False),
    "minilm-quantized": partial(minilm, "onnx/model_quantized.onnx"),
    "resnet50-qdq": partial(quantized_classifier, "resnet50.a1_in1k"),
    "mobilenetv2-qdq": partial(quantized_classifier, "mobilenetv2_100", pretrained=False),
    "detector": detector,
    "piper": piper,
    **{f"{name}-dynamo": write for name, write in EXPORTED.items()},
}


def export_chosen(models: Mapping[str, Callable[[Path], None]], description: str) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(models)}")
    arguments = parser.parse_args()
    for name in arguments.names or models:
        folder = arguments.folder / name
        if not (folder / "inputs_0.npz").exists():
            print(f"exporting {name}", flush=True)
            folder.mkdir(parents=True, exist_ok=True)
            torch.manual_seed(0)
            models[name](folder)


if __name__ == "__main__":
    export_chosen(MODELS, __doc__)
