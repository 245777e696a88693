"""ONNX decoders and blockwise weights, against ONNX Runtime."""

import json
import subprocess
import unicodedata

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.c_api import Instance, compile_for_api, decode
from tests.support.graphs import assert_close, assert_matches, integers, noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import compile_model, ingot
from tests.support.tiny_decoder import FORMS, LETTERS, VOCABULARY, decoder, step_feeds, write_tokenizer

FLOATS = np.dtype(np.float32)
TOKENS = integers(0, VOCABULARY, 30)


def saved(model, folder):
    write_tokenizer(folder)
    return save(model, folder)


def ops(file, *flags):
    return ingot("compile", file, "--target=tape", "-o", file.with_suffix(".tape"), "--dump-ir=legalize", *flags).stdout


@pytest.mark.parametrize(
    ("form", "window", "target"),
    [(FORMS[0], 64, "tape"), (FORMS[0], 6, "tape"), (FORMS[1], 64, "tape"), (FORMS[0], 64, "native")],
)
def test_with_its_cache_inside(form, window, target, tmp_path):
    model = decoder(form, window)
    file = saved(model, tmp_path)
    assert all(f" {name}(" in ops(file, "--keep-state=auto") for name in ("causal_attention", "history"))
    with Instance(compile_for_api(file, target, tmp_path / "m", "--keep-state=auto"), [FLOATS]) as kept:
        assert_close([decode(kept, TOKENS, [17, 1, 1, 10, 1])], [onnx_runtime(model, step_feeds(TOKENS[None]))[0][0]])


def test_a_mask_that_is_not_causal_stays(tmp_path):
    model = decoder(least_age=-1)
    file = saved(model, tmp_path)
    assert "causal_attention" not in ops(file, "--keep-state=auto")
    first, *cache = onnx_runtime(model, step_feeds(TOKENS[None, :20]))
    second = onnx_runtime(model, step_feeds(TOKENS[None, 20:], cache))[0]
    with Instance(file.with_suffix(".tape"), [FLOATS]) as kept:
        assert_close([decode(kept, TOKENS, [20, 10])], [np.concatenate([first[0], second[0]])])


def test_through_its_own_interface(tmp_path):
    model, batch = decoder(), TOKENS.reshape(2, -1)
    cache = onnx_runtime(model, step_feeds(batch))[1:]
    assert_matches(
        model, [step_feeds(batch), step_feeds(batch[:, :1], cache), step_feeds(batch[:, :3], cache)], tmp_path
    )
    assert " rope(" in ops(tmp_path / "model.onnx")


def test_tables_that_are_no_rotation(tmp_path):
    model = decoder()
    sines = next(each for each in model.graph.initializer if each.name == "sines")
    sines.raw_data = noise(*sines.dims).tobytes()
    assert_matches(model, step_feeds(TOKENS[None]), tmp_path)


def test_text(tmp_path):
    model = decoder()
    (tmp_path / "onnx").mkdir()
    write_tokenizer(tmp_path)
    file = save(model, tmp_path / "onnx")
    tokens = [LETTERS.index(text) for text in ("u", ":", "abc", "d", "<|im_end|>")]
    assert ingot("tokenize", file, "--chat", "--prompt=abcd").stdout.split() == list(map(str, tokens))
    for _ in range(12):
        tokens.append(onnx_runtime(model, step_feeds(np.array([tokens])))[0][0, -1].argmax())
    expected = "".join(LETTERS[token] for token in tokens[5:]).partition("<|im_end|>")[0] + "\n"
    flags = ["--chat", "--prompt=abcd", "--max-tokens=12"]
    assert ingot("generate", file, *flags).stdout == expected
    program = compile_model(file, "native", tmp_path / "chat")
    assert subprocess.run([program, *flags], capture_output=True, text=True, check=True).stdout == expected


def test_an_nfc_normalizer(tmp_path):
    file = save(decoder(), tmp_path)
    # Byte-level BPE spells a byte as itself if that is printable, and else as the next character from 256 on.
    others = iter(range(256, 512))
    letters = [chr(byte if 32 < byte < 127 or (byte > 160 and byte != 173) else next(others)) for byte in range(256)]
    tokenizer = {
        "model": {"type": "BPE", "vocab": {letter: byte for byte, letter in enumerate(letters)}, "merges": []},
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "ByteLevel"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    changing = "".join(char for char in map(chr, range(0x20000)) if unicodedata.normalize("NFD", char) != char)
    parts = unicodedata.normalize("NFD", changing)
    shuffled = "".join(np.random.default_rng(0).choice(list(changing[:900] + parts[:2000] + parts[-3000:]), 20000))
    text = changing + parts + shuffled
    (tmp_path / "text").write_text(text)
    tokens = ingot("tokenize", file, "--prompt-file", tmp_path / "text").stdout.split()
    assert bytes(map(int, tokens)) == unicodedata.normalize("NFC", text).encode()


def test_a_tokenizer_that_is_missing_or_unknown(tmp_path):
    file = save(decoder(), tmp_path)
    result = ingot("generate", file, "--prompt=a", check=False)
    assert (result.returncode, "tokenizer.json" in result.stderr) == (2, True)
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"type": "Unigram"}}))
    result = ingot("generate", file, "--prompt=a", check=False)
    assert (result.returncode, "BPE" in result.stderr) == (3, True)


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("bits", "block"), [(4, 16), (4, 32), (4, 128), (8, 32)])
def test_matmul_nbits_stays_packed(bits, block, has_zero_points, tmp_path):
    depth, columns = 384, 200
    blocks = depth // block
    weights = {
        "b": integers(0, 256, columns, blocks, block * bits // 8, dtype=np.uint8),
        "s": noise(columns * blocks) / 50,
    }
    if has_zero_points:
        weights["z"] = integers(0, 256, columns * -(-blocks * bits // 8), dtype=np.uint8)
    for rows in (1, 2, 21):
        feeds = {"a": noise(1, rows, depth) * np.logspace(-1, 1, depth, dtype=np.float32)}
        model = one_node(
            "MatMulNBits", feeds, weights, domain="com.microsoft", K=depth, N=columns, bits=bits, block_size=block
        )
        assert_matches(model, feeds, tmp_path, isas=("", "avx2", "generic"))
    assert (tmp_path / "artifact").stat().st_size < depth * columns * (bits + 4.5) / 8 + 8000


@pytest.mark.parametrize("kind", [TensorProto.INT4, TensorProto.UINT4, TensorProto.INT8])
def test_blockwise_dequantize_stays_packed(kind, tmp_path):
    low = 0 if kind == TensorProto.UINT4 else -8
    text = "g (float[3, 256] x) => (float[3, 96] y) "
    text += "{ w = DequantizeLinear<axis=0, block_size=32>(q, s, z) y = MatMul(x, w) }"
    model = parse(text, opset=21, s=noise(8, 96))
    for name, shape in (("q", (256, 96)), ("z", (8, 96))):
        model.graph.initializer.append(helper.make_tensor(name, kind, shape, integers(low, low + 16, *shape).ravel()))
    assert_matches(model, {"x": noise(3, 256)}, tmp_path)
    assert " block_matmul(" in ops(tmp_path / "model.onnx")
