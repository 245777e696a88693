"""The package `ingot`. Its session is compared with ONNX Runtime's."""

import gc
import json
import logging
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot
from tests.support.graphs import assert_close, integers, noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import ROOT, compile_model
from tests.support.ingot_cli import ingot as command
from tests.support.long_graphs import many_nodes
from tests.support.tiny_gguf import RECIPES, wordy, write

LAYER = parse("g (float[n,8] x) => (float[n,4] y, float[n,4] z) { y = MatMul(x, w) z = Tanh(y) }", w=noise(8, 4))
UNSUPPORTED = parse("g (float[2] x) => (float[2] y) { a = Relu(x) y = local.Magic(a) }")


def sessions(model):
    return [each.InferenceSession(model.SerializeToString()) for each in (ingot, onnxruntime)]


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


class TestSession:
    @pytest.mark.parametrize("form", ["proto", "bytes", "path", "text", "tape", "native"])
    def test_each_form_of_a_model(self, form, tmp_path):
        path = save(LAYER, tmp_path)
        forms = {"proto": LAYER, "bytes": LAYER.SerializeToString(), "path": path, "text": str(path)}
        session = ingot.InferenceSession(forms.get(form) or compile_model(path, form, tmp_path / "artifact"))
        for rows in (3, 500, 1):
            feeds = {"x": noise(rows, 8)}
            assert_close(session.run(None, feeds), onnx_runtime(LAYER, feeds))
        assert_close(session.run(["z", "y"], feeds), onnx_runtime(LAYER, feeds)[::-1])

    def test_it_needs_no_compiler(self, monkeypatch):
        monkeypatch.setenv("PATH", "")
        assert ingot.InferenceSession(LAYER).run(["y"], {"x": noise(1, 8)})[0].shape == (1, 4)

    def test_ports_and_metadata(self):
        model = parse(
            "g (uint8[batch,?,3] a, int64 b, bool[2] c, double[1] d) => (uint8[batch,?,3] p, int64 q, bool[2] r, double[1] s)"  # noqa: E501
            "{ p = Identity(a) q = Neg(b) r = Not(c) s = Neg(d) }"
        )
        model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org", "About é", 7
        onnx.helper.set_model_props(model, {"character": "a\nb\n中"})
        ours, theirs = sessions(model)
        assert described(ours.get_inputs()) == described(theirs.get_inputs())
        assert described(ours.get_outputs()) == described(theirs.get_outputs())
        for field, value in vars(ours.get_modelmeta()).items():
            assert value == getattr(theirs.get_modelmeta(), field)

    def test_arrays_of_any_layout_and_lists(self):
        session, x = ingot.InferenceSession(LAYER), noise(6, 8)
        frozen = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
        for given in (np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2], x.astype(">f4"), frozen, x.tolist()):
            assert_close(session.run(None, {"x": given}), onnx_runtime(LAYER, {"x": x}))

    def test_results_are_the_callers_own(self):
        model = parse("g (float[4] x) => (float[4] y, float[4] z) { y = Identity(x) z = Identity(w) }", w=noise(4))
        session, x = ingot.InferenceSession(model), np.ones(4, np.float32)
        first = session.run(None, {"x": x})
        for array in session.run(None, {"x": x}):
            array[:] = 9
        last = session.run(None, {"x": x})
        del session
        gc.collect()
        assert_close([*first, *last, x], [np.ones(4, np.float32), noise(4)] * 2 + [np.ones(4, np.float32)])

    def test_threads_share_a_session(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = ingot.InferenceSession(LAYER, options, providers=["CPUExecutionProvider"])
        samples = [{"x": noise(rows, 8)} for rows in range(1, 2000, 50)]
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(lambda feeds: session.run(None, feeds), samples * 5))
        for found, wanted in zip(results, [onnx_runtime(LAYER, feeds) for feeds in samples] * 5, strict=True):
            assert_close(found, wanted)

    def test_a_run_releases_the_gil(self):
        """With an endless switch interval, this thread gets on only when the other lets go."""
        session, feeds, steps = ingot.InferenceSession(LAYER), {"x": noise(100000, 8)}, []

        def work():
            for _ in range(5000):
                if steps:
                    break
                session.run(None, feeds)
            steps.append("worker")

        interval, worker = sys.getswitchinterval(), threading.Thread(target=work)
        sys.setswitchinterval(1000)
        try:
            worker.start()
            steps.append("main")
            worker.join()
        finally:
            sys.setswitchinterval(interval)
        assert steps == ["main", "worker"]

    def test_sequences(self):
        model = parse("g (seq(float[2]) s, float[2] x) => (seq(float[2]) t) { t = SequenceInsert(s, x) }")
        feeds = {"s": [noise(2), noise(2, seed=1)], "x": noise(2, seed=2)}
        ours, theirs = sessions(model)
        assert described(ours.get_inputs()) == described(theirs.get_inputs())
        assert_close(ours.run(None, feeds)[0], theirs.run(None, feeds)[0])

    def test_a_classifiers_labels_and_maps(self):
        model = parse(
            """g (float[n,2] x) => (string[n] label, seq(map(string, float)) scores) {
                label, p = ai.onnx.ml.LinearClassifier<classlabels_strings=["a", "b", "c"],
                    coefficients=[1.0, 0.0, 0.0, 1.0, -1.0, -1.0], intercepts=[0.0, 0.0, 0.0]>(x)
                scores = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b", "c"]>(p)
            }"""
        )
        ours, theirs = (each.run(None, {"x": integers(-9, 9, 5, 2, dtype=np.float32)}) for each in sessions(model))
        assert (ours[0].tolist(), ours[1]) == (theirs[0].tolist(), theirs[1])

    def test_a_model_whose_rank_its_input_decides(self):
        model = parse("g (float[12] x, int64[k] shape) => (float[] y) { y = Reshape(x, shape) }")
        session = ingot.InferenceSession(model)
        for shape in ([3, 4], [2, 3, 2], [4, 3], [3, 4]):
            feeds = {"x": noise(12), "shape": np.array(shape)}
            assert_close(session.run(None, feeds), [feeds["x"].reshape(shape)])

    @pytest.mark.parametrize(
        ("names", "feeds", "message"),
        [
            (None, {}, "input x is missing"),
            (None, {"x": noise(1, 7)}, "x"),
            (None, {"x": noise(1, 8, dtype=np.float64)}, r"astype"),
            (None, {"x": np.array(["a"])}, "numbers"),
            (None, {"x": noise(1, 8), "other": noise(1)}, "other"),
            (["nothing"], {"x": noise(1, 8)}, "no output is named nothing"),
        ],
    )
    def test_bad_calls(self, names, feeds, message):
        with pytest.raises(ingot.InvalidInputError, match=message):
            ingot.InferenceSession(LAYER).run(names, feeds)


class TestCommands:
    def test_a_compile_equals_the_commands(self, tmp_path):
        path = save(LAYER, tmp_path)
        contract = ingot.compile(path, "tape", tmp_path / "a.tape", dim={"n": "1..9"}, precision="bf16")
        compile_model(path, "tape", tmp_path / "b.tape", "--dim=n=1..9", "--precision=bf16")
        assert (tmp_path / "a.tape").read_bytes() == (tmp_path / "b.tape").read_bytes()
        assert contract["inputs"][0]["name"] == "x"

    @pytest.mark.parametrize("wrapped", [lambda x: x, lambda x: {"x": x}, lambda x: (x,)])
    def test_samples_from_a_generator(self, wrapped, tmp_path):
        samples = (wrapped(noise(1, 8, seed=seed)) for seed in range(40))
        ingot.compile(LAYER, "tosa-bi", tmp_path / "m.tosa", calibrate=samples)
        feeds = {"x": noise(1, 8, seed=3)}
        assert_close(ingot.InferenceSession(tmp_path / "m.tosa").run(None, feeds), onnx_runtime(LAYER, feeds), 0.05)

    def test_inspect_and_profile(self, tmp_path):
        found = ingot.inspect(save(LAYER, tmp_path), "tape")
        printed = json.loads(command("inspect", tmp_path / "model.onnx", "--target=tape", "--json").stdout)
        assert found["stats"] | {"compile_ms": 0} == printed["stats"] | {"compile_ms": 0}
        assert "operations" in str(found)
        timed = ingot.profile(LAYER, {"x": noise(5, 8)}, repeat=7, warm_up=0)
        assert timed["runs"] == 7
        for report in (found, timed):
            assert report._repr_html_().startswith("<iframe")
            assert "MatMul" in report.page

    def test_inspect_opens_what_cannot_be_compiled(self):
        [obstacle] = ingot.inspect(UNSUPPORTED)["obstacles"]
        assert "Magic" in obstacle["reason"]
        unsized = parse("g (float[1,n] x) => (float[1,n] y) { y = Relu(x) }")
        assert "--input-shape" in ingot.inspect(unsized, "tosa-fp")["refusal"]

    @pytest.mark.parametrize(
        ("model", "options", "error", "message"),
        [
            (LAYER, {"max_arena": "1B", "dim": {"n": 99}}, ingot.CheckFailedError, "arena"),
            (LAYER, {"precison": "f16"}, ingot.InvalidInputError, "precison"),
            (LAYER, {"precision": "int8", "calibrate": iter([])}, ingot.InvalidInputError, "no samples"),
            ("missing.onnx", {}, ingot.InvalidInputError, "missing.onnx"),
            (UNSUPPORTED, {}, ingot.UnsupportedError, "Magic"),
        ],
    )
    def test_errors_by_status(self, model, options, error, message, tmp_path):
        with pytest.raises(error, match=message):
            ingot.compile(model, "tape", tmp_path / "m.tape", **options)

    def test_warnings_are_logged(self, tmp_path, caplog):
        with caplog.at_level(logging.WARNING, "ingot"):
            ingot.compile(one_node("Tanh", {"x": noise(4)}), "tosa-bi", tmp_path / "m.tosa", calibrate="synthetic")
        assert "synthetic" in caplog.text

    def test_ctrl_c_stops_a_compile(self, tmp_path):
        started = tmp_path / "started"
        compiler = tmp_path / "c++"
        compiler.write_text(f'#!/bin/sh\ncase "$*" in *" -o "*) touch {started}; exec sleep 600;; esac\nexec c++ "$@"')
        compiler.chmod(0o755)
        script = "import ingot, sys; ingot.compile(sys.argv[1], 'native', sys.argv[2], cxx=sys.argv[3])"
        arguments = [many_nodes(tmp_path, 10), tmp_path / "program", compiler]
        env = {"PYTHONPATH": ROOT / "build/python", "PATH": "/usr/bin:/bin", "INGOT_CACHE_DIR": tmp_path / "cache"}
        with subprocess.Popen([sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE, env=env) as process:
            while not started.exists() and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=120)[1].endswith(b"KeyboardInterrupt\n")
        assert not list(tmp_path.glob("*program*"))


class TestText:
    def test_it_writes_as_the_command_does(self, tmp_path):
        template = "{% for m in messages %}{{ m.content }};{% endfor %}"
        file = wordy(tmp_path / "m.gguf", replace(RECIPES["llama"], metadata={"tokenizer.chat_template": template}))
        model, pieces = ingot.LanguageModel(file), []
        whole = model.generate("a", pieces.append, max_tokens=6)
        assert (
            whole + "\n" == "".join(pieces) + "\n" == command("generate", file, "--prompt=a", "--max-tokens=6").stdout
        )
        assert model.generate("a", lambda _: False, max_tokens=6) == pieces[0]
        answer = command("generate", file, "--chat", "--prompt=b", "--max-tokens=4").stdout
        assert model.chat([{"role": "user", "content": "b"}], max_tokens=4) + "\n" == answer
        assert model.tokenize("a") == [1, 259, 3 + ord("a")]
        with pytest.raises(ZeroDivisionError):
            model.generate("a", lambda _: 1 / 0)
        with pytest.raises(ingot.InvalidInputError, match="colour"):
            model.generate("a", colour=1)

    def test_embeddings(self, tmp_path):
        file = write(tmp_path / "m.gguf", replace(RECIPES["llama"], settings={"pooling_type": 1}, tied=True))
        printed = [json.loads(command("embed", file, "--prompt", text).stdout) for text in ("a", "b c")]
        np.testing.assert_allclose(ingot.LanguageModel(file).embed(["a", "b c"]), printed, atol=1e-5)
