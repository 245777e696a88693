"""Runs many randomly changed ONNX node tests on a target. Each failure is saved in build/failures."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.support.fuzz_nodes import try_seed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["tape", "tosa-fp"])
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--refusals", action="store_true", help="print these too")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        seeds = range(arguments.first, arguments.first + arguments.count)
        for verdict, said in pool.map(partial(try_seed, arguments.target), seeds, chunksize=10):
            counts[verdict] += 1
            if verdict in ("wrong", "crashed") or (verdict == "refused" and arguments.refusals):
                print(f"{verdict}: {said}", flush=True)
    print(
        f"{arguments.count} changed node tests on {arguments.target}:",
        ", ".join(f"{count} {name}" for name, count in counts.most_common()),
    )
    return int(counts["wrong"] + counts["crashed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
