"""Builds for a Cortex-M4, and runs on QEMU's."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.support.ingot_cli import ROOT, Array, compile_model

EXAMPLE = ROOT / "examples/firmware"
FLAGS = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-O2"]
QEMU = ["qemu-system-arm", "-machine", "mps2-an386", "-nographic", "-semihosting", "-icount", "shift=0", "-kernel"]


def output_of(*command: object, cwd: Path) -> str:
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {result.returncode}:\n{result.stdout}{result.stderr}"[:4000])
    return result.stdout


def uses_heap(program: Path) -> bool:
    return bool(re.search(r"malloc|_sbrk", output_of("arm-none-eabi-nm", program, cwd=program.parent)))


class Measurement(NamedTuple):
    output: Array
    instructions: int
    # All of the program's flash but the weights; and all of its RAM, with the stack and the caller's buffers.
    code_bytes: int
    ram_bytes: int


def measure(model: Path, sample: Array, folder: Path, *flags: object) -> Measurement:
    """Builds with no flag that would drop unused code."""
    source = compile_model(model, "native", folder / "model", "--emit=source", "--cpu=generic", *flags)
    parts = [ROOT / "tests/shipping/measure.c", EXAMPLE / "board_cortex_m4.c"]
    output_of("arm-none-eabi-gcc", *FLAGS, "-I", source, "-I", EXAMPLE, "-c", *parts, cwd=folder)
    plain = ["-std=c++20", "-fno-exceptions", "-fno-rtti"]
    output_of("arm-none-eabi-g++", *FLAGS, *plain, "-c", source / "model.cpp", cwd=folder)
    linking = ["-nostartfiles", "-T", EXAMPLE / "cortex_m4.ld", "-lm", "-o", "program"]
    output_of("arm-none-eabi-gcc", *FLAGS, *sorted(folder.glob("*.o")), *linking, cwd=folder)
    text, data, bss = map(int, output_of("arm-none-eabi-size", "program", cwd=folder).split()[6:9])

    sample.tofile(folder / "input.bin")
    output_of(*QEMU, "program", cwd=folder)
    instructions, stack = map(int, np.fromfile(folder / "output.bin", np.uint32, 2))
    code = text + data - (source / "model.cpp.weights").stat().st_size
    return Measurement(np.fromfile(folder / "output.bin", np.float32, offset=8), instructions, code, data + bss + stack)
