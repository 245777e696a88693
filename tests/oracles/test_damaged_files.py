"""Cut-off and corrupted files of every format end within 20 s and 4 GB, and never by a signal or as a bug."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from PIL import Image

from fuzz_seeds import FORMATS, write_seeds
from graphs import noise
from ingot_cli import INGOT, ROOT, compile_model, ingot
from limited import limited

FASHION = ROOT / "golden/fashion"
# Of each format. `make fuzz` asks for more.
COPIES = int(os.environ.get("INGOT_DAMAGED_COPIES", "60"))
COMPILE = "--target tape -o out"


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
    "photo.png": "run photo.tape --input photo.png",
    "photo.jpg": "run photo.tape --input photo.jpg",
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
        compile_model(model, target, folder / name)
    compile_model(model, "tape", folder / "photo.tape", "--image", "gray")
    for suffix in ("png", "jpg"):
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
        file.write_bytes(damaged(seeds[copy % len(seeds)].read_bytes(), random))
        result = limited(*command)
        # 1 is a check that fails.
        assert result.returncode in (0, 2, 3, *[1] * (command[0] in ("check", "profile"))), (copy, result.stderr)


@pytest.mark.parametrize(
    ("name", "place", "program", "command"),
    [
        ("m.tape", 1000, "ingot", "run"),
        ("m.tape", 1000, "ingot-tape", None),
        ("m.tape", -5000, "ingot", "inspect"),
        ("executable", 20_000, "ingot", "run"),
    ],
    ids=["plan", "plan-in-the-runtime", "weights", "executable"],
)
def test_a_checksum_shows_damage(name, place, program, command, files, tmp_path):
    file = shutil.copy(files / name, tmp_path / name)
    data = bytearray(file.read_bytes())
    data[place] ^= 1
    file.write_bytes(data)
    inputs = [f"--input={files}/x.npy"] * (command != "inspect")
    result = limited(*[command] * bool(command), file, *inputs, program=INGOT.with_name(program))
    assert (result.returncode, "damaged" in result.stderr) == (2, True)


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
