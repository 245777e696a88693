"""llama.cpp through its Python binding, for expected results and for speed comparisons."""

import time
from collections.abc import Sequence
from pathlib import Path

import llama_cpp
import numpy as np

from tests.support.ingot_cli import Array


class Peer:
    """A model loaded in llama.cpp. `exact` keeps the KV cache in f32, and `fused` turns on flash attention."""

    def __init__(self, file: Path, context: int, threads: int = 2, exact: bool = False, fused: bool = False) -> None:
        cache_type = llama_cpp.GGML_TYPE_F32 if exact else llama_cpp.GGML_TYPE_F16
        self.model = llama_cpp.Llama(
            str(file),
            n_ctx=context,
            n_batch=context,
            n_threads=threads,
            n_threads_batch=threads,
            type_k=cache_type,
            type_v=cache_type,
            flash_attn=fused,
            verbose=False,
        )
        self.batch = llama_cpp.llama_batch_init(context, 0, 1)

    def _restart(self) -> None:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.model.ctx), True)

    def _decode(self, tokens: Sequence[int], past: int, all_outputs: bool) -> None:
        self.batch.n_tokens = len(tokens)
        for index, token in enumerate(tokens):
            self.batch.token[index], self.batch.pos[index] = token, past + index
            self.batch.n_seq_id[index], self.batch.seq_id[index][0] = 1, 0
            self.batch.logits[index] = all_outputs or index == len(tokens) - 1
        if llama_cpp.llama_decode(self.model.ctx, self.batch) != 0:
            raise RuntimeError("llama.cpp could not run the tokens")
        llama_cpp.llama_synchronize(self.model.ctx)

    def logits(self, tokens: Sequence[int]) -> Array:
        self._restart()
        self._decode(tokens, 0, all_outputs=True)
        shape = (len(tokens), self.model.n_vocab())
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self.model.ctx), shape).copy()

    def embeddings(self, tokens: Sequence[int]) -> Array:
        llama_cpp.llama_set_embeddings(self.model.ctx, True)
        self._decode(tokens, 0, all_outputs=True)
        shape = (len(tokens), self.model.n_embd())
        return np.ctypeslib.as_array(llama_cpp.llama_get_embeddings(self.model.ctx), shape).copy()

    def speeds(self, prefill: int, decode: int) -> tuple[float, float]:
        """Returns the prefill and decode speeds, in tokens per second."""
        self._restart()
        start = time.perf_counter()
        self._decode([100 + index % 100 for index in range(prefill)], 0, all_outputs=False)
        middle = time.perf_counter()
        for index in range(decode):
            self._decode([100 + index], prefill + index, all_outputs=False)
        return prefill / (middle - start), decode / (time.perf_counter() - middle)
