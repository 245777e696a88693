"""Damaged files, stated limits, and compiles that are interrupted or cannot write."""

import os
import resource
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest

from check_scale import many_nodes
from fuzz_seeds import FORMATS, write_seeds
from graphs import one_node, parse, save
from ingot_cli import INGOT, ROOT, compile_model, ingot, run

FASHION = ROOT / "golden/fashion/model.onnx"
MEMORY_BYTES = 4 << 30
# How many damaged copies of each format. `make fuzz` goes much further.
COPIES = int(os.environ.get("INGOT_DAMAGED_COPIES", "60"))


def limited(*arguments, limit=resource.RLIMIT_AS, to=MEMORY_BYTES):
    # The sanitizers reserve terabytes.
    is_exempt = limit == resource.RLIMIT_AS and "sanitized" in INGOT.parts
    return subprocess.run(
        [INGOT, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=20,
        preexec_fn=lambda: is_exempt or resource.setrlimit(limit, (to, to)),
    )


def damaged(data, random):
    if random.random() < 0.3:
        return data[: random.integers(len(data))]
    changed = bytearray(data)
    for _ in range(random.integers(1, 4)):
        # Headers are at the start, and hold the most that can go wrong.
        changed[int(len(data) * random.random() ** 2)] = random.choice([0, 1, 0x7F, 0x80, 0xFF, random.integers(256)])
    return changed


def test_damaged_files_end_cleanly(tmp_path):
    write_seeds(tmp_path / "seeds", stride=60)
    file = tmp_path / "damaged"
    commands = {"tensor": ["run", FASHION, "--input", file], "tokenizer": ["tokenize", file, "--prompt", "abc 12"]}
    for kind in FORMATS:
        random = np.random.default_rng(0)
        seeds = sorted((tmp_path / "seeds" / kind).iterdir())
        for copy in range(COPIES):
            file.write_bytes(damaged(seeds[copy % len(seeds)].read_bytes(), random))
            compiles = ["compile", file, "--target", "tape", "-o", tmp_path / "out"]
            result = limited(*commands.get(kind, ["inspect", file, "--plan"] if kind == "tape" else compiles))
            assert result.returncode in (0, 2, 3), (kind, copy, result.stderr)


def nested_functions(depth, calls):
    body = "y = local.f{}(x)" if calls == 1 else "t = local.f{0}(x) y = local.f{0}(t)"
    bodies = [body.format(level + 1) for level in range(depth)] + ["y = Identity(x)"]
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    functions = "".join(f"{header} f{level} (x) => (y) {{ {each} }}\n" for level, each in enumerate(bodies))
    return parse("g (float[2] x) => (float[2] y) { y = local.f0(x) }\n" + functions)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (one_node("Relu", {"x": np.zeros([1] * 17, np.float32)}), "16"),
        (nested_functions(70, 1), "64 deep"),
        (nested_functions(40, 2), "1000000 nodes"),
        (one_node("ConstantOfShape", {}, {"shape": np.array([1 << 30, 1 << 30])}), "limit"),
        (
            one_node("MaxPool", {"x": np.zeros((1, 1, 2, 2), np.float32)}, kernel_shape=[1, 1], strides=[1, 1 << 40]),
            "limit",
        ),
    ],
    ids=["rank", "nesting", "nodes", "elements", "stride"],
)
def test_past_a_limit(model, cause, tmp_path):
    result = limited("compile", save(model, tmp_path), "--target", "tape", "-o", tmp_path / "out")
    assert result.returncode in (2, 3)
    assert cause in result.stderr


def test_folding_does_not_spell_out_a_large_constant(tmp_path):
    text = "g (float[1] x) => (float[1, 1] y) { a = Add(row, column) b = Mul(a, x) y = ReduceMax(b) }"
    model = parse(text, row=np.ones((1, 50_000), np.float32), column=np.ones((50_000, 1), np.float32))
    assert limited("compile", save(model, tmp_path), "--target", "tape", "-o", tmp_path / "out").returncode == 0
    assert (tmp_path / "out").stat().st_size < 1_000_000


def test_running_out_of_memory_is_an_error(tmp_path):
    if "sanitized" in INGOT.parts:
        pytest.skip("the sanitizers cannot run under a limit")
    result = limited("compile", many_nodes(tmp_path, 100_000), "--target", "tape", "-o", tmp_path / "out", to=200 << 20)
    assert (result.returncode, "not enough memory" in result.stderr) == (2, True)


def test_attention_with_an_empty_result(tmp_path):
    feeds = {name: np.ones((1, 2, 3, depth), np.float32) for name, depth in (("q", 4), ("k", 4), ("v", 0))}
    model = save(one_node("Attention", feeds, opset=23), tmp_path)
    assert run(model, feeds, tmp_path)[0].shape == (1, 2, 3, 0)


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


def test_an_output_may_not_be_a_file_of_weights(tmp_path):
    onnx.save(onnx.load(FASHION), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    before = contents(tmp_path)
    result = ingot("compile", tmp_path / "m.onnx", "--target", "tape", "-o", tmp_path / "m.data", check=False)
    assert result.returncode == 2
    assert contents(tmp_path) == before
