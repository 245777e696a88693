"""Runs a chat of three turns with each template in a folder, with and without a system message.

Each prompt must equal what Jinja2 renders, and its token ids must equal the tokenization of that text.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.chats import CONTEXT, SYSTEM, chat_model, judge
from tests.support.ingot_cli import INGOT, compile_model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of .jinja files")
    parser.add_argument("--native", action="store_true", help="chat with an executable, and not with `ingot generate`")
    arguments = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for file in sorted(arguments.folder.glob("*.jinja")):
            template = file.read_bytes().decode()
            model = chat_model(Path(scratch) / "m.gguf", template)
            command: list[object] = [INGOT, "generate", model, "--context", CONTEXT]
            if arguments.native:
                command = [compile_model(model, "native", Path(scratch) / "chat", "--context", CONTEXT)]
            plain, with_system = (judge(template, model, command, system) for system in (None, SYSTEM))
            verdict = plain if plain == with_system else f"{plain}; with a system message, {with_system}"
            counts[verdict] += 1
            if verdict != "same":
                print(f"{file.stem}: {verdict}", flush=True)
    print(*(f"{count:4} {verdict}" for verdict, count in counts.most_common()), sep="\n")
    return 1 if not counts or any("DIFFERS" in verdict for verdict in counts) else 0


if __name__ == "__main__":
    sys.exit(main())
