"""What a language model keeps between runs: prefill and then decode against llama.cpp, and the caches' limits."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.c_api import Instance, compile_for_api, decode
from tests.support.closeness import error_over_range
from tests.support.graphs import assert_close, noise, parse, plain_session, save
from tests.support.ingot_cli import compile_model, ingot, read_outputs, run
from tests.support.llama_logits import assert_like_llama_cpp
from tests.support.tiny_gguf import ENCODERS, QUANTIZED, RECIPES, sample_tokens, write, write_quantized

FLOATS = [np.dtype(np.float32)]
TOKENS = sample_tokens(RECIPES["llama"])
STEPS = [19, *[1] * 9, 6, 1, 2]
ARCHITECTURES = [name for name, recipe in RECIPES.items() if name == recipe.architecture] + ["mixtral"]


def instance(file, *flags, target="tape"):
    return Instance(compile_for_api(file, target, file.with_suffix(""), *flags), FLOATS, threads=2)


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, "tape") for name in [*RECIPES, *QUANTIZED]] + [(name, "native") for name in ARCHITECTURES + QUANTIZED],
)
def test_prefill_and_then_decode(name, target, tmp_path):
    if name in QUANTIZED:
        file = write_quantized(tmp_path / "m.gguf", name)
    else:
        file = write(tmp_path / "m.gguf", RECIPES[name])
    with instance(file, target=target) as model:
        is_encoder = name in ENCODERS
        assert_like_llama_cpp(model.run([TOKENS])[0] if is_encoder else decode(model, TOKENS, STEPS), name)
        if not is_encoder:  # a new text leaves nothing of the last
            assert_like_llama_cpp(decode(model, TOKENS, STEPS[::-1]), name)


@pytest.mark.parametrize("name", ["gemma2", "lfm2", "qwen35", "gpt-oss"])
def test_the_reference_evaluator(name, tmp_path):
    file = write(tmp_path / "m.gguf", RECIPES[name])
    assert_like_llama_cpp(run(compile_model(file, "json", tmp_path / "m.json"), {"tokens": TOKENS}, tmp_path)[0], name)
    case = tmp_path / "case"
    (case / "test_data_set_0").mkdir(parents=True)
    file.rename(case / "model.gguf")
    np.save(case / "test_data_set_0/input_0.npy", TOKENS)
    ingot("check", case, "--update")
    assert_like_llama_cpp(read_outputs(case / "test_data_set_0")[0], name)


def test_a_half_precision_cache(tmp_path):
    file = write(tmp_path / "m.gguf", RECIPES["llama"])
    with instance(file) as whole, instance(file, "--kv-cache=f16") as half:
        assert 1e-6 < error_over_range(decode(half, TOKENS, STEPS), decode(whole, TOKENS, STEPS)) < 1e-3


@pytest.mark.parametrize("name", ["llama", "gemma2"])
def test_a_cache_grows_with_use(name, tmp_path):
    file = write(tmp_path / "m.gguf", replace(RECIPES[name], context=1 << 20))
    tokens = np.random.RandomState(0).randint(0, 300, 4300)
    with instance(file) as growing, instance(file, "--context=4300") as fixed:
        assert_close(
            [decode(growing, tokens, [3, 1, 70, 1, 1000, 1, 3100, 123, 1])], [decode(fixed, tokens, [4000, 300])]
        )


def test_rewinding(tmp_path):
    other = TOKENS[::-1].copy()
    with instance(write(tmp_path / "m.gguf", RECIPES["gemma2"])) as model:
        first = decode(model, np.concatenate([TOKENS[:30], other[:9]]), [39])
        assert_like_llama_cpp(np.concatenate([first[:30], decode(model, TOKENS[30:], [7], past=30)]), "gemma2")


@pytest.mark.parametrize(("name", "cause"), [("lfm2", "recurrent"), ("qwen35", "recurrent"), ("gemma2", "window")])
def test_rewinding_to_what_is_forgotten_is_refused(name, cause, tmp_path):
    with instance(write(tmp_path / "m.gguf", replace(RECIPES[name], context=1 << 16))) as model:
        decode(model, np.ones(9000, np.int64), [500] * 18)
        with pytest.raises(RuntimeError, match=cause):
            decode(model, TOKENS, [37], past=10)
        assert_like_llama_cpp(decode(model, TOKENS, STEPS), name)


RECURRENT = """step (float[1, 4] x, float[1, 4] h) => (float[1, 4] y, float[1, 4] next) {
  mixed = MatMul(h, w)  sum = Add(x, mixed)  next = Tanh(sum)  y = Sub(next, h) }"""


@pytest.mark.parametrize("target", ["tape", "native"])
def test_a_state_stays_inside(target, tmp_path):
    model = parse(RECURRENT, w=noise(4, 4))
    session, state, expected = plain_session(model), np.zeros((1, 4), np.float32), []
    for frame in noise(5, 1, 4):
        result, state = session.run(None, {"x": frame, "h": state})
        expected.append(result)
    with instance(save(model, tmp_path), "--keep-state", "h=next", target=target) as kept:
        for _ in range(2):
            found = []
            for index, frame in enumerate(noise(5, 1, 4)):
                kept.set_dims(restart_state=int(index == 0))
                found += kept.run([frame])
            assert_close(found, expected)


@pytest.mark.parametrize(("value", "cause"), [("h", "INPUT=OUTPUT"), ("h=z", "outputs are"), ("auto", "decoder")])
def test_a_state_that_is_not_there(value, cause, tmp_path):
    file = save(parse(RECURRENT, w=noise(4, 4)), tmp_path)
    result = ingot("compile", file, "--target=tape", "-o", tmp_path / "m.tape", "--keep-state", value, check=False)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
