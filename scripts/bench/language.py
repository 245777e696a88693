"""Times Ingot and llama.cpp on language models with random weights. They take turns, and each keeps its best round.

llama.cpp runs with and without flash attention. If $LLAMA_BENCH names a `llama-bench` program, such as a fork's, that
is timed too. The fastest of these is reported as llama.cpp's speed.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType as Type

from scripts.bench.report import replace_section, table
from scripts.llama_peer import Peer
from tests.support.ingot_cli import compile_model
from tests.support.tiny_gguf import Recipe, write

PREFILL, DECODE, CONTEXT = 512, 32, 1024
# The shapes of SmolLM2-135M and TinyLlama-1.1B.
SIZES = {
    "135M": Recipe("llama", 576, 1536, 30, 9, 3, 64, 49152, 2048, tied=True),
    "1.1B": Recipe("llama", 2048, 5632, 22, 32, 4, 64, 32000, 2048),
}
CASES = ["135M-Q4_0", "135M-Q8_0", "1.1B-Q4_0", "1.1B-Q4_K_M", "1.1B-Q8_0"]
Speeds = tuple[float, float]


def matrix_type(mix: str, recipe: Recipe, name: str) -> Type:
    """Chooses a matrix's type as llama-quantize does.

    The output head gets more bits. In Q4_K_M, so do half of the value and down projections.
    """
    if mix == "Q8_0":
        return Type.Q8_0
    if name == ("token_embd.weight" if recipe.tied else "output.weight"):
        return Type.Q6_K if recipe.width % 256 == 0 else Type.Q8_0
    if mix == "Q4_0":
        return Type.Q4_0
    if "attn_v" not in name and "ffn_down" not in name:
        return Type.Q4_K
    layer, edge = int(name.split(".")[1]), recipe.layers // 8
    return Type.Q6_K if layer < edge or layer >= 7 * recipe.layers // 8 or (layer - edge) % 3 == 2 else Type.Q4_K


def model_file(folder: Path, case: str) -> Path:
    size, mix = case.split("-")
    path = folder / f"random-{case}.gguf"
    if not path.exists():
        write(path.with_suffix(".part"), SIZES[size], partial(matrix_type, mix, SIZES[size])).rename(path)
    return path


def time_ingot(program: Path, threads: int) -> Speeds:
    # The start token and a space come before the prompt's bytes. The first of the two rounds pages in the weights.
    flags = ["--prompt", "x" * (PREFILL - 2), "--max-tokens", DECODE + 1, "--threads", threads, "--repeat", 2]
    log = subprocess.run([program, "--ignore-end", *map(str, flags)], capture_output=True, check=True).stderr.decode()
    prefill, decode = re.findall(rf"{PREFILL} tokens, (\S+) tokens/s; decode: {DECODE} tokens, (\S+)", log)[0]
    return float(prefill), float(decode)


def time_llama_bench(program: str, file: Path, threads: int) -> Speeds:
    """llama-bench decodes from an empty KV cache, which favours it."""
    command = [program, "-m", file, "-p", PREFILL, "-n", DECODE, "-t", threads, "-r", 1, "-o", "json"]
    rows = json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)
    return rows[0]["avg_ts"], rows[1]["avg_ts"]


def race(file: Path, program: Path, threads: int, rounds: int) -> tuple[Speeds, Speeds]:
    timers: list[Callable[[], Speeds]] = [partial(time_ingot, program, threads)]
    timers += [partial(Peer(file, CONTEXT, threads, fused=fused).speeds, PREFILL, DECODE) for fused in (False, True)]
    if other := os.environ.get("LLAMA_BENCH"):
        timers.append(partial(time_llama_bench, other, file, threads))
    best = np.max([[timer() for timer in timers] for _ in range(rounds)], axis=0)
    return (best[0, 0], best[0, 1]), (best[1:, 0].max(), best[1:, 1].max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case in arguments.cases:
        file = model_file(arguments.folder, case)
        with tempfile.TemporaryDirectory() as scratch:
            program = compile_model(file, "native", Path(scratch) / "chat", "--context", CONTEXT)
            ours, theirs = race(file, program, arguments.threads, arguments.rounds)
        cells = [(f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}×") for a, b in zip(ours, theirs, strict=True)]
        rows.append([case, *cells[0], *cells[1]])
    text = table(["Model", "Prefill", "llama.cpp", "Speedup", "Decode", "llama.cpp", "Speedup"], rows)
    print(text)
    if arguments.write:
        replace_section("language", text)


if __name__ == "__main__":
    main()
