"""Firmware folders and small source, built as their users would build them and run on a PC and on a Cortex-M4."""

import sys

import numpy as np
import pytest

from tests.support import cortex_m
from tests.support.closeness import error_over_range
from tests.support.graphs import noise, onnx_runtime, parse, save
from tests.support.ingot_cli import INGOT, ROOT, compile_model, run
from tests.support.shipping import shell
from tests.support.tosa_models import decibels


def example_outputs(program, inputs, folder):
    """What the example writes for these inputs, on the PC and on the Cortex-M4."""
    shell("make", "-f", cortex_m.EXAMPLE / "Makefile", f"PROGRAM={program}", f"INGOT={INGOT}", "OUT=out", cwd=folder)
    assert not cortex_m.uses_heap(folder / "out/cortex-m4")
    inputs.tofile(folder / "input.bin")
    for command in ([folder / "out/pc"], [*cortex_m.QEMU, "out/cortex-m4"]):
        (folder / "output.bin").unlink(missing_ok=True)
        cortex_m.output_of(*command, cwd=folder)
        yield np.fromfile(folder / "output.bin", np.float32)


@pytest.fixture
def models(tmp_path):
    shell(sys.executable, cortex_m.EXAMPLE / "models.py", tmp_path)
    return tmp_path


def test_the_detector_example_finds_the_boxes_that_ingot_run_does(models):
    images = np.load(models / "detector.npy")[:3]
    for found in example_outputs("detector", images, models):
        boxes = [run(models / "out/model", {"image": image[None]}, models)[0] for image in images]
        assert all(len(each) > 0 for each in boxes)
        np.testing.assert_array_equal(found, np.concatenate([[len(each), *each.ravel()] for each in boxes]))


def test_the_speech_example_follows_the_stream_as_ingot_run_does(models):
    frames = np.load(models / "speech.npy")[:8]
    for found in example_outputs("speech", frames, models):
        state, expected = np.zeros((1, 1, 32), np.float32), []
        for frame in frames:
            probability, state = run(models / "out/model", {"frame": frame[None], "state": state}, models)
            expected.append(probability.item())
        # The spectrum is float, so its last bits differ between CPUs, and that may move an 8-bit feature by a step.
        np.testing.assert_allclose(found, expected, atol=2e-3)


def test_a_failure_of_the_npu_fails_the_run(models):
    folder = compile_model(
        models / "speech.onnx", "tosa-bi", models / "model", "--calibrate", models / "speech.npy", "--emit=firmware"
    )
    (models / "npu.c").write_text(
        '#include "model.h"\nint model_npu(int graph, const model_buffer* in, const model_buffer* out) { return 7; }'
    )
    programs = [cortex_m.EXAMPLE / "speech.c", cortex_m.EXAMPLE / "board_pc.c", "npu.c"]
    shell("c++", "-std=c++20", "-c", folder / "model.cpp", cwd=models)
    shell("cc", "-I", folder, *programs, "model.o", "-lstdc++", "-lm", cwd=models)
    np.load(models / "speech.npy").tofile(models / "input.bin")
    result = shell("./a.out", cwd=models, check=False)
    assert (result.returncode, result.stderr) == (1, b"the NPU failed on graph 0, with status 7\n")


def weights(*shape, seed=0):
    return noise(*shape, seed=seed) * np.float32(2 / np.prod(shape[1:])) ** 0.5


def on_the_m4(model, shape, folder, *flags):
    """The measurement, and ONNX Runtime's result."""
    np.save(folder / "samples.npy", noise(64, *shape))
    sample = noise(1, *shape, seed=1)
    return cortex_m.measure(save(model, folder), sample, folder, *flags), onnx_runtime(model, {"x": sample})[0].ravel()


def test_keyword_spotting_fits_a_cortex_m4(tmp_path):
    text = "x0 = Conv<strides=[2,2], pads=[4,1,5,1]>(x, stem, bias) r0 = Relu(x0)"
    constants = {"stem": weights(64, 1, 10, 4), "bias": noise(64) / 8, "head": weights(12, 64)}
    for i in range(4):
        text += f""" d{i} = Conv<group=64, pads=[1,1,1,1]>(r{i}, depthwise{i}, bias) e{i} = Relu(d{i})
            p{i} = Conv(e{i}, pointwise{i}, bias) r{i + 1} = Relu(p{i})"""
        constants |= {f"depthwise{i}": weights(64, 1, 3, 3, seed=i), f"pointwise{i}": weights(64, 64, 1, 1, seed=i)}
    text += " mean = GlobalAveragePool(r4) flat = Flatten(mean) logits = Gemm<transB=1>(flat, head) y = Softmax(logits)"
    model = parse(f"g (float[1,1,49,10] x) => (float[1,12] y) {{ {text} }}", **constants)
    flags = ["--precision=int8", "--calibrate", tmp_path / "samples.npy"]
    measured, expected = on_the_m4(model, (1, 49, 10), tmp_path, *flags)
    assert decibels(measured.output, expected) > 28
    assert measured.code_bytes <= 48_000
    assert measured.ram_bytes <= 26_000
    assert measured.instructions <= 10_000_000


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_odd_convolutions_on_a_cortex_m4(precision, tmp_path):
    text = """g (float[1,3,45,38] x) => (y) {
        a = Conv<pads=[2,1,2,3]>(x, stem, bias) b = HardSwish(a)
        c = Conv<group=70, strides=[2,1], dilations=[1,2], pads=[1,2,1,2]>(b, depthwise, bias) d = Relu(c)
        e = Conv<group=70, pads=[1,1,1,1]>(d, depthwise) f = Add(e, d)
        h = AveragePool<kernel_shape=[3,2], pads=[1,0,1,1]>(f)
        i = Conv<group=2, strides=[3,3]>(h, deep) j = MaxPool<kernel_shape=[2,2]>(i) y = Conv(j, last) }"""
    shapes = {"stem": (70, 3, 5, 5), "depthwise": (70, 1, 3, 3), "deep": (10, 35, 7, 7), "last": (7, 10, 1, 1)}
    model = parse(text, bias=noise(70), **{name: weights(*shape) for name, shape in shapes.items()})
    flags = ["--precision=int8", "--calibrate", tmp_path / "samples.npy"] * (precision == "int8")
    measured, expected = on_the_m4(model, (3, 45, 38), tmp_path, *flags)
    if precision == "f32":
        assert error_over_range(measured.output, expected) < 1e-5
    else:
        assert decibels(measured.output, expected) > 28


def test_every_kernel_compiles_for_a_cortex_m():
    table = ROOT / "backends/cpu/interpreter/per_isa/kernel_table.cpp"
    sources = [table, *sorted((ROOT / "backends/cpu/kernels").glob("*.cpp"))]
    shell("arm-none-eabi-g++", "-std=c++20", "-fsyntax-only", *cortex_m.FLAGS, "-I", ROOT, *sources)
