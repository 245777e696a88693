"""Every frontend on every target; inspect, profile and check."""

import json
import shutil
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import numpy as np
import onnx
import pytest

from tests.support.closeness import error_over_range
from tests.support.graphs import noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import INGOT, ROOT, compile_model, ingot, run
from tests.support.tiny_gguf import RECIPES, sample_tokens, write
from tests.support.tosa_reference import Reference

DEMO = ROOT / "golden/fashion/model.onnx"
CONTRACT = json.loads((ROOT / "schemas/contract.schema.json").read_text())


def stored(path):
    return np.load(path) if path.suffix == ".npy" else onnx.numpy_helper.to_array(onnx.load_tensor(path))


def report(command, *arguments):
    return json.loads(ingot(command, *arguments, "--json").stdout)


def make_case(folder, model, feeds):
    (folder / "test_data_set_0").mkdir(parents=True)
    for prefix, arrays in [("input", feeds.values()), ("output", onnx_runtime(model, feeds))]:
        for index, array in enumerate(arrays):
            np.save(folder / f"test_data_set_0/{prefix}_{index}.npy", array)
    return save(model, folder).parent


@pytest.fixture(scope="module")
def artifacts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("artifacts")
    return {"model": DEMO} | {each: compile_model(DEMO, each, folder / each) for each in ("tape", "native", "tosa-fp")}


@pytest.mark.parametrize("target", ["tosa-fp", "tosa-bi", "tape", "native"])
@pytest.mark.parametrize("frontend", ["onnx", "gguf", "json"])
def test_each_frontend_on_each_target(frontend, target, artifacts, tmp_path):
    """The expected values are ONNX Runtime's, llama.cpp's and PyTorch's. Arm's reference model runs the TOSA files."""
    flags = []
    if frontend == "gguf":
        model, feeds = write(tmp_path / "m.gguf", RECIPES["llama"]), {"tokens": sample_tokens(RECIPES["llama"])}
        expected = np.load(Path(__file__).with_name("llama_logits.npz"))["llama"]
        flags = ["--tokens", len(feeds["tokens"])]
    else:
        model = DEMO if frontend == "onnx" else ROOT / "golden/json_classifier/model.json"
        x, expected = (stored(next(model.parent.glob(f"test_data_set_0/{name}_0.*"))) for name in ("input", "output"))
        name = report("inspect", model)["inputs"][0]["name"]
        feeds, flags = {name: x}, ["--input-shape", f"{name}={'x'.join(map(str, x.shape))}"]
    if target == "tosa-bi":
        np.savez(tmp_path / "samples.npz", **feeds)
        flags += ["--calibrate", tmp_path / "samples.npz"]
    is_built = frontend == "onnx" and target in artifacts
    artifact = artifacts[target] if is_built else compile_model(model, target, tmp_path / "artifact", *flags)
    jsonschema.validate(report("inspect", artifact), CONTRACT)
    results = [run(artifact, feeds, tmp_path)[0]]
    if target.startswith("tosa"):
        results.append(Reference(artifact).run(feeds)[0])
    for found in results:
        assert error_over_range(found[:, : expected.shape[1]], expected) < (0.05 if target == "tosa-bi" else 1e-5)


class TestInspect:
    def test_counts(self, tmp_path):
        feeds = {"x": noise(1, 3, 8, 8)}
        model = one_node("Conv", feeds, {"w": noise(5, 3, 3, 3), "b": noise(5)})
        stats = report("inspect", save(model, tmp_path))["stats"]
        assert (stats["parameters"], stats["weight_types"]) == (140, {"f32": 140})
        assert stats["operations"] == 2 * (5 * 6 * 6) * (3 * 3 * 3)

    def test_contracts_of_routes_fit_the_schema(self):
        for target in ("tape", "tosa-bi"):
            jsonschema.validate(
                report("inspect", DEMO, "--target", target, "--image=gray", "--softmax", "--pack-outputs"), CONTRACT
            )

    @pytest.mark.parametrize("kind", ["model", "tape", "native"])
    def test_slots_never_overlap_while_they_are_live(self, kind, artifacts):
        contract = report("inspect", artifacts[kind], "--plan")
        plan, stats = contract["plan"], contract["stats"]
        slots = {slot["slot"]: slot for slot in plan["slots"]}
        peak = 0
        for step, instruction in enumerate(plan["instructions"]):
            live = sorted(
                (s["offset"], s["bytes"], s["slot"]) for s in slots.values() if s["first"] <= step <= s["last"]
            )
            assert {*instruction["reads"], *instruction["writes"]} <= {slot for _, _, slot in live}
            assert all(offset + size <= after[0] for (offset, size, _), after in pairwise(live))
            peak = max(peak, sum(size for _, size, _ in live))
        assert peak == stats["arena_lower_bound"] <= stats["arena_bytes"]
        assert "live during steps" in ingot("inspect", artifacts[kind], "--plan").stdout

    def test_fusions_made_and_missed(self, tmp_path):
        body = "a = MatMul(x, w) b = Tanh(a) y = Exp(b) c = MatMul(x, v) z = Sin(c)"
        model = parse(
            f"g (float[2,4] x) => (float[2,4] y, float[2,4] c, float[2,4] z) {{ {body} }}",
            w=noise(4, 4),
            v=noise(4, 4, seed=1),
        )
        assert report("inspect", save(model, tmp_path), "--fusions")["fusions"] == {
            "made": [{"ops": "matmul tanh exp", "sources": ["a", "b", "y"]}],
            "missed": [{"producer": "c (matmul)", "reader": "z (sin)", "reason": "its result is needed elsewhere too"}],
        }


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.scripts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attributes).keys()

    def handle_data(self, data):
        if self.tags[-1:] == ["script"] and data.strip():
            self.scripts.append(data)


@pytest.mark.parametrize("command", ["inspect", "profile"])
def test_names_stay_text_in_the_page(command, tmp_path):
    name = "</script><b><!--\u2028&amp;"
    model = one_node("Relu", {name + "x": noise(3)})
    model.graph.node[0].name = name
    ingot(command, save(model, tmp_path), "--html", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert (page.tags.count("script"), "b" in page.tags) == (2, False)
    assert json.loads(page.scripts[0])["plan"]["instructions"][0]["sources"] == [name]
    assert "innerHTML" not in page.scripts[1]


class TestProfile:
    quick = ("--repeat", 9, "--warm-up", 2, "--threads", 1)

    @pytest.mark.parametrize("kind", ["model", "tape", "native", "tosa-fp"])
    def test_rows_and_trace(self, kind, artifacts, tmp_path):
        found = report("profile", artifacts[kind], *self.quick, "--trace", tmp_path / "trace.json")
        assert (found["runs"], found["warm_up_runs"]) == (9, 2)
        assert list(found["latency_ms"].values()) == sorted(found["latency_ms"].values())
        assert found["peak_memory_bytes"] > found["arena_bytes"] + found["weight_bytes"]
        rows = found["kernels"]
        assert sum(row["ms"] for row in rows) == pytest.approx(found["kernel_sum_ms"])
        if kind != "tosa-fp":
            operations = sum(row.get("gflops", 0) * row["ms"] * 1e6 for row in rows)
            assert operations == pytest.approx(report("inspect", DEMO)["stats"]["operations"])
        events = [
            each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if each["ph"] == "X"
        ]
        assert len(events) == len(rows)
        assert [each["ts"] for each in events] == sorted(each["ts"] for each in events)

    def test_bytes_of_an_addition(self, tmp_path):
        model = save(one_node("Add", {"a": noise(100, 50), "b": noise(50)}), tmp_path)
        (row,) = report("profile", model, *self.quick)["kernels"]
        assert row["gbps"] * row["ms"] * 1e6 == pytest.approx(4 * (5000 + 50 + 5000))
        assert row["bound"] == "memory"

    def test_budgets(self, artifacts, tmp_path):
        earlier = report("profile", artifacts["tape"], *self.quick)

        def status(median, *flags, **changes):
            (tmp_path / "b.json").write_text(json.dumps(earlier | {"latency_ms": {"median": median}} | changes))
            return ingot(
                "profile", artifacts["tape"], *self.quick, "--baseline", tmp_path / "b.json", *flags, check=False
            ).returncode

        assert [status(1e4), status(1e-4), status(1e-4, "--max-regression", "1e12%")] == [0, 1, 0]
        assert [status(1e4, "--max-arena", earlier["arena_bytes"] - less) for less in (0, 1)] == [0, 1]
        assert [status(1e4, threads=3), status(1e4, "--max-regression", "0.05"), status(1e4, format=2)] == [2, 2, 3]


class TestCheck:
    feeds = {"x": noise(2, 8)}  # noqa: RUF012

    def case(self, folder, body="a = MatMul(x, w) y = Relu(a)"):
        return make_case(folder, parse(f"g (float[2,8] x) => (float[2,8] y) {{ {body} }}", w=noise(8, 8)), self.feeds)

    def spoil(self, case, amount):
        path = case / "test_data_set_0/output_0.npy"
        np.save(path, np.load(path) + np.float32(amount))

    @pytest.mark.parametrize("target", ["tosa-bi", "tosa-fp", "json"])
    def test_golden_cases(self, target):
        assert "0 failed" in ingot("check", ROOT / "golden", "--target", target).stdout

    def test_tolerances_of_a_case(self, tmp_path):
        case = self.case(tmp_path)
        self.spoil(case, 0.01)
        for rules, status in [
            ({}, 1),
            ({"atol": 0.02}, 0),
            ({"atol": 0.02, "tape": {"rtol": 0.5}}, 1),
            ({"atoll": 1}, 2),
        ]:
            (case / "case.json").write_text(json.dumps(rules))
            assert ingot("check", case, check=False).returncode == status

    def test_update_writes_what_is_missing_or_stale(self, tmp_path):
        case = self.case(tmp_path)
        expected = np.load(case / "test_data_set_0/output_0.npy")
        ingot("check", case, "--update")
        assert "matmul" in (case / "expected.ir").read_text()
        assert not (case / "test_data_set_0/output_0.pb").exists()
        self.spoil(case, 1)
        ingot("check", case, "--update")
        assert error_over_range(stored(case / "test_data_set_0/output_0.pb"), expected) < 1e-6

    def test_junit(self, tmp_path):
        self.case(tmp_path / "good")
        self.spoil(self.case(tmp_path / 'wrong <&"\x01'), 1)
        (self.case(tmp_path / "skipped") / "case.json").write_text('{"tape": {"skip": "not <here>"}}')
        shutil.rmtree(self.case(tmp_path / "unfinished") / "test_data_set_0")
        assert ingot("check", tmp_path, "--junit", tmp_path / "results.xml", check=False).returncode == 1
        suite = ElementTree.parse(tmp_path / "results.xml").find("testsuite")
        assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
        assert suite.find("testcase[failure]").get("name").endswith('wrong <&"?')
        assert "16 of 16 elements differ" in suite.find("testcase/failure").get("message")

    @pytest.mark.parametrize(
        ("body", "rule"),
        [
            ("s = Add(a, x) bad = Tanh(s) c = MatMul(bad, w) y = Sin(c)", "split-tanh"),
            ("s = Mul(a, a) bad = Sqrt(s) c = MatMul(bad, w) y = Sin(c)", "cancel-root"),
            ("s = Add(a, x) bad = Tanh(s) c = Sub(bad, bad) y = Add(c, a)", "split-tanh"),
        ],
        ids=["plain", "hides when tapped", "does not reach the output"],
    )
    def test_layers_names_a_planted_rewrite(self, body, rule, tmp_path, monkeypatch):
        case = self.case(tmp_path, "m = MatMul(x, w) a = Cos(m) " + body)
        ingot("check", case, "--layers")
        monkeypatch.setattr("tests.support.ingot_cli.INGOT", INGOT.with_name("ingot_faulty"))
        result = ingot("check", case, "--layers", check=False)
        assert result.returncode == 1
        assert "node bad (" in result.stdout
        assert f"pass fold-batch-norm, rule {rule};" in result.stdout
        ingot("check", case, "--layers", "--passes", f"{rule}=off")

    def test_layers_does_not_blame_a_pass_for_wrong_expectations(self, tmp_path):
        self.spoil(self.case(tmp_path), 1)
        assert "every node agrees" in ingot("check", tmp_path, "--layers", check=False).stdout
