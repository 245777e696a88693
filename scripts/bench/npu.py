"""Compares Vela's estimates for Ingot's graph with those for the same network as int8 TFLite."""

import argparse
import tempfile
from pathlib import Path
from statistics import geometric_mean

from scripts.bench.report import MEASUREMENTS, replace_section, table
from scripts.tosa.vela import Estimate, estimate
from tests.support.ingot_cli import compile_model

DEVICES = ("ethos-u55", "ethos-u85")


def ours(folder: Path, npu: str, *flags: str) -> Estimate:
    with tempfile.TemporaryDirectory() as scratch:
        graph = Path(scratch) / "model.tosa"
        compile_model(
            folder / "model.onnx", "tosa-bi", graph, "--calibrate", folder / "samples.npy", "--npu", npu, *flags
        )
        return estimate(graph, npu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each with model.onnx, int8.tflite and samples.npy")
    parser.add_argument("--write", action="store_true", help="put the table in docs/measurements.md")
    arguments = parser.parse_args()
    rows, means = [], []
    for npu in DEVICES:
        ratios = []
        for folder in arguments.folders:
            theirs, plain = estimate(folder / "int8.tflite", npu), ours(folder, npu, "--min-snr=0")
            try:
                searched = f"{ours(folder, npu).cycles / theirs.cycles:.2f}×"
            except RuntimeError:
                searched = "refused"
            ratios.append(plain.cycles / theirs.cycles)
            cycles = f"{plain.cycles / 1000:,.0f} / {theirs.cycles / 1000:,.0f}"
            sram = f"{plain.sram_kib:,.1f} / {theirs.sram_kib:,.1f}"
            rows.append([folder.name, npu, cycles, f"{ratios[-1]:.2f}×", searched, sram])
            print(*rows[-1], sep="\t", flush=True)
        means.append(f"{geometric_mean(ratios):.2f}× on {npu}")
    summary = f"Geometric mean of the ratios: {', '.join(means)}.\n"
    print(summary)
    if arguments.write:
        columns = ["Model", "Device", "Kilocycles, Ingot / TFLite", "Ratio", "With the search", "SRAM, KiB"]
        replace_section("npu", f"{table(columns, rows)}\n{summary}", MEASUREMENTS)


if __name__ == "__main__":
    main()
