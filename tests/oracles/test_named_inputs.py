"""A .pb file that carries a name goes by it, and `check` passes over no case."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.graphs import assert_close, noise, onnx_runtime, parse, save
from tests.support.ingot_cli import INGOT, compile_model, ingot, read_outputs

MODEL = parse("g (float[n,3] a, float[m,3] b) => (float[n,3] y, float[m,3] z) { y = Relu(a) z = Neg(b) }")
FEEDS = {"a": noise(2, 3), "b": noise(2, 3, seed=1)}
EXPECTED = onnx_runtime(MODEL, FEEDS)


def write(path, array, name):
    onnx.save_tensor(onnx.numpy_helper.from_array(array, name), path)
    return path


@pytest.fixture
def case(tmp_path):
    """Its inputs are numbered the other way round from the model's."""
    data = tmp_path / "cases/swapped/test_data_set_0"
    data.mkdir(parents=True)
    save(MODEL, data.parent)
    for index, name in enumerate("ba"):
        write(data / f"input_{index}.pb", FEEDS[name], name)
    for index, name in enumerate("yz"):
        write(data / f"output_{index}.pb", EXPECTED[index], name)
    return data.parent


@pytest.mark.parametrize("kind", ["model", "tape", "tosa-fp", "native", "executable", "ingot-tape"])
def test_run(kind, case, tmp_path):
    target = {"executable": "native", "ingot-tape": "tape"}.get(kind, kind)
    file = case / "model.onnx"
    if kind != "model":
        file = compile_model(file, target, tmp_path / "m", "--dim", "n=2", "--dim", "m=2")
    start = {"executable": [file], "ingot-tape": [INGOT.with_name("ingot-tape"), file]}.get(kind, [INGOT, "run", file])
    b, a = sorted(case.glob("*/input_*"))
    nameless, foreign = write(tmp_path / "a.pb", FEEDS["a"], None), write(tmp_path / "c.pb", FEEDS["a"], "c")
    for inputs in ([b, a], [b, nameless], [b, f"a={foreign}"]):
        subprocess.run([*start, "--input", *inputs, "-o", tmp_path / "out"], check=True)
        assert_close(read_outputs(tmp_path / "out"), EXPECTED)
    for inputs, message in [([foreign, b], "no input is named c"), ([b, b], "b is given twice")]:
        result = subprocess.run([*start, "--input", *inputs], capture_output=True, text=True)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_the_only_input_may_carry_any_name(tmp_path):
    data = tmp_path / "test_data_set_0"
    data.mkdir()
    model = save(parse("g (float[2,3] a) => (float[2,3] y) { y = Relu(a) }"), tmp_path)
    write(data / "output_0.pb", EXPECTED[0], "y")
    ingot("run", model, "--input", write(data / "input_0.pb", FEEDS["a"], "gpu_0/data"), "-o", tmp_path / "out")
    assert_close(read_outputs(tmp_path / "out"), EXPECTED[:1])
    assert "1 passed" in ingot("check", tmp_path).stdout


def test_profile(case, tmp_path):
    b = write(tmp_path / "b.pb", noise(7, 3), "b")
    for file in (case / "model.onnx", compile_model(case / "model.onnx", "tape", tmp_path / "m")):
        report = json.loads(ingot("profile", file, "--input", b, "--json", "--repeat", 1, "--warm-up", 0).stdout)
        assert report["inputs"] == {"a": [1, 3], "b": [7, 3]}


@pytest.mark.parametrize("target", ["tape", "reference", "tosa-fp"])
def test_check(target, case):
    assert "1 passed" in ingot("check", case, "--target", target).stdout


def test_check_of_a_tosa_model(case):
    compile_model(case / "model.onnx", "tosa-fp", case / "model.tosa", "--dim", "n=2", "--dim", "m=2")
    (case / "model.onnx").unlink()
    assert "1 passed" in ingot("check", case).stdout


def test_expected_outputs_go_by_name_too(case):
    data = case / "test_data_set_0"
    write(data / "output_0.pb", EXPECTED[1], "z")
    write(data / "output_1.pb", EXPECTED[0] + 1, "y")
    assert "output y: 6 of 6" in ingot("check", case, check=False).stdout
    ingot("check", case, "--update")
    assert_close(read_outputs(data), EXPECTED[::-1])
    ingot("check", case)


def nest(case):
    inner = Path(shutil.copytree(case, case.with_name("inner"))).rename(case / "inner")
    (inner / "model.onnx").unlink()


def break_link(case):
    (case / "model.onnx").unlink()
    (case / "model.onnx").symlink_to("nowhere")


FAULTS = {
    "missing": (lambda case: (case / "model.onnx").unlink(), "it has no model.onnx"),
    "misnamed": (lambda case: (case / "model.onnx").rename(case / "Model.onnx"), "it has Model.onnx"),
    "link": (break_link, "a broken link"),
    "nested": (nest, "inner: it has no model.onnx"),
    "gap": (lambda case: write(case / "test_data_set_0/output_3.pb", noise(1), ""), "no output_2"),
    "twice": (lambda case: np.save(case / "test_data_set_0/output_0.npy", noise(1)), "both output_0.npy and"),
    "capitals": (lambda case: (case / "Test_Data_Set_1").mkdir(), "Test_Data_Set_1"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_case_that_is_not_whole_fails(fault, case, tmp_path):
    shutil.copytree(case, case.with_name("good"))
    spoil, message = FAULTS[fault]
    spoil(case)
    result = ingot("check", case.parent, "--junit", tmp_path / "junit.xml", check=False)
    assert (result.returncode, message in result.stdout, " 1 failed" in result.stdout) == (2, True, True), result.stdout
    assert 'errors="1"' in (tmp_path / "junit.xml").read_text()
