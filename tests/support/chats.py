"""Runs a chat with a model that has a given template, and compares each prompt with what Jinja2 renders."""

import json
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import gguf

from tests.support.ingot_cli import ingot
from tests.support.jinja_peer import conversation, render
from tests.support.tiny_gguf import Recipe, wordy

CONTEXT = 1 << 14
SYSTEM = 'Be brief, and "kind".\nIt\'s <b>Tuesday</b>. '
QUESTIONS = ["Why is the sky blue?", "  Und warum ist Schnee weiß? 雪 ", "Thanks & {{ goodbye }}\\n"]


@dataclass
class Turn:
    prompt: str
    tokens: list[int]
    answer: str


def chat_model(path: Path, template: str) -> Path:
    """Writes a tiny model with this template. Text in it such as <|end|> becomes a control token."""
    markers = sorted(set(re.findall(r"<[|｜][^<>\s'\"]+[|｜]>|<\w+_of_turn>|\[/?INST\]", template)))  # noqa: RUF001
    metadata = {"tokenizer.chat_template": template}
    recipe = Recipe(layers=1, vocabulary=300 + len(markers), context=CONTEXT, metadata=metadata)
    return wordy(path, replace(recipe, markers=dict.fromkeys(markers, gguf.TokenType.CONTROL)))


def chat(command: list[object], system: str | None, questions: list[str]) -> tuple[list[Turn], str]:
    """The turns that were answered, and the error that ended the chat if one did."""
    flags = [
        "--chat",
        "--verbose",
        "--max-tokens",
        4,
        "--threads",
        1,
        *([] if system is None else ["--system", system]),
    ]
    lines = "".join(f"{question}\n" for question in questions)
    result = subprocess.run([*map(str, command + flags)], input=lines, capture_output=True, text=True)
    if result.returncode not in (0, 2, 3):
        raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stderr}")
    logged = re.findall(r"^prompt: (.*)\nids: (.*)$", result.stderr, re.MULTILINE)
    turns = [
        Turn(json.loads(prompt), list(map(int, ids.split())), answer)
        for (prompt, ids), answer in zip(logged, result.stdout.splitlines(), strict=False)
    ]
    return turns, result.stderr.splitlines()[-1] if result.returncode else ""


def expected_prompt(template: str, messages: list[dict[str, str]]) -> str | None:
    """Returns Jinja2's rendering, or None if it fails both with `tools` as None and as an empty list."""
    for tools in (None, list[object]()):
        try:
            return render(template, messages, tools)
        except Exception:  # a template can raise any Python exception
            continue
    return None


def judge(template: str, model: Path, command: list[object], system: str | None) -> str:
    turns, error = chat(command, system, QUESTIONS)
    said: list[str] = []
    for index, question in enumerate(QUESTIONS):
        expected = expected_prompt(template, conversation(system, *said, question))
        if index == len(turns):
            return "fails as in Jinja2" if expected is None and error else f"refused: {error}"
        if turns[index].prompt != expected:
            return f"DIFFERS: in turn {index + 1}"
        if turns[index].tokens != list(map(int, ingot("tokenize", model, f"--prompt={expected}").stdout.split())):
            return f"DIFFERS: in the tokens of turn {index + 1}"
        said += [question, turns[index].answer]
    return "same"
