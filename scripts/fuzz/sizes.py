"""Compares a target with ONNX Runtime on random graphs, each at many sizes on one instance."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.support.random_sizes import try_seed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["tape", "native"])
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(partial(try_seed, arguments.target), seeds, chunksize=4))
    faults = [fault for _, fault in outcomes if fault]
    print(*faults, sep="\n")
    agreed = sum(count for count, _ in outcomes)
    print(f"{len(seeds)} graphs on {arguments.target}: {agreed} runs agree, {len(faults)} graphs fail")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
