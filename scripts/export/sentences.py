"""Writes tokenized sentences beside MiniLM: calibration.npz, and sentences.npz from other sources to test it on."""

import argparse
import re
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import transformers

LENGTH = 64
EVERYDAY = [
    "The harbour was quiet that morning, and the boats waited for the tide.",
    "Could you remind me to buy milk and eggs on the way home?",
    "She won the marathon in Berlin by less than four seconds.",
    "My laptop will not charge since I spilled tea on it.",
    "Interest rates rose again, and house prices fell for a third month.",
    "What is the capital of Peru?",
    "Bake at 180 degrees for forty minutes, until the top is golden.",
    "The patient reported a mild fever and a cough that lasted a week.",
    "Two dogs are chasing a red ball across the snow.",
    "I did not enjoy the film at all.",
    "Thanks!",
    "The orchestra tuned while the last of the audience found their seats.",
]


def sentences(text: str, count: int) -> list[str]:
    """Picks evenly spaced sentences from those that are plain prose."""
    found = re.findall(r"(?<=\. )[A-Z][a-z ,'-]{20,220}\.", " ".join(text.split()))
    return list(dict.fromkeys(found))[:: max(len(found) // count - 1, 1)][:count]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    licence = Path("/usr/share/common-licenses/GPL-3").read_text()
    texts = {"calibration": sentences(" ".join(topics.values()), 64), "sentences": EVERYDAY + sentences(licence, 20)}
    for name, text in texts.items():
        tokens = tokenizer(text, padding="max_length", truncation=True, max_length=LENGTH, return_tensors="np")
        arrays: dict[str, Any] = dict(tokens)
        np.savez(folder / f"{name}.npz", **arrays)


if __name__ == "__main__":
    main()
