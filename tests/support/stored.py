"""The files that earlier releases wrote."""

import numpy as np

from tests.support.ingot_cli import ROOT, Array

STORED = ROOT / "tests/stored"


def stored_run(name: str) -> tuple[dict[str, Array], list[Array]]:
    """The inputs that lie beside a stored artifact, and the outputs that the release gave for them."""
    arrays = np.load(STORED / f"{name}.npz")
    feeds = {key.removeprefix("input "): arrays[key] for key in arrays if key.startswith("input ")}
    return feeds, [arrays[key] for key in arrays if key.startswith("output ")]
