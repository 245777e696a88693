"""Chats and embeddings, from the command line and from the C API."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tests.support.c_api import Text, compile_for_api
from tests.support.graphs import assert_close, noise, one_node, save
from tests.support.ingot_cli import INGOT, compile_model, ingot, run
from tests.support.tiny_gguf import RECIPES, wordy, write

TEMPLATE = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}{{ 'a:' if add_generation_prompt }}"


def chatty(folder, name="llama"):
    return wordy(folder / "m.gguf", replace(RECIPES[name], metadata={"tokenizer.chat_template": TEMPLATE}))


def with_input(lines, *arguments):
    return subprocess.run([INGOT, *map(str, arguments)], input=lines, capture_output=True, text=True, check=True)


def prompts(log):
    return [json.loads(line[line.index('"') :]) for line in log.splitlines() if '"' in line]


@pytest.mark.parametrize("target", ["tape", "native"])
def test_the_c_api_writes_as_the_command_does(target, tmp_path):
    file = chatty(tmp_path)
    text = Text(compile_for_api(file, target, tmp_path / "m"))
    assert text.values("tokenize", "a", np.int64).tolist() == [1, 259, 3 + ord("a")]
    text.set(max_tokens=6)
    whole = text.answer("generate", "a")
    assert whole + "\n" == ingot("generate", file, "--prompt=a", "--max-tokens=6").stdout
    assert text.answer("generate", "a", most_pieces=2).split() == whole.split()[:2]

    assert text.call("add_message", "system", "Be brief") == 0
    answers = [text.answer("chat", question) for question in ("one", "two")]
    assert (
        answers
        == with_input(
            "one\ntwo\n", "generate", file, "--chat", "--system=Be brief", "--max-tokens=6"
        ).stdout.splitlines()
    )

    assert (text.call("add_message", "<s>", ""), "role" in text.error()) == (2, True)
    assert (text.call("text_set", "colour", "1"), "temperature" in text.error()) == (2, True)
    with pytest.raises(RuntimeError, match="embed"):
        text.values("embed", "a", np.float32)


def test_a_model_without_a_tokenizer(tmp_path):
    tape = compile_model(save(one_node("Relu", {"x": noise(2)}), tmp_path), "tape", tmp_path / "m.tape")
    with pytest.raises(RuntimeError, match="no tokenizer"):
        Text(tape)


@pytest.mark.parametrize("name", ["llama", "gemma2", "lfm2", "qwen35"])
def test_a_turn_on_the_cache_equals_one_from_the_start(name, tmp_path):
    tape = compile_model(chatty(tmp_path, name), "tape", tmp_path / "m.tape")
    kept, fresh = Text(tape), Text(tape)
    for text in (kept, fresh):
        text.set(max_tokens=5)
    fresh.call("add_message", "user", "one")
    fresh.call("add_message", "assistant", kept.answer("chat", "one"))
    assert kept.answer("chat", "two") == fresh.answer("chat", "two")


def test_a_full_chat_drops_its_oldest_turns(tmp_path):
    lines = "".join(f"turn{index}\n" for index in range(12))
    flags = ["--chat", "--system=S", "--max-tokens=4", "--context=100", "--verbose"]
    result = with_input(lines, "generate", chatty(tmp_path), *flags)
    assert [len(line.split()) for line in result.stdout.splitlines()] == [4] * 12
    assert "oldest" in result.stderr
    last = prompts(result.stderr)[-1]
    assert last.startswith("s:S;u:turn")
    assert last.endswith("u:turn11;a:")
    assert "turn0" not in last


@pytest.mark.parametrize("lines", ["a\\\nb\n", '"""\na\nb\n"""\n', '"""\r\na\r\nb\r\n"""\r\n'])
def test_a_message_of_several_lines(lines, tmp_path):
    result = with_input(lines, "generate", chatty(tmp_path), "--chat", "--max-tokens=1", "--verbose")
    assert prompts(result.stderr) == ["u:a\nb;a:"]


@pytest.mark.parametrize("name", ["bert", "nomic-bert", "modern-bert", "qwen3"])
def test_embed(name, tmp_path):
    recipe = replace(RECIPES[name], settings={**RECIPES[name].settings, "pooling_type": 1}, tied=True)
    file = write(tmp_path / "m.gguf", recipe)
    rows = run(file, {"tokens": np.array([1, 259, 3 + ord("a"), 3 + ord("b")])}, tmp_path)[0]
    mean = rows.mean(axis=0)

    def embedded(*flags):
        return [
            np.float32(json.loads(line))
            for line in with_input("x\r\nab\r\n", "embed", file, *flags).stdout.splitlines()
        ]

    assert_close(embedded()[1:], [mean / np.linalg.norm(mean)])
    assert_close(embedded("--prompt=ab", "--pooling=Last", "--no-normalize"), [rows[-1]])
    text = Text(compile_model(file, "tape", tmp_path / "m.tape"))
    assert_close([text.values("embed", "ab", np.float32)], [mean / np.linalg.norm(mean)])
    assert ingot("embed", file, "--prompt", "a" * 300, check=False).returncode == 2
