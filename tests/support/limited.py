"""Runs a program under a limit on its memory or its files, for at most 20 s."""

import resource
import subprocess

from tests.support.ingot_cli import INGOT, IS_SANITIZED


def limited(*arguments, program=INGOT, limit=resource.RLIMIT_AS, to=4 << 30):
    # The sanitizers reserve terabytes, and are many times slower.
    is_exempt = IS_SANITIZED and limit == resource.RLIMIT_AS
    return subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=400 if IS_SANITIZED else 20,
        preexec_fn=lambda: is_exempt or resource.setrlimit(limit, (to, to)),
    )
