"""Configs and presets, and what the command line offers a build system or a shell."""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess

import jsonschema
import numpy as np
import onnx
import pytest

from tests.support.closeness import error_over_range
from tests.support.graphs import assert_close, noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import INGOT, ROOT, compile_model, ingot, run
from tests.support.tiny_gguf import RECIPES, write

DEMO = ROOT / "golden/fashion/model.onnx"
ENCODER = ROOT / "golden/encoder/model.onnx"
IMAGE = {"image": noise(1, 1, 28, 28)}
COMMANDS = ["compile", "run", "inspect", "profile", "check", "generate", "tokenize", "operators", "completion"]


def config(folder, settings):
    (folder / "config.json").write_text(settings if isinstance(settings, str) else json.dumps(settings), newline="")
    return ["--config", folder / "config.json"]


def contract(path, *flags):
    return json.loads(ingot("inspect", path, "--json", *flags).stdout)


@pytest.fixture
def batched(tmp_path):
    return save(
        parse("g (int64[batch,seq] ids) => (float[batch,seq,4] y) { y = Gather(w, ids) }", w=noise(9, 4)), tmp_path
    )


def test_a_config_gives_the_artifact_that_its_flags_give(batched, tmp_path):
    text = """\ufeff{ // for every command\r
      "target": "Tape", "dim": {"batch": 1, "seq": [1, 8]}, "fusion": "elementwise", "passes": {"cse": false},\r
      "npu": "ethos-u55", "compile": {"output": "out\\\\m.tape"}, "profile": {"threads": 1} }"""
    ingot("compile", batched, *config(tmp_path, text))
    flags = ["--dim", "batch=1", "--dim", "seq=1..8", "--fusion", "elementwise", "--passes", "cse=off"]
    assert compile_model(batched, "tape", tmp_path / "t", *flags).read_bytes() == (tmp_path / "out/m.tape").read_bytes()
    assert contract(tmp_path / "t", "--config", tmp_path / "config.json")["settings"]["passes"] == "cse=off"


def test_the_command_line_wins_over_a_config_and_that_over_its_preset(batched, tmp_path):
    flags = config(
        tmp_path, {"preset": "debug", "passes": {"cse": True}, "dim": {"batch": 2, "seq": 5}, "strict": True}
    )
    report = contract(batched, *flags, "--dim", "seq=7", "--passes", "recognize=on")
    assert report["inputs"][0]["shape"] == [2, 7]
    assert {"cse", "recognize", "fold-batch-norm"} & {each["name"] for each in report["passes"]} == {"cse", "recognize"}
    origins = {each["value"]: each["from"] for each in report["origins"]}
    assert (origins["seq=7"], origins["none"]) == ("command line", "preset debug")
    assert re.search(r"config.json:1:\d+$", origins["batch=2"])
    assert "fusion = none  (preset debug)" in ingot("inspect", batched, *flags).stdout
    strict = [
        "compile",
        batched,
        "--target",
        "tosa-fp",
        "--dim=seq=4",
        "-o",
        tmp_path / "t",
        *config(tmp_path, {"strict": True}),
    ]
    assert [ingot(*strict, *more, check=False).returncode for more in ([], ["--strict=false"])] == [1, 0]


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"presision": "int8"}, 2, "config.json:1:2: unknown key presision; did you mean precision?"),
        ({"route": {"top_kk": 5}}, 2, "did you mean top-k?"),
        ({"run": {"strict": True}}, 2, "unknown key strict"),
        ({"fusion": "some"}, 2, "config.json:1:2: fusion: expected one of full, elementwise, none"),
        ({"strict": "yes"}, 2, "expected true or false"),
        ({"top-k": 1.5}, 2, "expected an integer"),
        ({"top-k": 1, "top_k": 2}, 2, "given twice"),
        ({"passes": {"fuze": False}}, 2, "did you mean fuse?"),
        ({"passes": {"legalize": False}}, 2, "no optional pass"),
        ({"preset": "fast"}, 2, "expected one of encoder"),
        ({"format": 2}, 3, "format 2, and this Ingot reads up to 1"),
        ([], 2, "expected an object"),
    ],
)
def test_bad_configs(settings, status, message, tmp_path):
    result = ingot("inspect", DEMO, *config(tmp_path, settings), check=False)
    assert (result.returncode, message in result.stderr) == (status, True), result.stderr


def test_presets_bound_sizes_by_their_role(batched, tmp_path):
    assert contract(batched, "--preset", "encoder")["dims"] == {
        "batch": {"min": 1, "max": 16},
        "seq": {"min": 1, "max": 512},
    }
    assert contract(ENCODER, "--preset", "decode")["inputs"][0]["shape"] == [1, 1]
    model = write(tmp_path / "m.gguf", RECIPES["llama"])
    decode, prefill = (contract(model, "--preset", name, "--target", "tape") for name in ("decode", "prefill"))
    assert decode["inputs"][0]["shape"] == [1]
    assert prefill["dims"]["n"] == {"min": 1, "max": min(512, RECIPES["llama"].context)}
    assert decode["stats"]["arena_bytes"] < prefill["stats"]["arena_bytes"]


def test_a_tape_for_decoding_writes_the_same_text(tmp_path):
    model = write(tmp_path / "m.gguf", RECIPES["llama"])
    tape = compile_model(model, "tape", tmp_path / "t", "--preset", "decode")
    texts = [
        ingot("generate", each, "--prompt", "abc", "--max-tokens", 9, "--ignore-end").stdout for each in (model, tape)
    ]
    assert texts[0] == texts[1]
    assert len(texts[0]) > 4


def test_fusion_and_passes_change_the_plan_and_not_the_results():
    counts = [contract(DEMO, "--fusion", policy)["stats"]["instructions"] for policy in ("full", "elementwise", "none")]
    assert counts[0] < counts[1] < counts[2]
    passes = {each["name"] for each in contract(DEMO, "--target", "tape")["passes"]} - {"fold-constants", "legalize"}
    for flags in [
        ["--preset", "debug"],
        ["--fusion", "elementwise"],
        *(["--passes", f"{name}=off"] for name in passes),
    ]:
        assert "0 failed" in ingot("check", ROOT / "golden", *flags).stdout


def test_precision_by_op_class(tmp_path):
    """The convolution gives one output and the matrix product the other."""
    model = parse(
        "g (float[1,4,8,8] x) => (float[1,6,8,8] a, float[1,4,8,5] b) { a = Conv(x, v) b = MatMul(x, w) }",
        v=noise(6, 4, 1, 1),
        w=noise(8, 5),
    )
    feeds = {"x": noise(1, 4, 8, 8)}
    np.save(tmp_path / "samples.npy", feeds["x"])
    for settings, exact in [
        ({"precision": "int8"}, [False, False]),
        ({"precision": "int8", "op-precision": {"conv": "f32"}}, [True, False]),
        ({"op-precision": {"conv": "int8"}}, [False, True]),
    ]:
        found = run(save(model, tmp_path), feeds, tmp_path, config(tmp_path, settings | {"calibrate": "samples.npy"}))
        errors = [error_over_range(*pair) for pair in zip(found, onnx_runtime(model, feeds), strict=True)]
        assert [error < 1e-6 for error in errors] == exact
        assert max(errors) < 0.02


def test_weight_bits_by_op_class_in_tosa():
    flags = ["--target", "tosa-bi", "--extension", "int4"]
    choices = [[], ["--op-precision", "depthwise=int8"], ["--op-precision", "conv=int8,depthwise=int8"]]
    sizes = [contract(DEMO, *flags, *choice)["stats"]["weight_bytes"] for choice in choices]
    assert sizes[0] < sizes[1] < sizes[2]


def test_the_schema_is_current_and_takes_the_manuals_configs(tmp_path):
    text = (ROOT / "schemas/config.schema.json").read_text()
    assert text == ingot("completion", "config").stdout, "rewrite it with `ingot completion config`"
    pages = "".join((ROOT / f"docs/{name}.md").read_text() for name in ("configs", "routes"))
    examples = [json.loads(each) for each in re.findall(r"```json\n(.*?)```", pages, re.DOTALL)]
    assert len(examples) >= 3
    for example in examples:
        jsonschema.validate(example, json.loads(text))
    for wrong in [{"presision": "int8"}, {"route": {"strict": True}}, {"threads": "many"}]:
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, json.loads(text))


def test_depfile_makes_ninja_compile_again(tmp_path):
    folder = tmp_path / "a #$ b"
    (folder / "samples").mkdir(parents=True)
    feeds = {"x": noise(2, 40), "y": noise(2, 30)}
    model = parse(
        "g (float[2,40] x, float[2,30] y) => (float[2,30] z) { m = MatMul(x, w) z = Add(m, y) }", w=noise(40, 30)
    )
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    np.save(folder / "samples/0.npy", feeds["x"])
    np.save(folder / "y.npy", feeds["y"])
    flags = config(folder, {"target": "tosa-bi", "calibrate": "samples", "const": {"y": "y.npy"}})
    command = shlex.join(map(str, [INGOT, "compile", folder / "m.onnx", *flags, "-o", "m.tosa", "--depfile", "m.d"]))
    (tmp_path / "build.ninja").write_text(
        f"rule r\n  command = {command.replace('$', '$$')}\n  depfile = m.d\nbuild m.tosa: r\n"
    )

    def is_stale():
        return (
            "no work"
            not in subprocess.run(["ninja", "-n"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        )

    subprocess.run(["ninja"], cwd=tmp_path, check=True)
    for name in ["m.onnx", "w.bin", "y.npy", "config.json", "samples", "samples/0.npy"]:
        assert not is_stale()
        time = (folder / name).stat().st_mtime
        os.utime(folder / name, (time, time + 1000))
        assert is_stale(), name
        os.utime(folder / name, (time, time))


def test_report_is_the_contract_with_times(tmp_path):
    tape = compile_model(DEMO, "tape", tmp_path / "t", "--report", tmp_path / "new/report.json")
    report = json.loads((tmp_path / "new/report.json").read_text())
    assert 0 < sum(each.pop("ms") for each in report["passes"]) < report["stats"].pop("compile_ms")
    assert (report.pop("artifact"), report.pop("files")) == (str(tape), [str(DEMO)])
    del report["origins"]
    assert report == contract(tape)
    assert (
        ingot("compile", DEMO, "--target=tape", "-o", tmp_path / "u", "--max-arena", "1KiB", check=False).returncode
        == 1
    )
    assert not (tmp_path / "u").exists()
    model = shutil.copy(DEMO, tmp_path)
    for flags in (["--report", model], ["--depfile", tape]):
        assert ingot("compile", model, "--target", "tape", "-o", tape, *flags, check=False).returncode == 2


def test_quiet_verbose_and_colour(tmp_path):
    command = ["compile", ENCODER, "--target", "tape", "-o", tmp_path / "t"]
    assert ingot(*command, "-q").stderr == ingot("-q", *command).stderr == ""
    assert "fold-constants" in ingot(*command, "-v", *config(tmp_path, {"quiet": True})).stderr
    assert "\x1b" not in ingot(*command, env={"TERM": "xterm"}).stderr
    for no_color in ("", "1"):
        screen, terminal = pty.openpty()
        subprocess.run([INGOT, *command], stderr=terminal, env={"TERM": "xterm", "NO_COLOR": no_color}, check=True)
        assert (b"\x1b" in os.read(screen, 4096)) == (no_color == "")
        os.close(screen)
        os.close(terminal)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_the_manual_has_its_flags(command):
    text = ingot(command, "--help").stdout
    assert re.search(rf"Examples?:\n.*ingot {command}", text)
    manual = (ROOT / "docs/command-line.md").read_text()
    flags = re.findall(r"^  (?:-\w,)?(--[a-z-]+)", text, re.MULTILINE)
    assert [flag for flag in flags if not re.search(rf"`(-\w, )?{flag}[ `]", manual)] == []


def test_misspelt_words_get_a_suggestion():
    assert "did you mean compile?" in ingot("compil", DEMO, check=False).stderr
    assert "did you mean --target?" in ingot("compile", DEMO, "--traget", "tape", check=False).stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ingot pro", ["profile"]),
        ("ingot -q compile m.onnx --dep", ["--depfile"]),
        ("ingot check --target t", ["tosa-bi", "tosa-fp", "tape"]),
        ("ingot generate m.gguf --temp", ["--temperature"]),
        ("ingot completion z", ["zsh"]),
    ],
)
def test_bash_completion(line, expected):
    script = ingot("completion", "bash").stdout + f"COMP_WORDS=({line}); COMP_CWORD={line.count(' ')}; _ingot;"
    script += 'echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.split() == expected


def test_run_takes_inputs_from_a_config(tmp_path):
    feeds = {"x": noise(3)}
    np.save(tmp_path / "x.npy", feeds["x"])
    model = one_node("Relu", feeds)
    ingot("run", save(model, tmp_path), *config(tmp_path, {"run": {"input": {"x": "x.npy"}, "output_dir": "out"}}))
    assert_close([np.load(tmp_path / "out/output_0.npy")], onnx_runtime(model, feeds))
