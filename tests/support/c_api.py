"""One instance of a tape or of a native shared library, through the C API, as a server would keep it."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tests.support.ingot_cli import INGOT, Array, compile_model

MAX_RANK = 16


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


def buffers(arrays: Sequence[Array]) -> "ctypes.Array[Buffer]":
    return (Buffer * len(arrays))(*(Buffer(array.ctypes.data, array.nbytes) for array in arrays))


class Instance:
    def __init__(self, artifact: Path, output_dtypes: Sequence[np.dtype[np.generic]], threads: int = 1) -> None:
        is_tape = artifact.suffix == ".tape"
        self.library = ctypes.CDLL(str(INGOT.with_name("libingot_tape.so") if is_tape else artifact))
        self.prefix = "ingot_tape" if is_tape else "model"
        self.output_dtypes = output_dtypes
        self.function("create").restype = ctypes.c_void_p
        self.function("error").restype = ctypes.c_char_p
        self.handle = ctypes.c_void_p(self.function("create")(*[bytes(artifact)] * is_tape, threads))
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

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        dense = [np.asarray(array, order="C") for array in inputs]
        for index, array in enumerate(dense):
            self.call("set_input_shape", index, (ctypes.c_int64 * array.ndim)(*array.shape), array.ndim)
        self.call("compute", buffers(dense))
        outputs = [np.empty(self.output_shape(index), dtype) for index, dtype in enumerate(self.output_dtypes)]
        self.call("read_outputs", buffers(outputs))
        return outputs


def compile_for_api(model: Path, target: str, stem: Path, *flags: object) -> Path:
    if target == "tape":
        return compile_model(model, target, stem.with_suffix(".tape"), *flags)
    stem.mkdir(exist_ok=True)
    return compile_model(model, target, stem / "libmodel.so", "--emit=shared", *flags)
