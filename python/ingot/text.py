"""Text generation and embeddings."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot import _native
from ingot._arguments import Arguments
from ingot.errors import CheckFailedError

# Gets each piece of an answer as it is written. If it returns False, the answer ends there.
Listener = Callable[[str], object]


def _flags(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    def word(value: Any) -> str:
        return json.dumps(value) if isinstance(value, bool | dict) else str(value)

    lists = {name: each if isinstance(each, list | tuple) else [each] for name, each in options.items()}
    return [(name.replace("_", "-"), word(each)) for name in lists for each in lists[name] if each is not None]


class LanguageModel:
    """A GGUF model, an ONNX decoder with its tokenizer, or a tape of either.

    Options of methods are flags of `ingot generate` or `ingot embed`, such as `max_tokens=20`, and hold for one call.
    """

    def __init__(self, model: str | os.PathLike[str], **options: Any) -> None:
        arguments = Arguments(model, options)
        self._text = _native.Text(arguments.path, arguments.keywords)

    def generate(self, prompt: str, on_text: Listener | None = None, **options: Any) -> str:
        """Returns what follows the prompt."""
        return self._write(prompt, [], on_text, options)

    def chat(self, messages: str | Iterable[Mapping[str, str]], on_text: Listener | None = None, **options: Any) -> str:
        """Answers a question, or messages with a "role" and a "content". It reuses the cache of the last call."""
        turns = [("user", messages)] if isinstance(messages, str) else [(m["role"], m["content"]) for m in messages]
        return self._write(None, turns, on_text, options)

    def embed(self, texts: str | Iterable[str], **options: Any) -> NDArray[np.float32]:
        """A vector for one text, or a row for each of several."""
        flags = _flags(options)
        if isinstance(texts, str):
            return np.array(self._text.embed(texts, flags), np.float32)
        return np.array([self._text.embed(text, flags) for text in texts], np.float32)

    def tokenize(self, text: str, **options: Any) -> list[int]:
        return self._text.tokenize(text, _flags(options))

    def _write(
        self, prompt: str | None, turns: list[tuple[str, str]], on_text: Listener | None, options: Mapping[str, Any]
    ) -> str:
        pieces: list[str] = []

        def take(piece: str) -> bool:
            pieces.append(piece)
            return on_text is None or on_text(piece) is not False

        if why_cut_off := self._text.write(prompt, turns, _flags(options), take):
            if options.get("json_schema") is not None:
                raise CheckFailedError(why_cut_off)
            logging.getLogger("ingot").warning(why_cut_off)
        return "".join(pieces)
