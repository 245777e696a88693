"""Runs Arm's Vela on a TOSA or TFLite file."""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

VELA = Path(sys.executable).with_name("vela")
SYSTEMS = {
    "ethos-u55": ("ethos-u55-128", "Ethos_U55_High_End_Embedded"),
    "ethos-u65": ("ethos-u65-256", "Ethos_U65_High_End"),
    "ethos-u85": ("ethos-u85-256", "Ethos_U85_SYS_DRAM_Mid"),
}


class Estimate(NamedTuple):
    cycles: float
    sram_kib: float


def estimate(file: Path, npu: str) -> Estimate:
    accelerator, system = SYSTEMS[npu]
    flags = [f"--accelerator-config={accelerator}", f"--system-config={system}", "--config=Arm/vela.ini"]
    flags += ["--memory-mode=Shared_Sram", *["--output-format=raw"] * (file.suffix == ".tosa")]
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run([VELA, file, *flags, "--output-dir", folder], capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(f"Vela refuses {file}:\n{result.stdout}{result.stderr}")
        [summary] = csv.DictReader(next(Path(folder).glob("*summary*.csv")).read_text().splitlines())
    return Estimate(float(summary["cycles_total"]), float(summary["sram_memory_used"]))
