"""Python's Jinja2, set up as Hugging Face's transformers sets it up for chat templates."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

# Those of the tiny models.
MARKERS = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}


class Generation(Extension):
    """The tag marks the text to train on, and changes none."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> jinja2.nodes.Node:
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("content"), [], [], body)

    def content(self, caller: Callable[[], str]) -> str:
        return caller()


def fail(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def to_json(
    value: object, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


ENVIRONMENT = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=[Generation, loopcontrols])
ENVIRONMENT.filters["tojson"] = to_json
ENVIRONMENT.globals.update(raise_exception=fail, strftime_now=lambda pattern: datetime.now().strftime(pattern))
parsed = cache(ENVIRONMENT.from_string)


def conversation(system: str | None, *turns: str) -> list[dict[str, str]]:
    """The turns are the user's and the assistant's, in turn."""
    messages = [] if system is None else [{"role": "system", "content": system}]
    return messages + [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]


def render(source: str, messages: Sequence[Mapping[str, str]], tools: list[object] | None = None) -> str:
    return parsed(source).render(messages=messages, add_generation_prompt=True, tools=tools, documents=None, **MARKERS)
