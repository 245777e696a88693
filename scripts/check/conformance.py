"""Takes ONNX's backend node tests through `ingot compile` and `ingot run`.

Fails if a case is wrong, crashes, or is refused without being listed in tests/conformance_refused.txt.
"""

import argparse
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from tests.support.ingot_cli import ingot
from tests.support.node_tests import CASES, REFUSED, expected_value, inputs_to_freeze, read_value, value_difference


@dataclass
class Outcome:
    name: str
    verdict: str  # passed, refused, wrong or crashed
    detail: str = ""
    frozen: bool = False


def try_case(target: str, case: Path) -> Outcome:
    graph = onnx.load(case / "model.onnx").graph
    data = case / "test_data_set_0"
    files = {value.name: data / f"input_{index}.pb" for index, value in enumerate(graph.input)}
    frozen: set[str] = set()
    with tempfile.TemporaryDirectory() as scratch:
        artifact = Path(scratch) / "artifact"
        while True:
            constants = [f"--const={name}={files[name]}" for name in sorted(frozen)]
            result = ingot(
                "-q", "compile", case / "model.onnx", "--target", target, "-o", artifact, *constants, check=False
            )
            more = inputs_to_freeze(result.stderr, graph) - frozen
            if result.returncode != 3 or not more:
                break
            frozen |= more
        if result.returncode == 0:
            inputs = [f"--input={name}={path}" for name, path in files.items() if name not in frozen]
            result = ingot("run", artifact, *inputs, "--output-dir", scratch, check=False)
        if result.returncode != 0:
            detail = " ".join(result.stderr.replace(f"{case}/model.onnx: ", "").split())
            return Outcome(case.name, "refused" if result.returncode == 3 else "crashed", detail)
        if len(list(Path(scratch).glob("output_*"))) != len(graph.output):
            return Outcome(case.name, "wrong", "outputs are missing")
        for index, declared in enumerate(graph.output):
            actual = read_value(next(Path(scratch).glob(f"output_{index}.*")), declared.type)
            if detail := value_difference(actual, expected_value(data, index, declared.type)):
                return Outcome(case.name, "wrong", f"output {index}: {detail}")
    return Outcome(case.name, "passed", frozen=bool(frozen))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["tape", "native"], default="tape")
    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--update", action="store_true", help="rewrite the list of refused cases")
    arguments = parser.parse_args()

    cases = sorted(case for case in CASES.iterdir() if re.search(arguments.match, case.name))
    with ProcessPoolExecutor(arguments.jobs) as pool:
        outcomes = list(pool.map(partial(try_case, arguments.target), cases, chunksize=8))
    if arguments.update:
        REFUSED.write_text("".join(f"{each.name}\n" for each in outcomes if each.verdict == "refused"))
    allowed = set(REFUSED.read_text().split())
    faults = [
        each
        for each in outcomes
        if each.verdict != "passed" and (each.verdict != "refused" or each.name not in allowed)
    ]
    for each in faults:
        print(f"{each.verdict}: {each.name}: {each.detail}")
    counts = Counter(each.verdict for each in outcomes)
    print(
        f"{len(outcomes)} node tests on {arguments.target}: {counts['passed']} passed "
        f"({sum(each.frozen for each in outcomes)} with an input frozen), {counts['refused']} refused, "
        f"{counts['wrong']} wrong, {counts['crashed']} crashed"
    )
    return 1 if faults or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
