"""The commands as scripts use them: exit statuses, messages, files."""

import json
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from tests.support.graphs import assert_matches, noise, one_node, parse, save
from tests.support.ingot_cli import IS_SANITIZED, ROOT, compile_model, ingot, read_outputs, run
from tests.support.tape_checksums import resealed

DEMO = ROOT / "golden/fashion/model.onnx"
IMAGE = noise(1, 1, 28, 28)


@pytest.fixture(scope="module")
def artifacts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    return {"model": DEMO} | {target: compile_model(DEMO, target, folder / target) for target in ("tape", "native")}


def assert_one_error(result, status, *words):
    assert result.returncode == status
    assert result.stdout == ""
    assert len(result.stderr.strip().splitlines()) == 1
    for word in words:
        assert word in result.stderr


BAD_MODELS = {
    "missing": (None, "No such file"),
    "empty": (b"", "empty"),
    "cut off": (DEMO.read_bytes()[:50_000], "cut off"),
    "text": (b"hello, world\n", "not an ONNX model"),
    "array": (b"\x93NUMPY\x01\x00", "NumPy array"),
    "checkpoint": (b"PK\x03\x04rest", "zip"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
}


@pytest.mark.parametrize("target", ["tape", "native"])
@pytest.mark.parametrize("case", BAD_MODELS)
def test_bad_model_leaves_the_earlier_output(case, target, tmp_path):
    content, message = BAD_MODELS[case]
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    (tmp_path / "out").write_text("earlier")
    result = ingot("compile", tmp_path / "m.onnx", "--target", target, "-o", tmp_path / "out", check=False)
    assert_one_error(result, 2, "m.onnx", message)
    assert (tmp_path / "out").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == (1 if content is None else 2)


@pytest.mark.parametrize("kind", ["model", "tape", "native"])
@pytest.mark.parametrize("array", [IMAGE[..., :27], IMAGE[0], IMAGE.astype(np.float64)], ids=["size", "rank", "type"])
def test_wrong_input_leaves_the_earlier_output(kind, array, artifacts, tmp_path):
    np.save(tmp_path / "x.npy", array)
    (tmp_path / "output_0.npy").write_text("earlier")
    result = ingot(
        "run", artifacts[kind], "--input", f"image={tmp_path / 'x.npy'}", "--output-dir", tmp_path, check=False
    )
    assert_one_error(result, 2, "input image", "expected f32[1, 1, 28, 28]", str(list(array.shape)))
    assert (tmp_path / "output_0.npy").read_text() == "earlier"


@pytest.mark.parametrize("kind", ["model", "tape", "native"])
def test_missing_unknown_and_cut_off_inputs(kind, artifacts, tmp_path):
    np.save(tmp_path / "x.npy", IMAGE)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-1])
    for flags, message in [
        ([], "--input image=FILE"),
        (["--input", f"photo={tmp_path / 'x.npy'}"], "the inputs are: image"),
        (["--input", f"image={tmp_path / 'cut.npy'}"], "not a whole .npy file"),
        (["--input", f"image={tmp_path / 'none.npy'}"], "No such file"),
    ]:
        assert_one_error(ingot("run", artifacts[kind], *flags, check=False), 2, message)


def test_arrays_as_numpy_may_save_them(artifacts, tmp_path):
    expected = run(DEMO, {"image": IMAGE}, tmp_path)[0]
    for array in (np.asfortranarray(IMAGE), IMAGE.astype(">f4")):
        np.save(tmp_path / "a=b c.npy", array)
        # The executable on its own, with nothing of Ingot's around it.
        subprocess.run(
            [artifacts["native"], "--input", tmp_path / "a=b c.npy", "--output-dir", tmp_path / "new/out"],
            check=True,
            env={},
        )
        np.testing.assert_allclose(read_outputs(tmp_path / "new/out")[0], expected, rtol=1e-5)


def test_cut_off_and_damaged_tapes_end_cleanly(artifacts, tmp_path):
    whole = artifacts["tape"].read_bytes()
    np.save(tmp_path / "x.npy", IMAGE)
    for size in (9, 600, len(whole) - 1):
        (tmp_path / "t").write_bytes(whole[:size])
        assert_one_error(ingot("run", tmp_path / "t", "-i", tmp_path / "x.npy", check=False), 2, "cut off")
    random = np.random.default_rng(0)
    statuses = set()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[random.integers(8, 12_000)] ^= 1 << random.integers(8)
        (tmp_path / "t").write_bytes(resealed(damaged, whole))
        statuses.add(ingot("run", tmp_path / "t", "-i", tmp_path / "x.npy", check=False).returncode)
    assert {0, 2} <= statuses <= {0, 2, 3}


def test_unsupported_operators_are_listed_at_once(tmp_path):
    model = parse(
        "g (float[2] x) => (float[2] y) { a = Adagrad(x) b = local.Mystery(a) y = Adagrad(b) unused = Other(x) }"
    )
    result = ingot("compile", save(model, tmp_path), "--target", "tape", "-o", tmp_path / "t", check=False)
    assert result.returncode == 3
    assert result.stderr.splitlines()[1:] == ["  Adagrad: nodes a, y", "  local.Mystery: node b"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dim", "seq=4"], "no such dimension"),
        (["--dim", "seq=9..4"], "NAME=MIN..MAX"),
        (["--input-shape", "image=1x3x28x28"], "expected f32[1, 1, 28, 28]"),
        (["--dump-ir", "nowhere"], "fold-constants"),
        (["--outputs", "nothing"], "nothing defines nothing"),
    ],
)
def test_bad_flags(flags, message, tmp_path):
    assert_one_error(ingot("compile", DEMO, "--target", "tape", "-o", tmp_path / "t", *flags, check=False), 2, message)


def test_output_may_not_be_the_model(tmp_path):
    path = shutil.copy(DEMO, tmp_path)
    assert_one_error(ingot("compile", path, "--target", "tape", "-o", path, check=False), 2, "would replace the model")


def test_missing_compiler(tmp_path):
    result = ingot("compile", DEMO, "--target", "native", "--cxx", "no-such-c++", "-o", tmp_path / "a", check=False)
    assert_one_error(result, 2, "install g++", "no-such-c++")
    assert not list(tmp_path.iterdir())


def test_names_stay_text_in_generated_code(tmp_path):
    name = 'x"\\\n*/ ??/ \u00e9 {0}); abort(); //'
    feeds = {name: noise(3)}
    artifact = assert_matches(one_node("Relu", feeds, outputs=[name + "y"]), feeds, tmp_path, target="native")
    assert json.loads(ingot("inspect", artifact, "--json").stdout)["inputs"][0]["name"] == name


def test_names_stay_text_in_paths_and_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-o ..;touch made $(touch made) `touch made` '\""
    feeds = {"x": noise(3)}
    model = one_node("Relu", feeds, outputs=["../made"])
    model.graph.name = model.graph.node[0].name = name
    folder = tmp_path / name
    folder.mkdir()
    file = save(model, folder).rename(folder / f"{name}.onnx")
    artifact = compile_model(file, "native", folder / name)
    np.testing.assert_array_equal(run(artifact, feeds, folder)[0], np.maximum(feeds["x"], 0))
    assert not list(tmp_path.rglob("made*"))


def test_contract(artifacts):
    contracts = {kind: json.loads(ingot("inspect", path, "--json").stdout) for kind, path in artifacts.items()}
    assert [each["target"] for each in contracts.values()] == [None, "tape", "native"]
    for contract in contracts.values():
        assert contract["format"] == 1
        assert contract["inputs"][0]["shape"] == contract["inputs"][0]["physical"]["shape"] == [1, 1, 28, 28]
        assert contract["stats"]["source_nodes"] == len(onnx.load(DEMO).graph.node)
        assert contract["hashes"]["program"] == contracts["model"]["hashes"]["program"]
    assert "logits: f32[1, 10]" in ingot("inspect", artifacts["native"]).stdout


def test_new_weights_keep_the_program_hash(tmp_path):
    feeds = {"x": noise(1, 3, 4, 4)}
    paths = (save(one_node("Conv", feeds, {"w": noise(2, 3, 1, 1, seed=seed)}), tmp_path) for seed in (0, 1))
    first, second = (json.loads(ingot("inspect", path, "--json").stdout)["hashes"] for path in paths)
    assert [first[key] == second[key] for key in ("program", "weights", "options")] == [True, False, True]


@pytest.mark.parametrize("target", ["tape", "native"])
def test_artifacts_repeat(target, artifacts, tmp_path):
    assert compile_model(DEMO, target, tmp_path / "again").read_bytes() == artifacts[target].read_bytes()


def test_thread_count_does_not_change_results(tmp_path):
    feeds = {"x": noise(2, 32, 40, 40)}
    path = save(one_node("Conv", feeds, {"w": noise(96, 32, 3, 3)}), tmp_path)
    results = [run(path, feeds, tmp_path, ["--threads", threads, "--repeat", 3])[0] for threads in (1, 2, 7)]
    assert all(np.array_equal(results[0], other) for other in results)


def test_profile(artifacts):
    report = json.loads(ingot("profile", artifacts["tape"], "--json", "--repeat", 7, "--threads", 1).stdout)
    assert (report["runs"], report["threads"]) == (7, 1)
    assert sum(row["share"] for row in report["kernels"]) == pytest.approx(1)
    convs = {node.name for node in onnx.load(DEMO).graph.node if node.op_type == "Conv"}
    assert convs <= {name for row in report["kernels"] for name in row["sources"]}


def test_check_reports_the_worst_element(tmp_path):
    case = shutil.copytree(DEMO.parent, tmp_path / "case")
    path = case / "test_data_set_0/output_0.pb"
    expected = onnx.numpy_helper.to_array(onnx.load_tensor(path)).copy()
    expected[0, 3] += 1
    onnx.save_tensor(onnx.numpy_helper.from_array(expected), path)
    result = ingot("check", case, check=False)
    assert result.returncode == 1
    assert "1 of 10 elements differ; the worst, at [0, 3]" in result.stdout


def test_check_compares_and_updates_the_ir(tmp_path):
    case = shutil.copytree(DEMO.parent, tmp_path / "case")
    whole = (case / "expected.ir").read_text()
    (case / "expected.ir").write_text("\ufeff" + whole.replace("\n", " \n\n"), newline="\r\n")
    ingot("check", case)
    # As another build of Ingot may print it: the constants first, and other numbers.
    lines = sorted(whole.splitlines(), key=lambda line: "constant()" not in line)
    (case / "expected.ir").write_text("\n".join(lines).replace("%", "%1").replace('"#', '"#1'))
    ingot("check", case)
    for changed in (re.sub(r"conv\((%\d+), (%\d+)", r"conv(\2, \1", whole), whole.replace("max_pool", "avg_pool")):
        (case / "expected.ir").write_text(changed)
        assert ingot("check", case, check=False).returncode == 1
    ingot("check", case, "--update")
    if not IS_SANITIZED:  # that build is Clang's, which prints the nodes in another order
        assert (case / "expected.ir").read_text() == whole
    ingot("check", case)


def test_reference_evaluator_passes_the_golden_cases():
    assert "0 failed" in ingot("check", ROOT / "golden", "--target", "reference").stdout


def test_operator_page_is_current():
    assert (ROOT / "docs/operators.md").read_text() == ingot("operators").stdout


class TestExternalData:
    feeds = {"x": noise(2, 40)}  # noqa: RUF012

    def write(self, folder, location="weights.bin"):
        folder.mkdir(parents=True)
        model = one_node("MatMul", self.feeds, {"w": noise(40, 30)})
        onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
        model.graph.initializer[0].external_data[0].value = location
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    def test_links_of_the_hugging_face_cache(self, tmp_path):
        self.write(tmp_path / "blobs")
        snapshot = tmp_path / "snapshots/revision/onnx"
        snapshot.mkdir(parents=True)
        for name, blob in [("model.onnx", "1a"), ("weights.bin", "2b")]:
            (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
            (snapshot / name).symlink_to(f"../../../blobs/{blob}")
        np.testing.assert_allclose(
            run(snapshot / "model.onnx", self.feeds, tmp_path)[0], self.feeds["x"] @ noise(40, 30), atol=1e-4
        )

    @pytest.mark.parametrize("how", ["relative", "absolute", "link"])
    def test_path_that_leaves_the_folder(self, how, tmp_path):
        outside = tmp_path / "outside.bin"
        path = self.write(
            tmp_path / "model", {"relative": "../outside.bin", "absolute": str(outside), "link": "link"}[how]
        )
        (tmp_path / "model/weights.bin").rename(outside)
        (tmp_path / "model/link").symlink_to(outside)
        assert_one_error(ingot("run", path, check=False), 2, "leaves the model's folder")

    @pytest.mark.parametrize(
        ("content", "message"), [(b"short", "cut off"), (BAD_MODELS["pointer"][0], "Git LFS pointer")]
    )
    def test_bad_data_file(self, content, message, tmp_path):
        path = self.write(tmp_path / "model")
        (tmp_path / "model/weights.bin").write_bytes(content)
        assert_one_error(ingot("run", path, check=False), 2, "weights.bin", message)
