"""Running a model through ONNX Runtime's interface."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ingot import _native
from ingot._arguments import Arguments, Model

_ERRORS_ONLY = 3
_ONNX_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float", "f64": "double"}


@dataclass
class SessionOptions:
    """Those of ONNX Runtime's options that mean something here. Its own object serves as well."""

    intra_op_num_threads: int = 0
    log_severity_level: int = -1


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    version: int
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


def _node_arg(name: str, is_sequence: bool, is_optional: bool, port: dict[str, Any], unnamed: set[str]) -> NodeArg:
    element = _ONNX_TYPES.get(port["dtype"]) or port["dtype"].replace("i", "int").replace("u", "uint")
    if keys := port.get("column_labels"):
        return NodeArg(name, f"seq(map({'string' if isinstance(keys[0], str) else 'int64'},tensor({element})))", [])
    kind = f"tensor({'string' if 'labels' in port else element})"
    kind = f"seq({kind})" if is_sequence else kind
    shape = [None if size in unnamed else size for size in port["shape"]]
    return NodeArg(name, f"optional({kind})" if is_optional else kind, [] if is_sequence or is_optional else shape)


def _labelled(value: Any, port: dict[str, Any]) -> Any:
    if keys := port.get("column_labels"):
        return [dict(zip(keys, row, strict=True)) for row in value.tolist()]
    return np.array(port["labels"], object)[value] if "labels" in port else value


class InferenceSession:
    """A model that is compiled for this machine, in memory; or an artifact. Threads may share it.

    `options` are the keys that a config has for `ingot run`. Whatever the `providers`, it runs on the CPU.
    """

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: Any = None,
        providers: Sequence[object] | None = None,
        provider_options: Sequence[object] | None = None,
        **options: Any,
    ) -> None:
        if sess_options is not None:
            options.setdefault("threads", max(sess_options.intra_op_num_threads, 0) or None)
            options.setdefault("quiet", sess_options.log_severity_level >= _ERRORS_ONLY)
        self._arguments = Arguments(path_or_bytes, options)
        self._session = _native.Session(self._arguments.path, self._arguments.keywords)
        self.contract: dict[str, Any] = json.loads(self._session.contract())
        # A dimension without a name of its own is called after its port and axis.
        ports = self.contract["inputs"] + self.contract["outputs"]
        unnamed = {f"{port['name']}.{axis}" for port in ports for axis in range(len(port["shape"]))}
        self._inputs, self._outputs = (
            [
                _node_arg(*group[:3], self.contract[key][group[3]], unnamed)
                for group in self._session.groups(key == "inputs")
            ]
            for key in ("inputs", "outputs")
        )
        ports = self.contract["outputs"]
        self._labels = {port["name"]: port for port in ports if "labels" in port or "column_labels" in port}

    def run(
        self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Any]:
        """Returns the named outputs, or all of them for None."""
        feeds = input_feed if type(input_feed) is dict else dict(input_feed)
        if not self._labels:
            return self._session.run(output_names, feeds)
        names = list(output_names or (each.name for each in self._outputs))
        values = zip(names, self._session.run(names, feeds), strict=True)
        return [_labelled(value, self._labels.get(name, {})) for name, value in values]

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_modelmeta(self) -> ModelMetadata:
        about = self._session.about()
        return ModelMetadata(dict(self.contract.get("metadata", {})), int(about.pop("version", 0)), **about)

    def get_providers(self) -> list[str]:
        return get_available_providers()
