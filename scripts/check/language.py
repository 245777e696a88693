"""Compares real GGUF models with llama.cpp: token ids, and perplexity as tape and as native. Prints a chat answer."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.llama_peer import Peer
from tests.support.ingot_cli import Array, compile_model, ingot, run

CHUNK = 512
TOLERANCE = 0.01


def loss(logits: Array, tokens: Array) -> float:
    """The mean negative log-likelihood of each token after the first."""
    shifted = logits[:-1] - logits[:-1].max(1, keepdims=True)
    return float(np.mean(np.log(np.exp(shifted).sum(1)) - shifted[np.arange(len(shifted)), tokens[1:]]))


def check(file: Path, text: Path, chunk_count: int, scratch: Path) -> bool:
    peer = Peer(file, CHUNK)
    tokens = peer.model.tokenize(text.read_bytes(), add_bos=False)
    same_ids = list(map(int, ingot("tokenize", file, "--raw", "--prompt-file", text).stdout.split())) == tokens
    chunks = np.array(tokens[: chunk_count * CHUNK], np.int64).reshape(chunk_count, CHUNK)
    expected = np.exp(np.mean([loss(peer.logits(chunk.tolist()), chunk) for chunk in chunks]))
    print(f"{file.name}: token ids {'agree' if same_ids else 'DIFFER'}; llama.cpp's perplexity is {expected:.4f}")
    differences = []
    for target in ("tape", "native"):
        artifact = compile_model(file, target, scratch / target, "--context", CHUNK)
        found = np.exp(np.mean([loss(run(artifact, {"tokens": chunk}, scratch)[0], chunk) for chunk in chunks]))
        answer = ingot("generate", artifact, "--chat", "--prompt", "Why is the sky blue?", "--max-tokens", 24).stdout
        differences.append(found / expected - 1)
        print(f"  {target}: {found:.4f} ({differences[-1]:+.2%}) {answer.strip()!r}", flush=True)
    return same_ids and all(abs(each) <= TOLERANCE for each in differences)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"))
    parser.add_argument("--chunks", type=int, default=6, help=f"of {CHUNK} tokens")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        passed = [check(file, arguments.text, arguments.chunks, Path(scratch)) for file in arguments.files]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
