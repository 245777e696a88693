"""Takes ONNX's backend node tests through tosa-fp and Arm's reference model, and lists those that come out wrong."""

import argparse
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import onnx

from tests.support.ingot_cli import Array, ingot
from tests.support.node_tests import CASES, difference, expected_output, inputs_to_freeze
from tests.support.tosa_reference import Reference


def load(path: Path) -> Array:
    return onnx.numpy_helper.to_array(onnx.load_tensor(path))


def judge(case: Path, scratch: Path) -> tuple[str, str]:
    graph, data = onnx.load(case / "model.onnx").graph, case / "test_data_set_0"
    files = {value.name: data / f"input_{index}.pb" for index, value in enumerate(graph.input)}
    file = scratch / "model.tosa"
    command: list[Any] = ["-q", "compile", case / "model.onnx", "--target", "tosa-fp", "-o", file]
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
    try:
        outputs = Reference(file).run(feeds)
    except TypeError:
        return "skipped", ""  # NumPy lacks one of its types
    except ValueError as error:
        return "wrong", str(error)
    for index, actual in enumerate(outputs):
        if detail := difference(actual, expected_output(data, index)):
            return "wrong", f"output {index}: {detail}"
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)

    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--show-refused", action="store_true")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for case in sorted(case for case in CASES.iterdir() if re.search(arguments.match, case.name)):
            verdict, detail = judge(case, Path(scratch))
            counts[verdict] += 1
            if detail and (verdict != "refused" or arguments.show_refused):
                print(f"{verdict}: {case.name}: {' '.join(detail.replace(str(case), '').split())}", flush=True)
    print(f"{counts.total()} node tests on tosa-fp:", ", ".join(f"{n} {v}" for v, n in counts.most_common()))
    sys.exit(counts["wrong"] + counts["crashed"] > 0)


if __name__ == "__main__":
    main()
