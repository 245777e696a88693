"""GGUF models against llama.cpp's stored logits, the `gguf` package's decoding, and Arm's reference model."""

import os
import signal
import subprocess

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type

from tests.support.graphs import assert_close
from tests.support.ingot_cli import INGOT, compile_model, ingot, run
from tests.support.llama_logits import assert_like_llama_cpp
from tests.support.tiny_gguf import FACTORS, RECIPES, Recipe, random_matrix, sample_tokens, wordy, write
from tests.support.tosa_reference import Reference

ISAS = ["", "avx2", "generic"]
LLAMA = RECIPES["llama"]
TOKENS = {"tokens": sample_tokens(LLAMA)}


@pytest.mark.parametrize("name", RECIPES)
def test_architecture(name, tmp_path):
    tape = compile_model(write(tmp_path / "m.gguf", RECIPES[name]), "tape", tmp_path / "m.tape")
    for isa in ISAS:
        assert_like_llama_cpp(run(tape, TOKENS, tmp_path, env={"INGOT_ISA": isa})[0], name)


def bare_model(path, name, kind, given):
    """A model whose layer adds nothing: its logits are the head times the normalized embedding."""
    recipe = Recipe(width=512, hidden=32, layers=1, vocabulary=515)
    zeros = {"blk.0.attn_output.weight": (512, 64), "blk.0.ffn_down.weight": (512, 32)}
    given = given | {each: np.zeros(shape, np.float32) for each, shape in zeros.items()}
    given["output_norm.weight"] = np.ones(512, np.float32)
    file = write(path / "m.gguf", recipe, lambda each: kind if each == name else Type.F32, given)
    return compile_model(file, "tape", path / "m.tape")


def normalized(rows):
    return (rows / np.sqrt(np.mean(rows.astype(np.float64) ** 2, axis=1, keepdims=True) + 1e-5)).astype(np.float32)


@pytest.mark.parametrize("kind", [Type.F16, Type.BF16, *FACTORS], ids=lambda kind: kind.name)
def test_block_type(kind, tmp_path):
    random = np.random.RandomState(2)
    blocks = random_matrix(random, 515, 512, kind)
    weights = gguf.dequantize(blocks, kind)
    tokens = np.arange(514, 0, -3)

    head = np.eye(515, 512, dtype=np.float32)
    tape = bare_model(tmp_path, "token_embd.weight", kind, {"token_embd.weight": blocks, "output.weight": head})
    for isa in ISAS:
        found = run(tape, {"tokens": tokens}, tmp_path, env={"INGOT_ISA": isa})
        assert_close(found, [normalized(weights[tokens]) @ head.T], 1e-6)

    # Rounding these activations to eight bits loses nothing.
    table = random.randint(-127, 128, (515, 512)).astype(np.float32)
    table[:, ::32] = 127
    tape = bare_model(tmp_path, "output.weight", kind, {"token_embd.weight": table, "output.weight": blocks})
    for isa in ISAS:
        for some in (tokens, tokens[:1], tokens[:5]):
            found = run(tape, {"tokens": some}, tmp_path, env={"INGOT_ISA": isa})
            assert_close(found, [normalized(table[some]) @ weights.T], 2e-6)


def greedy_text_by_prefill(tape, count, folder):
    """Each token comes from a run over all before it, with no cache kept."""
    tokens = [1, 259, 3 + ord("a")]
    for _ in range(count):
        tokens.append(int(run(tape, {"tokens": np.array(tokens)}, folder)[0][-1].argmax()))
    return "".join(f" w{token - 260}" for token in tokens[3:])


@pytest.mark.parametrize(("name", "kind"), [("llama", Type.Q4_0), ("gemma3", Type.F16), ("gpt2", Type.F32)])
def test_decoding_equals_prefill(name, kind, tmp_path):
    file = wordy(tmp_path / "m.gguf", RECIPES[name], kind)
    tape = compile_model(file, "tape", tmp_path / "m.tape")
    expected = greedy_text_by_prefill(tape, 40, tmp_path)
    for source in (file, tape):
        assert ingot("generate", source, "--prompt", "a", "--max-tokens", 40).stdout == expected + "\n"


def test_executable(tmp_path):
    file = wordy(tmp_path / "my model.gguf", LLAMA, Type.Q8_0)
    program = compile_model(file, "native", tmp_path / "chat")
    flags = ["--prompt", "a", "--max-tokens", "30", "--seed", "7"]
    result = subprocess.run([program, *flags], capture_output=True, text=True, check=True)
    assert result.stdout == ingot("generate", file, *flags).stdout == ingot("generate", program, *flags).stdout
    assert result.stdout != ingot("generate", file, *flags[:-1], "8").stdout
    assert "tokens/s" in result.stderr
    assert_close(
        run(program, TOKENS, tmp_path), run(compile_model(file, "tape", tmp_path / "m.tape"), TOKENS, tmp_path)
    )


def test_executable_whose_reader_has_gone(tmp_path):
    file = wordy(tmp_path / "m.gguf", LLAMA)
    reader, writer = os.pipe()
    os.close(reader)
    for path in (file, compile_model(file, "native", tmp_path / "chat")):
        result = subprocess.run([INGOT, "generate", path, "--prompt", "a"], stdout=writer, stderr=subprocess.PIPE)
        assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")
    os.close(writer)


def test_streamed_text_is_whole_characters(tmp_path):
    file = write(tmp_path / "m.gguf", LLAMA)
    flags = ["--prompt", "é", "--temperature", 5, "--top-k", 0, "--ignore-end", "--max-tokens", 200]
    command = ingot("generate", file, *flags).args
    assert len(subprocess.run(command, capture_output=True, check=True).stdout.decode("utf-8")) > 50


def test_context_is_a_limit(tmp_path):
    tape = compile_model(wordy(tmp_path / "m.gguf", LLAMA), "tape", tmp_path / "m.tape", "--context", 8)
    result = ingot("generate", tape, "--prompt", "a")
    assert result.stdout.count("w") == 6
    assert "context of 8 tokens is full" in result.stderr
    result = ingot("generate", tape, "--prompt", "a" * 20, check=False)
    assert (result.returncode, "--context" in result.stderr) == (2, True)


def test_shards(tmp_path):
    first = write(tmp_path / "m.gguf", LLAMA, tensors_per_shard=8)
    assert_like_llama_cpp(run(first, TOKENS, tmp_path)[0], "llama")
    second = tmp_path / "m-00002-of-00003.gguf"
    assert "open the first" in ingot("inspect", second, check=False).stderr
    second.unlink()
    result = ingot("inspect", first, check=False)
    assert (result.returncode, second.name in result.stderr) == (2, True)


def byte_pairs_named(name):
    def amend(writer):
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(name)
        writer.add_token_merges(["a b"])

    return amend


@pytest.mark.parametrize(
    ("recipe", "amend", "cause"),
    [
        (Recipe("mamba"), lambda _: None, "mamba"),
        (LLAMA, byte_pairs_named("novel"), "novel"),
        (LLAMA, lambda w: w.add_tensor("extra", np.zeros((1, 50), np.uint8), raw_dtype=Type.IQ1_S), "IQ1_S"),
        (LLAMA, lambda w: w.add_tensor("blk.0.novel.weight", np.zeros(4, np.float32)), "blk.0.novel.weight"),
        (Recipe("phi3", settings={"novel": 8}), lambda _: None, "novel"),
        (Recipe(settings={"rope.scaling.type": "novel"}), lambda _: None, "novel"),
    ],
)
def test_unknown_things_are_refused_by_name(recipe, amend, cause, tmp_path):
    file = write(tmp_path / "m.gguf", recipe, amend=amend)
    result = ingot("compile", file, "--target", "tape", "-o", tmp_path / "m.tape", check=False)
    assert (result.returncode, cause in result.stderr) == (3, True)


@pytest.mark.parametrize("name", ["llama", "gemma2", "gemma3", "gpt2", "bert", "lfm2", "modern-bert"])
def test_tosa(name, tmp_path):
    file = write(tmp_path / "m.gguf", RECIPES[name])
    floats = compile_model(file, "tosa-fp", tmp_path / "fp.tosa", "--dim", "n=37")
    found = Reference(floats).run(TOKENS)
    assert_like_llama_cpp(found[0], name)
    assert_close(found, run(file, TOKENS, tmp_path))

    np.save(tmp_path / "samples.npy", np.random.RandomState(4).randint(0, 300, (16, 37)))
    flags = ["--dim", "n=37", "--calibrate", tmp_path / "samples.npy"]
    rounded = Reference(compile_model(file, "tosa-bi", tmp_path / "bi.tosa", *flags)).run(TOKENS)
    assert np.corrcoef(rounded[0].ravel(), found[0].ravel())[0, 1] > 0.97


@pytest.mark.parametrize(("name", "cause"), [("qwen3moe", "expert"), ("qwen35", "delta")])
def test_tosa_refusals(name, cause, tmp_path):
    file = write(tmp_path / "m.gguf", RECIPES[name])
    result = ingot("compile", file, "--target=tosa-fp", "--context=8", "-o", tmp_path / "m.tosa", check=False)
    assert (result.returncode, cause in result.stderr) == (3, True), result.stderr
