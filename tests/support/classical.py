"""ONNX Runtime's strings and maps, as the tensors that Ingot gives in their place."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.ingot_cli import Array, ingot


def as_tensors(outputs: Sequence[Any], artifact: Path) -> list[Array]:
    """By the labels in the artifact's contract."""
    tensors = []
    for output, port in zip(outputs, json.loads(ingot("inspect", artifact, "--json").stdout)["outputs"], strict=True):
        if isinstance(output, list):
            rows = [{str(key): value for key, value in row.items()} for row in output]
            tensors.append(np.array([[row[key] for key in port["column_labels"]] for row in rows], np.float32))
        elif output.dtype == object:
            tensors.append(np.vectorize(port["labels"].index, [np.int64])(output))
        else:
            tensors.append(output)
    return tensors
