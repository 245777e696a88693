"""The compiler reads files and configs, so what Python holds in memory is written to a temporary folder."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ingot.errors import InvalidInputError


class Proto(Protocol):
    """Such as `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Model = str | os.PathLike[str] | bytes | Proto


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def plain(value: Any) -> object:
    """For `json.dumps`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if is_path(value):
        return os.fspath(value)
    raise InvalidInputError(f"an option cannot be a {type(value).__name__}")


class Arguments:
    """A model's path, and its options as JSON. Its temporary files last as long as it does."""

    def __init__(self, model: Model, options: Mapping[str, Any]) -> None:
        self.path = model if isinstance(model, str | os.PathLike) else self._saved_model(model)
        keys = {key: value for key, value in options.items() if value is not None}
        if "calibrate" in keys and not is_path(keys["calibrate"]):
            keys["calibrate"] = self._saved_samples(keys["calibrate"])
        for key in ("const", "input"):
            if isinstance(keys.get(key), Mapping):
                files = [self._saved_array(f"{key}{index}", each) for index, each in enumerate(keys[key].values())]
                keys[key] = dict(zip(keys[key], files, strict=True))
        self.keywords = json.dumps(keys, default=plain, ensure_ascii=False)

    @cached_property
    def _folder(self) -> Path:
        self._temporary = tempfile.TemporaryDirectory(prefix="ingot-")
        return Path(self._temporary.name)

    def _saved_model(self, model: bytes | Proto) -> Path:
        path = self._folder / "model.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return path

    def _saved_array(self, name: str, value: Any) -> object:
        if is_path(value):
            return value
        np.save(self._folder / name, value, allow_pickle=False)
        return self._folder / f"{name}.npy"

    def _saved_samples(self, samples: Iterable[Any]) -> Path:
        """One at a time, so that they need not fit in memory together."""
        folder = self._folder / "samples"
        folder.mkdir()
        for index, sample in enumerate([samples] if isinstance(samples, Mapping | np.ndarray) else samples):
            if isinstance(sample, Mapping):
                np.savez(folder / f"{index:09}", **sample)
            else:
                np.savez(folder / f"{index:09}", *(sample if isinstance(sample, tuple | list) else [sample]))
        if not any(folder.iterdir()):
            raise InvalidInputError("calibrate holds no samples; an iterator can be read only once")
        return folder

    def __del__(self) -> None:
        if hasattr(self, "_temporary"):
            self._temporary.cleanup()
