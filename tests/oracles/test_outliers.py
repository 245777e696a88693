"""A NaN, an infinity or a huge no-data value reaches only the outputs that read it."""

import json

import numpy as np
import pytest

from tests.support.graphs import noise, one_node, onnx_runtime, save
from tests.support.ingot_cli import compile_model, ingot, run

OUTLIERS = [np.nan, np.inf, -9999, 1e7, -3.4e38]


def convolved(x, weights, pad):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(all="ignore"):
        return np.einsum("nchwij,ocij->nohw", windows, weights.astype(np.float64)), np.abs(windows).max((1, 4, 5))


@pytest.mark.parametrize("target", ["tape", "native"])
@pytest.mark.parametrize(("side", "depth", "columns", "pad"), [(8, 16, 16, 1), (27, 19, 70, 1), (30, 32, 24, 0)])
def test_winograd_keeps_an_outlier_in_its_window(side, depth, columns, pad, target, tmp_path):
    weights = noise(columns, depth, 3, 3) / 12
    clean = noise(1, depth, side, side)
    model = save(one_node("Conv", {"x": clean}, {"w": weights}, pads=[pad] * 4), tmp_path)
    artifact = compile_model(model, target, tmp_path / "artifact")
    assert "winograd" in json.loads(ingot("inspect", artifact, "--json").stdout)["stats"]["kernels"]
    for outlier, background in [*((value, 1) for value in OUTLIERS), (1e7, 0), (10, 1e-4)]:
        x = clean * np.float32(background)
        x[0, 3, 0, 0] = x[0, -1, 4, 5] = x[0, 0, -1, -2] = outlier
        expected, peaks = convolved(x, weights, pad)
        for isa in ["", "generic"] if target == "tape" else [""]:
            [found] = run(artifact, {"x": x}, tmp_path, env={"INGOT_ISA": isa})
            finite = np.isfinite(expected)
            np.testing.assert_array_equal(found[~finite], expected[~finite])
            # Each output is as exact as the values in its own window allow.
            bounds = np.broadcast_to(1e-4 * peaks[:, None], found.shape)[finite]
            assert (np.abs(found[finite] - expected[finite]) <= bounds).all(), (outlier, background)


def assert_same_reach(model, feeds, folder):
    [found], [expected] = run(save(model, folder), feeds, folder), onnx_runtime(model, feeds)
    assert 0 < np.isnan(expected).mean() < 1
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kernel", "strides", "dilations", "group"),
    [
        ([3, 3], [2, 2], [1, 1], 1),
        ([3, 2], [1, 3], [2, 1], 2),
        ([5], [4], [6], 1),
        ([3, 1, 4], [2, 2, 3], [1, 1, 2], 1),
    ],
)
def test_transposed_convolution(kernel, strides, dilations, group, tmp_path):
    x = noise(1, 4, *[5] * len(kernel))
    x[(0, 1, *[2] * len(kernel))] = np.nan
    flags = {"strides": strides, "dilations": dilations, "group": group}
    assert_same_reach(one_node("ConvTranspose", {"x": x}, {"w": noise(4, 3, *kernel)}, **flags), {"x": x}, tmp_path)


@pytest.mark.parametrize("mode", ["linear", "nearest"])
def test_samples_outside_an_image_do_not_read_its_edge(mode, tmp_path):
    feeds = {"x": noise(1, 2, 5, 5), "grid": noise(1, 12, 12, 2) * 1.5}
    feeds["x"][..., 0, :] = np.nan
    assert_same_reach(one_node("GridSample", feeds, opset=20, mode=mode), feeds, tmp_path)
