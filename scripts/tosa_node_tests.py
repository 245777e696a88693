"""Takes ONNX's backend node tests through a TOSA target and Arm's reference model. Fails if one comes out wrong."""

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from conformance import CASES, difference, expected_output, inputs_to_freeze
from ingot_cli import Array, error_over_range, ingot
from tosa_reference import Reference

# An integer graph is calibrated on the test's own input, and may be off by this share of the output's range.
INTEGER_TOLERANCE = 0.05


def load(path: Path) -> Array:
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def judge(target: str, case: Path, scratch: Path) -> tuple[str, str]:
    graph, data = onnx.load(case / "model.onnx").graph, case / "test_data_set_0"
    files = {value.name: data / f"input_{index}.pb" for index, value in enumerate(graph.input)}
    file = scratch / "model.tosa"
    command: list[Any] = ["-q", "compile", case / "model.onnx", "--target", target, "-o", file]
    frozen: set[str] = set()
    while (result := ingot(*command, check=False)).returncode == 3:
        more = inputs_to_freeze(result.stderr, graph) - frozen
        if "depend on the data" in result.stderr or "this value is computed" in result.stderr:
            more = set(list(files)[1:]) - frozen
        if not more:
            return "refused", result.stderr
        command += [f"--const={name}={files[name]}" for name in sorted(more)]
        frozen |= more
    if result.returncode != 0:
        return "crashed", result.stderr
    feeds: dict[str, Any] = {name: load(path) for name, path in files.items() if name not in frozen}
    if any(array.dtype.kind not in "biuf" for array in feeds.values()) or "bf16" in str(
        Reference(file).contract["outputs"]
    ):
        return "skipped", ""
    if target == "tosa-bi" and feeds:
        np.savez(scratch / "sample.npz", **feeds)
        result = ingot(*command, "--calibrate", scratch / "sample.npz", "--ranges", "minmax", check=False)
        if result.returncode != 0:
            return "refused" if "NaN" in result.stderr else "crashed", result.stderr
    try:
        outputs = Reference(file).run(feeds)
    except TypeError:
        return "skipped", ""  # NumPy lacks one of its types
    except ValueError as error:
        return "wrong", str(error)
    for index, actual in enumerate(outputs):
        expected = expected_output(data, index)
        is_rounded = target == "tosa-bi" and expected.dtype.kind == "f"
        if (detail := difference(actual, expected)) and not (
            is_rounded and error_over_range(actual, expected) <= INTEGER_TOLERANCE
        ):
            return "wrong", f"output {index}: {detail}"
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["tosa-fp", "tosa-bi"], default="tosa-fp")
    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--show-refused", action="store_true")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted(case for case in CASES.iterdir() if re.search(arguments.match, case.name)):
            verdict, detail = judge(arguments.target, case, Path(scratch))
            counts[verdict] += 1
            if detail and (verdict != "refused" or arguments.show_refused):
                print(f"{verdict}: {case.name}: {' '.join(detail.replace(str(case), '').split())}", flush=True)
    print(f"{counts.total()} node tests on {arguments.target}:", ", ".join(f"{n} {v}" for v, n in counts.most_common()))
    sys.exit(counts["wrong"] + counts["crashed"] > 0)


if __name__ == "__main__":
    main()
