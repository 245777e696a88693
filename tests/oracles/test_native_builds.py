"""The compiler's command, and the cache of objects."""

import shlex

import numpy as np
import pytest

from tests.support.graphs import noise, one_node, save
from tests.support.ingot_cli import ingot, run

FEEDS = {"x": noise(5)}


def test_a_compiler_with_quoted_arguments_and_a_damaged_cache(tmp_path):
    wrapper, log, cache = tmp_path / "my tools/wrapper", tmp_path / "log", tmp_path / "cache"
    wrapper.parent.mkdir()
    # Without optimization, which is quicker.
    wrapper.write_text(f'#!/bin/sh\nprintf \'%s\\n\' "$@" >> {shlex.quote(str(log))}\nexec c++ "$@" -O0\n')
    wrapper.chmod(0o755)
    env = {"CXX": f"""'{wrapper}' -DA="a b" -DB=c\\ d""", "INGOT_CACHE_DIR": str(cache)}
    model = save(one_node("Relu", FEEDS), tmp_path)

    def build():
        log.write_text("")
        ingot("compile", model, "--target", "native", "-o", tmp_path / "m", env=env)
        return (tmp_path / "m").read_bytes(), log.read_text().splitlines().count("-c")

    first, cold = build()
    assert {"-DA=a b", "-DB=c d"} <= set(log.read_text().splitlines())
    np.testing.assert_array_equal(run(tmp_path / "m", FEEDS, tmp_path)[0], np.maximum(FEEDS["x"], 0))
    warm = build()[1]
    assert warm < cold

    for index, file in enumerate(sorted(file for file in cache.rglob("*") if file.is_file())):
        data = file.read_bytes()
        file.write_bytes(data[: len(data) // 2] if index % 2 else data[:300] + bytes([data[300] ^ 1]) + data[301:])
    assert build() == (first, cold)
    assert build() == (first, warm)


@pytest.mark.parametrize(("compiler", "message"), [('c++ -DA="b', "quote is not closed"), ("$(touch made)", "not run")])
def test_a_command_that_cannot_be_read(compiler, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = save(one_node("Relu", FEEDS), tmp_path)
    result = ingot("compile", model, "--target", "native", env={"CXX": compiler}, check=False)
    assert (result.returncode, message in result.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == [model]
