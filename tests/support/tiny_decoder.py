"""A small ONNX decoder with its cache as inputs and outputs, in the forms that exporters write."""

import json
from pathlib import Path

import numpy as np
import onnx

from tests.support.graphs import noise, parse
from tests.support.ingot_cli import Array

VOCABULARY, WIDTH, CONTEXT = 40, 64, 64
FORMS = ("primitives", "GroupQueryAttention")

INTERFACE = """decoder (int64[batch, seq] input_ids, int64[batch, total] attention_mask, int64[batch, seq] position_ids,
    float[batch, 2, past, 16] past_key, float[batch, 2, past, 16] past_value)
 => (float[batch, seq, 40] logits, float[batch, 2, total, 16] present_key, float[batch, 2, total, 16] present_value) {
  x = Gather(table, input_ids)  q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
  %s
  sum = Add(x, mixed)  logits = MatMul(sum, head) }"""

FUSED = """counts = ReduceSum<keepdims=0>(attention_mask, axis1)  lasts = Sub(counts, axis1)  last32 = Cast<to=6>(lasts)
  size = Shape(attention_mask)  total = Gather(size, one)  total32 = Cast<to=6>(total)
  mixed, present_key, present_value = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2, do_rotary=1>(
    q, k, v, past_key, past_value, last32, total32, half_cosines, half_sines)"""

HEADS = "{0}4 = Reshape({0}, by_heads)  {0}h = Transpose<perm=[0, 2, 1, 3]>({0}4)\n"
ROTATION = """{0}_low, {0}_high = Split<axis=3, num_outputs=2>({0}h)  {0}_minus = Neg({0}_high)
  {0}_turned = Concat<axis=3>({0}_minus, {0}_low)  {0}_cos = Mul({0}h, cos)  {0}_sin = Mul({0}_turned, sin)
  {0}r = Add({0}_cos, {0}_sin)\n"""
REPEAT = """{0}5 = Unsqueeze(present_{0}, axis2)  {0}_twice = Expand({0}5, twice)
  {0}_size = Shape<start=2>(present_{0})  {0}_shape = Concat<axis=0>(four_heads, {0}_size)
  {0}s = Reshape({0}_twice, {0}_shape)\n"""
PRIMITIVES = (
    "c = Gather(cosines, position_ids)  cos = Unsqueeze(c, axis1)\n"
    "s = Gather(sines, position_ids)  sin = Unsqueeze(s, axis1)\n"
    + "".join(map(HEADS.format, "qkv"))
    + "".join(map(ROTATION.format, "qk"))
    + "present_key = Concat<axis=2>(past_key, kr)  present_value = Concat<axis=2>(past_value, vh)\n"
    + "".join(map(REPEAT.format, ["key", "value"]))
    + """size = Shape(attention_mask)  total = Gather(size, one)  places = Range(zero, total, one)
  own = Unsqueeze(position_ids, axes13)  age = Sub(own, places)  early = GreaterOrEqual(age, least_age)
  near = Less(age, window)  seen = And(early, near)  mask = Where(seen, open, closed)
  across = Transpose<perm=[0, 1, 3, 2]>(keys)  raw = MatMul(qr, across)  scaled = Mul(raw, scale)
  scores = Add(scaled, mask)  shares = Softmax(scores)  heads = MatMul(shares, values)
  by_token = Transpose<perm=[0, 2, 1, 3]>(heads)  mixed = Reshape(by_token, joined)"""
)


def decoder(form: str = "primitives", window: int = CONTEXT, least_age: int = 0) -> onnx.ModelProto:
    angles = np.outer(np.arange(CONTEXT), 100.0 ** (-np.arange(8) / 8)).astype(np.float32)
    shapes = {"wq": WIDTH, "wk": 32, "wv": 32, "head": VOCABULARY}
    weights: dict[str, object] = {
        name: noise(WIDTH, n, seed=len(name) + ord(name[1])) / 8 for name, n in shapes.items()
    }
    weights |= {"table": noise(VOCABULARY, WIDTH), "half_cosines": np.cos(angles), "half_sines": np.sin(angles)}
    weights |= {"cosines": np.tile(np.cos(angles), 2), "sines": np.tile(np.sin(angles), 2)}
    weights |= {"open": np.float32(0), "closed": np.finfo(np.float32).min, "scale": np.float32(0.25)}
    integers = {
        "zero": 0,
        "one": 1,
        "axis1": [1],
        "axis2": [2],
        "axes13": [1, 3],
        "window": window,
        "least_age": least_age,
    }
    integers |= {"by_heads": [0, 0, -1, 16], "twice": [1, 1, 2, 1, 1], "four_heads": [-1, 4], "joined": [0, 0, -1]}
    weights |= {name: np.array(value, np.int64) for name, value in integers.items()}
    return parse(INTERFACE % (PRIMITIVES if form == "primitives" else FUSED), **weights)


def step_feeds(tokens: Array, cache: list[Array] | None = None) -> dict[str, Array]:
    """`tokens` is [batch, length]."""
    keys, values = cache or [np.zeros((len(tokens), 2, 0, 16), np.float32)] * 2
    past, length = keys.shape[2], tokens.shape[1]
    return {
        "input_ids": tokens,
        "attention_mask": np.ones((len(tokens), past + length), np.int64),
        "position_ids": np.tile(np.arange(past, past + length), (len(tokens), 1)),
        "past_key": keys,
        "past_value": values,
    }


LETTERS = [*"abcdefghijklmnopqrstuvwxyz0123456789:", "ab", "abc", "<|im_end|>"]


def write_tokenizer(folder: Path) -> None:
    tokenizer = {
        "model": {
            "type": "BPE",
            "vocab": {text: index for index, text in enumerate(LETTERS)},
            "merges": ["a b", ["ab", "c"]],
        },
        "added_tokens": [{"id": VOCABULARY - 1, "content": LETTERS[-1], "special": True}],
        "pre_tokenizer": {"type": "ByteLevel"},
    }
    template = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": LETTERS[-1], "chat_template": template}))
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT}))
