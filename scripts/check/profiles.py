"""Checks that each exported model's arena is near its lower bound, and that kernel times add up to the latency."""

import argparse
import json
import sys
from pathlib import Path

from tests.support.ingot_cli import ingot

MOST_ROW_ERROR = 0.05
MOST_ARENA_RATIO = 1.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that scripts/export/models.py wrote")
    parser.add_argument("--timed", nargs="*", default=["resnet50"], help="the models to profile too")
    arguments = parser.parse_args()
    passed = True
    for model in sorted([*arguments.models.glob("*/model.onnx"), *arguments.models.glob("*.gguf")]):
        name = model.parent.name if model.suffix == ".onnx" else model.stem
        stats = json.loads(ingot("inspect", model, "--target", "tape", "--json").stdout)["stats"]
        ratio = stats["arena_bytes"] / stats["arena_lower_bound"]
        print(f"{name:20} an arena of {stats['arena_bytes'] / 1e6:10.1f} MB, {ratio:.3f} times the bound", flush=True)
        passed &= ratio <= MOST_ARENA_RATIO
        for threads in (1, 2) if name in arguments.timed else ():
            report = json.loads(ingot("profile", model, "--threads", threads, "--json").stdout)
            rows, latency = sum(row["ms"] for row in report["kernels"]), report["latency_ms"]["median"]
            print(
                f"{'':20} on {threads} threads, {latency:.2f} ms; the rows add up to {rows / latency - 1:+.1%} of that"
            )
            passed &= abs(rows / latency - 1) <= MOST_ROW_ERROR
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
