"""The manual's links resolve, and its page on JSON models keeps up with the code."""

import re

import numpy as np
import pytest

from tests.support.ingot_cli import ROOT, ingot

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
JSON_PAGE = (ROOT / "docs/json-models.md").read_text()


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub derives them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page.read_text()))
    assert [link for link in links if not resolves(link, page)] == []


def test_pages_that_the_code_names_exist():
    folders = ["backends", "builtin", "cli", "core", "frontends", "schemas", "scripts"]
    files = [
        file for each in folders for file in (ROOT / each).rglob("*") if file.suffix in (".cpp", ".h", ".json", ".py")
    ]
    links = {link for file in files for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text())}
    assert links
    assert [link for link in links if not resolves(link, ROOT / "README.md")] == []


def test_every_op_and_layer_of_json_models_is_named():
    core = "".join(file.read_text() for file in ROOT.glob("core/**/*.cpp"))
    ops = {name.rstrip("_") for name in re.findall(r"^const OpDef (?:op::)?(\w+)", core, re.MULTILINE)}
    layers = set(re.findall(r'^ +\{"(\w+)", \{', (ROOT / "frontends/json/layers.cpp").read_text(), re.MULTILINE))
    # The patterns above must still find the definitions.
    assert {"add", "if", "reduce_sum", "causal_attention"} <= ops
    assert {"linear", "transformer_layer"} <= layers
    # Only the first column counts: `scale` or `dims` elsewhere would be an attribute or a key.
    reference = JSON_PAGE[JSON_PAGE.index("### Layers") : JSON_PAGE.index("### Blocks")]
    first_column = " ".join(re.findall(r"^\|([^|]*)\|", reference, re.MULTILINE))
    named = set(" ".join(re.findall(r"`([^`]*)`", first_column)).split())
    assert sorted(ops - {"fused"} - named) + sorted(layers - named) == []
    assert "`fused`" in reference


def test_the_control_flow_example_prints_what_the_page_shows(tmp_path):
    section = JSON_PAGE[JSON_PAGE.index("### Control flow") :]
    (tmp_path / "model.json").write_text(re.search(r"```json\n(.*?)```", section, re.DOTALL)[1])
    np.save(tmp_path / "x.npy", np.float32(-3))
    np.save(tmp_path / "negate.npy", np.True_)
    result = ingot("run", tmp_path / "model.json", "--input", tmp_path / "x.npy", "--input", tmp_path / "negate.npy")
    assert result.stdout == re.search(r"\$ ingot run .*?\n(.*?)```", section, re.DOTALL)[1]
