"""Small valid files of each format that Ingot reads, for fuzzers and tests to damage."""

import shutil
from pathlib import Path

import gguf
import numpy as np
import onnx

from tests.support.ingot_cli import ROOT, ingot
from tests.support.node_tests import CASES
from tests.support.random_graphs import Generator
from tests.support.tiny_gguf import RECIPES, Recipe, write

FORMATS = ["onnx", "gguf", "json", "tosa", "tape", "tensor", "tokenizer"]
MOST_BYTES = 40_000


def write_vocabulary(path: Path, model: str, pre_tokenizer: str) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(model)
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(["<unk>", "<s>", "[UNK]", "<0x41>", *"abc12'.ĠĊ▁", "ab", "abc", "▁a", "Ġab"])
    writer.add_token_types([2, 3, 3, 6] + [1] * 14)
    writer.add_token_merges(["a b", "ab c", "Ġ ab"])
    classes = {" ": 2, "'": 8, "0": 7, ":": 8, "A": 3, "a": 4, "{": 9}  # as core/text/unicode.h numbers them
    writer.add_array("ingot.unicode.classes", [ord(first) << 8 | kind for first, kind in classes.items()])
    writer.add_array("ingot.unicode.folds", [ord("A"), ord("a")])
    writer.add_description("abc ab's 1212.\n<s> a  c" * 9)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def with_constant_integers(case: Path) -> onnx.ModelProto:
    """Loads a node test with its i64 inputs, such as axes and shapes, as constants, the way real models have them."""
    model = onnx.load(case / "model.onnx")
    for index, port in reversed(list(enumerate(model.graph.input))):
        if index > 0 and port.type.tensor_type.elem_type == onnx.TensorProto.INT64:
            model.graph.initializer.append(onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb"))
            model.graph.initializer[-1].name = port.name
            del model.graph.input[index]
    return model


def write_template_seeds(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, line in enumerate((ROOT / "tests/oracles/jinja_cases.txt").read_text().splitlines()):
        (folder / f"case{index}").write_text(line)


def write_seeds(folder: Path, stride: int) -> None:
    """Writes one subfolder for each format. The ONNX models include every `stride`-th node test."""
    for name in FORMATS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for seed in range(200 // stride + 1):
        onnx.save(Generator(seed).build(), folder / f"onnx/graph{seed}")
    for case in sorted(CASES.iterdir())[::stride]:
        onnx.save(with_constant_integers(case), folder / "onnx" / case.name)
        for file in case.glob("test_data_set_0/output_0.pb"):
            shutil.copy(file, folder / "tensor" / case.name)
    for index, (name, recipe) in enumerate(RECIPES.items()):
        small = Recipe(recipe.architecture, 32, 32, 1, 2, 2, 16, 261, 16, True, recipe.settings, recipe.divisors)
        kind = [gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q5_1][index % 2]
        write(folder / "gguf" / name, small, lambda _, kind=kind: kind)  # type: ignore[misc]
    for model in [*sorted((folder / "onnx").iterdir())[::4], folder / "gguf/llama"]:
        for name, target in (("tape", "tape"), ("tosa", "tosa-fp"), ("tosa", "tosa-bi"), ("json", "json")):
            flags = ["--target", target, *["--calibrate=synthetic"] * (target == "tosa-bi")]
            ingot("compile", model, *flags, "-o", folder / name / f"{model.name}-{target}", check=False)
    for file in ROOT.glob("tests/stored/v1-*.tape"):
        shutil.copy(file, folder / "tape")
    for file in ROOT.glob("golden/*/model.json"):
        shutil.copy(file, folder / "json" / file.parent.name)
    for dtype in ("<f4", ">i8", "|b1", "<f2"):
        np.save(folder / f"tensor/{dtype[1:]}.npy", np.ones((2, 3), dtype, order="F"))
    for pre_tokenizer in ("gpt-2", "llama3", "gpt-4o", "default"):
        write_vocabulary(folder / "tokenizer" / pre_tokenizer, "gpt2", pre_tokenizer)
    for model_kind in ("llama", "bert"):
        write_vocabulary(folder / "tokenizer" / model_kind, model_kind, "default")
    for file in folder.glob("*/*"):
        if file.stat().st_size > MOST_BYTES or file.suffix in (".json", ".safetensors"):
            file.unlink()
