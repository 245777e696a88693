"""The TOSA back end's lowering of language ops, run on Arm's reference model."""

import json

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from tests.support.closeness import error_over_range
from tests.support.ingot_cli import compile_model, ingot
from tests.support.llama_logits import LOGITS
from tests.support.tiny_gguf import RECIPES, random_matrix, sample_tokens, tensor_shapes, write
from tests.support.tosa_reference import Reference

TOKENS = {"tokens": sample_tokens(RECIPES["llama"])}


def logits_on_tosa(model, folder, length=37):
    graph = compile_model(model, "tosa-fp", folder / "m.tosa", "--dim", f"n={length}")
    return Reference(graph).run({"tokens": TOKENS["tokens"][:length]})[0]


@pytest.mark.parametrize("length", [1, 37])
@pytest.mark.parametrize("name", ["llama", "qwen3"])
def test_a_json_model_from_a_gguf_starts_a_new_text(name, length, tmp_path):
    model = compile_model(write(tmp_path / "m.gguf", RECIPES[name]), "json", tmp_path / "m.json")
    expected = LOGITS[name][:length]
    assert error_over_range(logits_on_tosa(model, tmp_path, length)[:, : expected.shape[1]], expected) < 1e-5


@pytest.mark.parametrize("through_json", [False, True])
@pytest.mark.parametrize(("name", "kind"), [("llama", Type.Q4_0), ("llama-tied", Type.Q8_0), ("gpt2", Type.F16)])
def test_packed_weights_give_what_decoded_ones_do(name, kind, through_json, tmp_path):
    random = np.random.RandomState(5)
    shapes = list(tensor_shapes(RECIPES[name]))
    blocks = {each: random_matrix(random, *shape, kind) for each, shape in shapes if len(shape) == 2}
    vectors = {each: random.uniform(0.5, 1.5, shape).astype(np.float32) for each, shape in shapes if len(shape) == 1}
    decoded = {each: gguf.dequantize(matrix, kind) for each, matrix in blocks.items()}
    expected = logits_on_tosa(write(tmp_path / "f32.gguf", RECIPES[name], given=decoded | vectors), tmp_path)

    model = write(tmp_path / "packed.gguf", RECIPES[name], lambda _: kind, blocks | vectors)
    if through_json:
        model = compile_model(model, "json", tmp_path / "packed.json", "--kv-cache=f32")
    assert error_over_range(logits_on_tosa(model, tmp_path), expected) < 1e-5


def test_tokens_of_a_packed_table_are_indices_and_not_calibrated(tmp_path):
    model = write(tmp_path / "m.gguf", RECIPES["llama"], lambda _: Type.Q4_0)
    graph = compile_model(model, "tosa-bi", tmp_path / "m.tosa", "--dim", "n=37", "--calibrate", "synthetic")
    assert "calibrated_range" not in Reference(graph).contract["inputs"][0]


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        (
            {"x": "f32[2, 1, 4]"},
            {"op": "cached_attention", "in": ["x", "x", "x"], "scale": 1, "past": 3, "context": 8, "window": 8},
        ),
        ({"x": "f32[2, 32]", "w": "u8[4, 34]"}, {"op": "block_matmul", "in": ["x", "w"], "format": "q8_0"}),
    ],
    ids=["a cache that holds tokens", "packed weights that are an input"],
)
def test_what_cannot_be_lowered_is_refused_by_name(inputs, node, tmp_path):
    model = tmp_path / "m.json"
    model.write_text(json.dumps({"inputs": inputs, "nodes": [node | {"from": "it", "out": "y"}], "outputs": ["y"]}))
    result = ingot("compile", model, "--target", "tosa-fp", "-o", tmp_path / "m.tosa", check=False)
    assert result.returncode == 3, result.stderr
    assert "node it" in result.stderr
    assert node["op"].replace("cached_attention", "history") in result.stderr
