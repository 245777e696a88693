"""The page of `inspect` and `profile`, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.graphs import noise, parse, save
from tests.support.ingot_cli import ingot
from tests.support.long_graphs import many_nodes
from tests.support.shipping import FASHION

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    page, errors = browser.new_page(viewport={"width": 1400, "height": 1400}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(120_000)

    def open_page(*command, status=0):
        assert ingot(*command, "--html", tmp_path / "page.html", check=False).returncode == status
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    page.close()
    assert errors == []


def find(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")
    return page.locator("#details")


def layers(folder):
    body = " ".join(f"m{i} = MatMul(v{i}, w) t{i} = Tanh(m{i}) v{i + 1} = Softmax<axis=1>(t{i})" for i in range(4))
    weight = noise(8, 8).clip(-1.5, 1.25)
    return save(parse(f"g (float[2,8] v0) => (float[2,8] v4) {{ {body} }}", w=weight), folder)


def test_fold_search_and_switch_view(show, tmp_path):
    page = show("profile", layers(tmp_path), "--repeat=3")
    products = page.locator("#graph .node", has_text="MatMul")
    expect(products).to_have_count(1)
    expect(products).to_contain_text("×4")
    page.uncheck("#fold")
    expect(products).to_have_count(4)

    expect(find(page, "softmax")).to_contain_text("axis = 1")
    expect(page.locator("#found")).to_have_text("4 found")
    expect(page.locator("#graph .node.dim", has_text="MatMul").first).to_be_visible()
    details = find(page, "m2")
    for text in ("MatMul m2", "f32[2, 8]", "-1.5", "1.25", "Runs in", " ms"):
        expect(details).to_contain_text(text)

    page.click("#compiled-view")
    expect(page.locator("#graph .node.chosen")).to_contain_text("tanh")
    expect(details).to_contain_text("m2, t2")
    expect(page.locator("#kernels .chosen")).to_have_count(1)


def test_an_unsupported_operator(show, tmp_path):
    model = parse("g (float[2] x) => (float[2] y) { a = Relu(x) b = local.Magic<power=3>(a) y = Tanh(b) }")
    page = show("inspect", save(model, tmp_path), status=3)
    expect(page.locator("#graph .node")).to_have_count(5)
    expect(page.locator("#graph .node.blocked")).to_contain_text("Magic")
    for text in ("Cannot be compiled", "power = 3"):
        expect(page.locator("#details")).to_contain_text(text)
    expect(page.locator("#obstacles-note")).to_contain_text("--outputs a")
    expect(page.locator("#views")).to_be_hidden()


def test_what_only_the_target_cannot_take(show, tmp_path):
    model = parse("g (float[4] x) => (int64[1,n] y) { a = Relu(x) y = NonZero(a) }")
    page = show("inspect", save(model, tmp_path), "--target=tosa-fp", status=3)
    expect(page.locator("#graph .node.blocked")).to_contain_text("NonZero")


def test_quantization_errors(show):
    page = show("inspect", FASHION, "--target=tosa-bi", "--no-search")
    expect(find(page, "Gemm")).to_contain_text("dB against float")


def test_a_large_graph_draws_only_what_is_in_sight(show, tmp_path):
    page = show("inspect", many_nodes(tmp_path, 20000))
    page.uncheck("#fold")
    expect(find(page, "v19998")).to_contain_text("Add v19998")
    expect(page.locator("#graph .node.chosen")).to_be_in_viewport()
    for view in ("#compiled-view", "#model-view"):
        page.click(view)
        assert page.locator("*").count() < 10000
