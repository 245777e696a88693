"""Compares a target with ONNX Runtime on many random graphs. Each failure is saved in build/failures."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.support.fuzz_graphs import TARGETS, try_seed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    wrong = refused = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        seeds = range(arguments.first, arguments.first + arguments.count)
        for report in pool.map(partial(try_seed, arguments.target), seeds, chunksize=10):
            refused += report is None
            if report:
                wrong += 1
                print(report, flush=True)
    print(f"{arguments.count} random graphs on {arguments.target}: {wrong} wrong, {refused} refused")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
