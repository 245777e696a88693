"""One instance of a tape or of a native shared library, through the C API, as a server would keep it."""

import ctypes
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tests.support.ingot_cli import TAPE_LIBRARY, Array, compile_model

MAX_RANK = 16


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


def buffers(arrays: Sequence[Array]) -> "ctypes.Array[Buffer]":
    return (Buffer * len(arrays))(*(Buffer(array.ctypes.data, array.nbytes) for array in arrays))


def open_library(artifact: Path) -> tuple[ctypes.CDLL, str, list[bytes]]:
    """The library, its prefix, and what its `create` takes before the threads."""
    if artifact.suffix == ".tape":
        return ctypes.CDLL(str(TAPE_LIBRARY)), "ingot_tape", [bytes(artifact)]
    return ctypes.CDLL(str(artifact)), "model", []


class Instance:
    def __init__(self, artifact: Path, output_dtypes: Sequence[np.dtype[np.generic]], threads: int = 1) -> None:
        self.library, self.prefix, first_arguments = open_library(artifact)
        self.output_dtypes = output_dtypes
        self.function("create").restype = ctypes.c_void_p
        self.function("error").restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p(self.function("create")(*first_arguments, threads))
        self.require(self.handle.value is not None)

    def __enter__(self) -> "Instance":
        return self

    def __exit__(self, *_: object) -> None:
        self.function("destroy")(self.handle)

    def function(self, name: str) -> "ctypes._NamedFuncPointer":
        return getattr(self.library, f"{self.prefix}_{name}")  # type: ignore[no-any-return]

    def require(self, holds: bool) -> None:
        if not holds:
            raise RuntimeError(self.function("error")(self.handle).decode())

    def call(self, name: str, *arguments: object) -> None:
        self.require(self.function(name)(self.handle, *arguments) == 0)

    def set_dims(self, **sizes: int) -> None:
        for name, size in sizes.items():
            self.call("set_dim", name.encode(), ctypes.c_int64(size))

    def output_shape(self, index: int) -> list[int]:
        shape = (ctypes.c_int64 * MAX_RANK)()
        rank = self.function("output_shape")(self.handle, index, shape)
        return list(shape[:rank])

    def run(self, inputs: Sequence[Array], room: Sequence[Array] | None = None) -> list[Array]:
        """The outputs lie at the starts of the flat arrays in `room`, or else in new ones."""
        dense = [np.asarray(array, order="C") for array in inputs]
        for index, array in enumerate(dense):
            self.call("set_input_shape", index, (ctypes.c_int64 * array.ndim)(*array.shape), array.ndim)
        self.call("compute", buffers(dense))
        shapes = [self.output_shape(index) for index in range(len(self.output_dtypes))]
        room = room or [
            np.empty(math.prod(shape), dtype) for shape, dtype in zip(shapes, self.output_dtypes, strict=True)
        ]
        outputs = [flat[: math.prod(shape)].reshape(shape) for flat, shape in zip(room, shapes, strict=True)]
        self.call("read_outputs", buffers(outputs))
        return outputs


def decode(instance: Instance, tokens: Array, steps: Sequence[int], past: int = 0) -> Array:
    """A language model's logits, from runs of so many tokens each."""
    logits = []
    for piece in np.split(tokens, np.cumsum(steps)[:-1]):
        instance.set_dims(past=past)
        logits += instance.run([piece])
        past += len(piece)
    return np.concatenate(logits)


class Text:
    """The text functions of a tape or of a native shared library."""

    Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p)

    def __init__(self, artifact: Path) -> None:
        self.library, self.prefix, first_arguments = open_library(artifact)
        self.function("text_create").restype = ctypes.c_void_p
        self.function("text_error").restype = ctypes.c_char_p
        for name in ("tokenize", "embed", "dropped_turns"):
            self.function(name).restype = ctypes.c_int64
        self.handle = ctypes.c_void_p(self.function("text_create")(*first_arguments, 1))
        if self.handle.value is None:
            raise RuntimeError(self.error())

    def function(self, name: str) -> "ctypes._NamedFuncPointer":
        return getattr(self.library, f"{self.prefix}_{name}")  # type: ignore[no-any-return]

    def error(self) -> str:
        return str(self.function("text_error")(self.handle).decode())

    def call(self, name: str, *arguments: object) -> int:
        return int(self.function(name)(self.handle, *(a.encode() if isinstance(a, str) else a for a in arguments)))

    def set(self, **options: object) -> None:
        for name, value in options.items():
            if self.call("text_set", name.replace("_", "-"), str(value)) != 0:
                raise RuntimeError(self.error())

    def values(self, name: str, source: str, dtype: type[np.generic]) -> Array:
        """The result of `tokenize` or `embed`."""
        count = self.call(name, source, None, ctypes.c_size_t(0))
        if count < 0:
            raise RuntimeError(self.error())
        values = np.empty(count, dtype)
        self.call(name, source, ctypes.c_void_p(values.ctypes.data), ctypes.c_size_t(count))
        return values

    def answer(self, name: str, prompt: str | None, most_pieces: int = -1) -> str:
        """The result of `generate` or `chat`."""
        pieces: list[bytes] = []

        def take(piece: bytes, *_: object) -> bool:
            pieces.append(piece)
            return len(pieces) == most_pieces

        if self.call(name, prompt, self.Callback(take), None) != 0:
            raise RuntimeError(self.error())
        return b"".join(pieces).decode()


def compile_for_api(model: Path, target: str, stem: Path, *flags: object) -> Path:
    if target == "tape":
        return compile_model(model, target, stem.with_suffix(".tape"), *flags)
    stem.mkdir(exist_ok=True)
    return compile_model(model, target, stem / "libmodel.so", "--emit=shared", *flags)
