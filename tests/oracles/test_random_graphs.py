"""A short run of scripts/fuzz_graphs.py."""

import pytest

from fuzz_graphs import try_seed


@pytest.mark.parametrize("first", range(0, 300, 20))
def test_tape(first):
    assert [try_seed("tape", seed) for seed in range(first, first + 20)] == [""] * 20


@pytest.mark.parametrize(("target", "count"), [("reference", 40), ("tosa-fp", 40), ("native", 3)])
def test_other_target(target, count):
    reports = [try_seed(target, seed) for seed in range(count)]
    assert not any(reports)
    assert reports.count("") > count / 2
