"""What a user sees when a model cannot be compiled, when a common mistake is made, and while work is long."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest

from tests.support.graphs import noise, one_node, parse, save
from tests.support.ingot_cli import INGOT, ingot

RELU = one_node("Relu", {"x": noise(2)})


@pytest.mark.parametrize("flags", [[], ["--target=tape"], ["--target=tosa-fp"]])
def test_inspect_lists_every_unsupported_node(flags, tmp_path):
    body = "a = Relu(x) b = local.Magic(a) c = Tanh(b) y = local.More(c)"
    model = save(parse(f"g (float[2] x) => (float[2] y) {{ {body} }}"), tmp_path)
    result = ingot("inspect", model, *flags, "--json", check=False)
    report = json.loads(result.stdout)
    assert (result.returncode, report["cut"]) == (3, ["a"])
    assert [each["node"] for each in report["obstacles"]] == ["b", "y"]
    ingot("compile", model, "--target=tape", "--outputs=a", "-o", tmp_path / "m.tape")


def test_a_float64_input(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(2))
    result = ingot("run", save(RELU, tmp_path), "--input", tmp_path / "x.npy", check=False)
    assert (result.returncode, "f64" in result.stderr, "astype" in result.stderr) == (2, True, True)


@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_as_the_output(exists, tmp_path):
    if exists:
        (tmp_path / "out").mkdir()
    result = ingot("compile", save(RELU, tmp_path), "--target=tape", "-o", f"{tmp_path}/out/", check=False)
    assert (result.returncode, "folder" in result.stderr, "out/model.tape" in result.stderr) == (2, True, True)


def test_progress_shows_only_on_a_terminal(tmp_path):
    slow = tmp_path / "c++"
    slow.write_text(f'#!/bin/sh\nmkdir {tmp_path}/once 2>/dev/null && sleep 2\nexec c++ "$@"')
    slow.chmod(0o755)
    flags = ["compile", save(RELU, tmp_path), "--target=native", "--cxx", slow, "-o", tmp_path / "program"]
    screen, terminal = pty.openpty()
    subprocess.run([INGOT, *flags], stderr=terminal, check=True)
    assert b"\r[1 s] " in os.read(screen, 1 << 16)
    (tmp_path / "once").rmdir()
    assert " s] " not in ingot(*flags).stderr
