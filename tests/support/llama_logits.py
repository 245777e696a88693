"""llama.cpp's stored outputs for the tiny GGUF models."""

import numpy as np

from tests.support.closeness import error_over_range
from tests.support.ingot_cli import ROOT, Array
from tests.support.tiny_gguf import QUANTIZED, RECIPES

LOGITS = np.load(ROOT / "tests/oracles/llama_logits.npz")
WITH_GELU = ("gemma2", "gemma3", "gemma4", "gpt2", "bert")


def assert_like_llama_cpp(found: Array, name: str) -> None:
    # With quantized weights each rounds activations to 8 bits, in groups of its own, and so is up to 2% from the exact
    # result. llama.cpp reads GELU from a table of f16 values.
    tolerance = 4e-2 if name in QUANTIZED else 1e-3 if RECIPES[name].architecture in WITH_GELU else 1e-5
    assert error_over_range(found[:, : LOGITS[name].shape[1]], LOGITS[name]) < tolerance
