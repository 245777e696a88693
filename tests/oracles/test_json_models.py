"""JSON models: written by hand, and written by Ingot. The golden cases hold the layers against PyTorch."""

import json
import re
import shutil
import struct

import jsonschema
import numpy as np
import onnx
import pytest

from tests.support.graphs import assert_close, noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import ROOT, compile_model, ingot, run

GOLDEN = sorted(path for path in ROOT.glob("golden/*/model.*") if path.suffix in (".onnx", ".json", ".gguf"))
SCHEMA = json.loads((ROOT / "schemas/model.schema.json").read_text())
AFFINE = """{
  "inputs": {"x": "f32[2, 3]"},
  "tensors": {"fc.weight": [[1, 0, 2], [0, -1, 0]], "fc.bias": [0.5, 1]},
  "nodes": [
    {"out": "fc", "op": "linear"},
    {"out": "y", "op": "relu"}
  ],
  "outputs": "y"
}
"""
X = {"x": noise(2, 3)}
Y = np.maximum(X["x"] @ np.float32([[1, 0, 2], [0, -1, 0]]).T + np.float32([0.5, 1]), 0)


def write(folder, model):
    text = model if isinstance(model, str) else json.dumps(model)
    (folder / "model.json").write_text(text, newline="")
    return folder / "model.json"


def hashes(path, *flags):
    return json.loads(ingot("inspect", path, "--json", *flags).stdout)["hashes"]


def save_safetensors(path, arrays):
    header, data = {}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": f"F{8 * array.itemsize}", "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.mark.parametrize("model", GOLDEN, ids=lambda path: path.parent.name)
def test_round_trip_keeps_hashes_and_outputs(model, tmp_path):
    written = compile_model(model, "json", tmp_path / "model.json")
    jsonschema.validate(json.loads(written.read_text()), SCHEMA)
    assert hashes(written) == hashes(model)
    for data in model.parent.glob("test_data_set_*"):
        shutil.copytree(data, tmp_path / data.name)
    for settings in model.parent.glob("case.json"):
        shutil.copy(settings, tmp_path)
    assert "1 passed" in ingot("check", tmp_path).stdout


def test_hand_written_models_fit_the_schema():
    for text in [AFFINE, *(path.read_text() for path in GOLDEN if path.suffix == ".json")]:
        jsonschema.validate(json.loads(text), SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(AFFINE.replace('"outputs"', '"output"')), SCHEMA)


def test_round_trip_of_odd_names_and_sizes_that_data_decides(tmp_path):
    model = parse("g (float[n] x) => (int64[1,m] y, float[n] z) { y = NonZero(x) z = Mul(x, w) }", w=np.float32(-0.0))
    name = 'x"\\\n</script> $é'
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[1].input[0] = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "2 * `n` + 1"
    written = compile_model(save(model, tmp_path), "json", tmp_path / "model.json")
    assert hashes(written) == hashes(tmp_path / "model.onnx")
    feeds = {name: np.float32([0, 2, 0, -1])}
    assert_close(run(written, feeds, tmp_path), onnx_runtime(model, feeds))


@pytest.mark.parametrize(
    "text",
    [
        AFFINE,
        "\ufeff" + AFFINE.replace("\n", "\r\n"),
        "// a comment\n" + AFFINE.replace('"nodes":', '/* { "a": */ "nodes": // and ] one more\n'),
        AFFINE.replace("f32", "Float32"),
    ],
    ids=["clean", "windows", "comments", "numpy type"],
)
def test_files_as_users_save_them(text, tmp_path):
    assert_close(run(write(tmp_path, text), X, tmp_path), [Y])


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ('"linear"', '"lineer"', 2, "model.json:5:19: no op or block is named lineer; did you mean linear?"),
        ('"outputs": "y"', '"outputs": "fcc"', 2, "model.json:8:3: no value is named fcc; did you mean fc?"),
        ('"relu"', '"relu", "inn": "fc"', 2, "model.json:6:32: unknown key inn; did you mean in?"),
        ("fc.weight", "fc.wieght", 2, "no weight is named fc.weight; did you mean fc.wieght?"),
        ("[2, 3]", "[2, 4]", 2, "model.json:5:5: node fc (linear)"),
        ("[0, -1, 0]", "[0, -1]", 2, "model.json:3:40: expected 3 elements here, found 2"),
        ('"relu"}', '"relu"},', 2, "no comma may follow the last element"),
        ('"inputs"', '"format": 2, "inputs"', 3, "format 2, and this Ingot reads up to 1"),
        ('"outputs": "y"', '"outputs": "y", "outputs": "fc"', 2, "given twice"),
        ('"relu"', '"relu", "repeat": 1000000', 2, "a count from 1 to 4096"),
        ('"relu"', '"reduce_sum", "axes": {"ints": [7]}', 2, "axis"),
        ('"relu"', '"reduce_sum", "axes": []', 2, "it needs an axis"),
        ('"nodes"', '"blocks": {"b": {"nodes": [{"op": "b"}]}}, "nodes": [{"op": "b"}], "taps"', 2, "uses itself"),
    ],
)
def test_errors_give_the_place(old, new, status, message, tmp_path):
    result = ingot("inspect", write(tmp_path, AFFINE.replace(old, new)), check=False)
    assert result.returncode == status
    assert message in result.stderr


def test_a_transpose_that_moves_nothing_before_a_matmul(tmp_path):
    weight = noise(3, 900)  # too large to be folded at once
    nodes = [
        {"out": "w", "op": "constant", "dtype": "f32", "shape": [3, 900]},
        {"out": "t", "op": "transpose", "perm": [0, 1]},
        {"out": "y", "op": "matmul", "in": ["x", "t"]},
    ]
    model = {"inputs": {"x": "f32[2, 3]"}, "tensors": {"w": weight.tolist()}, "nodes": nodes, "outputs": "y"}
    flags = ["--passes=simplify=off,tidy-layout=off,channels-last=off"]
    assert_close(run(write(tmp_path, model), X, tmp_path, flags), [X["x"] @ weight])


def test_the_llama_block_of_the_manual(tmp_path):
    text = re.search(r'```json\n("blocks".*?)```', (ROOT / "docs/json-models.md").read_text(), re.DOTALL)[1]
    shapes = {"self_attn.q_proj": (16, 16), "self_attn.k_proj": (8, 16), "self_attn.v_proj": (8, 16)}
    shapes |= {"self_attn.o_proj": (16, 16), "mlp.gate_proj": (9, 16), "mlp.up_proj": (9, 16), "mlp.down_proj": (16, 9)}
    shapes |= {"input_layernorm": (16,), "post_attention_layernorm": (16,)}
    w = {name: noise(*shape, seed=seed) / 3 for seed, (name, shape) in enumerate(shapes.items())}
    np.savez(tmp_path / "w.npz", **{f"layer.{name}.weight": value for name, value in w.items()})
    model = json.loads("{" + text + "}") | {"weights": "w.npz", "inputs": {"x": "f32[1, seq, 16]"}}
    model |= {"nodes": [{"out": "layer", "op": "llama"}], "outputs": "layer"}

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

    def heads(x, name):
        return (norm(x, "input_layernorm") @ w[f"self_attn.{name}_proj"].T).reshape(5, -1, 4).transpose(1, 0, 2)

    def rotated(x):
        turned = (x[..., :2] + 1j * x[..., 2:]) * np.exp(1j * np.outer(np.arange(5), [1, 10000**-0.5]))
        return np.concatenate([turned.real, turned.imag], -1)

    x = noise(5, 16)
    scores = np.tril(np.exp(rotated(heads(x, "q")) @ rotated(heads(x, "k")).repeat(2, 0).transpose(0, 2, 1) / 2))
    mixed = scores / scores.sum(-1, keepdims=True) @ heads(x, "v").repeat(2, 0)
    y = x + mixed.transpose(1, 0, 2).reshape(5, 16) @ w["self_attn.o_proj"].T
    gate, up = (norm(y, "post_attention_layernorm") @ w[f"mlp.{name}_proj"].T for name in ("gate", "up"))
    y += gate / (1 + np.exp(-gate)) * up @ w["mlp.down_proj"].T
    assert_close(run(write(tmp_path, model), {"x": x[None]}, tmp_path), [y[None].astype(np.float32)])


class TestNewWeights:
    feeds = {"x": noise(1, 3, 4, 4)}  # noqa: RUF012
    new = noise(2, 3, 1, 1, seed=1).astype(np.float16)

    def model(self, weight):
        return one_node("Conv", self.feeds, {"w": weight, "b": noise(2)})

    @pytest.mark.parametrize("file", ["new.npz", "new.safetensors"])
    def test_only_the_weights_hash_changes(self, file, tmp_path):
        np.savez(tmp_path / "new.npz", w=self.new)
        save_safetensors(tmp_path / "new.safetensors", {"w": self.new})
        path, flags = save(self.model(noise(2, 3, 1, 1)), tmp_path), ["--weights", tmp_path / file]
        before, after = hashes(path), hashes(path, *flags)
        assert [key for key in before if before[key] != after[key]] == ["weights"]
        expected = onnx_runtime(self.model(self.new.astype(np.float32)), self.feeds)
        assert_close(run(path, self.feeds, tmp_path, flags), expected)

    def test_for_a_json_model(self, tmp_path):
        np.savez(tmp_path / "new.npz", **{"fc.weight": np.eye(2, 3), "fc.bias": np.full(2, 9.0), "other": np.ones(1)})
        path, flags = write(tmp_path, AFFINE), ["--weights", tmp_path / "new.npz"]
        before, after = hashes(path), hashes(path, *flags)
        assert [key for key in before if before[key] != after[key]] == ["weights"]
        assert_close(run(path, X, tmp_path, flags), [X["x"][:, :2] + 9])
        assert "other" in ingot("inspect", path, *flags).stderr

    def test_for_a_golden_model_written_as_json(self, tmp_path):
        model = onnx.load(ROOT / "golden/encoder/model.onnx")
        written = compile_model(save(model, tmp_path), "json", tmp_path / "model.json")
        tensor = next(each for each in model.graph.initializer if each.name == "w1")
        tensor.CopyFrom(onnx.numpy_helper.from_array(noise(16, 40), "w1"))
        np.savez(tmp_path / "new.npz", w1=noise(16, 40))
        assert hashes(written, "--weights", tmp_path / "new.npz") == hashes(save(model, tmp_path)) != hashes(written)

    @pytest.mark.parametrize(
        ("arrays", "message"),
        [({"w": noise(2, 3)}, "expected w to be f32[2, 3, 1, 1], found f32[2, 3]"), ({"ww": new}, "did you mean w?")],
    )
    def test_weights_that_do_not_fit(self, arrays, message, tmp_path):
        np.savez(tmp_path / "new.npz", **arrays)
        path = save(self.model(noise(2, 3, 1, 1)), tmp_path)
        result = ingot("inspect", path, "--weights", tmp_path / "new.npz", check=False)
        assert result.returncode == 2
        assert message in result.stderr
