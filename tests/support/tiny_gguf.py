"""Writes GGUF models with seeded random weights: tiny ones for tests, and ones of real sizes for timing."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from tests.support.ingot_cli import Array

Setting = bool | int | float | str

# Where a block holds its f16 factors, and values for them that give weights of about mean 0 and variance 1.
FACTORS = {
    Type.Q4_0: {0: 0.2},
    Type.Q4_1: {0: 0.2, 2: -1.5},
    Type.Q5_0: {0: 0.1},
    Type.Q5_1: {0: 0.1, 2: -1.55},
    Type.Q8_0: {0: 0.013},
    Type.Q2_K: {80: 0.07, 82: 0.105},
    Type.Q3_K: {108: 0.023},
    Type.Q4_K: {0: 0.004, 2: 0.03},
    Type.Q5_K: {0: 0.002, 2: 0.031},
    Type.Q6_K: {208: 0.0007},
    Type.IQ4_NL: {0: 0.014},
    Type.IQ4_XS: {0: 0.0008},
}


@dataclass
class Recipe:
    architecture: str = "llama"
    width: int = 64
    hidden: int = 96
    layers: int = 2
    heads: int = 4
    key_heads: int = 2
    head_depth: int = 16
    vocabulary: int = 300
    context: int = 256
    tied: bool = False
    # More metadata, without the architecture's prefix.
    settings: Mapping[str, Setting] = field(default_factory=dict)
    # The names and lengths of RoPE's lists of divisors.
    divisors: Mapping[str, int] = field(default_factory=dict)
    # More metadata, by whole keys.
    metadata: Mapping[str, Setting | list[int]] = field(default_factory=dict)
    # Tokens and their types, at the end of the vocabulary.
    markers: Mapping[str, int] = field(default_factory=dict)


YARN: dict[str, Setting] = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 4.0,
    "rope.scaling.original_context_length": 64,
}
RECIPES = {
    "llama": Recipe(),
    "llama-tied": Recipe(tied=True, key_heads=1, settings={"rope.freq_base": 500.0}),
    "llama-divisors": Recipe(divisors={"rope_freqs": 8}),
    "llama-linear": Recipe(settings={"rope.scaling.type": "linear", "rope.scaling.factor": 2.0}),
    "qwen2": Recipe("qwen2"),
    "qwen2-yarn": Recipe("qwen2", settings=YARN),
    "qwen3": Recipe("qwen3", head_depth=24, tied=True),
    "gemma3": Recipe(
        "gemma3",
        layers=7,
        head_depth=32,
        tied=True,
        settings={"attention.sliding_window": 5, "rope.freq_base": 1e6, "final_logit_softcapping": 30.0},
    ),
    "phi3": Recipe("phi3", key_heads=4),
    "phi3-long": Recipe(
        "phi3",
        settings={
            "rope.dimension_count": 12,
            "rope.scaling.original_context_length": 64,
            "rope.scaling.attn_factor": 1.2,
        },
        divisors={"rope_factors_long": 6, "rope_factors_short": 6},
    ),
    "gpt2": Recipe("gpt2", key_heads=4, tied=True),
    "bert": Recipe("bert", key_heads=4, settings={"attention.causal": False}),
}


def layer_shapes(recipe: Recipe) -> Iterator[tuple[str, tuple[int, ...]]]:
    kind, width, hidden = recipe.architecture, recipe.width, recipe.hidden
    queries, keys = recipe.heads * recipe.head_depth, recipe.key_heads * recipe.head_depth
    is_classic = kind in ("gpt2", "bert")
    rows = {"attn_q": queries, "attn_k": keys, "attn_v": keys}
    if kind in ("gpt2", "phi3"):
        rows = {"attn_qkv": queries + 2 * keys}
    shapes: dict[str, tuple[int, ...]] = {name: (count, width) for name, count in rows.items()}
    shapes |= {"attn_output": (width, queries), "ffn_down": (width, hidden)}
    shapes["ffn_up"] = (2 * hidden if kind == "phi3" else hidden, width)
    if not is_classic and kind != "phi3":
        shapes["ffn_gate"] = (hidden, width)
    norms = ["attn_output_norm", "layer_output_norm"] if kind == "bert" else ["attn_norm", "ffn_norm"]
    shapes |= dict.fromkeys(norms + (["post_attention_norm", "post_ffw_norm"] if kind == "gemma3" else []), (width,))
    if kind in ("qwen3", "gemma3"):
        shapes |= dict.fromkeys(["attn_q_norm", "attn_k_norm"], (recipe.head_depth,))
    for name, shape in shapes.items():
        yield f"{name}.weight", shape
        if is_classic or (kind == "qwen2" and name in rows):
            yield f"{name}.bias", shape[:1]


def tensor_shapes(recipe: Recipe) -> Iterator[tuple[str, tuple[int, ...]]]:
    kind, width = recipe.architecture, recipe.width
    norm = "token_embd_norm" if kind == "bert" else "output_norm"
    yield "token_embd.weight", (recipe.vocabulary, width)
    yield f"{norm}.weight", (width,)
    if kind in ("gpt2", "bert"):
        yield f"{norm}.bias", (width,)
        yield "position_embd.weight", (recipe.context, width)
    if kind == "bert":
        yield "token_types.weight", (2, width)
    elif not recipe.tied:
        yield "output.weight", (recipe.vocabulary, width)
    yield from ((f"{name}.weight", (length,)) for name, length in recipe.divisors.items())
    for layer in range(recipe.layers):
        yield from ((f"blk.{layer}.{name}", shape) for name, shape in layer_shapes(recipe))


def random_matrix(random: np.random.RandomState, rows: int, depth: int, kind: Type) -> Array:
    """A matrix in its GGUF encoding. Blocks are random bytes, so that every code and scale occurs."""
    if kind not in FACTORS:
        return gguf.quantize((random.standard_normal((rows, depth)) / np.sqrt(depth)).astype(np.float32), kind)
    length, size = gguf.GGML_QUANT_SIZES[kind]
    count = rows * depth // length
    blocks = np.frombuffer(bytearray(random.bytes(count * size)), np.uint8).reshape(count, size)
    spread = random.uniform(0.5, 1.5, (count, 1)) / np.sqrt(depth)
    for offset, factor in FACTORS[kind].items():
        blocks[:, offset : offset + 2] = (spread * factor).astype(np.float16).view(np.uint8)
    return blocks.reshape(rows, -1)


def add_metadata(writer: gguf.GGUFWriter, recipe: Recipe) -> None:
    epsilon = "layer_norm_epsilon" if recipe.architecture in ("gpt2", "bert") else "layer_norm_rms_epsilon"
    settings: dict[str, Setting] = {
        "context_length": recipe.context,
        "embedding_length": recipe.width,
        "feed_forward_length": recipe.hidden,
        "block_count": recipe.layers,
        "attention.head_count": recipe.heads,
        "attention.head_count_kv": recipe.key_heads,
        "attention.key_length": recipe.head_depth,
        "attention.value_length": recipe.head_depth,
        f"attention.{epsilon}": 1e-5,
        **recipe.settings,
    }
    prefixed = {f"{recipe.architecture}.{name}": value for name, value in settings.items()}
    for key, value in {**prefixed, **recipe.metadata}.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int and value >= 0 else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)

    # SentencePiece, with a token for each byte.
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁"]
    kinds = [2, 3, 3, *[6] * 256, 1]
    words = recipe.vocabulary - len(tokens) - len(recipe.markers)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens + [f"▁w{index}" for index in range(words)] + list(recipe.markers))
    writer.add_token_types(kinds + [1] * words + list(recipe.markers.values()))
    writer.add_token_scores([0.0] * recipe.vocabulary)
    writer.add_token_type_count(2)
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def write(
    path: Path,
    recipe: Recipe,
    type_of: Callable[[str], Type] = lambda _: Type.F32,
    given: Mapping[str, Array] | None = None,
    tensors_per_shard: int = 0,
    amend: Callable[[gguf.GGUFWriter], object] = lambda _: None,
) -> Path:
    """`type_of` chooses each matrix's type by its name. `given` replaces tensors. Returns the file to open."""
    random = np.random.RandomState(0)  # its stream is frozen, and stored logits depend on it
    writer = gguf.GGUFWriter(path, recipe.architecture, split_max_tensors=tensors_per_shard)
    add_metadata(writer, recipe)
    for name, shape in tensor_shapes(recipe):
        kind = type_of(name) if len(shape) == 2 else Type.F32
        if len(shape) == 2:
            values = random_matrix(random, shape[0], shape[1], kind)
        else:
            values = (random.uniform(0.5, 1.5, shape) - name.endswith("bias")).astype(np.float32)
        writer.add_tensor(name, (given or {}).get(name, values), raw_dtype=kind)
    amend(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.format_shard_names(path)[0]


def wordy(path: Path, recipe: Recipe, kind: Type = Type.F32) -> Path:
    """Writes a model that never generates a byte or control token, so its token ids can be read from its text."""
    head = random_matrix(np.random.RandomState(3), recipe.vocabulary, recipe.width, Type.F32)
    head[:260] = head[recipe.vocabulary - len(recipe.markers) :] = 0
    given = {"output.weight": head}
    return write(path, replace(recipe, tied=False), lambda name: Type.F32 if name in given else kind, given)


def sample_tokens(recipe: Recipe) -> Array:
    return np.random.RandomState(1).randint(0, recipe.vocabulary, 37).astype(np.int64)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("output", type=Path)
    parser.add_argument("--layers", type=int)
    arguments = parser.parse_args()
    recipe = RECIPES[arguments.name]
    recipe.layers = arguments.layers or recipe.layers
    write(arguments.output, recipe)


if __name__ == "__main__":
    main()
