"""Cut-off and corrupted files of every format end within 20 s and 4 GB, and never by a signal or as a bug."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.support.fuzz_seeds import FORMATS, write_seeds
from tests.support.graphs import noise
from tests.support.ingot_cli import INGOT, IS_SANITIZED, ROOT, compile_model, ingot
from tests.support.limited import limited
from tests.support.tape_checksums import CHECKSUMS, places_of, resealed

FASHION = ROOT / "golden/fashion"
# Of each format. `make fuzz` asks for more.
COPIES = int(os.environ.get("INGOT_DAMAGED_COPIES", "60"))
COMPILE = "--target tape -o out"
IMAGES = ["png", "jpg", "webp", "gif", "bmp", "tga", "ppm"]


# A file to damage, and a command that reads it. The fuzzers' formats have a folder of files, which take turns.
READERS = {
    **dict.fromkeys(FORMATS, f"compile damaged {COMPILE}"),
    "tape": "inspect damaged --plan",
    "tensor": "run m.tape --input damaged",
    "tokenizer": "tokenize damaged --prompt abc",
    "m.tape": "run m.tape --input x.npy",
    "executable": "run executable --input x.npy",
    "w.npz": f"compile m.onnx --weights w.npz {COMPILE}",
    "samples.npz": "compile m.onnx --calibrate samples.npz --target tosa-bi -o out",
    "config.json": f"compile m.onnx --config config.json {COMPILE}",
    "labels.txt": f"compile m.onnx --top-k 3 --labels labels.txt {COMPILE}",
    "labels.json": f"compile m.onnx --top-k 3 --labels labels.json {COMPILE}",
    **{f"photo.{suffix}": f"run photo.tape --input photo.{suffix}" for suffix in IMAGES},
    "baseline.json": "profile m.tape --baseline baseline.json --repeat 1 --max-regression 1000000%",
    "m.data": f"compile external.onnx {COMPILE}",
    "external.onnx": f"compile external.onnx {COMPILE}",
    "m.json.safetensors": f"compile m.json {COMPILE}",
    "m.tosa.json": "run m.tosa --input x.npy",
    "case/case.json": "check case",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    write_seeds(folder, stride=60)
    model = shutil.copy(FASHION / "model.onnx", folder / "m.onnx")
    weights = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(model).graph.initializer}
    np.savez_compressed(folder / "w.npz", **dict(list(weights.items())[:2]))
    np.save(folder / "x.npy", noise(1, 1, 28, 28))
    np.savez(folder / "samples.npz", image=noise(2, 1, 28, 28))
    onnx.save(onnx.load(model), folder / "external.onnx", save_as_external_data=True, location="m.data")
    for target, name in {"tape": "m.tape", "native": "executable", "json": "m.json", "tosa-bi": "m.tosa"}.items():
        compile_model(model, target, folder / name, *["--calibrate", folder / "samples.npz"] * (target == "tosa-bi"))
    compile_model(model, "tape", folder / "photo.tape", "--image", "gray")
    for suffix in IMAGES:
        Image.radial_gradient("L").resize((40, 30)).convert("RGB").save(folder / f"photo.{suffix}")
    (folder / "labels.txt").write_text("\n".join("abcdefghij"))
    (folder / "labels.json").write_text(json.dumps(list("abcdefghij")))
    (folder / "baseline.json").write_text(ingot("profile", folder / "m.tape", "--json").stdout)
    shutil.copy(ROOT / "tests/stored/v1-config.json", folder / "config.json")
    shutil.copytree(ROOT / "tests/stored/v1-case", folder / "case")
    return folder


def damaged(data, random):
    if random.random() < 0.3:
        return data[: random.integers(len(data))]
    changed = bytearray(data)
    values = list(b'09-."[{e') if data[:1] in b"{[" else [0, 1, 0x7F, 0x80, 0xFF]
    for _ in range(random.integers(1, 4)):
        # Headers hold the most that can go wrong. A zip file's are at its end.
        place = int(len(data) * random.random() ** 4)
        changed[-1 - place if random.random() < 0.2 else place] = random.choice([*values, random.integers(256)])
    return changed


@pytest.mark.parametrize("name", READERS)
def test_damaged_files_end_cleanly(name, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "copy"))
    command, random = READERS[name].split(), np.random.default_rng(0)
    seeds = sorted((files / name).iterdir()) if (files / name).is_dir() else [files / name]
    file = tmp_path / "copy" / ("damaged" if "damaged" in command else name)
    if len(seeds) == 1:
        assert limited(*command).returncode == 0
    for copy in range(COPIES):
        whole = seeds[copy % len(seeds)].read_bytes()
        file.write_bytes(resealed(damaged(whole, random), whole) if name == "tape" else damaged(whole, random))
        result = limited(*command)
        # 1 is a check that fails.
        assert result.returncode in (0, 2, 3, *[1] * (command[0] in ("check", "profile"))), (copy, result.stderr)


@pytest.mark.parametrize(
    ("name", "place", "program", "command"),
    [
        ("m.tape", 1000, "ingot", "run"),
        ("m.tape", 1000, "ingot-tape", None),
        ("m.tape", -5000, "ingot", "inspect"),
        ("m.tape", -5000, "ingot", "run"),
        ("m.tape", -5000, "ingot", "profile"),
        ("m.tape", -5000, "ingot-tape", None),
        ("executable", 20_000, "ingot", "run"),
    ],
    ids=[
        "plan",
        "plan-in-the-runtime",
        "weights",
        "weights-in-a-run",
        "weights-in-a-profile",
        "weights-in-the-runtime",
        "executable",
    ],
)
def test_a_checksum_shows_damage(name, place, program, command, files, tmp_path):
    file = shutil.copy(files / name, tmp_path / name)
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)
    inputs = [f"--input={files}/x.npy"] * (command != "inspect")
    result = limited(*[command] * bool(command), file, *inputs, program=INGOT.with_name(program))
    assert (result.returncode, "damaged" in result.stderr) == (2, True)


def test_a_tape_without_checksums_is_damaged(files, tmp_path):
    tape = (files / "m.tape").read_bytes()
    entry = places_of(tape, CHECKSUMS)[0]
    (tmp_path / "m.tape").write_bytes(tape[:entry] + bytes(2) + tape[entry + 2 :])
    result = limited("run", tmp_path / "m.tape", f"--input={files}/x.npy")
    assert (result.returncode, "no checksums" in result.stderr) == (2, True)


def test_an_executable_checks_its_own_weights(files, tmp_path):
    file = tmp_path / "executable"
    subprocess.run(["strip", files / "executable", "-o", file], check=True)
    data = bytearray(file.read_bytes())
    data[data.index((files / "m.tape").read_bytes()[-5000:-4900])] ^= 1
    file.write_bytes(data)
    result = limited(f"--input={files}/x.npy", program=file)
    assert (result.returncode, "weights fail their checksum" in result.stderr) == (2, True)


@pytest.mark.parametrize("start", [[INGOT, "run"], [INGOT.with_name("ingot-tape")]], ids=["ingot", "ingot-tape"])
def test_files_that_are_cut_short_during_a_run_do_not_change_it(start, files, tmp_path):
    tape, x = (shutil.copy(files / name, tmp_path / name) for name in ("m.tape", "x.npy"))
    command = [*start, tape, f"--input={x}", "--threads=2"]
    expected = subprocess.run(command, capture_output=True, check=True).stdout
    idle_threads = 2 if start[0] == INGOT else 1
    process = subprocess.Popen([*command, f"--repeat={100 if IS_SANITIZED else 5000}"], stdout=subprocess.PIPE)
    # Its worker starts once all is loaded.
    while len(list(Path(f"/proc/{process.pid}/task").iterdir())) <= idle_threads:
        assert process.poll() is None
    for file in (tape, x):
        file.write_bytes(b"")
    assert (process.communicate()[0], process.returncode) == (expected, 0)


@pytest.mark.parametrize("size", [0, None], ids=["cut", "changed"])
def test_weights_that_change_during_a_compile_are_an_error(size, files, tmp_path):
    model, data = (shutil.copy(files / name, tmp_path / name) for name in ("external.onnx", "m.data"))
    # The compile stops in mid-way, until its dump is read.
    command = [INGOT, "compile", model, "--target", "tape", "-o", tmp_path / "out", "--dump-ir", "all"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=4096, bufsize=0)
    assert process.stdout.read(1)
    data.write_bytes(data.read_bytes()[::-1][:size])
    assert (b"while it was being read" in process.communicate()[1], process.returncode) == (True, 2)
    assert sorted(tmp_path.iterdir()) == [model, data]


def test_a_damaged_mark_does_not_hide_the_checksum(files, tmp_path):
    file = shutil.copy(files / "executable", tmp_path / "executable")
    data = bytearray(file.read_bytes())
    data[20_000] ^= 1
    data[-16] ^= 1
    file.write_bytes(data)
    result = limited("run", file, f"--input={files}/x.npy")
    assert (result.returncode, "fails its checksum" in result.stderr) == (2, True)


def test_a_stripped_executable_runs_and_its_crash_is_not_called_a_bug(files, tmp_path):
    file = tmp_path / "executable"
    subprocess.run(["strip", files / "executable", "-o", file], check=True)
    command = ("run", file, f"--input={files}/x.npy")
    assert limited(*command).returncode == 0
    data = bytearray(file.read_bytes())
    data[24:32] = bytes(8)  # the entry point
    file.write_bytes(data)
    result = limited(*command)
    assert (result.returncode, "may be damaged" in result.stderr) == (2, True)
