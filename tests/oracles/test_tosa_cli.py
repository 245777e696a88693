"""TOSA and the quantizer as a user meets them: flags, files and messages."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from tests.support import fashion_mnist
from tests.support.ingot_cli import INGOT, ROOT, compile_model, ingot, run
from tests.support.node_tests import CASES as NODE_TESTS
from tests.support.tosa_models import CASES, CNN, Case, decibels, first, operators, save
from tests.support.tosa_reference import Reference, numpy_type, run_bytes

# Files from another writer. They are not part of this project.
SAMPLES = ROOT.parent / "shared/samples/tosa"


@pytest.fixture
def cnn(tmp_path):
    return save(CNN, tmp_path)


def contract_for(model, *flags):
    return Reference(compile_model(model, "tosa-bi", model.with_suffix(".tosa"), *flags)).contract


def input_scale(model, *flags):
    return contract_for(model, *flags)["inputs"][0]["physical"]["scale"]


def test_demo_model_loses_at_most_half_a_point(tmp_path):
    model = ROOT / "golden/fashion/model.onnx"
    reference = Reference(compile_model(model, "tosa-bi", tmp_path / "m.tosa"))
    session = onnxruntime.InferenceSession(model)
    images, labels = (part[:1000] for part in fashion_mnist.load("t10k"))
    integer = np.mean([reference.run({"image": image[None]})[0].argmax() for image in images] == labels)
    floating = np.mean([session.run(None, {"image": image[None]})[0].argmax() for image in images] == labels)
    assert integer >= floating - 0.005


def test_synthetic_samples_warn_and_fail_strict(cnn):
    file = cnn[0].with_suffix(".tosa")
    command = ["compile", cnn[0], "--target", "TOSA-INT", "-o", file, "--calibrate", "synthetic"]
    assert "--calibrate PATH" in ingot(*command).stderr
    before = Reference(file)
    assert before.contract["target"] == "tosa-bi"
    assert [warning["code"] for warning in before.contract["warnings"]] == ["synthetic-calibration"]
    assert before.contract["route"]["pre_kernels"] == ["transpose", "quantize"]
    assert ingot(*command, "--strict", "--ranges", "minmax", check=False).returncode == 1
    assert vars(Reference(file)) == vars(before)


def test_every_form_of_samples_gives_the_same_graph(cnn, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)
    arrays = ((pixels / 255 - [0.5, 0.4, 0.3]) / 0.25).transpose(0, 3, 1, 2)
    for name in ("my images", "arrays"):
        (tmp_path / name).mkdir()
    for index in range(3):
        Image.fromarray(pixels[index]).save(tmp_path / f"my images/{index}.PNG")
        np.save(tmp_path / f"arrays/{index}.npy", arrays[index : index + 1].astype(np.float32))
    (tmp_path / "my images/notes.txt").write_text("not a sample")
    np.save(tmp_path / "stack.npy", arrays)
    np.savez_compressed(tmp_path / "stack.npz", x=arrays[:, None])
    forms = [
        ["stack.npy"],
        ["stack.npz"],
        ["arrays"],
        ["my images", "--image-mean", "0.5,0.4,0.3", "--image-std", "0.25"],
    ]
    contracts = [contract_for(cnn[0], "--calibrate", tmp_path / path, *flags) for path, *flags in forms]
    assert len({contract["hashes"]["artifact"] for contract in contracts}) == 1
    assert contracts[0]["route"]["selection"]["calibration"] == {"source": "samples", "samples": 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.zeros((4, 3, 16, 15), np.float32), "expected samples of f32[1, 3, 16, 16]"),
        (np.zeros((4, 3, 16, 16), np.uint8), "expected samples of f32, found u8"),
        (np.full((1, 3, 16, 16), np.nan), "NaN"),
        (b"PK\3\4cut off", "not a .npz file"),
        (b"text", "expected samples as"),
    ],
    ids=["shape", "type", "nan", "cut-off", "text"],
)
def test_bad_samples_are_refused(cnn, content, message, tmp_path):
    path = tmp_path / "bad.npy"
    path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    result = ingot(
        "compile", cnn[0], "--target", "tosa-bi", "--calibrate", path, "-o", tmp_path / "m.tosa", check=False
    )
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert not list(tmp_path.glob("m.tosa*"))


@pytest.mark.parametrize(
    "flags",
    [
        "tape --npu ethos-u55",
        "tosa-fp --ranges mse",
        "tosa-bi --precision f16",
        "tosa-bi --override absent=w8",
        "tosa-bi --override *=w3",
    ],
)
def test_flags_that_would_do_nothing_are_refused(cnn, flags, tmp_path):
    assert ingot("compile", cnn[0], "-o", tmp_path / "out", "--target", *flags.split(), check=False).returncode == 2


def test_range_methods_and_overrides(tmp_path):
    model, _ = save(Case("float[1,100000] x", "a = Mul(x, x); y = Reshape(a, s)", {"s": [100, 1000]}), tmp_path)
    values = np.linspace(0, 1, 1_000_000).reshape(10, -1)
    values[0, 0] = 51
    np.save(tmp_path / "samples.npy", values)
    flags = ["--calibrate", tmp_path / "samples.npy", "--min-snr", 0]  # most of these choices are poor ones
    assert input_scale(model, *flags, "--ranges", "minmax") == pytest.approx(0.2)
    assert input_scale(model, *flags, "--ranges", "percentile") == pytest.approx(1 / 255, rel=0.02)
    assert 1 / 255 < input_scale(model, *flags, "--ranges", "mse") < 0.15
    output = contract_for(model, *flags, "--override", "Reshape_*=0..32.767")["outputs"][0]
    assert output["physical"]["scale"] == pytest.approx(0.001)


def test_accuracy_report_puts_the_worst_first(cnn, tmp_path):
    np.savez(cnn[1], **CNN.samples(25))  # too few to hold any out
    flags = ["--target", "tosa-bi", "--calibrate", cnn[1], "-o", tmp_path / "m.tosa", "--override", "Gemm_y=w4"]
    rows = [line.split() for line in ingot("compile", cnn[0], *flags, "--accuracy").stdout.splitlines()[1:]]
    ratios = {node: float(ratio) for ratio, _, node in rows}
    assert list(ratios.values()) == sorted(ratios.values())
    assert rows[0][2] == "Gemm_y"
    assert {"Conv_a", "Relu_r", "Add_s"} < set(ratios)
    reference, session = Reference(tmp_path / "m.tosa"), onnxruntime.InferenceSession(cnn[0])
    samples = [{"x": x} for x in np.load(cnn[1])["x"]]
    found, expected = np.array([reference.run(x) for x in samples]), np.array([session.run(None, x) for x in samples])
    measured = min(decibels(found, expected), np.median(list(map(decibels, found, expected))))
    assert ratios["Gemm_y"] == pytest.approx(measured, abs=0.2)


def test_inspect_lists_what_cannot_be_lowered_and_where_to_cut(tmp_path):
    body = "m = MatMul(x, w<8,8>); r = Relu(m); y, i = TopK(r, k); s = Sigmoid(m); z = ReduceProd(s)"
    model, _ = save(Case("float[2,8] x", body, {"k": [3]}, "y z"), tmp_path)
    result = ingot("inspect", model, "--target", "tosa-bi", "--json", check=False)
    report = json.loads(result.stdout)
    assert result.returncode == 3
    assert [each["node"] for each in report["obstacles"]] == ["TopK_y", "ReduceProd_z"]
    assert report["cut"] == ["r", "s"]
    refusal = ingot("compile", model, "--target", "tosa-bi", "-o", tmp_path / "m.tosa", check=False)
    assert (refusal.returncode, "TopK_y" in refusal.stderr, "ReduceProd_z" in refusal.stderr) == (3, True, True)
    cut = contract_for(model, "--outputs", "r,s", "--calibrate", "synthetic")
    assert [port["name"] for port in cut["outputs"]] == ["r", "s"]


def test_npu_and_level_change_what_is_taken(tmp_path):
    model, _ = save(CASES["encoder"], tmp_path)
    assert ingot("inspect", model, "--target", "tosa-bi", "--npu", "ethos-u85").returncode == 0
    assert (
        "Gather_e: GATHER" in ingot("inspect", model, "--target", "tosa-bi", "--npu", "ethos-u55", check=False).stdout
    )
    model, _ = save(CASES["long-concat"], tmp_path)
    file = compile_model(model, "tosa-fp", tmp_path / "m.tosa", "--level", "none")
    assert operators(file)["CONCAT"] == 1
    assert "level 8K" in ingot("inspect", file, "--target", "tosa-fp", check=False).stderr
    assert "needs PRO-FP" in ingot("inspect", file, "--target", "tosa-bi", check=False).stderr


def test_a_tosa_file_is_a_model_to_every_command(cnn, tmp_path):
    case = tmp_path / "case/test_data_set_0"
    case.mkdir(parents=True)
    file = compile_model(cnn[0], "tosa-bi", case.parent / "model.tosa", "--calibrate", cnn[1])
    feeds = first(CNN)
    expected = Reference(file).run(feeds)[0]
    for artifact in (file, *(compile_model(file, target, tmp_path / target) for target in ("tape", "native"))):
        np.testing.assert_array_equal(run(artifact, feeds, tmp_path)[0], expected)
    np.save(case / "input_0.npy", feeds["x"])
    np.save(case / "output_0.npy", expected)
    assert "1 passed" in ingot("check", case.parent).stdout
    assert "Conv_a" in ingot("profile", file, "--repeat", 1, "--json").stdout
    assert json.loads(ingot("inspect", file, "--json").stdout) == Reference(file).contract

    shutil.copy(compile_model(cnn[0], "tosa-bi", tmp_path / "other.tosa", "--calibrate", "synthetic"), file)
    assert "contract of another TOSA file" in ingot("inspect", file, check=False).stderr
    file.write_bytes(file.read_bytes()[:500])
    assert ingot("inspect", file, check=False).returncode == 2


def test_check_takes_a_case_through_tosa_fp():
    assert "1 passed" in ingot("check", NODE_TESTS / "test_conv_with_strides_padding", "--target", "tosa-fp").stdout
    assert ingot("check", NODE_TESTS / "test_top_k", "--target", "tosa-fp", check=False).returncode == 3


def test_an_integer_that_the_graph_cannot_hold_is_refused(tmp_path):
    file = compile_model(save(Case("int64[2] x", "y = Abs(x)"), tmp_path)[0], "tosa-bi", tmp_path / "m.tosa")
    assert run(file, {"x": np.array([-5, 7])}, tmp_path)[0].tolist() == [5, 7]
    with pytest.raises(RuntimeError, match="do not fit"):
        run(file, {"x": np.array([1, 2**40])}, tmp_path)


@pytest.mark.parametrize("name", ["cnn", "encoder"])
def test_int8_on_the_cpu(name, tmp_path):
    model, samples = save(CASES[name], tmp_path)
    flags = ["--precision", "int8", "--calibrate", samples, "--accuracy", "--dump-ir", "integer-kernels"]
    printed = ingot("compile", model, "--target", "tape", "-o", tmp_path / "m.tape", *flags).stdout
    assert "SNR" in printed
    assert "u8[" in printed
    feeds = first(CASES[name])
    expected = onnxruntime.InferenceSession(onnx.load(model).SerializeToString()).run(None, feeds)[0]
    assert 28 <= decibels(run(tmp_path / "m.tape", feeds, tmp_path)[0], expected) < 60


def test_int8_on_the_cpu_keeps_dynamic_sizes(tmp_path):
    onnx.save(Case("float[n,t,16] x", "m = MatMul(x, w<16,8>); y = Softmax<axis=1>(m)").model(), tmp_path / "m.onnx")
    random = np.random.default_rng(0)
    (tmp_path / "samples").mkdir()
    for length in (3, 40):
        np.save(tmp_path / f"samples/{length}.npy", random.uniform(-1, 1, (4, length, 16)))
    tape = compile_model(
        tmp_path / "m.onnx", "tape", tmp_path / "m.tape", "--precision", "int8", "--calibrate", tmp_path / "samples"
    )
    feeds = {"x": random.uniform(-1, 1, (2, 17, 16)).astype(np.float32)}
    expected = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feeds)[0]
    assert 28 <= decibels(run(tape, feeds, tmp_path)[0], expected) < 60


def test_sizes_that_depend_on_data_are_an_obstacle(tmp_path):
    onnx.save(Case("float[6] x", "n = NonZero(x); s = Shape(n); y = Cast<to=1>(s)").model(), tmp_path / "m.onnx")
    for target in ("tosa-bi", "tosa-fp"):
        result = ingot("inspect", tmp_path / "m.onnx", "--target", target, check=False)
        assert (result.returncode, "depend on the data" in result.stdout) == (3, True)


def test_graphs_from_arms_generator():
    names = "rescale|table|resize|avg_pool2d|transpose_conv2d_1x3|conv3d_2x1x1|cond_if_binary|while_loop"
    command = [sys.executable, "-m", "scripts.tosa.conformance", "--ingot", INGOT, "--operators", names]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "agrees" in result.stdout, "refused" in result.stdout) == (0, True, True), result.stdout


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the sample files in ../shared/samples/tosa")
def test_files_from_another_writer(tmp_path):
    for file in sorted(SAMPLES.glob("*.tosa")):
        contract = json.loads(ingot("inspect", file, "--json").stdout)
        if any(port["dtype"] == "i4" or port["dtype"].startswith("f8") for port in contract["inputs"]):
            continue  # NumPy has no such type
        random = np.random.default_rng(0)
        feeds = {
            port["name"]: random.integers(0 if port["dtype"] == "bool" else 1, 4, port["shape"]).astype(
                numpy_type(port["dtype"])
            )
            for port in contract["inputs"]
        }
        expected = run_bytes(file.read_bytes(), list(feeds.values()))
        for found, data in zip(run(file, feeds, tmp_path), expected, strict=True):
            np.testing.assert_allclose(
                found.ravel(), np.frombuffer(data.tobytes(), found.dtype), 1e-3, err_msg=file.name
            )
