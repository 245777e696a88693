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

import numpy as np
import onnx

from ingot_cli import ROOT, Array, ingot, read_outputs

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
REFUSED = ROOT / "tests/conformance_refused.txt"
# These store 1.9e-7, the rounding error of an f32 FFT, where the true value is 0, and the tolerance is 1e-7.
# They are compared, at that same tolerance, with NumPy's f64 transform of their input.
STORED_WITH_NOISE = {"test_dft_inverse", "test_dft_inverse_opset19"}


@dataclass
class Outcome:
    name: str
    verdict: str  # passed, refused, wrong or crashed
    detail: str = ""
    frozen: bool = False


def difference(actual: Array, expected: Array) -> str:
    """With the tolerances of ONNX's own test runner."""
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return f"expected {expected.dtype}{list(expected.shape)}, found {actual.dtype}{list(actual.shape)}"
    if "float" not in expected.dtype.name:
        return "" if np.array_equal(actual, expected) else "integers differ"
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    close = np.isclose(
        got, wanted, rtol=2**-6 if expected.dtype.name == "bfloat16" else 1e-3, atol=1e-7, equal_nan=True
    )
    return "" if close.all() else f"{(~close).sum()} differ, such as {got[~close][0]} for {wanted[~close][0]}"


def expected_output(data: Path, index: int) -> Array:
    if data.parent.name not in STORED_WITH_NOISE:
        return onnx.numpy_helper.to_array(onnx.load_tensor(data / f"output_{index}.pb"))
    signal = onnx.numpy_helper.to_array(onnx.load_tensor(data / "input_0.pb")).astype(np.float64)
    exact = np.fft.ifft(signal[..., 0] + 1j * signal[..., 1], axis=1)
    return np.stack([exact.real, exact.imag], -1).astype(np.float32)


def inputs_to_freeze(message: str, graph: onnx.GraphProto) -> set[str]:
    """Those that a refusal names; or, where sizes have no useful bound, the integer inputs that give them."""
    if "may need more than" in message:
        return {value.name for value in graph.input if value.type.tensor_type.elem_type == onnx.TensorProto.INT64}
    return set(re.findall(r"--const (\S+)=FILE", message))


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
        for index, actual in enumerate(read_outputs(Path(scratch))):
            if detail := difference(actual, expected_output(data, index)):
                return Outcome(case.name, "wrong", f"output {index}: {detail}")
        if len(list(Path(scratch).glob("output_*"))) != len(graph.output):
            return Outcome(case.name, "wrong", "outputs are missing")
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
