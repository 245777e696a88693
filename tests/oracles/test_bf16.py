"""`--precision bf16`, against ONNX Runtime's f32."""

import json

import ml_dtypes
import numpy as np
import pytest

from tests.support.graphs import assert_matches, noise, onnx_runtime, parse, save
from tests.support.ingot_cli import compile_model, ingot, run

ISAS = ("", "avx2", "generic")
BF16_TOLERANCE = 0.005


def kernels_of(artifact):
    return json.loads(ingot("inspect", artifact, "--json").stdout)["stats"]["kernels"]


def rounded(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


@pytest.mark.parametrize("target", ["tape", "native"])
def test_rounding_keeps_subnormals_and_ties(target, tmp_path):
    bits = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16) + np.array([0, 0x7FFF, 0x8000, 0x8001], np.uint32)
    x = bits.view(np.float32).ravel()
    model = parse(f"g (float[{x.size}] x) => (float[{x.size}] y) {{ narrow = Cast<to=16>(x) y = Cast<to=1>(narrow) }}")
    [found] = run(compile_model(save(model, tmp_path), target, tmp_path / "artifact"), {"x": x}, tmp_path)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found, rounded(x))


@pytest.mark.parametrize("target", ["tape", "native"])
@pytest.mark.parametrize(("side", "depth", "columns", "pad"), [(9, 64, 64, 1), (14, 70, 100, 0)])
def test_winograd(side, depth, columns, pad, target, tmp_path):
    clean = noise(1, depth, side, side)
    shape = f"float[1,{depth},{side},{side}]"
    text = f"g ({shape} x) => (float[n,c,h,w] y) {{ sums = Conv<pads={[pad] * 4}>(x, filters) y = Neg(sums) }}"
    model = parse(text, filters=noise(columns, depth, 3, 3) / 24)
    isas = ISAS if target == "tape" else ("",)
    flags = {"target": target, "tolerance": BF16_TOLERANCE, "isas": isas}
    artifact = assert_matches(model, {"x": clean}, tmp_path, "--precision=bf16", **flags)
    assert "winograd" in kernels_of(artifact)

    [usual] = onnx_runtime(model, {"x": clean})
    for outlier in (1000, np.inf):
        x = clean.copy()
        x[0, 3, 4, 5] = outlier
        [found], [expected] = run(artifact, {"x": x}, tmp_path), onnx_runtime(model, {"x": x})
        untouched = (expected == usual).all(1, keepdims=True).repeat(columns, 1)
        assert (~untouched).sum() == 9 * columns
        np.testing.assert_allclose(found[untouched], expected[untouched], atol=BF16_TOLERANCE * np.ptp(usual))
