"""Looks for slow spots: times each family of scripts/export/families.py as a tape, on one thread."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from scripts.bench.report import replace_section, table
from scripts.bench.timers import load_feeds, onnx_runtime, open_vino, race, shape_flags, through_c_api
from tests.support.c_api import Instance, compile_for_api

SLOWEST_SHOWN = 8


def speedup(folder: Path, rounds: int) -> float:
    model = folder / "model.onnx"
    feeds = load_feeds(model, "inputs_1.npz")
    peers = {"ONNX Runtime": onnx_runtime(model, feeds, 1)}
    try:
        peers["OpenVINO"] = open_vino(model, feeds, 1)
    except RuntimeError:
        print(f"{folder.name}: OpenVINO cannot load it", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        tape = compile_for_api(model, "tape", Path(scratch, "model"), *shape_flags(feeds))
        with Instance(tape, []) as instance:
            best = race({"tape": through_c_api(instance, feeds), **peers}, rounds)
    ratio = min(best[peer] for peer in peers) / best["tape"]
    print(f"{folder.name}\t{best['tape']:.3g} ms\t{ratio:.2f}×", file=sys.stderr)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of families alone")
    parser.add_argument("names", nargs="*", help="default: all in the folder")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    names = arguments.names or sorted(each.name for each in arguments.folder.iterdir())
    ranked = sorted((speedup(arguments.folder / name, arguments.rounds), name) for name in names)
    text = table(["Slowest families", "Speedup"], [[name, f"{ratio:.2f}×"] for ratio, name in ranked[:SLOWEST_SHOWN]])
    text += f"\nGeometric mean of all {len(ranked)}: {geometric_mean(ratio for ratio, _ in ranked):.2f}×.\n"
    print(text)
    if arguments.write:
        replace_section("families", text)


if __name__ == "__main__":
    main()
