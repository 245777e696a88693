"""Runs a TOSA file in Arm's reference model at level 8K, converting tensors as the contract beside it says."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tosa_tools import tosa_reference_model

Array = NDArray[Any]


def numpy_type(name: str) -> np.dtype[Any]:
    return np.dtype(bool if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


def to_physical(array: Array, port: Mapping[str, Any]) -> Array:
    physical = port["physical"]
    dtype = numpy_type(physical["dtype"])
    if "scale" in physical:
        steps = np.rint(array.astype(np.float32) / np.float32(physical["scale"])) + physical["zero_point"]
        array = steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    array = array.transpose(physical.get("perm", range(array.ndim)))
    return array.astype(dtype, order="C").reshape(physical["shape"])


def to_logical(array: Array, port: Mapping[str, Any]) -> Array:
    physical = port["physical"]
    if "scale" in physical:
        array = (array.astype(np.float32) - physical["zero_point"]) * np.float32(physical["scale"])
    if "perm" in physical:
        array = array.reshape([port["shape"][axis] for axis in physical["perm"]]).transpose(
            np.argsort(physical["perm"])
        )
    return array.reshape(port["shape"]).astype(numpy_type(port["dtype"]))


def run_bytes(graph: bytes, inputs: Sequence[Array]) -> list[Array]:
    """Returns the bytes of each output. Raises unless the graph is valid and its result predictable."""
    outputs, status = tosa_reference_model.run(graph, list(inputs), tosa_level="EIGHTK")
    if status != tosa_reference_model.GraphStatus.TOSA_VALID:
        raise ValueError(f"the reference model says {status}")
    return list(outputs)


class Reference:
    def __init__(self, file: Path) -> None:
        self.graph = file.read_bytes()
        self.contract = json.loads(file.with_name(file.name + ".json").read_text())

    def physical_inputs(self, feeds: Mapping[str, Array]) -> list[Array]:
        return [to_physical(feeds[port["name"]], port) for port in self.contract["inputs"]]

    def run_physical(self, inputs: Sequence[Array]) -> list[Array]:
        outputs = zip(run_bytes(self.graph, inputs), self.contract["outputs"], strict=True)
        return [
            np.frombuffer(data.tobytes(), numpy_type(port["physical"]["dtype"])).reshape(port["physical"]["shape"])
            for data, port in outputs
        ]

    def run(self, feeds: Mapping[str, Array]) -> list[Array]:
        outputs = self.run_physical(self.physical_inputs(feeds))
        return [to_logical(array, port) for array, port in zip(outputs, self.contract["outputs"], strict=True)]
