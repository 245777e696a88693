"""Times Ingot and llama.cpp on language models with random weights. They take turns, and each keeps its best round.

llama.cpp runs with and without flash attention. If $LLAMA_BENCH is the `llama-bench` command of the fork ik_llama.cpp,
that is timed too. The fastest of these is reported as llama.cpp's speed.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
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

DECODE = 32
EXPERTS = {"expert_count": 32, "expert_used_count": 8, "expert_feed_forward_length": 512}
# The shapes of SmolLM2-135M, TinyLlama-1.1B and Granite 3.0 1B-A400M.
SIZES = {
    "135M": Recipe("llama", 576, 1536, 30, 9, 3, 64, 49152, 8192, tied=True),
    "1.1B": Recipe("llama", 2048, 5632, 22, 32, 4, 64, 32000, 8192),
    "MoE": Recipe("qwen3moe", 1024, 512, 24, 16, 8, 64, 49152, 8192, tied=True, settings=EXPERTS),
}
CASES = ["135M-Q4_0", "1.1B-Q4_0", "1.1B-Q4_K_M", "1.1B-Q8_0", "MoE-Q4_K_M"]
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


def time_ingot(program: Path, depth: int, threads: int) -> Speeds:
    # The start token and a space come before the prompt's bytes.
    flags = ["--prompt", "x" * (depth - 2), "--max-tokens", DECODE + 1, "--threads", threads]
    log = subprocess.run([program, "--ignore-end", *map(str, flags)], capture_output=True, check=True).stderr.decode()
    prefill, decode = re.findall(rf"{depth} tokens, (\S+) tokens/s; decode: {DECODE} tokens, (\S+)", log)[0]
    return float(prefill), float(decode)


def time_fork(command: str, file: Path, depth: int, threads: int) -> Speeds:
    flags = ["-m", file, "-p", depth, "-n", 0, "-gp", f"{depth},{DECODE}", "-t", threads, "-r", 1, "-o", "json"]
    rows = json.loads(subprocess.run([*shlex.split(command), *map(str, flags)], capture_output=True, check=True).stdout)
    return rows[0]["avg_ts"], rows[1]["avg_ts"]


def race(file: Path, program: Path, depth: int, threads: int, rounds: int) -> tuple[Speeds, Speeds]:
    timers: list[Callable[[], Speeds]] = [partial(time_ingot, program, depth, threads)]
    peers = [Peer(file, depth + DECODE, threads, fused=fused) for fused in (False, True)]
    timers += [partial(peer.speeds, depth, DECODE) for peer in peers]
    if fork := os.environ.get("LLAMA_BENCH"):
        timers.append(partial(time_fork, fork, file, depth, threads))
    best = np.max([[timer() for timer in timers] for _ in range(rounds)], axis=0)
    return (best[0, 0], best[0, 1]), (best[1:, 0].max(), best[1:, 1].max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--rounds", type=int, default=2, help="at 512 tokens; a longer prompt gets fewer")
    parser.add_argument("--depths", type=int, nargs="+", default=[512, 4096])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--write", action="store_true", help="put the table in docs/performance.md")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case in arguments.cases:
        file = model_file(arguments.folder, case)
        with tempfile.TemporaryDirectory() as scratch:
            program = compile_model(file, "native", Path(scratch) / "chat")
            for depth in arguments.depths:
                ours, theirs = race(file, program, depth, arguments.threads, max(arguments.rounds * 512 // depth, 1))
                cells = [(f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}×") for a, b in zip(ours, theirs, strict=True)]
                rows.append([case, str(depth), *cells[0], *cells[1]])
                print(*rows[-1], sep="\t", file=sys.stderr)
    text = table(["Model", "Tokens", "Prefill", "llama.cpp", "Speedup", "Decode", "llama.cpp", "Speedup"], rows)
    print(text)
    if arguments.write:
        replace_section("language", text)


if __name__ == "__main__":
    main()
