"""Measures how compiling scales: with the size of external weights, and with the number of nodes."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

from ingot_cli import INGOT, error_over_range, run

SIDE = 8192


def compile_and_watch(model: Path) -> tuple[float, int]:
    """Seconds, and the peak of the memory that is the process's own and not a mapped file's."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen([INGOT, "-q", "compile", model, "--target", "tape", "-o", model.with_suffix(".tape")])
    while process.poll() is None:
        fields = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2].split()
        peak = max(peak, int(fields[0]) * 1024 if fields else 0)
        time.sleep(0.002)
    if process.returncode != 0:
        raise RuntimeError(f"compiling {model} failed")
    return time.perf_counter() - start, peak


def save(nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], width: int, path: Path) -> Path:
    ports = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width])]
        for name in ("v0", nodes[-1].output[0])
    ]
    graph = onnx.helper.make_graph(nodes, "g", ports[0], ports[1], weights)
    path.write_bytes(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]).SerializeToString()
    )
    return path


def large_weights(folder: Path, layers: int = 12) -> None:
    random = np.random.default_rng(0)
    x = expected = random.standard_normal((1, SIDE), np.float32)
    nodes, weights = [], []
    with (folder / "weights.bin").open("wb") as file:
        for i in range(layers):
            weight = (random.random((SIDE, SIDE), np.float32) - 0.5) * (12 / SIDE) ** 0.5
            tensor = onnx.TensorProto(
                name=f"w{i}",
                data_type=onnx.TensorProto.FLOAT,
                dims=weight.shape,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            for key, value in {"location": "weights.bin", "offset": file.tell(), "length": weight.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            weight.tofile(file)
            weights.append(tensor)
            nodes.append(
                onnx.helper.make_node("Gemm", [f"v{i}", f"w{i}"], [f"v{i + 1}"], transB=i % 2, alpha=1.0 + (i % 3 == 0))
            )
            expected = (1 + (i % 3 == 0)) * expected @ (weight.T if i % 2 else weight)
    model = save(nodes, weights, SIDE, folder / "large.onnx")
    seconds, peak = compile_and_watch(model)
    error = error_over_range(run(model.with_suffix(".tape"), {"v0": x}, folder)[0], expected)
    print(
        f"{layers * SIDE * SIDE * 4 / 1e9:.1f} GB of weights: {seconds:.1f} s, {peak / 1e6:.0f} MB of its own;",
        f"error {error:.0e} against NumPy",
    )


def many_nodes(folder: Path, count: int) -> Path:
    nodes, weights = [], []
    for i in range(0, count, 5):
        weights.append(
            onnx.numpy_helper.from_array(np.random.default_rng(i).standard_normal((8, 8), np.float32), f"w{i}")
        )
        steps = [("MatMul", [f"w{i}"]), ("Tanh", []), ("Add", [f"v{i}"]), ("Softmax", []), ("Mul", [f"v{i // 2}"])]
        nodes += [
            onnx.helper.make_node(op, [f"v{i + k}", *others], [f"v{i + k + 1}"]) for k, (op, others) in enumerate(steps)
        ]
    return save(nodes, weights, 8, folder / f"nodes{count}.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["weights", "nodes"])
    with tempfile.TemporaryDirectory() as scratch:
        if parser.parse_args().what == "weights":
            large_weights(Path(scratch))
            return
        models = [many_nodes(Path(scratch), count) for count in (10_000, 100_000)]
        small, large = np.min([[compile_and_watch(model)[0] for model in models] for _ in range(5)], axis=0)
        print(f"10,000 nodes: {small:.2f} s; 100,000 nodes: {large:.2f} s; ratio {large / small:.1f}")


if __name__ == "__main__":
    main()
