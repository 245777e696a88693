"""Stores llama.cpp's outputs for each tiny model, so that the tests do not need llama.cpp."""

import tempfile
from pathlib import Path

import numpy as np

from scripts.llama_peer import Peer
from tests.support.ingot_cli import ROOT, Array
from tests.support.tiny_gguf import ENCODERS, QUANTIZED, RECIPES, sample_tokens, write, write_quantized

# Only this many of each token's outputs are stored, to keep the file small.
KEPT_COLUMNS = 48


def main() -> None:
    results: dict[str, Array] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, recipe in RECIPES.items():
            peer = Peer(write(Path(scratch) / f"{name}.gguf", recipe), recipe.context, exact=True)
            outputs = peer.embeddings if recipe.architecture in ENCODERS else peer.logits
            results[name] = outputs(sample_tokens(recipe).tolist())[:, :KEPT_COLUMNS]
        for name in QUANTIZED:
            peer = Peer(write_quantized(Path(scratch) / f"{name}.gguf", name), 256, exact=True)
            results[name] = peer.logits(sample_tokens(RECIPES["llama"]).tolist())[:, :KEPT_COLUMNS]
    np.savez_compressed(ROOT / "tests/oracles/llama_logits.npz", allow_pickle=False, **results)


if __name__ == "__main__":
    main()
