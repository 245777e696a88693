"""--emit firmware: what falls to the host, and the whole bundle against ONNX Runtime."""

import json

import numpy as np
import pytest

from scripts.tosa.vela import estimate
from tests.support.graphs import assert_close, noise, onnx_runtime, parse, save
from tests.support.ingot_cli import compile_model, ingot, run, write_case
from tests.support.tosa_models import decibels

WEIGHTS = {f"w{i}": noise(16, 16, 3, 3, seed=i) / 12 for i in range(3)}
UNSEEN = {"x": noise(1, 16, 12, 12, seed=1)}
PLAIN = "[first] a = Conv(x, w0) b = Relu(a) [second] c = Conv(b, w1) [last] y = Conv(c, w2)"
COMPARING = """[first] a = Conv(x, w0) [best] m = ReduceMax(a, axes) [same] e = Equal(a, m) f = Cast<to=1>(e)
    s = Mul(f, small) b = Add(a, s) [last] y = Conv(b, w1)"""


def network(body):
    return parse(f"g (float[1,16,12,12] x) => (y) {{ {body} }}", axes=[1], small=np.float32(0.1), **WEIGHTS)


def firmware(model, folder, *flags):
    np.save(folder / "samples.npy", noise(40, 16, 12, 12))
    flags = ("--calibrate", folder / "samples.npy", "--emit=firmware", *flags)
    return compile_model(save(model, folder), "tosa-bi", folder / "net", *flags)


def division(folder):
    """The number of graphs, and the reason for each node of the host."""
    entry = json.loads((folder / "contract.json").read_text())["firmware"]
    return len(entry["graphs"]), {node: part["reason"] for part in entry["host"] for node in part["nodes"]}


@pytest.mark.parametrize(("npu", "graphs"), [("ethos-u55", 2), ("ethos-u85", 1)])
def test_only_what_the_device_lacks_falls_to_the_host(npu, graphs, tmp_path):
    model = network(COMPARING)
    folder = firmware(model, tmp_path, "--npu", npu)
    count, host = division(folder)
    assert count == graphs
    assert "Ethos-U55" in host["same"] if npu == "ethos-u55" else host == {}
    assert not {"first", "last"} & set(host)
    assert all(estimate(folder / f"net_{index}.tosa", npu).cycles > 0 for index in range(graphs))
    assert decibels(run(folder, UNSEEN, tmp_path)[0], onnx_runtime(model, UNSEEN)[0]) > 28


def test_an_override_moves_a_node_to_the_host(tmp_path):
    model = network(PLAIN)
    folder = firmware(model, tmp_path, "--override=second=host")
    assert (division(folder)[0], list(division(folder)[1])) == (2, ["second"])
    assert decibels(run(folder, UNSEEN, tmp_path)[0], onnx_runtime(model, UNSEEN)[0]) > 28


def test_a_float_graph_leaves_sizes_that_vary_to_the_host(tmp_path):
    model = network("a = Conv(x, w0) p = Greater(a, small) [places] y = NonZero(p)")
    folder = compile_model(save(model, tmp_path), "tosa-fp", tmp_path / "net", "--emit=firmware")
    assert list(division(folder)[1]) == ["places"]
    assert_close(run(folder, UNSEEN, tmp_path), onnx_runtime(model, UNSEEN))


def test_a_route_runs_on_the_host(tmp_path):
    model = parse(
        "g (float[1,3,8,8] x) => (float[1,5] y) { a = Conv(x, w) m = GlobalAveragePool(a) y = Flatten(m) }",
        w=noise(5, 3, 3, 3),
    )
    pixels = np.random.default_rng(0).integers(0, 256, (41, 8, 8, 3)).astype(np.uint8)
    floats = (pixels.transpose(0, 3, 1, 2) / np.float32(255) - np.float32(0.5)).astype(np.float32)
    np.save(tmp_path / "samples.npy", floats[1:])
    flags = [
        "--calibrate",
        tmp_path / "samples.npy",
        "--image=rgb",
        "--image-size=8x8",
        "--image-mean=0.5",
        "--softmax",
    ]
    folder = compile_model(save(model, tmp_path), "tosa-bi", tmp_path / "net", "--emit=firmware", *flags)
    scores = np.exp(onnx_runtime(model, {"x": floats[:1]})[0])
    np.testing.assert_allclose(run(folder, {"x": pixels[0]}, tmp_path)[0], scores / scores.sum(), atol=0.01)


def test_check_runs_the_bundle(tmp_path):
    model = network(COMPARING)
    flags = ["--target=tosa-bi", "--npu=ethos-u55", "--emit=firmware", "--calibrate", tmp_path / "samples.npy"]
    np.save(tmp_path / "samples.npy", noise(40, 16, 12, 12))
    for factor, status in ((1, 0), (-1, 1)):
        write_case(model, [UNSEEN["x"]], [factor * onnx_runtime(model, UNSEEN)[0]], tmp_path / "case")
        assert ingot("check", tmp_path / "case", *flags, check=False).returncode == status


def test_a_changed_graph_is_refused(tmp_path):
    folder = firmware(network(PLAIN), tmp_path)
    (folder / "net_0.tosa").write_bytes((folder / "net_0.tosa").read_bytes() + b"\0")
    with pytest.raises(RuntimeError, match=r"(?s)exited with 2.*net_0\.tosa"):
        run(folder, UNSEEN, tmp_path)


def test_a_compile_removes_its_old_graphs_and_keeps_other_files(tmp_path):
    folder = firmware(network(COMPARING), tmp_path, "--npu=ethos-u55")
    (folder / "main.c").write_text("mine")
    firmware(network(PLAIN), tmp_path, "--npu=ethos-u55")
    assert [path.name for path in folder.glob("*.tosa")] == ["net_0.tosa"]
    assert (folder / "main.c").read_text() == "mine"


def test_a_model_with_nothing_for_the_npu_is_refused(tmp_path):
    with pytest.raises(RuntimeError, match="the NPU can run no part of this model"):
        firmware(network(PLAIN), tmp_path, "--override=*=host")
