"""What users stored with a release opens in every later one. The files in tests/stored are never rewritten."""

import ctypes
import json
import platform
import shutil
import struct
import subprocess

import numpy as np
import onnx
import pytest

from tests.oracles.test_gguf import TOKENS, assert_like_llama_cpp
from tests.support.c_api import Buffer
from tests.support.graphs import assert_close
from tests.support.ingot_cli import INGOT, ROOT, TAPE_LIBRARY, ingot, input_flags, read_outputs, run
from tests.support.stored import STORED, stored_run
from tests.support.tosa_reference import Reference


def outputs_on(artifact, case, folder, *flags):
    data = ROOT / "golden" / case / "test_data_set_0"
    ingot("run", artifact, "--input", *sorted(data.glob("input_*")), "--output-dir", folder, *flags)
    expected = [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in sorted(data.glob("output_*"))]
    return read_outputs(folder), expected


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("v1-fashion.tape", "fashion"),
        ("v1-encoder.tape", "encoder"),
        ("v1-control_flow.tape", "control_flow"),
        ("v1-encoder.json", "encoder"),
        ("v2-encoder.tape", "encoder"),
        ("v2-control_flow.tape", "control_flow"),
    ],
)
def test_stored_model(name, case, tmp_path):
    assert_close(*outputs_on(STORED / name, case, tmp_path))
    assert json.loads(ingot("inspect", STORED / name, "--json").stdout)["inputs"]


# Between them they use every kernel, opcode, layout of weights and precision of tape format 1. Those of format 2 hold
# the same plans and weights, so they have the same inputs and outputs.
TAPES = [
    (1, name) for name in ("opcodes", "rows", "cnn-f32", "cnn-bf16", "cnn-int8", "winograd", "blocks", "from-tosa")
]
TAPES += [(2, name) for name in ("opcodes", "rows", "cnn-int8", "winograd", "blocks")]


@pytest.mark.parametrize(("version", "name"), TAPES)
@pytest.mark.parametrize("isa", ["", "generic"])
def test_stored_tape_gives_its_stored_outputs(version, name, isa, tmp_path):
    feeds, expected = stored_run(f"v1-{name}.tape")
    assert_close(run(STORED / f"v{version}-{name}.tape", feeds, tmp_path, env={"INGOT_ISA": isa}), expected)


@pytest.mark.parametrize(("version", "name"), TAPES)
def test_stored_tape_runs_without_the_compiler(version, name, tmp_path):
    feeds, expected = stored_run(f"v1-{name}.tape")
    command = [INGOT.with_name("ingot-tape"), STORED / f"v{version}-{name}.tape", *input_flags(feeds, tmp_path)]
    subprocess.run([*command, "--output-dir", tmp_path / "outputs"], check=True)
    assert_close(read_outputs(tmp_path / "outputs"), expected)


def test_stored_tape_with_trees_and_no_bounds(tmp_path):
    feeds, expected = stored_run("v2-sizes.tape")
    assert_close(run(STORED / "v2-sizes.tape", feeds, tmp_path), expected)


@pytest.mark.parametrize("file", sorted(STORED.glob("*.tape")), ids=lambda file: file.name)
def test_stored_tape_opens_in_the_c_library(file):
    library = ctypes.CDLL(TAPE_LIBRARY)
    library.ingot_tape_create.restype = ctypes.c_void_p
    library.ingot_tape_contract.restype = library.ingot_tape_error.restype = ctypes.c_char_p
    instance = ctypes.c_void_p(library.ingot_tape_create(bytes(file), 1))
    assert instance, library.ingot_tape_error(None)
    assert json.loads(library.ingot_tape_contract(instance))["target"] == "tape"
    library.ingot_tape_destroy(instance)


@pytest.mark.parametrize("name", ["libv1.so", "libv2.so"])
def test_stored_library_shows_its_plan(name):
    assert "softmax" in ingot("inspect", STORED / name, "--plan").stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is x86-64 code")
def test_stored_library_runs():
    feeds, [expected] = stored_run("libv1.so")
    found = np.empty_like(expected)
    library = ctypes.CDLL(STORED / "libv1.so")
    library.v1_create.restype = ctypes.c_void_p
    model = ctypes.c_void_p(library.v1_create(1))
    buffers = [ctypes.byref(Buffer(array.ctypes.data, array.nbytes)) for array in (feeds["x"], found)]
    assert library.v1_run(model, *buffers) == 0
    library.v1_destroy(model)
    assert_close([found], [expected])


def test_stored_language_model(tmp_path):
    found = run(STORED / "v1-llama.tape", TOKENS, tmp_path)[0]
    assert_like_llama_cpp(found, "llama")
    assert ingot("generate", STORED / "v1-llama.tape", "--prompt", "a", "--max-tokens", 20).stdout.strip()


def test_stored_contract(tmp_path):
    image = onnx.numpy_helper.to_array(onnx.load_tensor(ROOT / "golden/fashion/test_data_set_0/input_0.pb"))
    found, _ = outputs_on(STORED / "v1-fashion.tosa", "fashion", tmp_path)
    np.testing.assert_array_equal(found, Reference(STORED / "v1-fashion.tosa").run({"image": image}))


def test_stored_config(tmp_path):
    model = ROOT / "golden/fashion/model.onnx"
    found, [logits] = outputs_on(model, "fashion", tmp_path, "--config", STORED / "v1-config.json")
    assert_close(found, [np.exp(logits) / np.exp(logits).sum()])


def test_stored_golden_case():
    assert "FAIL" not in ingot("check", STORED / "v1-case").stdout


def with_newer_format(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))


def test_newer_versions_are_refused_by_name(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    for name in ("v1-encoder.json", "v1-fashion.tosa.json", "v1-config.json", "v1-case/case.json"):
        with_newer_format(tmp_path / name)
    tape = bytearray((STORED / "v1-encoder.tape").read_bytes())
    [table] = struct.unpack_from("<I", tape)
    [first_field] = struct.unpack_from("<H", tape, table - struct.unpack_from("<i", tape, table)[0] + 4)
    struct.pack_into("<I", tape, table + first_field, 99)
    (tmp_path / "v1-encoder.tape").write_bytes(tape)

    commands = [["inspect", tmp_path / name] for name in ("v1-encoder.json", "v1-fashion.tosa", "v1-encoder.tape")]
    commands += [["inspect", STORED / "v1-encoder.json", "--config", tmp_path / "v1-config.json"]]
    for command in [*commands, ["check", tmp_path / "v1-case"]]:
        result = ingot(*command, check=False)
        assert (result.returncode, " 99" in result.stdout + result.stderr) == (3, True), command
