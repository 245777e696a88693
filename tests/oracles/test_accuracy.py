"""A lossy compile is held against float, and fails if it is poor."""

import json

import numpy as np
import pytest

from tests.support.graphs import noise, onnx_runtime
from tests.support.ingot_cli import compile_model, ingot, input_flags
from tests.support.tosa_models import CNN, Case, decibels, first, save
from tests.support.tosa_reference import Reference

DENSE = Case("float[1,32] x", "m = MatMul(x, w<32,32>); r = Relu(m); y = MatMul(r, w<32,8>)")


def attempt(model, samples, *flags, target="tosa-bi"):
    return ingot(
        "compile", model, "--target", target, "--calibrate", samples, "-o", model.with_name("out"), *flags, check=False
    )


def contract_for(model, samples, *flags):
    return Reference(compile_model(model, "tosa-bi", model.with_name("out"), "--calibrate", samples, *flags)).contract


@pytest.mark.parametrize(("target", "flags"), [("tosa-bi", []), ("tape", ["--precision", "int8"])])
def test_a_poor_result_fails_and_names_the_node(target, flags, tmp_path):
    model, samples = save(DENSE, tmp_path)
    flags = [*flags, "--override", "Relu_r=0..0.01", "--report", tmp_path / "report.json"]
    result = attempt(model, samples, *flags, target=target)
    assert result.returncode == 1
    assert f"lost at node {'Relu_r' if target == 'tosa-bi' else 'MatMul_y'}" in result.stderr
    assert not list(tmp_path.glob("out*"))
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["artifact"], report["outputs"][0]["snr_db"] < 3) == (None, True)
    assert attempt(model, samples, *flags, "--min-snr", 0, target=target).returncode == 0


def test_run_fails_and_inspect_warns(tmp_path):
    model, samples = save(DENSE, tmp_path)
    flags = ["--precision", "int8", "--calibrate", samples, "--override", "Relu_r=0..0.01"]
    result = ingot("run", model, *flags, *input_flags(first(DENSE), tmp_path), check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "poor-accuracy" in ingot("inspect", model, *flags).stdout


def test_the_figure_is_that_of_unseen_inputs_and_min_snr_moves_the_bar(tmp_path):
    model, samples = save(CNN, tmp_path)
    contract = contract_for(model, samples)
    assert contract["route"]["selection"]["calibration"]["samples"] == 48
    assert contract["route"]["selection"]["validation"] == {"samples": 16, "held_out": True}
    unseen = [{"x": x} for x in CNN.samples(32, seed=5)["x"]]
    reference = Reference(tmp_path / "out")
    measured = decibels(
        np.array([reference.run(x) for x in unseen]), np.array([onnx_runtime(CNN.model(), x) for x in unseen])
    )
    figure = contract["outputs"][0]["snr_db"]
    assert figure == pytest.approx(measured, abs=2)
    assert [attempt(model, samples, "--min-snr", figure + step).returncode for step in (-0.2, 0.2)] == [0, 1]


@pytest.mark.parametrize("count", [9, 200])
@pytest.mark.parametrize("batch", [1, 4])
def test_the_order_of_samples_changes_nothing(count, batch, tmp_path):
    model, samples = save(Case(f"float[{batch},32] x", DENSE.body), tmp_path)
    x = noise(count, 32) * np.geomspace(0.1, 10, count, dtype=np.float32)[:, None]
    results = []
    for order in (x, x[::-1], np.random.default_rng(0).permutation(x)):
        np.savez(samples, x=order)
        contract = contract_for(model, samples, "--min-snr", 0)
        results.append((contract["outputs"][0]["snr_db"], contract["inputs"][0]["physical"]["scale"]))
    assert len(set(results)) == 1


@pytest.mark.parametrize("count", [8, 100])
def test_one_loud_sample_does_not_hide_the_others(count, tmp_path):
    model, samples = save(DENSE, tmp_path)
    x = noise(count, 32)
    x[0] *= 1000
    np.savez(samples, x=x)
    result = attempt(model, samples)
    assert (result.returncode, "lost at input x" in result.stderr) == (1, True)


@pytest.mark.parametrize("last", ["y = ArgMax<axis=1>(s)", "y = Less(s, zero)", "b = Less(s, zero); y = Cast<to=1>(b)"])
def test_indices_and_masks_are_judged_by_agreement(last, tmp_path):
    body = f"m = MatMul(x, w<16,16>); r = Relu(m); s = MatMul(r, w<16,8>); {last}"
    model, samples = save(Case("float[8,16] x", body, {"zero": 0.0}), tmp_path)
    output = contract_for(model, samples)["outputs"][0]
    assert ("snr_db" in output, output["agreement"] > 0.95) == (False, True)
    result = attempt(model, samples, "--override", "Relu_r=0..0.01")
    assert (result.returncode, "% agreement, and needs" in result.stderr, "Relu_r" in result.stderr) == (1, True, True)


def test_a_background_does_not_hide_a_lost_mask(tmp_path):
    body = "m = MatMul(x, w<16,64>); r = Relu(m); n = MatMul(r, identity); y = Greater(n, high)"
    case = Case("float[4,16] x", body, {"high": 2.5, "identity": np.eye(64, dtype=np.float32)})
    model, samples = save(case, tmp_path)
    assert onnx_runtime(case.model(), first(case))[0].mean() < 0.05
    assert attempt(model, samples).returncode == 0
    assert attempt(model, samples, "--override", "Relu_r=0..2").returncode == 1


def test_logits_with_a_large_offset_must_keep_their_order(tmp_path):
    body = "m = MatMul(x, w<32,10>); s = Mul(m, three); a = Add(s, offset); r = Relu(a); y = MatMul(r, identity)"
    constants = {"three": 3.0, "offset": 9000.0, "identity": np.eye(10, dtype=np.float32)}
    model, samples = save(Case("float[1,32] x", body, constants), tmp_path)
    assert contract_for(model, samples, "--min-snr", 0)["outputs"][0]["snr_db"] > 40
    assert "% agreement, and needs" in attempt(model, samples).stderr


def test_probabilities_have_both_figures(tmp_path):
    model, samples = save(Case("float[1,32] x", "m = MatMul(x, w<32,10>); y = Softmax(m)"), tmp_path)
    output = contract_for(model, samples)["outputs"][0]
    assert (output["snr_db"] > 30, output["agreement"]) == (True, 1)


def test_bf16_is_compared_where_there_are_samples(tmp_path):
    model, samples = save(DENSE, tmp_path)
    assert attempt(model, samples, "--precision", "bf16", target="tape").returncode == 0
    result = attempt(model, samples, "--precision", "bf16", "--min-snr", 70, target="tape")
    assert (result.returncode, "lost at node MatMul_m" in result.stderr) == (1, True)


@pytest.mark.parametrize(("is_letter_lost", "status"), [(False, 0), (True, 1)])
def test_a_sequence_is_judged_by_what_it_reads(is_letter_lost, status, tmp_path):
    """Clipping the scores at 8 hands each frame that has two high ones to the other class."""
    body = "r = Relu(x); m = MatMul(r, identity); a = Add(m, nudge); y = Softmax(a)"
    constants = {"identity": np.eye(20, dtype=np.float32), "nudge": np.array([6] + [0] * 19, np.float32)}
    model, samples = save(Case("float[1,40,20] x", body, constants), tmp_path)
    x = np.zeros((8, 40, 20), np.float32)
    x[..., 0] = 4
    letters = np.random.default_rng(0).integers(1, 20, (8, 10))
    for line, text in zip(x, letters, strict=True):
        for place, letter in enumerate(text):
            line[4 * place : 4 * place + 2] = 8 * np.eye(20)[letter]
        # One letter loses one of its two frames to the blank, or both.
        line[: 2 if is_letter_lost else 1] = 18 * np.eye(20)[text[0]] + 7 * np.eye(20)[0]
    np.savez(samples, x=x)
    result = attempt(model, samples, "--override", "Relu_r=0..8", "--report", tmp_path / "report.json")
    output = json.loads((tmp_path / "report.json").read_text())["outputs"][0]
    assert (result.returncode, 9 < output["snr_db"] < 15, output["agreement"]) == (status, True, 0.9 if status else 1)
