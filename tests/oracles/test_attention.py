"""Masks and positions of the attention operators, against ONNX Runtime or the operator's definition."""

import numpy as np
import pytest

from tests.support.graphs import assert_close, assert_matches, noise, one_node, onnx_runtime, save
from tests.support.ingot_cli import compile_model, run
from tests.support.tosa_models import decibels


def by_definition(q, k, v, allowed, softcap=0):
    scores = q.astype(np.float64) @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    weights = np.exp(np.tanh(scores / softcap) * softcap if softcap else scores) * allowed
    totals = weights.sum(-1, keepdims=True)
    return [(weights / np.where(totals == 0, 1, totals) @ v).astype(np.float32)]


def heads(queries, keys, batch=2):
    return {
        "q": noise(batch, 2, queries, 8),
        "k": noise(batch, 2, keys, 8, seed=1),
        "v": noise(batch, 2, keys, 8, seed=2),
    }


def left_padded(kind):
    allowed = np.ones((2, 1, 4, 4), bool)
    allowed[1, ..., :2] = False
    mask = allowed if kind == "bool" else np.where(allowed, 0, -np.inf).astype(np.float32)
    return heads(4, 4) | {"mask": mask}, allowed & np.tri(4, dtype=bool)


@pytest.mark.parametrize("target", ["tape", "native", "tosa-fp"])
@pytest.mark.parametrize("softcap", [0.0, 2.0])
@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_wholly_masked_row_gives_zeros(kind, softcap, target, tmp_path):
    feeds, allowed = left_padded(kind)
    expected = by_definition(feeds["q"], feeds["k"], feeds["v"], allowed, softcap)
    assert not expected[0][1, :, :2].any()
    model = one_node("Attention", feeds, opset=23, is_causal=1, softcap=softcap)
    assert_matches(model, feeds, tmp_path, oracle=lambda *_: expected, target=target)


@pytest.mark.parametrize("kind", ["bool", "float"])
def test_a_wholly_masked_row_gives_zeros_in_integers(kind, tmp_path):
    feeds, allowed = left_padded(kind)
    np.savez(tmp_path / "samples.npz", **feeds)
    model = save(one_node("Attention", feeds, opset=23, is_causal=1), tmp_path)
    file = compile_model(model, "tosa-bi", tmp_path / "m.tosa", "--calibrate", tmp_path / "samples.npz")
    [found] = run(file, feeds, tmp_path)
    assert not found[1, :, :2].any()
    assert decibels(found, by_definition(feeds["q"], feeds["k"], feeds["v"], allowed)[0]) > 28


def test_a_nan_in_a_query_is_not_taken_for_a_masked_row(tmp_path):
    feeds, _ = left_padded("bool")
    feeds["q"][0, 0, 2, 0] = np.nan
    [found] = run(save(one_node("Attention", feeds, opset=23), tmp_path), feeds, tmp_path)
    assert np.argwhere(np.isnan(found).any(-1)).tolist() == [[0, 0, 2]]


@pytest.mark.parametrize(("queries", "filled"), [(1, [5, 2]), (3, [6, 4]), (3, [2, 0])])
def test_causal_queries_end_at_the_filled_length_of_a_static_cache(queries, filled, tmp_path):
    feeds = heads(queries, 6) | {"n": np.array(filled)}
    last_key = np.arange(queries)[:, None] + np.reshape(filled, (2, 1, 1, 1)) - queries
    expected = by_definition(feeds["q"], feeds["k"], feeds["v"], np.arange(6) <= last_key)
    model = one_node("Attention", feeds, inputs=["q", "k", "v", "", "", "", "n"], opset=24, is_causal=1)
    assert_close(onnx_runtime(model, feeds), expected)
    assert_matches(model, feeds, tmp_path, oracle=lambda *_: expected)


@pytest.mark.parametrize(("left", "right"), [(1, -1), (2, 1), (-1, 0)])
def test_sliding_windows(left, right, tmp_path):
    feeds = heads(6, 6)
    behind = np.arange(6)[:, None] - np.arange(6)
    allowed = ((behind <= left) | (left < 0)) & ((-behind <= right) | (right < 0))
    model = one_node("Attention", feeds, opset=25, left_window_size=left, right_window_size=right)
    assert_matches(model, feeds, tmp_path, oracle=lambda *_: by_definition(*feeds.values(), allowed))


@pytest.mark.parametrize(
    ("queries", "keys", "past"), [(3, 5, 0), (5, 3, 0), (1, 4, 0), (3, 5, 2), (4, 2, 3), (3, 3, 2)]
)
def test_unidirectional_multi_head_attention_of_unequal_lengths(queries, keys, past, tmp_path):
    feeds = {"q": noise(2, queries, 16), "k": noise(2, keys, 16, seed=1), "v": noise(2, keys, 16, seed=2)}
    inputs = list(feeds)
    if past:
        feeds |= {"past_k": noise(2, 2, past, 8), "past_v": noise(2, 2, past, 8, seed=1)}
        inputs += ["", "", "", "past_k", "past_v"]
    flags = {"domain": "com.microsoft", "num_heads": 2, "unidirectional": 1}
    assert_matches(one_node("MultiHeadAttention", feeds, inputs=inputs, outputs=3, **flags), feeds, tmp_path)


@pytest.mark.parametrize(
    ("past", "positions"),
    [(0, [[3, 9, 1, 4], [7, 7, 2, 0]]), (0, [[5, 6, 7, 8]]), (2, [[3, 9, 1, 4]]), (3, [[8], [1]])],
)
def test_position_ids_of_group_query_attention(past, positions, tmp_path):
    batch, fresh = np.shape(positions)
    feeds = {
        "q": noise(batch, fresh, 32),
        "k": noise(batch, fresh, 16, seed=1),
        "v": noise(batch, fresh, 16, seed=2),
        "past_k": noise(batch, 1, past, 16),
        "past_v": noise(batch, 1, past, 16, seed=1),
        "lengths": np.full(batch, past + fresh - 1, np.int32),
        "ids": np.array(positions),
    }
    angles = noise(12, 8)
    weights = {"total": np.array([past + fresh], np.int32), "cos": np.cos(angles), "sin": np.sin(angles)}
    inputs = [*list(feeds)[:6], *weights, "ids"]
    flags = {"domain": "com.microsoft", "num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}
    assert_matches(one_node("GroupQueryAttention", feeds, weights, inputs, 3, **flags), feeds, tmp_path)
