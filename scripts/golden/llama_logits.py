"""Stores what llama.cpp gives for each tiny model, so that the tests need not build it."""

import tempfile
from pathlib import Path

import numpy as np

from scripts.llama_peer import Peer
from tests.support.ingot_cli import ROOT, Array
from tests.support.tiny_gguf import RECIPES, sample_tokens, write

# Enough of each token's outputs to show any fault, in a small file.
KEPT_COLUMNS = 48


def main() -> None:
    results: dict[str, Array] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, recipe in RECIPES.items():
            peer = Peer(write(Path(scratch) / f"{name}.gguf", recipe), recipe.context, exact=True)
            outputs = peer.embeddings if recipe.architecture == "bert" else peer.logits
            results[name] = outputs(sample_tokens(recipe).tolist())[:, :KEPT_COLUMNS]
    np.savez_compressed(ROOT / "tests/oracles/llama_logits.npz", allow_pickle=False, **results)


if __name__ == "__main__":
    main()
