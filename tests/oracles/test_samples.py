"""Where the samples of a lossy compile come from, and what is refused about them and about later inputs."""

import json

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from PIL import Image

from tests.support.graphs import noise, onnx_runtime, parse
from tests.support.ingot_cli import compile_model, ingot, run, write_data_set
from tests.support.tosa_models import CASES, CNN, Case, decibels, first, save
from tests.support.tosa_reference import Reference

QUANTIZING = pytest.mark.parametrize("target", [["tosa-bi"], ["tape", "--precision", "int8"]], ids=["tosa", "cpu"])
DENSE = Case("float[1,32] x", "y = MatMul(x, w<32,8>)")


def attempt(model, target, *flags):
    return ingot("compile", model, "--target", *target, "-o", model.with_name("artifact"), *flags, check=False)


def contract_of(model):
    return json.loads(ingot("inspect", model.with_name("artifact"), "--json").stdout)


@QUANTIZING
def test_without_samples_the_refusal_says_what_to_type(target, tmp_path):
    model, _ = save(DENSE, tmp_path)
    result = attempt(model, target)
    assert result.returncode == 2
    assert all(
        advice in result.stderr for advice in ("--calibrate samples.npy", "calibration/", "--calibrate synthetic")
    )
    assert not list(tmp_path.glob("artifact*"))


@QUANTIZING
@pytest.mark.parametrize("by_config", [False, True])
def test_synthetic_samples_give_no_figure(target, by_config, tmp_path):
    model, _ = save(DENSE, tmp_path)
    (tmp_path / "config.json").write_text('{"calibrate": "Synthetic"}')
    flags = ["--config", tmp_path / "config.json"] if by_config else ["--calibrate", "synthetic"]
    assert attempt(model, target, *flags, "--accuracy", "--depfile", tmp_path / "rule").returncode == 0
    contract = contract_of(model)
    assert contract["route"]["selection"]["calibration"]["source"] == "synthetic"
    assert "snr_db" not in json.dumps(contract)
    assert "ynthetic" not in (tmp_path / "rule").read_text().replace(str(tmp_path), "")


def test_sizes_and_times_need_no_samples(tmp_path):
    model, _ = save(DENSE, tmp_path)
    assert "synthetic-calibration" in ingot("inspect", model, "--target", "tosa-bi").stdout
    assert "gemm" in ingot("profile", model, "--precision", "int8", "--repeat", 1).stdout


@QUANTIZING
@pytest.mark.parametrize("place", ["calibration", "test_data_set_0"])
def test_samples_beside_the_model_are_used_and_named(target, place, tmp_path):
    model, samples = save(DENSE, tmp_path)
    x = DENSE.samples(5)["x"] * 300
    samples.unlink()
    if place == "calibration":
        (tmp_path / place).mkdir()
        np.save(tmp_path / "calibration/all.npy", x)
    for number in range(5):
        write_data_set([x[number] if place != "calibration" else x[number] / 300], [noise(1, 8)], tmp_path, number)
    result = attempt(model, target, "--depfile", tmp_path / "rule")
    assert f"calibrated on 5 samples from {tmp_path / place}" in result.stderr
    assert f"input x: calibrated for {x.min():.5g}..{x.max():.5g}" in result.stderr
    assert str(tmp_path / place) in (tmp_path / "rule").read_text()
    assert contract_of(model)["inputs"][0]["calibrated_range"] == [x.min(), x.max()]
    feeds = {"x": x[0][:, ::-1].copy()}
    assert decibels(run(tmp_path / "artifact", feeds, tmp_path)[0], onnx_runtime(DENSE.model(), feeds)[0]) > 30


def test_a_data_set_goes_by_the_names_that_it_carries(tmp_path):
    model, _ = save(Case("float[1,8] a, float[1,8] b", "y = Mul(a, b)"), tmp_path)
    (tmp_path / "test_data_set_0").mkdir()
    for index, (name, size) in enumerate([("b", 100), ("a", 1)]):
        tensor = onnx.numpy_helper.from_array(np.linspace(0, size, 8, dtype=np.float32)[None], name)
        onnx.save_tensor(tensor, tmp_path / f"test_data_set_0/input_{index}.pb")
    assert attempt(model, ["tosa-bi"]).returncode == 0
    assert [port["calibrated_range"] for port in contract_of(model)["inputs"]] == [[0, 1], [0, 100]]


def test_samples_of_another_model_matter_only_where_some_are_needed(tmp_path):
    model, _ = save(DENSE, tmp_path)
    write_data_set([noise(3, 3)], [], tmp_path)
    result = attempt(model, ["tosa-bi"])
    assert (result.returncode, "expected samples of f32[1, 32]" in result.stderr) == (2, True)
    assert attempt(model, ["tosa-fp", "--precision", "f16"]).returncode == 0


@QUANTIZING
@pytest.mark.parametrize("value", [0, 0.5])
def test_constant_samples_are_refused(target, value, tmp_path):
    model, samples = save(DENSE, tmp_path)
    np.savez(samples, x=np.full((9, 32), value, np.float32))
    result = attempt(model, target, "--calibrate", samples)
    assert (result.returncode, "constant" in result.stderr) == (2, True)


@pytest.mark.parametrize("name", ["b.tiff", "b.heic", "b.jpg", "no-extension", "linked/b.tiff"])
def test_a_folder_with_an_image_that_is_not_read_is_refused(name, tmp_path):
    model, _ = save(CNN, tmp_path)
    for folder in ("photos", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "photos/linked").symlink_to(tmp_path / "elsewhere")
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8))
    image.save(tmp_path / "photos/a.png")
    image.save(tmp_path / "photos" / name, "TIFF")
    result = attempt(model, ["tosa-bi"], "--calibrate", tmp_path / "photos")
    assert (result.returncode, name in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "target",
    [["tosa-bi"], ["tape", "--precision", "int8"], ["native", "--precision", "int8"]],
    ids=lambda each: each[0],
)
def test_run_refuses_inputs_unlike_the_samples(target, tmp_path):
    model, samples = save(DENSE, tmp_path)
    pixels = np.random.default_rng(0).uniform(0, 255, (40, 1, 32)).astype(np.float32)
    np.savez(samples, x=pixels)
    assert attempt(model, target, "--calibrate", samples).returncode == 0
    artifact = tmp_path / "artifact"
    for fine in (pixels[0], pixels[0] * 1.2, np.zeros_like(pixels[0])):
        run(artifact, {"x": fine}, tmp_path)
    with_nan = np.where(np.arange(32) == 20, np.nan, pixels[0]).astype(np.float32)
    for wrong, cause in [(pixels[0] * 255, "far outside"), (with_nan, "NaN"), (pixels[0] / 255, "spans only")]:
        with pytest.raises(RuntimeError, match=f"(?s)exited with 2.*input x.*{cause}.*calibrated for"):
            run(artifact, {"x": wrong}, tmp_path)


def test_16_bits_take_a_quiet_input(tmp_path):
    model, samples = save(DENSE, tmp_path)
    flags = ["--calibrate", samples, "--extension", "int16", "--no-bias-correction"]  # which is for typical inputs
    file = compile_model(model, "tosa-bi", tmp_path / "m.tosa", *flags)
    feeds = {"x": first(DENSE)["x"] / 255}
    assert decibels(run(file, feeds, tmp_path)[0], onnx_runtime(DENSE.model(), feeds)[0]) > 25


def test_counts_have_a_range_and_indices_have_none(tmp_path):
    body = "e = Gather(w<999,4>, ids); f = Cast<to=1>(count); y = Mul(e, f)"
    model, samples = save(Case("int64[1] ids, int32[1,4] count", body, highest=9), tmp_path)
    file = compile_model(model, "tosa-bi", tmp_path / "m.tosa", "--calibrate", samples)
    run(file, {"ids": np.array([998]), "count": np.ones((1, 4), np.int32)}, tmp_path)
    with pytest.raises(RuntimeError, match=r"input count.*far outside 0\.\.8"):
        run(file, {"ids": np.array([1]), "count": np.full((1, 4), 900, np.int32)}, tmp_path)


def test_profile_makes_up_inputs_within_the_range(tmp_path):
    model, samples = save(DENSE, tmp_path)
    np.savez(samples, x=DENSE.samples(9)["x"] / 1000)
    for target in (["tosa-bi"], ["tape", "--precision", "int8"]):
        attempt(model, target, "--calibrate", samples)
        assert "gemm" in ingot("profile", tmp_path / "artifact", "--repeat", 1).stdout


@pytest.mark.parametrize("name", ["residual", "squeeze-excite", "table-between-convs"])
@pytest.mark.parametrize(("activations", "symmetric"), [("QUInt16", False), ("QInt16", True)])
def test_16_bit_scales_are_the_models_own(name, activations, symmetric, tmp_path):
    model, _ = save(CASES[name], tmp_path)
    feeds = iter({"x": x * 100} for x in CASES[name].samples(32)["x"])
    quantization.quantize_static(
        model, model, type("Reader", (), {"get_next": lambda _: next(feeds, None)})(), per_channel=True,
        activation_type=quantization.QuantType[activations], extra_options={"ActivationSymmetric": symmetric},
    )  # fmt: skip
    feeds = {"x": first(CASES[name])["x"] * 100}
    [expected] = onnx_runtime(onnx.load(model), feeds)
    for flags, least in [([], 20), (["--extension", "int16"], 55)]:
        result = attempt(model, ["tosa-bi"], "--strict", *flags)
        assert (result.returncode, "the model's own" in result.stderr) == (0, True), result.stderr
        assert decibels(Reference(tmp_path / "artifact").run(feeds)[0], expected) > least


def quantizers(body):
    scales = {"fine": np.float32(0.01), "coarse": np.float32(0.1), "zero": np.int8(0), "shape": [8, 8]}
    rounded = "q = QuantizeLinear(x, fine, zero) y = DequantizeLinear(q, fine, zero)"
    return parse(f"g (float[1,64] x) => (y, z) {{ {rounded} {body} }}", **scales)


@pytest.mark.parametrize("has_samples", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "r = QuantizeLinear(x, coarse, zero) z = DequantizeLinear(r, coarse, zero)",
        "m = Reshape(x, shape) r = QuantizeLinear(m, coarse, zero) z = DequantizeLinear(r, coarse, zero)",
        "z = Add(x, y)",
        "z = Identity(x)",
    ],
)
def test_an_input_is_not_clipped_for_one_of_its_readers(body, has_samples, tmp_path):
    model = tmp_path / "model.onnx"
    onnx.save(quantizers(body), model)
    np.save(tmp_path / "samples.npy", noise(20, 64) * 4)
    assert attempt(model, ["tosa-bi"], *["--calibrate", tmp_path / "samples.npy"] * has_samples).returncode == 0
    feeds = {"x": noise(1, 64) * 3}
    expected = onnx_runtime(quantizers(body), feeds)
    for found, wanted in zip(Reference(tmp_path / "artifact").run(feeds), expected, strict=True):
        assert decibels(found, wanted) > 45


def test_an_input_that_is_also_read_as_a_float_has_a_limit(tmp_path):
    onnx.save(quantizers("z = Add(x, y)"), tmp_path / "model.onnx")
    file = compile_model(tmp_path / "model.onnx", "tosa-bi", tmp_path / "m.tosa")
    with pytest.raises(RuntimeError, match=r"input x.*do not fit -327\.6"):
        run(file, {"x": noise(1, 64) * 1000}, tmp_path)


def test_a_quantized_model_needs_no_samples_for_its_mask(tmp_path):
    body = """q = QuantizeLinear(x, scale, zero) d = DequantizeLinear(q, scale, zero) f = Cast<to=1>(mask)
        hidden = Sub(one, f) penalty = Mul(hidden, far) s = Add(d, penalty) y = Softmax(s)"""
    constants = {"scale": np.float32(0.05), "zero": np.int8(0), "one": np.float32(1), "far": np.float32(-3e38)}
    model = parse(f"g (float[1,16] x, int64[1,16] mask) => (y) {{ {body} }}", **constants)
    onnx.save(model, tmp_path / "model.onnx")
    file = compile_model(tmp_path / "model.onnx", "tosa-bi", tmp_path / "m.tosa", "--strict")
    feeds = {"x": noise(1, 16), "mask": (np.arange(16)[None] < 11).astype(np.int64)}
    assert decibels(Reference(file).run(feeds)[0], onnx_runtime(model, feeds)[0]) > 35
    with pytest.raises(RuntimeError, match=r"input mask.*do not fit -255"):
        run(file, feeds | {"mask": feeds["mask"] * 1000}, tmp_path)


def test_deep_scores_are_not_cut_as_a_mask_is(tmp_path):
    case = Case("float[1,6] x, float[1,6] b", "t = Tanh(x); a = Add(t, b); y = Softmax(a)")
    model, samples = save(case, tmp_path)
    arrays = case.samples(20)
    arrays["b"] -= 300
    np.savez(samples, **arrays)
    feeds = {name: array[0] for name, array in arrays.items()}
    file = compile_model(model, "tosa-bi", tmp_path / "m.tosa", "--calibrate", samples)
    assert decibels(Reference(file).run(feeds)[0], onnx_runtime(case.model(), feeds)[0]) > 30
