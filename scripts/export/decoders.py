"""Exports SmolLM2-135M-Instruct to ONNX with its cache as inputs and outputs, in f32 and in ONNX Runtime's 4 bits."""

import argparse
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch import Tensor

from scripts.export.models import Call

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def step(model: Any, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    result = model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True)
    return result.logits, *(part for layer in result.past_key_values.layers for part in (layer.keys, layer.values))


def export_decoder(name: str, folder: Path) -> None:
    """With the names that Optimum gives."""
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    if model.config.tie_word_embeddings:  # the quantizer passes over a matrix that is shared
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach() * 1)
    for part in (transformers.AutoTokenizer.from_pretrained(name), model.config, model.generation_config):
        part.save_pretrained(folder)
    ids = torch.arange(16).reshape(2, 8)
    with torch.no_grad():
        _, *past = step(model, ids[:, :5], torch.ones_like(ids[:, :5]), ids[:, :5])
    parts = [f"{index // 2}.{('key', 'value')[index % 2]}" for index in range(len(past))]
    inputs = {"input_ids": {1: "seq"}, "attention_mask": {1: "total"}, "position_ids": {1: "seq"}}
    inputs |= {f"past_key_values.{part}": {2: "past"} for part in parts}
    outputs = {"logits": {1: "seq"}} | {f"present.{part}": {2: "total"} for part in parts}
    torch.onnx.export(
        Call(model, step),
        (ids[:, 5:], torch.ones_like(ids), ids[:, 5:].clone(), *past),
        folder / "model.onnx",
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={name: {0: "batch"} | axes for name, axes in (inputs | outputs).items()},
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default=NAME)
    arguments = parser.parse_args()
    if (arguments.folder / "model_q4.onnx").exists():
        return
    export_decoder(arguments.model, arguments.folder)
    quantizer = MatMulNBitsQuantizer(onnx.load(arguments.folder / "model.onnx"), block_size=32, is_symmetric=True)
    quantizer.process()
    onnx.save(quantizer.model.model, arguments.folder / "model_q4.onnx")


if __name__ == "__main__":
    main()
