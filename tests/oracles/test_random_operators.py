"""Random operators, against the first run of ONNX Runtime."""

import numpy as np
import pytest

from tests.support.graphs import assert_matches, noise, one_node, parse, save
from tests.support.ingot_cli import ingot, run


@pytest.mark.parametrize("seed", [0.0, 7.0, 123456.7])
@pytest.mark.parametrize("dtype", [1, 11])
@pytest.mark.parametrize(
    ("op", "attributes"), [("RandomUniform", {"low": -2.0, "high": 5.0}), ("RandomNormal", {"mean": 1.0, "scale": 3.0})]
)
def test_seeded_numbers(op, attributes, dtype, seed, tmp_path):
    assert_matches(one_node(op, {}, shape=[7, 1001], seed=seed, dtype=dtype, **attributes), {}, tmp_path)


@pytest.mark.parametrize("target", ["tape", "native"])
def test_seeded_numbers_of_any_size(target, tmp_path):
    model = parse(
        """g (float[n,m] x) => (float[?,?] u, float[?,?] v, int32[?,?] drawn) {
            u = RandomUniformLike<seed=3.0>(x) v = RandomNormalLike<seed=4.0>(x)
            drawn = Multinomial<seed=5.0, sample_size=9>(x) }"""
    )
    assert_matches(model, [{"x": noise(*shape)} for shape in [(1, 1), (3, 5), (70, 90)]], tmp_path, target=target)


def test_noise_without_a_seed_is_normal(tmp_path):
    y = run(save(one_node("RandomNormal", {}, shape=[100_000], mean=2.0, scale=3.0), tmp_path), {}, tmp_path)[0]
    assert abs(y.mean() - 2) < 0.05
    assert abs(y.std() - 3) < 0.05
    assert abs((np.abs(y - 2) < 3).mean() - 0.6827) < 0.01


@pytest.mark.parametrize("op", ["RandomUniformLike", "Bernoulli", "Multinomial"])
def test_draws_without_a_seed_are_refused(op, tmp_path):
    result = ingot("inspect", save(one_node(op, {"x": noise(2, 3)}), tmp_path), check=False)
    assert result.returncode == 3
    assert "no seed" in result.stderr
