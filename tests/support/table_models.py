"""Language models whose logits are a table, so that a test knows what they will say."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.ingot_cli import Array
from tests.support.tiny_gguf import Recipe, write

SIZE = 320
FIRST_WORD = 260
PROMPT = 3 + ord("a")


def table_model(path: Path, table: Array, context: int = 4096, **details: Any) -> Path:
    """`table[a, b]` is the logit of b after a."""
    given = {
        "token_embd.weight": np.eye(SIZE, dtype=np.float32) * 100,
        "output_norm.weight": np.full(SIZE, SIZE**-0.5, np.float32),
        "output.weight": np.ascontiguousarray(table.T, np.float32),
        "blk.0.attn_output.weight": np.zeros((SIZE, 64), np.float32),
        "blk.0.ffn_down.weight": np.zeros((SIZE, 32), np.float32),
    }
    return write(
        path / "m.gguf",
        Recipe(width=SIZE, hidden=32, layers=1, vocabulary=SIZE, context=context, **details),
        given=given,
    )


def reciting(path: Path, tokens: Sequence[int], **details: Any) -> Path:
    """After the prompt, it says these tokens."""
    table = np.zeros((SIZE, SIZE))
    table[[PROMPT, *tokens[:-1]], tokens] = 50
    return table_model(path, table, **details)
