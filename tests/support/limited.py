"""Runs a program under a limit on its memory or its files, for at most 20 s."""

import resource
import subprocess

import pytest

from tests.support.ingot_cli import INGOT

# The sanitizers reserve terabytes, and are many times slower.
IS_SANITIZED = "sanitized" in INGOT.parts
needs_library = pytest.mark.skipif(IS_SANITIZED, reason="Python cannot load a sanitized library")


def limited(*arguments, program=INGOT, limit=resource.RLIMIT_AS, to=4 << 30):
    is_exempt = IS_SANITIZED and limit == resource.RLIMIT_AS
    return subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=400 if IS_SANITIZED else 20,
        preexec_fn=lambda: is_exempt or resource.setrlimit(limit, (to, to)),
    )
