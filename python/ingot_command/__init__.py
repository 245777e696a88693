"""Starts the `ingot` program that lies beside this file. It is apart from `ingot`, which takes time to import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(f"{__path__[0]}/ingot", ["ingot", *sys.argv[1:]])
