"""Edits a tape's plan as JSON, through `flatc`, to make what another version of Ingot might have written."""

import json
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.support.ingot_cli import ROOT
from tests.support.tape_checksums import resealed

SCHEMA = ROOT / "schemas/tape.fbs"
WEIGHT_ALIGNMENT = 4096

Plan = dict[str, Any]


def edit_tape(source: Path, target: Path, change: Callable[[Plan], object]) -> Path:
    """`change` gets the root table of schemas/tape.fbs. The weights stay, and the checksums are made right."""
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, f"{source.stem}.json"), Path(folder, f"{source.stem}.tape")
        flatc = ["flatc", "--strict-json", "--defaults-json", "-o", folder]
        subprocess.run([*flatc, "--json", SCHEMA, "--", source], check=True)
        plan = json.loads(text.read_text())
        weights = source.read_bytes()[plan["weights_offset"] :]
        change(plan)
        plan["weights_offset"] += WEIGHT_ALIGNMENT  # room for the plan to grow
        text.write_text(json.dumps(plan))
        subprocess.run([*flatc, "--binary", SCHEMA, text], check=True)
        head = binary.read_bytes()
    assert len(head) <= plan["weights_offset"]
    tape = head.ljust(plan["weights_offset"], b"\0") + weights
    target.write_bytes(resealed(tape, tape))
    return target


def values_of(plan: Plan, enum: str) -> list[str]:
    values: list[str] = next(each["values"] for each in plan["enums"] if each["name"] == enum)
    return values


def kernel_named(plan: Plan, name: str) -> Plan:
    kernel: Plan = next(each for each in plan["kernels"] if each["name"] == name)
    return kernel


def calls_of(plan: Plan, kernel: Plan) -> list[Plan]:
    call, index = values_of(plan, "action").index("call"), plan["kernels"].index(kernel)
    return [each for each in plan["instructions"] if (each["action"], each["kernel"]) == (call, index)]


def add_constant(plan: Plan, value: int) -> int:
    """Returns its slot."""
    plan["sizes"].append({"left": value, "right": 0, "kind": values_of(plan, "size_kind").index("constant")})
    return len(plan["sizes"]) - 1
