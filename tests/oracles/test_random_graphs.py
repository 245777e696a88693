"""Short runs of scripts/fuzz/graphs.py, sizes.py and nodes.py."""

import pytest

from tests.support import fuzz_nodes, random_sizes
from tests.support.fuzz_graphs import try_seed


@pytest.mark.parametrize("first", range(0, 300, 20))
def test_tape(first):
    assert [try_seed("tape", seed) for seed in range(first, first + 20)] == [""] * 20


@pytest.mark.parametrize(
    ("target", "count"), [("reference", 40), ("json", 40), ("tosa-fp", 40), ("tosa-bi", 30), ("native", 3)]
)
def test_other_target(target, count):
    reports = [try_seed(target, seed) for seed in range(count)]
    assert not any(reports)
    assert reports.count("") > count / 2


@pytest.mark.parametrize(("target", "seeds"), [("tape", range(100)), ("tape", range(100, 200)), ("native", range(4))])
def test_sizes_that_grow_and_shrink_on_one_instance(target, seeds):
    outcomes = [random_sizes.try_seed(target, seed) for seed in seeds]
    assert not [fault for _, fault in outcomes if fault]
    assert sum(agreed for agreed, _ in outcomes) > 5 * len(seeds)


@pytest.mark.parametrize("first", [0, 100])
def test_changed_node_tests(first):
    outcomes = [fuzz_nodes.try_seed("tape", seed) for seed in range(first, first + 100)]
    assert not [said for verdict, said in outcomes if verdict in ("wrong", "crashed")]
    assert [verdict for verdict, _ in outcomes].count("right") > 40
