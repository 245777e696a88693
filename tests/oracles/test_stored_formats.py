"""What users stored with a release opens in every later one. The files in tests/stored are never rewritten."""

import ctypes
import json
import platform
import shutil
import struct

import numpy as np
import onnx
import pytest

from tests.oracles.test_gguf import TOKENS, assert_like_llama_cpp
from tests.support.graphs import assert_close
from tests.support.ingot_cli import ROOT, ingot, read_outputs, run
from tests.support.tosa_reference import Reference

STORED = ROOT / "tests/stored"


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
    ],
)
def test_stored_model(name, case, tmp_path):
    assert_close(*outputs_on(STORED / name, case, tmp_path))
    assert json.loads(ingot("inspect", STORED / name, "--json").stdout)["inputs"]


def stored_run(name):
    """The inputs that lie beside a stored artifact, and the outputs that the release gave for them."""
    arrays = np.load(STORED / f"{name}.npz")
    feeds = {key.removeprefix("input "): arrays[key] for key in arrays if key.startswith("input ")}
    return feeds, [arrays[key] for key in arrays if key.startswith("output ")]


# Between them they use every kernel, opcode, layout of weights and precision of tape format 1.
@pytest.mark.parametrize(
    "name", ["opcodes", "rows", "cnn-f32", "cnn-bf16", "cnn-int8", "winograd", "blocks", "from-tosa"]
)
@pytest.mark.parametrize("isa", ["", "generic"])
def test_stored_tape_gives_its_stored_outputs(name, isa, tmp_path):
    feeds, expected = stored_run(f"v1-{name}.tape")
    assert_close(run(STORED / f"v1-{name}.tape", feeds, tmp_path, env={"INGOT_ISA": isa}), expected)


def test_stored_library_shows_its_plan():
    assert "softmax" in ingot("inspect", STORED / "libv1.so", "--plan").stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the library is x86-64 code")
def test_stored_library_runs():
    class Buffer(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))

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
