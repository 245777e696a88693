"""The commands `compile`, `inspect` and `profile`. Their options are a config's keys, with `_` in place of `-`."""

import html
import json
import logging
import os
from functools import cached_property
from typing import Any

from ingot import _native
from ingot._arguments import Arguments, Model
from ingot.errors import CheckFailedError, error_for


class Report(dict[str, Any]):
    """The JSON that the command gives. It prints as the command's text, and a notebook shows its page."""

    def __init__(self, outcome: _native.Outcome) -> None:
        super().__init__(json.loads(outcome.json()))
        self._outcome = outcome

    @cached_property
    def page(self) -> str | None:
        """A whole HTML file. A compile has none."""
        return self._outcome.page()

    def __str__(self) -> str:
        return self._outcome.text()

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        frame = '<iframe sandbox="allow-scripts" style="width: 100%; height: 800px; border: 0" srcdoc="{}"></iframe>'
        return self.page and frame.format(html.escape(self.page))

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[dict[str, Any]]]:
        return dict, (dict(self),)


def _run(name: str, model: Model, options: dict[str, Any]) -> _native.Outcome:
    arguments = Arguments(model, options)
    outcome = _native.run_command(name, arguments.path, arguments.keywords)
    if name == "compile":
        print(outcome.printed, end="")  # what dump_ir and accuracy ask for
    if outcome.status == CheckFailedError.status:
        raise error_for(outcome.status, outcome.errors)
    if outcome.errors:
        logging.getLogger("ingot").warning(outcome.errors)
    return outcome


def compile(
    model: Model, target: str | None = None, output: str | os.PathLike[str] | None = None, **options: Any
) -> Report:
    """Writes an artifact, and returns its contract. `calibrate` may be any iterable of samples."""
    return Report(_run("compile", model, {"target": target, "output": output, **options}))


def inspect(model: Model, target: str | None = None, **options: Any) -> Report:
    """Describes a model or an artifact. What cannot be compiled is under "obstacles" and "refusal"."""
    return Report(_run("inspect", model, {"target": target, **options}))


def profile(model: Model, input: dict[str, Any] | None = None, **options: Any) -> Report:
    """Times a model or an artifact, kernel by kernel. Inputs that are not given are made up."""
    return Report(_run("profile", model, {"input": input, **options}))
