"""Writes two small models with random weights, and samples for them: a detector with NMS, and a speech model."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from numpy.typing import ArrayLike

DETECTOR = """detector (float[1,3,64,64] image) => (float[?,5] detections) {
    a = Conv<strides=[2,2], pads=[1,1,1,1]>(image, w1) b = Relu(a)
    c = Conv<strides=[2,2], pads=[1,1,1,1]>(b, w2) d = Relu(c)
    e = Conv<strides=[2,2], pads=[1,1,1,1]>(d, w3) f = Relu(e)
    offsets = Conv(f, box_head) logits = Conv(f, score_head)
    columns = Reshape(offsets, four_rows) rows = Transpose<perm=[0,2,1]>(columns) boxes = Add(rows, anchors)
    flat = Reshape(logits, one_row) scores = Sigmoid(flat)
    kept = NonMaxSuppression(boxes, scores, most, overlap, least)
    places = Gather<axis=1>(kept, two) column = Transpose<perm=[0,2,1]>(scores) both = Concat<axis=2>(boxes, column)
    table = Squeeze(both) detections = Gather(table, places) }"""

SPEECH = """speech (float[1,512] frame, float[1,1,32] state) => (float[1,1] speech, float[1,1,32] next_state) {
    signal = Unsqueeze(frame, last) spectrum = STFT(signal, hop, window)
    squares = Mul(spectrum, spectrum) power = ReduceSum<keepdims=0>(squares, last)
    bands = MatMul(power, filters) lifted = Add(bands, floor) levels = Log(lifted)
    row = Reshape(levels, one_row) mixed = MatMul(row, w1) features = Relu(mixed)
    steps, next_state = GRU<hidden_size=32>(features, w2, w3, "", "", state)
    hidden = Squeeze(next_state, first) logit = MatMul(hidden, w4) speech = Sigmoid(logit) }"""

random = np.random.default_rng(0)


def weights(*shape: int, terms: int) -> ArrayLike:
    return random.normal(0, (2 / terms) ** 0.5, shape)


def save(text: str, path: Path, **constants: ArrayLike) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> {text}')
    for name, values in constants.items():
        array = np.asarray(values)
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
    onnx.save(model, path)


def write_detector(folder: Path) -> None:
    corners = np.array([(y, x, y + 2, x + 2) for y, x in np.ndindex(8, 8)]) * 8.0
    save(
        DETECTOR, folder / "detector.onnx",
        w1=weights(8, 3, 3, 3, terms=27), w2=weights(16, 8, 3, 3, terms=72), w3=weights(32, 16, 3, 3, terms=144),
        box_head=weights(4, 32, 1, 1, terms=16), score_head=weights(1, 32, 1, 1, terms=32), anchors=corners[None],
        four_rows=[1, 4, 64], one_row=[1, 1, 64], most=[10], overlap=[0.3], least=[0.5], two=2,
    )  # fmt: skip
    np.save(folder / "detector.npy", random.uniform(-1, 1, (64, 3, 64, 64)).astype(np.float32))


def write_speech(folder: Path) -> None:
    triangles = np.maximum(1 - np.abs(np.arange(129)[:, None] / 8 - np.arange(16) - 0.5), 0)
    save(
        SPEECH, folder / "speech.onnx",
        last=[-1], first=[0], hop=128, window=np.hanning(256), filters=triangles, floor=1e-6, one_row=[1, 1, 48],
        w1=weights(48, 64, terms=2000), w2=weights(1, 96, 64, terms=128), w3=weights(1, 96, 32, terms=128),
        w4=weights(32, 1, terms=8),
    )  # fmt: skip
    loudness = 10 ** random.uniform(-3, 0, (400, 1))
    tones = np.sin(np.arange(512) * random.uniform(0.05, 1.5, (400, 1)))
    np.save(folder / "speech.npy", (loudness * (tones + random.normal(0, 0.05, (400, 512)))).astype(np.float32))


if __name__ == "__main__":
    write_detector(Path(sys.argv[1]))
    write_speech(Path(sys.argv[1]))
