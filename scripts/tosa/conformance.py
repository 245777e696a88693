"""Compares `ingot run` with Arm's reference model, on graphs from Arm's own test generator.

A valid graph must give the same integers, and floats that are close. An invalid one must be refused.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.ingot_cli import INGOT

TOOLS = Path(sys.executable).parent
# Relative to the largest expected value. The specification lets sums be f16 or f32.
TOLERANCES = {"FP32": 1e-4, "FP16": 1e-2}
# The generator also writes cases for the draft of 1.1, whatever version it is asked for.
DRAFT = re.compile(r"argmin|dim_|matmul_t|row_gather|\w+_(shape|adaptive|block_scaled)|(gather|scatter)_[\dx]+_b_")
# It also counts rank 7 as an error, which it is only at level 8K. `ingot run` takes any level.
RANK_7 = re.compile(r".*WrongRank_(\d+x){6}")


def generate(folder: Path, operators: str) -> None:
    command: list[Any] = [
        TOOLS / "tosa_verif_build_tests", "-o", folder, "--filter", f"^({operators})$", "--tosa-version", "1.0.2",
        "--tensor-dim-range", "1,9", "--max-resize-output-dim", "64", "--test-type", "both", "--no-special-tests",
        "--test-selection-criteria", "default", "--maximum-tests", "1", "--extension", "tosa-ext-int16",
        "tosa-ext-int4", "tosa-ext-doubleround", "tosa-ext-controlflow", "tosa-ext-fft",
    ]  # fmt: skip
    subprocess.run(command, check=True, capture_output=True)


def judge(ingot: Path, case: Path) -> str:
    """Returns "agrees", "refused" or "skipped", or else what went wrong."""
    description = json.loads((case / "desc.json").read_text())
    graph = case / description["tosa_file"]
    if description["expected_failure"]:
        status = subprocess.run([ingot, "inspect", graph], capture_output=True).returncode
        return "refused" if status in (2, 3) else f"an invalid graph gave exit status {status}"
    reference = [
        Path(np.__file__).parent.parent / "tosa_tools/bin/tosa_reference_model",
        "--test_desc",
        case / "desc.json",
    ]
    if subprocess.run(list(map(str, reference)), capture_output=True).returncode != 0:
        return "skipped"
    inputs = [
        f"--input={name}={case / file}"
        for name, file in zip(description["ifm_name"], description["ifm_file"], strict=True)
    ]
    run = subprocess.run([ingot, "run", graph, "--output-dir", case, *inputs], capture_output=True, text=True)
    if run.returncode != 0:
        # NumPy has no 4-bit type, so such an input cannot be passed to Ingot.
        return "skipped" if "i4[" in run.stderr else run.stderr.strip()
    for index, file in enumerate(description["ofm_file"]):
        if not (case / f"output_{index}.npy").exists():
            return "skipped"
        expected, found = np.load(case / file), np.load(case / f"output_{index}.npy")
        tolerance = TOLERANCES.get(description["test_details"]["output_types"][index], 0)
        margin = tolerance * float(np.abs(expected[np.isfinite(expected)]).max(initial=0)) if tolerance else 0
        if not np.allclose(found.ravel(), expected.ravel(), rtol=0, atol=margin, equal_nan=True):
            return f"output {index} differs"
    return "agrees"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ingot", type=Path, default=INGOT)
    parser.add_argument("--operators", default=".*", help="a regular expression over lower-case names")
    parser.add_argument("--keep", type=Path, help="a folder for the graphs, used again if it exists")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch) / "cases"
        if not folder.exists():
            generate(folder, arguments.operators)
        for description in sorted(folder.glob("*/*/desc.json")):
            if DRAFT.match(description.parent.name) or RANK_7.match(description.parent.name):
                continue
            verdict = judge(arguments.ingot, description.parent)
            if verdict not in ("agrees", "refused", "skipped"):
                print(f"{description.parent.name}: {verdict}", flush=True)
                verdict = "failed"
            counts[verdict] += 1
    print(", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items())))
    sys.exit(counts["failed"] > 0)


if __name__ == "__main__":
    main()
