"""Which files a command may replace, and how it writes them."""

import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from tosa_tools import tosa_serializer

from tests.support.graphs import assert_close, noise, parse, save
from tests.support.ingot_cli import INGOT, ROOT, compile_model, ingot, read_outputs

FASHION = ROOT / "golden/fashion"
STORED = ROOT / "tests/stored"
X = noise(2, 20)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(parse("g (float[2,20] x) => (float[2,20] y) { y = Add(x, w) }", w=noise(2, 20, seed=1)), tmp_path)
    np.save("x.npy", X)


def contents():
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


def assert_refused(command, *words):
    before = contents()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert result.returncode == 2, result.stderr
    assert all(word in result.stderr for word in words), result.stderr
    assert contents() == before


def safetensors(shape):
    """As the format's own library writes it."""
    data = noise(*shape).tobytes()
    header = json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, len(data)]}}, separators=",:")
    return len(header).to_bytes(8, "little") + header.encode() + data


def another_compilers_tosa():
    graph = tosa_serializer.TosaSerializer(targetMinor=0, targetDraft=False)
    x = graph.addPlaceholder([3], tosa_serializer.DType.FP32, None)
    y = graph.addOutput([3], tosa_serializer.DType.FP32)
    attribute = tosa_serializer.TosaSerializerAttribute()
    attribute.AbsAttribute()
    graph.addOperator(tosa_serializer.Op.ABS, [x.name], [y.name], attribute)
    return bytes(graph.serialize())


SCRIPT = b"#!/bin/sh\necho mine\n"
HAND_WRITTEN = (ROOT / "golden/json_tagger/model.json").read_bytes()
UNTYPED = [
    ("model.json", HAND_WRITTEN, "--target json"),
    ("model.json", b'{\n  "format": 1,\n  "hidden_size": 8\n}\n', "--target json"),
    ("model.json", HAND_WRITTEN, "--target tosa-fp -o model"),
    ("model.safetensors", safetensors([2, 3]), "--target json -o model"),
    ("model.safetensors", safetensors([6]), "--target json -o model"),
    ("model.tosa", another_compilers_tosa(), "--target tosa-fp"),
    ("model.tape", SCRIPT, "--target tape"),
    ("model", SCRIPT, "--target native"),
    ("libmodel.a", b"!<arch>\n", "--target native --emit static"),
    ("app.h", b"int app(void);\n", "--target native --emit static -o libapp.a"),
    ("app.h", b"int app(void);\n", "--target native --emit shared -o libapp.so"),
    ("proj.cpp", b"int main() {}\n", "--target native --emit source -o . --prefix proj"),
    ("proj.cpp.weights", SCRIPT, "--target native --emit source -o . --prefix proj"),
]


@pytest.mark.parametrize(("name", "content", "flags"), UNTYPED, ids=[f"{each[0]} {each[2]}" for each in UNTYPED])
def test_a_name_that_was_not_typed_replaces_only_what_ingot_wrote(name, content, flags):
    command = ["compile", "model.onnx", *flags.split()]
    Path(name).write_bytes(content)
    assert_refused([INGOT, *command], name, "-o")
    Path(name).unlink()
    ingot(*command)
    first = Path(name).read_bytes()
    save(parse("g (float[3,20] x) => (float[3,20] y) { y = Mul(x, w) }", w=noise(3, 20)), Path())
    ingot(*command)
    assert Path(name).read_bytes() != first


def test_a_backup_does_not_replace_its_original():
    shutil.copy("model.onnx", "model.onnx.bak")
    assert_refused([INGOT, "compile", "model.onnx.bak", "--target", "native"], "model.onnx:")


def test_a_name_that_was_typed_is_replaced():
    Path("mine").write_bytes(SCRIPT)
    assert compile_model("model.onnx", "tape", Path("mine")).read_bytes()[4:8] == b"TAPE"


def test_a_json_model_that_was_edited_is_the_users():
    ingot("compile", "model.onnx", "--target", "json")
    Path("model.json").write_text(Path("model.json").read_text().replace('"op": "add"', '"op": "sub"'))
    assert_refused([INGOT, "compile", "model.onnx", "--target", "json"], "model.json")
    assert_refused([INGOT, "compile", "model.onnx", "--target", "tosa-fp", "-o", "model"], "model.json")


@pytest.mark.parametrize(
    ("stem", "target"), [("v1-encoder", "json"), ("v1-fashion", "tosa-fp"), ("v1-fashion", "tape")]
)
def test_what_a_release_wrote_is_replaced(stem, target):
    for file in STORED.glob(f"{stem}.*"):
        shutil.copy(file, ".")
    before = contents()
    ingot("compile", shutil.copy("model.onnx", f"{stem}.onnx"), "--target", target)
    assert any(file.read_bytes() != earlier for file, earlier in before.items())


REPORTS = {
    "report": "compile model.onnx --target tape -o /dev/null --report",
    "depfile": "compile model.onnx --target tape -o /dev/null --depfile",
    "page": "inspect model.onnx --html",
    "profile": "profile model.onnx --repeat 1 --warm-up 0 --html",
    "trace": "profile model.onnx --repeat 1 --warm-up 0 --trace",
    "junit": f"check {FASHION} --junit",
}


@pytest.mark.parametrize("report", REPORTS)
def test_no_report_replaces_a_model(report):
    command = REPORTS[report].split()
    onnx.save(onnx.load(FASHION / "model.onnx"), "other.onnx", save_as_external_data=True, location="other.data")
    Path("other.json").write_bytes(HAND_WRITTEN)
    Path("unfinished.json").write_bytes(HAND_WRITTEN[:-10])
    Path("other.gguf").write_bytes(b"GGUF\3\0\0\0")
    compile_model("model.onnx", "tape", "other.tape")
    compile_model("model.onnx", "tosa-fp", "other.tosa")
    for name in [*Path().glob("other.*"), "unfinished.json"]:
        assert_refused([INGOT, *command, name], f"{name}: this file is a model")
    for _ in range(2):
        ingot(*command, "earlier.json")


def test_junit_does_not_replace_a_part_of_a_case():
    shutil.copytree(FASHION, "case")
    assert_refused([INGOT, "check", "case", "--junit", "case/expected.ir"], "expected.ir")


@pytest.fixture(params=["model", "tape", "native", "executable", "ingot-tape"])
def runner(request):
    """The start of a command that runs model.onnx."""
    if request.param == "model":
        return [INGOT, "run", "model.onnx"]
    artifact = compile_model("model.onnx", "tape" if "tape" in request.param else "native", Path("m").absolute())
    return {"executable": [artifact], "ingot-tape": [INGOT.with_name("ingot-tape"), artifact]}.get(
        request.param, [INGOT, "run", artifact]
    )


def test_a_run_leaves_no_earlier_output(runner):
    several = "g (float[2,20] x) => (bfloat16[2,20] a, float[40] b, float c) { a = Cast<to=16>(x) b = Reshape(x, s) c = ReduceMax<keepdims=0>(x) }"  # noqa: E501
    onnx.save(parse(several, s=np.int64([40])), "several.onnx")
    ingot("run", "several.onnx", "-i", "x.npy", "-o", "out")
    # As Ingot 0.1 wrote a matrix.
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2,20,), }".ljust(117) + b"\n"
    Path("out/output_3.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + header + X.tobytes())
    Path("out/output_notes.txt").write_text("mine")
    for _ in range(2):
        subprocess.run([*runner, "-i", "x.npy", "-o", "out"], check=True)
        assert sorted(file.name for file in Path("out").iterdir()) == ["output_0.npy", "output_notes.txt"]
        assert_close([np.load("out/output_0.npy")], [X + noise(2, 20, seed=1)])


def test_a_run_replaces_neither_its_inputs_nor_other_peoples_tensors(runner):
    subprocess.run([*runner, "-i", "x.npy", "-o", "out"], check=True)
    assert_refused([*runner, "-i", "x=./out/output_0.npy", "-o", "out"], "this input")
    for name, array in [("output_0.npy", X), ("output_0.npy", X[0]), ("output_4.npy", X.astype(np.uint8))]:
        shutil.rmtree("out")
        Path("out").mkdir()
        np.save(f"out/{name}", array)
        assert_refused([*runner, "-i", "x.npy", "-o", "out"], name)


def test_a_run_keeps_the_expected_outputs_of_a_case():
    case = shutil.copytree(FASHION, "case")
    command = [INGOT, "run", "case/model.onnx", "-i", "case/test_data_set_0/input_0.pb", "-o", "case/test_data_set_0"]
    assert_refused(command, "output_0.pb")
    Path("case/test_data_set_0/output_0.pb").unlink()
    ingot("check", case, "--update")
    assert_refused(command, "output_0.pb")


@pytest.mark.parametrize("target", ["tape", "native", "tosa-fp", "json"])
def test_links_and_modes_are_kept(target):
    Path("store").mkdir()
    Path("links").mkdir()
    Path("links/second").symlink_to("../store/real")
    Path("first").symlink_to("links/second")
    compile_model("model.onnx", target, "first")
    whole = Path("store/real").read_bytes()
    Path("store/real").write_text("earlier")
    Path("store/real").chmod(0o600)
    compile_model("model.onnx", target, "first")
    assert Path("first").is_symlink() and Path("links/second").is_symlink()
    assert Path("store/real").read_bytes() == whole
    assert stat.S_IMODE(Path("store/real").stat().st_mode) == (0o700 if target == "native" else 0o600)
    ingot("run", "first", "-i", "x.npy")


def test_a_run_writes_through_a_link(runner):
    Path("out").mkdir()
    Path("out/output_0.npy").symlink_to("../kept.npy")
    Path("kept.npy").touch(0o600)
    subprocess.run([*runner, "-i", "x.npy", "-o", "out"], check=True)
    assert (np.load("kept.npy").shape, stat.S_IMODE(Path("kept.npy").stat().st_mode)) == (X.shape, 0o600)


def test_a_link_does_not_part_a_model_from_its_weights():
    compile_model("model.onnx", "json", "store/m.json")
    Path("m.json").symlink_to("store/m.json")
    assert_refused([INGOT, "compile", "model.onnx", "--target", "json", "-o", "m.json"], "store/m.json.safetensors")
    Path("m.json.safetensors").symlink_to("store/m.json.safetensors")
    compile_model("model.onnx", "json", "m.json")


@pytest.mark.parametrize("target", ["tape", "native", "tosa-fp"])
def test_an_artifact_on_standard_output(target):
    expected = compile_model("model.onnx", target, Path("file")).read_bytes()
    command = [INGOT, "compile", "model.onnx", "--target", target, "-o", "/dev/stdout"]
    assert subprocess.run(command, capture_output=True, check=True).stdout == expected
    Path("log").write_bytes(b"earlier")
    with Path("log").open("ab") as log:
        subprocess.run(command, stdout=log, check=True)
    assert Path("log").read_bytes() == b"earlier" + expected


@pytest.mark.parametrize("flags", ["json", "native --emit static", "native --emit source"])
def test_several_files_fit_only_the_null_device(flags):
    command = ["compile", "model.onnx", "--target", *flags.split(), "-o"]
    assert_refused([INGOT, *command, "/dev/stdout"], "several files")
    before = contents()
    ingot(*command, "/dev/null")
    assert contents() == before


@pytest.mark.parametrize("report", REPORTS)
def test_a_report_on_standard_output_is_all_that_is_there(report):
    text = ingot(*REPORTS[report].split(), "/dev/stdout").stdout.strip()
    assert (text[0], text[-1]) in [("{", "}"), ("<", ">"), ("/", "x")]


def test_a_report_into_a_named_pipe():
    os.mkfifo("pipe")
    pipe = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    ingot(*REPORTS["depfile"].split(), "pipe")
    assert b"model.onnx" in os.read(pipe, 1000)
    os.close(pipe)


@pytest.mark.parametrize("command", ["compile model.onnx --target tosa-fp", "run model.onnx -i x.npy -o out"])
def test_data_is_synced_before_it_gets_its_name(command):
    trace = ["strace", "-y", "-o", "calls", "-e", "trace=fsync,fdatasync,rename,renameat,renameat2"]
    # LeakSanitizer cannot work under a tracer.
    subprocess.run([*trace, INGOT, *command.split()], check=True, env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    calls = Path("calls").read_text().splitlines()
    renames = {index: call.split('"')[1] for index, call in enumerate(calls) if call.startswith("rename")}
    assert renames
    for index, name in renames.items():
        assert any("sync(" in call and name in call for call in calls[:index])


@pytest.mark.parametrize("command", ["inspect", "profile"])
def test_a_page_holds_no_paths(command, tmp_path):
    home = tmp_path / "private"
    home.mkdir()
    (home / "labels.txt").write_text("\n".join(map(str, range(20))))
    (home / "config.json").write_text('{"labels": "labels.txt", "weights": "w.npz", "const": ["x=../x.npy"]}')
    np.savez(home / "w.npz", w=X, unused=X)
    model = compile_model("model.onnx", "json", home / "model.json")
    ingot(command, model, "--config", home / "config.json", "--html", "page.html")
    page = Path("page.html").read_text()
    assert "top_k" in page
    assert "private" not in page and tmp_path.name not in page


def test_outputs_are_read_by_numpy_and_onnx():
    model = parse("g (float[2,20] x) => (bfloat16[2,20] a, bool[2,20] b) { a = Cast<to=16>(x) b = IsNaN(x) }")
    ingot("run", save(model, Path()), "-i", "x.npy", "-o", "out")
    halves, flags = read_outputs(Path("out"))
    np.testing.assert_array_equal(halves, X.astype(halves.dtype))
    assert flags.dtype == bool and not flags.any()
