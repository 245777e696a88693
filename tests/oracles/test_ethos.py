"""Graphs for Ethos-U: Arm's reference model and ONNX Runtime judge their results, and Vela their form."""

import json
import os
import shlex

import numpy as np
import pytest

from scripts.tosa.vela import VELA, estimate
from tests.support.graphs import noise, parse, save
from tests.support.ingot_cli import compile_model, ingot
from tests.support.tosa_checks import check_integer_graph
from tests.support.tosa_models import CASES, Case, first, operators
from tests.support.tosa_models import save as save_case

WITH_VELA = {"PATH": f"{VELA.parent}:{os.environ['PATH']}"}
IMAGE = "float[1,3,10,10] x"
DEVICE_CASES = {
    "prelu": Case(IMAGE, "a = Conv(x, w<4,3,3,3>); b = PRelu(a, w<4,1,1>); y = Conv(b, w<4,4,1,1>)"),
    "prelu-gentle": Case(IMAGE, "y = PRelu(x, s)", {"s": np.array([0.1, 0, 0.9], np.float32).reshape(3, 1, 1)}),
    "final-leaky": Case(IMAGE, "a = Conv(x, w<6,3,3,3>); y = LeakyRelu<alpha=0.1>(a)"),
    "patches": Case("float[1,3,30,23] x", "y = Conv<strides=[7,4], pads=[2,1,3,0]>(x, w<8,3,7,6>)"),
    "stem": Case("float[1,1,21,10] x", "y = Conv<strides=[2,2], pads=[4,1,5,1]>(x, w<8,1,10,4>)"),
    "frames": Case("float[1,1,640] x", "y = Conv<strides=[128]>(x, w<18,1,256>)"),
    "sparse-depthwise": Case("float[1,4,20,20] x", "y = Conv<group=4, strides=[5,4]>(x, w<4,1,3,3>)"),
    "tall-max": Case("float[1,2,600,3] x", "y = MaxPool<kernel_shape=[300,2], strides=[7,1], pads=[9,0,9,0]>(x)"),
    "coarse-max": Case("float[1,2,40,36] x", "y = MaxPool<kernel_shape=[8,12], strides=[8,6]>(x)"),
    "tall-average": Case("float[1,2,400,3] x", "a = Abs(x); y = AveragePool<kernel_shape=[300,2], strides=[20,1]>(a)"),
    "coarse-average": Case(
        "float[1,2,48,48] x", "a = Abs(x); y = AveragePool<kernel_shape=[16,12], strides=[16,12]>(a)"
    ),
    "padded-average": Case("float[1,2,80,9] x", "a = Abs(x); y = AveragePool<kernel_shape=[70,9], pads=[5,4,5,4]>(a)"),
    "huge-mean": Case("float[1,2,300,260] x", "a = Abs(x); y = GlobalAveragePool(a)"),
    "long-sum": Case("float[1,70000] x", "a = Abs(x); y = ReduceMean(a, axes)", {"axes": [1]}),
    "channel-affine": Case(IMAGE, "a = Relu(x); b = Mul(a, w<3,1,1>); c = Add(b, w<3,1,1>); y = Conv(c, w<4,3,1,1>)"),
    "long-softmax": Case("float[3,700] x", "y = Softmax(x)"),
}
# These need comparisons, GATHER, bitwise operators or a convolution with computed weights.
NOT_ON_U55 = {"conv-computed-weights", "encoder", "attention-masked", "gather", "arithmetic", "bytes", "argmax"}


def compiled(case, folder, *flags):
    model, samples = save_case(case, folder)
    return model, compile_model(model, "tosa-bi", folder / "m.tosa", "--calibrate", samples, *flags)


@pytest.mark.parametrize("npu", ["ethos-u55", "ethos-u85"])
@pytest.mark.parametrize("name", [*CASES, *DEVICE_CASES])
def test_vela_takes_every_lowering(name, npu, tmp_path):
    case = (CASES | DEVICE_CASES)[name]
    if npu == "ethos-u55" and name in NOT_ON_U55:
        with pytest.raises(RuntimeError, match="Ethos-U55"):
            compiled(case, tmp_path, "--npu", npu)
        return
    model, file = compiled(case, tmp_path, "--npu", npu)
    check_integer_graph(model, file, first(case), 28)
    assert estimate(file, npu).cycles >= 0


@pytest.mark.parametrize("npu", ["ethos-u55", "ethos-u65", "ethos-u85"])
@pytest.mark.parametrize("name", ["cnn", "layer-norm", "patches", "sparse-depthwise", "coarse-average", "prelu"])
def test_16_bits_on_each_device(name, npu, tmp_path):
    case = (CASES | DEVICE_CASES)[name]
    model, file = compiled(case, tmp_path, "--npu", npu, "--extension", "int16")
    check_integer_graph(model, file, first(case), 38)
    assert estimate(file, npu).cycles > 0


RESIDUAL = Case(
    "float[1,16,32,32] x",
    """a = Conv<pads=[1,1,1,1]>(x, w<16,16,3,3>); b = Relu(a); c = Conv<pads=[1,1,1,1]>(b, w<16,16,3,3>)
    ; d = Add(x, c); y = Relu(d)""",
)


@pytest.mark.parametrize("npu", ["ethos-u55", "ethos-u85"])
def test_a_residual_add_is_one_pass_over_bytes(npu, tmp_path):
    _, file = compiled(RESIDUAL, tmp_path, "--npu", npu)
    device = json.loads(ingot("inspect", file, "--json", env=WITH_VELA).stdout)["device"]
    assert (device["cycles"], device["sram_bytes"] / 1024) == pytest.approx(estimate(file, npu), rel=1e-3)
    cycles = {node["node"]: node["cycles"] for node in device["nodes"]}
    assert set(cycles) == {"Conv_a", "Conv_c", "Add_d"}
    assert cycles["Add_d"] < cycles["Conv_c"]
    assert device["sram_bytes"] < 4 * 16 * 32 * 32
    assert operators(file)["ADD"] == 1


@pytest.mark.parametrize("command", ["compile", "inspect", "profile"])
def test_budgets_fail_a_job(command, tmp_path):
    model, file = compiled(RESIDUAL, tmp_path, "--npu", "ethos-u55")
    cycles, sram_kib = estimate(file, "ethos-u55")
    again = [
        model,
        "--target=tosa-bi",
        "--npu=ethos-u55",
        "--calibrate",
        tmp_path / "samples.npz",
        "-o",
        tmp_path / "o",
    ]
    start = {"compile": again, "inspect": [file], "profile": [file, "--repeat=1"]}[command]
    for flag, status in ((f"--max-cycles={cycles - 100:.0f}", 1), (f"--max-sram={sram_kib - 1}KiB", 1)):
        result = ingot(command, *start, flag, env=WITH_VELA, check=False)
        assert (result.returncode, flag.split("=")[0] in result.stderr) == (status, True)
        assert not (tmp_path / "o").exists()
    result = ingot(command, *start, f"--max-cycles={cycles + 100:.0f}", f"--max-sram={sram_kib + 1}KiB", env=WITH_VELA)
    assert "Vela expects" in result.stdout + result.stderr


def test_vela_is_needed_only_for_a_budget(tmp_path):
    _, file = compiled(RESIDUAL, tmp_path, "--npu", "ethos-u55")
    assert "pip install ethos-u-vela" in ingot("inspect", file, env={"PATH": ""}).stderr
    assert ingot("inspect", file, "--max-cycles=1", env={"PATH": ""}, check=False).returncode == 2
    smaller = ingot("inspect", file, "--vela", f"{shlex.quote(str(VELA))} --accelerator-config ethos-u55-32", "--json")
    assert json.loads(smaller.stdout)["device"]["cycles"] > 2 * estimate(file, "ethos-u55").cycles


def test_a_budget_needs_a_device(tmp_path):
    _, file = compiled(RESIDUAL, tmp_path)
    assert "is for a graph that is compiled with --npu" in ingot("inspect", file, "--max-sram=1", check=False).stderr


def test_the_u85_has_limits_too(tmp_path):
    model = parse("g (float[1,70000] x) => (y) { [wide] y = MatMul(x, w) }", w=noise(70000, 2))
    result = ingot("inspect", save(model, tmp_path), "--target=tosa-bi", "--npu=ethos-u85", check=False)
    assert "wide: CONV2D: Ethos-U85 needs at most 65536 channels" in result.stdout
