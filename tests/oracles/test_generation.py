"""Where an answer ends and how its tokens are drawn, on models whose logits are a table. The rules are llama.cpp's."""

import subprocess
from collections import Counter

import numpy as np
import pytest

from tests.support.ingot_cli import INGOT, compile_model, ingot
from tests.support.table_models import FIRST_WORD, SIZE, reciting, table_model

LAST = SIZE - 1
SHARES = np.array([0.4, 0.25, 0.15, 0.1, 0.06, 0.04])
STOPS = """<|im_end|> <|eot|> <|return|> <|call|> <|flush|> <EOT> [EOT] [EOS] <eos> <turn|> <end_of_utterance> [e~[
<|fim_pad|> <|repo_name|> <|file_sep|> <\uff5cend▁of▁sentence\uff5c>"""


def drawing(path, shares=SHARES, **settings):
    """Whatever came before, its first words have these probabilities."""
    table = np.full((SIZE, SIZE), -100.0)
    table[:, FIRST_WORD : FIRST_WORD + len(shares)] = np.log(shares) + 5
    return table_model(path, table, metadata={f"general.sampling.{name}": value for name, value in settings.items()})


def words(model, *flags):
    return [int(word[1:]) for word in ingot("generate", model, "--prompt", "a", "--threads", 1, *flags).stdout.split()]


def assert_drawn_like(found, weights):
    expected = np.pad(weights / np.sum(weights), (0, len(SHARES) - len(weights)))
    counts = np.bincount(found, minlength=len(SHARES))
    assert (np.abs(counts - len(found) * expected) <= 4 * np.sqrt(len(found) * expected * (1 - expected))).all(), counts


@pytest.mark.parametrize("marker", STOPS.split())
def test_a_stop_is_known_by_its_spelling(marker, tmp_path):
    assert words(reciting(tmp_path, [FIRST_WORD, LAST, FIRST_WORD + 1, 2], markers={marker: 3})) == [0]


@pytest.mark.parametrize("name", ["eot", "eom", "fim_pad", "fim_rep", "fim_sep"])
def test_a_stop_is_known_by_its_key(name, tmp_path):
    details = {"markers": {"<novel>": 3}, "metadata": {f"tokenizer.ggml.{name}_token_id": LAST}}
    assert words(reciting(tmp_path, [FIRST_WORD, LAST, FIRST_WORD + 1, 2], **details)) == [0]


def test_harmony_goes_on_after_the_end_of_a_part(tmp_path):
    markers = dict.fromkeys(["<|call|>", "<|return|>", "<|end|>"], 3)
    tokens = [FIRST_WORD, LAST, FIRST_WORD + 1, LAST - 1, FIRST_WORD + 2, 2]
    assert words(reciting(tmp_path, tokens, markers=markers)) == [0, 1]


def test_suppressed_tokens_are_never_drawn(tmp_path):
    table = np.full((SIZE, SIZE), -100.0)
    table[:, FIRST_WORD : FIRST_WORD + 3] = [9, 1, 0.5]
    model = table_model(tmp_path, table, metadata={"tokenizer.ggml.suppress_tokens": [FIRST_WORD, -1, 9999]})
    assert words(model, "--max-tokens", 3) == [1, 1, 1]
    assert set(words(model, "--max-tokens", 99, "--top-k", 2)) == {1, 2}


def test_an_answer_runs_to_its_end_or_the_context_s(tmp_path):
    result = ingot("generate", drawing(tmp_path), "--prompt", "a", "--context", 700, "--quiet")
    assert result.stdout == " w0" * 698 + "\n"
    assert "cut off" in result.stderr
    # This one ends just as the context is full.
    result = ingot("generate", reciting(tmp_path, [FIRST_WORD, 2], context=4), "--prompt", "a", "--quiet")
    assert (result.stdout, result.stderr) == (" w0\n", "")


@pytest.mark.parametrize(
    ("settings", "flags", "weights"),
    [
        ({"temp": 1.0, "top_p": 1.0}, [], SHARES),
        ({"temp": 0.5, "top_k": 3}, [], SHARES[:3] ** 2),
        ({"top_k": 2}, [], SHARES[:2] ** (1 / 0.8)),
        ({"temp": 9.0, "top_p": 0.6}, [], SHARES[:2] ** (1 / 9)),
        ({"temp": 9.0, "top_p": 0.6, "sequence": "temperature;Top-P"}, [], SHARES[:4] ** (1 / 9)),
        ({"temp": 2.0, "min_p": 0.3}, [], SHARES[:3] ** 0.5),
        ({"temp": 1.0, "top_p": 1.0, "xtc_probability": 1.0, "xtc_threshold": 0.2}, [], SHARES * [0, 1, 1, 1, 1, 1]),
        ({"temp": 1.0, "mirostat": 2, "mirostat_tau": 1.5, "mirostat_eta": 0.0}, [], SHARES[:3]),
        ({"temp": 0.5, "top_k": 3}, ["--top-k", 2], SHARES[:2] ** 2),
        ({"temp": 1.0, "sequence": "temp"}, ["--min-p", 0.5], SHARES[:2]),
        ({"temp": 0.5, "top_k": 3}, ["--temperature", 0], SHARES[:1]),
    ],
)
def test_the_file_s_sampling(settings, flags, weights, tmp_path):
    tape = compile_model(drawing(tmp_path, **settings), "tape", tmp_path / "m.tape")
    assert_drawn_like(words(tape, "--max-tokens", 2000, "--seed=0", *flags), weights)


@pytest.mark.parametrize("version", [1, 2])
def test_mirostat_holds_the_surprise(version, tmp_path):
    shares = 1 / np.arange(1, 61) ** 1.2
    found = words(
        drawing(tmp_path, shares, temp=1.0, mirostat=version, mirostat_tau=2.0), "--max-tokens", 2000, "--seed=0"
    )
    # The cut moves little, so the entropy of the words is near the mean surprise.
    frequencies = np.array(list(Counter(found[200:]).values())) / 1800
    assert -np.sum(frequencies * np.log2(frequencies)) == pytest.approx(2, abs=0.15)


def test_recent_tokens_are_penalized(tmp_path):
    model = drawing(tmp_path, penalty_repeat=2.0, penalty_last_n=2)
    assert words(model, "--max-tokens", 7) == [0, 1, 2, 0, 1, 2, 0]
    assert words(model, "--max-tokens", 3, "--repeat-penalty", 1) == [0, 0, 0]


def test_a_prompt_file_s_bytes_are_kept(tmp_path):
    text = b"a\r\nb\rc\0\xff\r\n\n"
    file = tmp_path / "my prompt.txt"
    for mark in (b"", b"\xef\xbb\xbf"):
        file.write_bytes(mark + text)
        found = ingot("tokenize", drawing(tmp_path), "--prompt-file", file).stdout
        assert list(map(int, found.split())) == [1, 259, *(3 + byte for byte in text)]


def test_the_seed_is_random_unless_given(tmp_path):
    model, flags = drawing(tmp_path), ["--temperature", 1, "--max-tokens", 60]
    assert words(model, *flags) != words(model, *flags)
    assert words(model, *flags, "--seed", 0) == words(model, *flags, "--seed", 0)


@pytest.mark.parametrize(
    ("stops", "text"),
    [
        (["w2"], " w0 w1 "),
        (["1 w2 w"], " w0 w"),
        (["w3", "0 w"], " w"),
        (["w1 w9"], " w0 w1 w2 w3"),
        (["w3!"], " w0 w1 w2 w3"),
    ],
)
def test_stop_strings(stops, text, tmp_path):
    model = reciting(tmp_path, [*range(FIRST_WORD, FIRST_WORD + 4), 2])
    assert ingot("generate", model, "--prompt", "a", *(f"--stop={stop}" for stop in stops)).stdout == text + "\n"


def test_a_prompt_from_standard_input(tmp_path):
    command = [INGOT, "tokenize", drawing(tmp_path), "--prompt-file", "-"]
    found = subprocess.run(command, input=b"\xef\xbb\xbfa\nb", capture_output=True, check=True).stdout
    assert list(map(int, found.split())) == [1, 259, *(3 + byte for byte in b"a\nb")]
