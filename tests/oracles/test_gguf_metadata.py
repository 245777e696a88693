"""Metadata that changes what a model computes: it is applied, or refused."""

from dataclasses import replace

import gguf
import numpy as np
import pytest

from tests.oracles.test_gguf import TOKENS, assert_like_llama_cpp
from tests.support.closeness import error_over_range
from tests.support.graphs import assert_close
from tests.support.ingot_cli import compile_model, ingot, run
from tests.support.tiny_gguf import RECIPES, Recipe, write

POSITIONS = np.arange(len(TOKENS["tokens"]))
DISTANCES = POSITIONS[:, None] - POSITIONS


def weights_of(file):
    return {each.name.removesuffix(".weight"): np.array(each.data) for each in gguf.GGUFReader(file).tensors}


def with_settings(folder, name, settings):
    return write(folder / "m.gguf", replace(RECIPES[name], settings={**RECIPES[name].settings, **settings}))


def phi3_states(weights, is_seen):
    """The tiny Phi-3 in NumPy. `is_seen[query, key]` is its mask."""

    def norm(x, name):
        return x / np.sqrt(np.mean(x**2, -1, keepdims=True) + 1e-5) * weights[name]

    def turned(x):
        pairs = (x[..., :8] + 1j * x[..., 8:]) * np.exp(1j * POSITIONS[:, None] * 1e4 ** (-np.arange(8) / 8))
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = weights["token_embd"][TOKENS["tokens"]]
    for layer in ("blk.0.", "blk.1."):
        projected = norm(x, layer + "attn_norm") @ weights[layer + "attn_qkv"].T
        q, k, v = projected.reshape(-1, 3, 4, 16).transpose(1, 2, 0, 3)
        shares = np.exp(turned(q) @ turned(k).mT / 4) * is_seen
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        x = x + mixed.transpose(1, 0, 2).reshape(x.shape) @ weights[layer + "attn_output"].T
        gate, up = np.split(norm(x, layer + "ffn_norm") @ weights[layer + "ffn_up"].T, 2, -1)
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[layer + "ffn_down"].T
    return norm(x, "output_norm").astype(np.float32)


def phi3_logits(weights, is_seen):
    return phi3_states(weights, is_seen) @ weights["output"].T


@pytest.mark.parametrize("window", [5, 36, 0, 262144])
def test_phi3_s_window(window, tmp_path):
    file = with_settings(tmp_path, "phi3", {"attention.sliding_window": window})
    weights = weights_of(file)
    assert_like_llama_cpp(phi3_logits(weights, DISTANCES >= 0), "phi3")
    # As in transformers, the window counts the token itself.
    expected = phi3_logits(weights, (DISTANCES >= 0) & ((window or np.inf) > DISTANCES))
    tape = compile_model(file, "tape", tmp_path / "m.tape", "--strict")
    assert error_over_range(run(tape, TOKENS, tmp_path)[0], expected) < 1e-5


def test_the_first_phi3_files_get_their_window(tmp_path):
    recipe = Recipe("phi3", width=16, hidden=16, layers=32, heads=1, key_heads=1, context=4096)
    tokens = {"tokens": np.random.RandomState(0).randint(0, 300, 2100)}
    unnamed, named, without = (
        run(write(tmp_path / "m.gguf", replace(recipe, settings=settings)), tokens, tmp_path)[0]
        for settings in ({}, {"attention.sliding_window": 2047}, {"attention.sliding_window": 0})
    )
    np.testing.assert_array_equal(unnamed, named)
    assert not np.allclose(unnamed[-1], without[-1], atol=1e-4)


@pytest.mark.parametrize(("name", "pooling"), [("qwen3", 3), ("qwen2", 1), ("llama", 2), ("gemma3", 1), ("gpt2", 3)])
def test_pooling(name, pooling, tmp_path):
    file = with_settings(tmp_path, name, {"pooling_type": pooling})
    tape = compile_model(file, "tape", tmp_path / "m.tape")
    states, pooled = run(tape, TOKENS, tmp_path)
    weights = weights_of(file)
    logits = states @ weights.get("output", weights["token_embd"]).T
    assert_like_llama_cpp(np.tanh(logits / 30) * 30 if name == "gemma3" else logits, name)
    assert_close([pooled], [{1: states.mean(0), 2: states[0], 3: states[-1]}[pooling]])


def test_embeddings_that_look_both_ways(tmp_path):
    file = with_settings(tmp_path, "phi3", {"pooling_type": 1, "attention.causal": False})
    assert error_over_range(run(file, TOKENS, tmp_path)[0], phi3_states(weights_of(file), True)) < 1e-5


@pytest.mark.parametrize(("name", "settings"), [("qwen3", {"pooling_type": 3}), ("bert", {})])
def test_embeddings_are_no_text(name, settings, tmp_path):
    result = ingot("generate", with_settings(tmp_path, name, settings), "--prompt", "a", check=False)
    assert (result.returncode, "gives embeddings" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("prism.hadamard.version", 1),
        ("novel", "text"),
        ("llama.novel", 0),
        ("llama.pooling_type", 4),
        ("llama.final_logit_softcapping", 30.0),
        ("llama.attention.sliding_window", 8),
        ("llama.attention.rope_pattern", [1, 0]),
        ("llama.rope.dimension_sections", [2, 3, 3, 0]),
        ("llama.rope.scaling.yarn_attn_factor", 0.8),
        ("general.sampling.novel", 1.0),
        ("general.sampling.sequence", "top_k;novel"),
        ("general.sampling.mirostat", 3),
        ("tokenizer.ggml.novel", True),
        ("tokenizer.ggml.remove_extra_whitespaces", True),
        ("tokenizer.ggml.normalizer.lowercase", True),
    ],
)
def test_a_key_that_may_matter_is_refused(key, value, tmp_path):
    file = write(tmp_path / "m.gguf", Recipe(metadata={key: value}))
    result = ingot("compile", file, "--target", "tape", "-o", tmp_path / "m.tape", check=False)
    assert (result.returncode, key in result.stderr) == (3, True)


def test_harmless_keys_pass(tmp_path):
    metadata = {
        "general.base_model.0.name": "Tiny",
        "general.file_type": 0,
        "quantize.imatrix.entries_count": 7,
        "mradermacher.quantize_version": "2",
        "llama.vocab_size": 300,
        "llama.expert_count": 0,
        "llama.expert_used_count": 0,
        "llama.pooling_type": 0,
        "llama.rope.scaling.finetuned": True,
        "llama.attention.sliding_window": 4096,
        "tokenizer.chat_template.tool_use": "a",
        "tokenizer.ggml.padding_token_id": 0,
        "tokenizer.ggml.add_sep_token": False,
        "tokenizer.ggml.remove_extra_whitespaces": False,
    }
    assert_like_llama_cpp(run(write(tmp_path / "m.gguf", Recipe(metadata=metadata)), TOKENS, tmp_path)[0], "llama")
