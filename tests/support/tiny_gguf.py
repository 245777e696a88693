"""Writes GGUF models with seeded random weights: tiny ones for tests, and ones of real sizes for timing."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from tests.support.ingot_cli import Array

Setting = bool | int | float | str | list[int] | list[bool]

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
    Type.IQ2_XXS: {0: 0.02},
    Type.IQ2_XS: {0: 0.02},
    Type.IQ2_S: {0: 0.02},
    Type.IQ3_XXS: {0: 0.007},
    Type.IQ3_S: {0: 0.007},
    Type.TQ1_0: {52: 1.2},
    Type.TQ2_0: {64: 0.8},
    Type.MXFP4: {},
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
    metadata: Mapping[str, Setting] = field(default_factory=dict)
    # Tokens and their types, at the end of the vocabulary.
    markers: Mapping[str, int] = field(default_factory=dict)

    def setting(self, name: str, fallback: int = 0, layer: int = 0) -> int:
        value = self.settings.get(name, fallback)
        return int(value[layer] if isinstance(value, list) else value)


YARN: dict[str, Setting] = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 4.0,
    "rope.scaling.original_context_length": 64,
}
EXPERTS: dict[str, Setting] = {"expert_count": 6, "expert_used_count": 2, "expert_feed_forward_length": 96}
GEMMA4: dict[str, Setting] = {
    "attention.sliding_window": 5,
    "attention.sliding_window_pattern": [True, False] * 3,
    "attention.key_length_swa": 16,
    "attention.value_length_swa": 16,
    "rope.dimension_count_swa": 16,
    "rope.freq_base": 1e6,
    "embedding_length_per_layer_input": 0,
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
    "gemma2": Recipe(
        "gemma2", layers=3, tied=True, settings={"attention.sliding_window": 5, "attn_logit_softcapping": 1.5}
    ),
    "gemma4": Recipe(
        "gemma4",
        layers=6,
        head_depth=32,
        tied=True,
        settings=GEMMA4 | {"attention.shared_kv_layers": 2, "embedding_length_per_layer_input": 32},
        divisors={"rope_freqs": 16},
    ),
    "gemma4-experts": Recipe(
        "gemma4",
        layers=6,
        head_depth=32,
        tied=True,
        settings=GEMMA4 | EXPERTS | {"attention.head_count_kv": [2, 1, 2, 1, 2, 1]},
        divisors={"rope_freqs": 16},
    ),
    "smollm3": Recipe("smollm3", layers=5, tied=True),
    "granite": Recipe(
        "granite", settings={"logit_scale": 4.0, "residual_scale": 0.3, "embedding_scale": 12.0, "attention.scale": 0.1}
    ),
    "mistral3": Recipe(
        "mistral3",
        settings=YARN
        | {
            "rope.scaling.original_context_length": 16,
            "rope.scaling.yarn_log_multiplier": 0.7,
            "attention.temperature_scale": 0.3,
        },
    ),
    "lfm2": Recipe(
        "lfm2", layers=4, tied=True, settings={"attention.head_count_kv": [0, 2, 0, 0], "shortconv.l_cache": 3}
    ),
    "qwen35": Recipe(
        "qwen35",
        layers=5,
        head_depth=32,
        settings={
            "rope.dimension_count": 16,
            "rope.dimension_sections": [3, 3, 2, 0],
            "full_attention_interval": 2,
            "ssm.conv_kernel": 4,
            "ssm.state_size": 16,
            "ssm.group_count": 2,
            "ssm.time_step_rank": 4,
            "ssm.inner_size": 64,
        },
    ),
    "mixtral": Recipe(settings=EXPERTS),
    "qwen3moe": Recipe("qwen3moe", settings=EXPERTS),
    "gpt-oss": Recipe("gpt-oss", settings=EXPERTS | YARN | {"attention.sliding_window": 5}),
    "nomic-bert": Recipe("nomic-bert", key_heads=4, settings={"attention.causal": False, "rope.freq_base": 1000.0}),
    "modern-bert": Recipe(
        "modern-bert",
        layers=4,
        key_heads=4,
        settings={"attention.causal": False, "attention.sliding_window": 8, "rope.freq_base": 160000.0},
    ),
}
QUANTIZED = [f"llama.{kind}" for kind in ("IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S", "TQ1_0", "TQ2_0", "MXFP4")]
QUANTIZED += ["qwen3moe.Q4_K", "mixtral.Q8_0", "gpt-oss.MXFP4"]
ENCODERS = ("bert", "nomic-bert", "modern-bert")
WITH_LAYER_NORMS = ("gpt2", *ENCODERS)
Shapes = dict[str, tuple[int, ...]]


def mixing_shapes(recipe: Recipe, layer: int) -> Shapes:
    kind, width = recipe.architecture, recipe.width
    key_heads = recipe.setting("attention.head_count_kv", recipe.key_heads, layer)
    if key_heads == 0:
        return {
            "shortconv.in_proj": (3 * width, width),
            "shortconv.conv": (width, 3),
            "shortconv.out_proj": (width, width),
        }
    if (layer + 1) % recipe.setting("full_attention_interval", 1) != 0:
        inner, heads, depth = map(recipe.setting, ("ssm.inner_size", "ssm.time_step_rank", "ssm.state_size"))
        mixed = inner + 2 * depth * recipe.setting("ssm.group_count")
        shapes: Shapes = {"attn_qkv": (mixed, width), "attn_gate": (inner, width), "ssm_conv1d": (mixed, 4)}
        shapes |= {"ssm_beta": (heads, width), "ssm_alpha": (heads, width), "ssm_dt.bias": (heads,), "ssm_a": (heads,)}
        return shapes | {"ssm_norm": (depth,), "ssm_out": (width, inner)}
    is_local = kind == "gemma4" and recipe.setting("attention.sliding_window_pattern", layer=layer)
    depth = recipe.setting("attention.key_length_swa") if is_local else recipe.head_depth
    queries, keys = recipe.heads * depth, key_heads * depth
    rows = {"attn_q": queries * (2 if kind == "qwen35" else 1), "attn_k": keys, "attn_v": keys}
    if kind in ("gpt2", "phi3", "nomic-bert", "modern-bert"):
        rows = {"attn_qkv": queries + 2 * keys}
    if kind == "gemma4" and key_heads == 1:
        del rows["attn_v"]
    shapes = {name: (count, width) for name, count in rows.items()} | {"attn_output": (width, queries)}
    if kind in ("qwen3", "qwen3moe", "qwen35", "gemma3", "gemma4", "lfm2"):
        shapes |= dict.fromkeys(["attn_q_norm", "attn_k_norm"], (depth,))
    return shapes | ({"attn_sinks": (recipe.heads,)} if kind == "gpt-oss" else {})


def feeding_shapes(recipe: Recipe) -> Shapes:
    kind, width, hidden = recipe.architecture, recipe.width, recipe.hidden
    holds_gate = kind in ("phi3", "modern-bert")
    shapes: Shapes = {"ffn_down": (width, hidden), "ffn_up": (2 * hidden if holds_gate else hidden, width)}
    if kind not in ("gpt2", "bert") and not holds_gate:
        shapes["ffn_gate"] = (hidden, width)
    if count := recipe.setting("expert_count"):
        experts = {f"{name}_exps": (count, *shape) for name, shape in shapes.items()} | {"ffn_gate_inp": (count, width)}
        if kind != "gemma4":
            return experts
        norms = ["ffn_gate_inp.scale", "pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"]
        shapes |= experts | dict.fromkeys(norms, (width,)) | {"ffn_down_exps.scale": (count,)}
    if own := recipe.setting("embedding_length_per_layer_input"):
        shapes |= {"inp_gate": (own, width), "proj": (width, own), "post_norm": (width,), "layer_output_scale": (1,)}
    return shapes


def layer_shapes(recipe: Recipe, layer: int) -> Iterator[tuple[str, tuple[int, ...]]]:
    kind = recipe.architecture
    norms = ["attn_norm", "post_attention_norm" if kind in ("qwen35", "gpt-oss") else "ffn_norm"]
    if kind in ("bert", "nomic-bert"):
        norms = ["attn_output_norm", "layer_output_norm"]
    if kind == "modern-bert" and layer == 0:
        norms.remove("attn_norm")
    if kind.startswith("gemma"):
        norms += ["post_attention_norm", "post_ffw_norm"]
    shapes = mixing_shapes(recipe, layer) | feeding_shapes(recipe) | dict.fromkeys(norms, (recipe.width,))
    for name, shape in shapes.items():
        yield (name if name.endswith((".bias", ".scale", "ssm_a")) else f"{name}.weight"), shape
        has_bias = {
            "gpt2": True,
            "bert": True,
            "nomic-bert": name in norms,
            "qwen2": name in ("attn_q", "attn_k", "attn_v"),
            "gpt-oss": len(shape) > 1,
        }
        if has_bias.get(kind):
            yield f"{name}.bias", shape[:-1] or shape


def tensor_shapes(recipe: Recipe) -> Iterator[tuple[str, tuple[int, ...]]]:
    kind, width = recipe.architecture, recipe.width
    norm = "token_embd_norm" if kind in (*ENCODERS, "lfm2") else "output_norm"
    yield "token_embd.weight", (recipe.vocabulary, width)
    yield f"{norm}.weight", (width,)
    if kind in ("gpt2", "bert", "nomic-bert"):
        yield f"{norm}.bias", (width,)
    if kind in ("gpt2", "bert"):
        yield "position_embd.weight", (recipe.context, width)
    if kind in ENCODERS:
        yield ("output_norm.weight", (width,)) if kind == "modern-bert" else ("token_types.weight", (2, width))
    elif not recipe.tied:
        yield "output.weight", (recipe.vocabulary, width)
    if own := recipe.setting("embedding_length_per_layer_input"):
        yield "per_layer_token_embd.weight", (recipe.vocabulary, own * recipe.layers)
        yield "per_layer_model_proj.weight", (own * recipe.layers, width)
        yield "per_layer_proj_norm.weight", (own,)
    yield from ((f"{name}.weight", (length,)) for name, length in recipe.divisors.items())
    for layer in range(recipe.layers):
        yield from ((f"blk.{layer}.{name}", shape) for name, shape in layer_shapes(recipe, layer))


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
    if kind == Type.MXFP4:
        blocks[:, :1] = 127 + np.round(np.log2(spread / 3))
    return blocks.reshape(rows, -1)


def add_metadata(writer: gguf.GGUFWriter, recipe: Recipe) -> None:
    epsilon = "layer_norm_epsilon" if recipe.architecture in WITH_LAYER_NORMS else "layer_norm_rms_epsilon"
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
        is_matrix = len(shape) > 1 and not name.endswith("bias")
        is_small = "conv." in name or "conv1d" in name or "ffn_gate_inp" in name
        kind = type_of(name) if is_matrix and not is_small else Type.F32
        if is_matrix:
            values = random_matrix(random, int(np.prod(shape[:-1])), shape[-1], kind).reshape(*shape[:-1], -1)
        else:
            below = 1.6 if name.endswith("ssm_a") else name.endswith("bias")
            values = (random.uniform(0.5, 1.5, shape) - below).astype(np.float32)
            if recipe.architecture == "gemma4" and "attn_q_norm" in name:  # its scores have no other scale
                values /= 5
        writer.add_tensor(name, (given or {}).get(name, values), raw_dtype=kind)
    amend(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.format_shard_names(path)[0]


def write_quantized(path: Path, name: str) -> Path:
    """One of QUANTIZED. In a mixture only the experts are, since rounding before the router could change its choice."""
    recipe = replace(RECIPES[name.split(".")[0]], width=256, hidden=256, head_depth=64, layers=1)
    kind = Type[name.split(".")[1]]
    if not recipe.setting("expert_count"):
        return write(path, recipe, lambda _: kind)
    recipe.settings = {**recipe.settings, "expert_feed_forward_length": 256}
    return write(path, recipe, lambda matrix: kind if "_exps" in matrix else Type.F32)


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
