"""A command that is interrupted, cannot write, or is told to overwrite its input, loses nothing."""

import contextlib
import os
import resource
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.support.graphs import one_node, save
from tests.support.ingot_cli import INGOT, ROOT, compile_model, ingot
from tests.support.limited import limited

FASHION = ROOT / "golden/fashion/model.onnx"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("target", ["tape", "tosa-fp", "json"])
def test_no_room_to_write(target, tmp_path):
    small = save(one_node("Relu", {"x": np.zeros(3, np.float32)}), tmp_path)
    compile_model(small, target, tmp_path / "out")
    before = contents(tmp_path)
    result = limited(
        "compile", FASHION, "--target", target, "-o", tmp_path / "out", limit=resource.RLIMIT_FSIZE, to=50_000
    )
    assert (result.returncode, "cannot write" in result.stderr) == (2, True)
    assert contents(tmp_path) == before


def test_a_folder_that_takes_no_files():
    result = ingot("compile", FASHION, "--target", "tosa-fp", "-o", "/proc/out.tosa", check=False)
    assert (result.returncode, "/proc/out.tosa: cannot write" in result.stderr) == (2, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_mid_compile(number, tmp_path):
    folder, scratch = tmp_path / "out", tmp_path / "tmp"
    scratch.mkdir()
    command = [INGOT, "compile", FASHION, "--target", "native", "--emit", "static", "-o", folder / "libm.a"]
    subprocess.run(command, check=True)
    before = contents(folder)
    process = subprocess.Popen(
        [*command, "--softmax"],
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(scratch.glob("ingot-*/model_*.log")):
        assert process.poll() is None
        time.sleep(0.002)
    os.killpg(process.pid, number)
    assert process.wait() in (-number, 2)
    after = contents(folder)
    assert {name: after[name] for name in before} == before
    if number != signal.SIGKILL:
        assert after.keys() == before.keys()
        assert not list(scratch.glob("ingot-*"))
    subprocess.run(command, check=True)
    assert (folder / "libm.a").read_bytes() == before["libm.a"]


def process_of(program):
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if program.samefile(folder / "exe"):
                return int(folder.name)
    return None


@pytest.fixture
def endless_profile(tmp_path):
    """`ingot profile`, and the id of the executable that it runs."""
    program = compile_model(FASHION, "native", tmp_path / "m")
    process = subprocess.Popen(
        [INGOT, "profile", program, "--warm-up", "1000000"], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while (child := process_of(program)) is None:
        assert process.poll() is None
        time.sleep(0.002)
    yield process, child
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def test_an_executable_that_is_killed_is_no_bug(endless_profile):
    process, child = endless_profile
    os.kill(child, signal.SIGKILL)
    assert "stopped from outside" in process.communicate()[1]
    assert process.returncode == 2


def test_an_executable_does_not_outlive_the_command(endless_profile):
    process, child = endless_profile
    handle = os.pidfd_open(child)
    process.terminate()
    assert process.wait() == -signal.SIGTERM
    assert select.select([handle], [], [], 20)[0]
    os.close(handle)


def test_an_output_may_not_be_a_file_of_weights(tmp_path):
    onnx.save(onnx.load(FASHION), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    before = contents(tmp_path)
    result = ingot("compile", tmp_path / "m.onnx", "--target", "tape", "-o", tmp_path / "m.data", check=False)
    assert result.returncode == 2
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    [
        "compile m.json --target json -o m.json.safetensors",
        "compile m.json --target tape -o m.tape --report ./m.json",
        "compile m.json --target tape -o m.tape --depfile m.tape",
        "compile m.json --target tosa-fp -o config --config config.json",
        "compile m.json --target native --emit static -o m.h",
        "inspect m.json --html link",
        "profile m.json --trace m.json",
    ],
)
def test_an_output_may_not_be_another_file_of_the_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compile_model(FASHION, "json", tmp_path / "m.json")
    shutil.copy(ROOT / "tests/stored/v1-config.json", "config.json")
    os.link("m.json", "link")
    before = contents(tmp_path)
    assert ingot(*command.split(), check=False).returncode == 2
    assert contents(tmp_path) == before


def test_no_room_for_standard_output():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([INGOT, "inspect", FASHION, "--json"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, "No space left" in result.stderr) == (2, True)
