"""The source folders form layers, as read from their #include lines."""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def includes_in(folder):
    """(file, header) for each of the project's own headers that a file under `folder` includes."""
    pairs = []
    for file in sorted((ROOT / folder).rglob("*")):
        if file.suffix not in (".h", ".cpp", ".inc"):
            continue
        for name in INCLUDE.findall(file.read_text()):
            found = [each.resolve() for each in (file.parent / name, ROOT / name) if each.is_file()]
            if found:
                pairs.append((file.relative_to(ROOT), found[0].relative_to(ROOT.resolve())))
    assert pairs, f"no includes were found in {folder}"
    return pairs


def test_the_folders_of_core_have_no_cycle():
    uses = defaultdict(dict)
    for file, header in includes_in("core"):
        if file.parts[:2] != header.parts[:2]:
            uses[file.parts[:2]][header.parts[:2]] = f"{file} includes {header}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1]
        pytest.fail("; ".join(uses[user][used] for used, user in pairwise(cycle)))


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("core", {"core"}),
        ("frontends", {"core", "frontends"}),
        ("backends", {"core", "frontends", "backends"}),
        ("builtin", {"core", "frontends", "backends", "builtin"}),
    ],
)
def test_a_folder_includes_nothing_above_it(folder, allowed):
    assert [f"{file} includes {header}" for file, header in includes_in(folder) if header.parts[0] not in allowed] == []


@pytest.mark.parametrize(
    ("name", "folder"), [("tosa-bi", "tosa"), ("tosa-fp", "tosa"), ("tape", "tape"), ("native", "native")]
)
def test_only_a_target_spells_its_name(name, folder):
    sources = [file for top in ("core", "frontends", "backends", "builtin", "cli") for file in (ROOT / top).rglob("*")]
    spelling = [file for file in sources if file.suffix in (".h", ".cpp") and f'"{name}"' in file.read_text()]
    assert {file.parent for file in spelling} == {ROOT / "backends" / folder}
