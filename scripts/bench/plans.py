"""Describes the plan of each benchmark model: its arena, the time that it only moves data, and how it divides."""

import argparse
import json
import re
import tempfile
from pathlib import Path

from scripts.bench.models import DEPLOYED, FLOATS, load
from scripts.bench.report import replace_section, table
from scripts.bench.timers import shape_flags
from tests.support.ingot_cli import compile_model, ingot, input_flags

# A `map` moves data if it has no ops.
MOVERS = {"map", "gather", "scatter", "pack"}


def describe(folder: Path, name: str, scratch: Path) -> list[str]:
    model, feeds = load(folder, name)
    tape = compile_model(model, "tape", scratch / "model.tape", *shape_flags(feeds))
    flags = [*input_flags(feeds, scratch), "--threads=1", "--warm-up=1", "--repeat=5", "--json"]
    profile = json.loads(ingot("profile", tape, *flags).stdout)
    plan = json.loads(ingot("inspect", tape, "--plan", "--json").stdout)["plan"]["instructions"]
    kernels = profile["kernels"]
    moving = sum(each["ms"] for each in kernels if each["kernel"] in MOVERS and not plan[each["instruction"]]["ops"])
    [speedup] = re.findall(r"(\S+)x on 16 threads", ingot("inspect", tape, "--plan").stdout)
    share = moving / sum(each["ms"] for each in kernels)
    return [name, f"{profile['arena_bytes'] / 1e6:.1f}", f"{share:.1%}", f"{speedup}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [describe(arguments.folder, name, Path(scratch)) for name in FLOATS + DEPLOYED]
    text = table(["Model", "Arena, MB", "Only moving data", "Planned speedup on 16 threads"], rows)
    print(text)
    if arguments.write:
        replace_section("plans", text)


if __name__ == "__main__":
    main()
