"""Runs each libFuzzer target of tests/fuzz. Failing inputs are saved in the build folder, as fuzz/TARGET-*."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.support.fuzz_seeds import FORMATS, MOST_BYTES, write_seeds, write_template_seeds


def fuzz(build: Path, seconds: int, target: str) -> bool:
    folder = build / "fuzz"
    limits = [f"-max_total_time={seconds}", f"-max_len={MOST_BYTES}", "-rss_limit_mb=4096"]
    limits.append("-timeout=120")  # the sanitized build is ten to a hundred times slower
    limits.append("-entropic_scale_per_exec_time=1")  # otherwise a few slow inputs take all the time
    command = [str(build / "ingot_fuzz"), *limits, f"-artifact_prefix={folder}/{target}-", str(folder / target)]
    # Ingot handles a failed allocation, so ASan must not report it as a bug.
    options = {"INGOT_FUZZ_TARGET": target, "ASAN_OPTIONS": "allocator_may_return_null=1:malloc_context_size=0"}
    log = folder / f"{target}.log"
    with log.open("wb") as file:
        result = subprocess.run(command, env=os.environ | options, stderr=file)
    ending = re.findall(r"^(?:Done|BUG|SUMMARY|\S+ runtime error).*", log.read_text(errors="replace"), re.M)
    print(f"{target}:", *ending, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="configured with Clang and -DINGOT_SANITIZE=ON")
    parser.add_argument("targets", nargs="*", default=[*FORMATS, "template"])
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    if not (arguments.build / "fuzz").exists():
        write_seeds(arguments.build / "fuzz", stride=2)
    write_template_seeds(arguments.build / "fuzz/template")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = list(pool.map(partial(fuzz, arguments.build, arguments.seconds), arguments.targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
