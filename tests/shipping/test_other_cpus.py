"""Artifacts on CPUs other than this one, under QEMU."""

import numpy as np
import pytest

from tests.support import fashion_mnist
from tests.support.graphs import assert_close, noise, one_node, save
from tests.support.ingot_cli import INGOT, ROOT, compile_model, input_flags, read_outputs, run
from tests.support.shipping import FASHION, GOLDEN, first_case, shell, tensors
from tests.support.tiny_gguf import FACTORS, Recipe, sample_tokens, write
from tests.support.tosa_reference import Reference

# With and without the dot product extension.
# With i8mm, with only the dot product, and with neither.
ARM = [["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu] for cpu in ("max", "cortex-a76", "cortex-a53")]
OLD_X86 = [["qemu-x86_64", "-cpu", cpu] for cpu in ("Nehalem", "Haswell")]
CASES = sorted({data_set.parent for data_set in GOLDEN.glob("*/test_data_set_0")})


@pytest.fixture(scope="module")
def arm_tape_runner():
    folder = ROOT / "build/aarch64"
    cross = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
    cross += ["-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    shell("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "-DINGOT_COMPILER=OFF", "-DINGOT_WERROR=ON", *cross)
    shell("ninja", "-C", folder, "ingot-tape")
    return folder / "ingot-tape"


def outputs_of(command, inputs, folder):
    shell(*command, *inputs, "--output-dir", folder / "emulated", "--threads", 2)
    return read_outputs(folder / "emulated")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_golden_case_on_aarch64(case, arm_tape_runner, tmp_path):
    [model] = [file for file in case.glob("model.*") if file.suffix in (".onnx", ".json", ".gguf")]
    tape = compile_model(model, "tape", tmp_path / "m.tape")
    program = compile_model(model, "native", tmp_path / "m", "--cpu", "aarch64", "--cxx", "aarch64-linux-gnu-g++")
    for data_set in case.glob("test_data_set_*"):
        inputs = [f"--input={file}" for file in sorted(data_set.glob("input_*.pb"))]
        for command in ([program], [arm_tape_runner, tape]):
            assert_close(outputs_of(ARM[0] + command, inputs, tmp_path), tensors(data_set, "output"))


def test_integer_results_are_those_of_arms_model_on_every_isa(arm_tape_runner, tmp_path):
    images = fashion_mnist.load("t10k")[0]
    np.save(tmp_path / "samples.npy", images[:32])
    graph = compile_model(FASHION, "tosa-bi", tmp_path / "m.tosa", "--calibrate", tmp_path / "samples.npy")
    reference = Reference(graph)
    physical = reference.physical_inputs({"image": images[32:33]})
    [expected] = reference.run_physical(physical)
    (tmp_path / "m.tosa.json").unlink()
    tape = compile_model(graph, "tape", tmp_path / "m.tape")
    feeds = {reference.contract["inputs"][0]["physical"]["name"]: physical[0]}
    found = [run(tape, feeds, tmp_path, env={"INGOT_ISA": isa}) for isa in ("", "avx2", "generic")]
    found += [outputs_of([*qemu, arm_tape_runner, tape], input_flags(feeds, tmp_path), tmp_path) for qemu in ARM]
    for [each] in found:
        np.testing.assert_array_equal(each, expected, strict=True)


def test_every_block_type_on_aarch64(arm_tape_runner, tmp_path):
    recipe = Recipe(width=256, hidden=256, head_depth=64)
    kinds = iter([*FACTORS] * 2)
    tape = compile_model(write(tmp_path / "m.gguf", recipe, lambda _: next(kinds)), "tape", tmp_path / "m.tape")
    for count in (1, 9):
        feeds = {"tokens": sample_tokens(recipe)[:count]}
        [expected] = run(tape, feeds, tmp_path)
        for qemu in ARM:
            [found] = outputs_of([*qemu, arm_tape_runner, tape], input_flags(feeds, tmp_path), tmp_path)
            # A last bit can tip the rounding of an activation to eight bits, so this is no closer.
            assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.999


def test_avx2_without_f16c(tmp_path):
    feeds = {"x": noise(64, dtype=np.float16)}
    model = save(one_node("Cast", feeds, to=1), tmp_path)
    qemu, inputs = ["qemu-x86_64", "-cpu", "Haswell,-f16c"], input_flags(feeds, tmp_path)
    tape = compile_model(model, "tape", tmp_path / "m.tape")
    portable = compile_model(model, "native", tmp_path / "portable", "--cpu", "portable")
    for command in ([portable], [INGOT.with_name("ingot-tape"), tape]):
        assert_close(outputs_of(qemu + command, inputs, tmp_path), [feeds["x"].astype(np.float32)], 0)
    result = shell(*qemu, compile_model(model, "native", tmp_path / "v3", "--cpu", "x86-64-v3"), *inputs, check=False)
    assert (result.returncode, b"f16c; compile" in result.stderr) == (3, True)


def test_older_x86(tmp_path):
    inputs = [f"--input={FASHION.parent}/test_data_set_0/input_0.pb"]
    portable = compile_model(FASHION, "native", tmp_path / "portable", "--cpu", "portable")
    for qemu in [[], *OLD_X86]:
        assert_close(outputs_of([*qemu, portable], inputs, tmp_path), first_case(FASHION)[1])
    newest = compile_model(FASHION, "native", tmp_path / "newest", "--cpu", "x86-64-v4")
    for qemu in OLD_X86:
        result = shell(*qemu, newest, *inputs, check=False)
        assert (result.returncode, b"needs a CPU with avx512" in result.stderr) == (3, True)
