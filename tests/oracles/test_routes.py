"""Routes against Pillow's decoding and resizing, and ONNX Runtime's softmax, top-k and NMS."""

import json
import subprocess

import numpy as np
import pytest
from PIL import Image

from tests.support.graphs import assert_close, noise, one_node, onnx_runtime, parse, save
from tests.support.ingot_cli import ROOT, compile_model, ingot, read_outputs, run
from tests.support.tosa_reference import Reference, numpy_type, run_bytes, to_logical

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC, "nearest": Image.NEAREST}
RAW = ["--image-range", 255]
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def pixels(height, width):
    return np.random.default_rng([height, width]).integers(0, 256, (height, width, 3), np.uint8)


def identity(folder, shape="1,3,20,24", dtype="float"):
    return save(parse(f"g ({dtype}[{shape}] x) => ({dtype}[{shape}] y) {{ y = Identity(x) }}"), folder)


def contract(path, *flags):
    return json.loads(ingot("inspect", path, "--json", *flags).stdout)


def resized(image, size, interpolation):
    """Along rows first. Pillow 13 goes the other way round where the height shrinks much more than the width."""
    narrow = Image.fromarray(image).resize((size[0], image.shape[0]), FILTERS[interpolation])
    return narrow.resize(size, FILTERS[interpolation])


def assert_like_pillow(planes, image):
    np.testing.assert_array_equal(planes[0].transpose(1, 2, 0), np.asarray(image))


@pytest.mark.parametrize("interpolation", FILTERS)
def test_stretch_takes_any_size(interpolation, tmp_path):
    tape = compile_model(
        identity(tmp_path, "1,3,20,150"), "tape", tmp_path / "t", "--interpolation", interpolation, "--image=rgb", *RAW
    )
    for size in [(97, 131), (7, 1301), (20, 150), (1, 1), (333, 4001)]:
        expected = resized(pixels(*size), (150, 20), interpolation)
        assert_like_pillow(run(tape, {"x": pixels(*size)}, tmp_path)[0], expected)


@pytest.mark.parametrize("size", [(50, 71), (83, 47), (40, 45), (9, 11)])
@pytest.mark.parametrize("is_fixed", [False, True])
def test_crop_as_torchvision_defines_it(size, is_fixed, tmp_path):
    flags = [
        "--crop-fraction",
        0.875,
        "--interpolation",
        "bicubic",
        *RAW,
        *["--image-size", "{}x{}".format(*size)] * is_fixed,
    ]
    height, width = (int(22 * side / min(size)) for side in size)
    top, left = round((height - 20) / 2), round((width - 20) / 2)
    expected = (
        Image.fromarray(pixels(*size)).resize((width, height), Image.BICUBIC).crop((left, top, left + 20, top + 20))
    )
    assert_like_pillow(run(identity(tmp_path, "1,3,20,20"), {"x": pixels(*size)}, tmp_path, flags)[0], expected)


@pytest.mark.parametrize(("size", "inner", "corner"), [((31, 97), (24, 8), (0, 6)), ((99, 43), (9, 20), (7, 0))])
def test_letterbox(size, inner, corner, tmp_path):
    expected = Image.new("RGB", (24, 20), (114, 114, 114))
    expected.paste(resized(pixels(*size), inner, "bilinear"), corner)
    assert_like_pillow(
        run(identity(tmp_path), {"x": pixels(*size)}, tmp_path, ["--resize", "letterbox", *RAW])[0], expected
    )


def test_resize_without_antialiasing(tmp_path):
    planes = {"x": pixels(61, 15).transpose(2, 0, 1)[None].astype(np.float32)}
    resize = one_node("Resize", planes, {"sizes": np.int64([1, 3, 20, 24])}, ["x", "", "", "sizes"], mode="linear")
    found = run(identity(tmp_path), {"x": pixels(61, 15)}, tmp_path, ["--no-antialias", *RAW])
    assert_close(found, onnx_runtime(resize, planes))


def test_colour_order_normalization_and_layout(tmp_path):
    image = pixels(20, 24)
    scaling = ["--image-mean", ",".join(map(str, MEAN)), "--image-std", ",".join(map(str, STD)), "--resize", "none"]
    expected = ((image / 255 - MEAN) / STD).astype(np.float32)[None]
    assert_close(
        run(identity(tmp_path, "1,20,24,3"), {"x": image[..., ::-1]}, tmp_path, ["--image=bgr", *scaling]), [expected]
    )
    found = run(identity(tmp_path, "n,3,h,w"), {"x": image[..., ::-1]}, tmp_path, ["--color=bgr", *scaling])
    assert_close(found, [expected.transpose(0, 3, 1, 2)])
    gray = run(identity(tmp_path, "1,1,20,24", "uint8"), {"x": image}, tmp_path, ["--image=rgb"])[0]
    assert gray.dtype == np.uint8
    # Pillow has these three weights in 16 bits, so a sum that lies near a half may go the other way.
    assert np.abs(gray[0, 0].astype(int) - np.asarray(Image.fromarray(image).convert("L"))).max() <= 1


def test_nv12_colour_bars(tmp_path):
    """The 100% bars of BT.601, as Y, Cb and Cr."""
    luma, blue = [235, 210, 170, 145, 106, 81, 41, 16], [128, 16, 166, 54, 202, 90, 240, 128]
    bars = np.uint8([luma, blue, [128, 146, 16, 34, 222, 240, 110, 128]]).T
    colours = 255 * np.int64([[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]])
    frame = np.concatenate([bars[:, 0].reshape(2, 4).repeat(2, 0).repeat(2, 1), bars[:, 1:].reshape(2, 8)])
    tape = compile_model(identity(tmp_path, "1,4,8,3"), "tape", tmp_path / "t", "--image", "nv12", *RAW)
    assert (
        np.abs(run(tape, {"x": frame}, tmp_path)[0][0] - colours.reshape(2, 4, 3).repeat(2, 0).repeat(2, 1)).max() <= 1
    )
    with pytest.raises(RuntimeError, match="three rows for each two"):
        run(tape, {"x": frame[:5]}, tmp_path)


def test_tensors_of_other_types_and_layouts(tmp_path):
    x = noise(1, 20, 24, 3, dtype=np.float64)
    flags = ["--input-layout", "nhwc", "--input-dtype", "x=f64", "--output-layout", "y=NHWC", "--output-dtype", "f16"]
    np.testing.assert_array_equal(
        run(identity(tmp_path), {"x": x}, tmp_path, flags)[0], x.astype(np.float32).astype(np.float16)
    )
    route = contract(tmp_path / "model.onnx", *flags)["route"]
    assert route["pre_kernels"] == route["post_kernels"] == ["transpose", "cast"]


def test_a_model_with_integer_ports_is_quantized_for(tmp_path):
    body = "a = DequantizeLinear(x, s, z) b = Relu(a) y = QuantizeLinear(b, t, z)"
    grids = {"s": np.float32(0.05), "t": np.float32(0.02), "z": np.int8(-3)}
    model = save(parse(f"g (int8[1,40] x) => (int8[1,40] y) {{ {body} }}", **grids), tmp_path)
    whole = (
        f"g (float[1,40] f) => (float[1,40] r) {{ x = QuantizeLinear(f, s, z) {body} r = DequantizeLinear(y, t, z) }}"
    )
    found = run(model, {"x": noise(1, 40)}, tmp_path, ["--input-dtype", "f32", "--output-dtype", "f32"])
    assert_close(found, onnx_runtime(parse(whole, **grids), {"f": noise(1, 40)}))


class TestClassifier:
    names = [f"class é {index}" for index in range(12)]  # noqa: RUF012
    model = parse(
        "g (float[n,3,16,16] x) => (float[n,12,1,1] y) { a = Conv(x, v) b = Relu(a) y = Conv(b, w) }",
        v=noise(8, 3, 3, 3) / 5,
        w=noise(12, 8, 14, 14) / 30,
    )

    @pytest.fixture
    def project(self, tmp_path):
        folder = tmp_path / "my project"
        (folder / "photos").mkdir(parents=True)
        for index in range(3):
            Image.fromarray(pixels(9 + index, 12)).resize((70, 50), Image.BICUBIC).save(folder / f"photos/{index}.JPG")
        (folder / "labels.txt").write_text("\ufeff" + "\n".join(self.names) + "\n\n", newline="\r\n")
        route = {
            "image": "rgb",
            "image-mean": MEAN,
            "image-std": STD,
            "softmax": True,
            "top-k": 3,
            "labels": "labels.txt",
        }
        (folder / "config.json").write_text(json.dumps({"calibrate": "photos", "route": route}))
        save(self.model, folder)
        return folder

    def expected(self, photo):
        small = np.asarray(Image.open(photo).resize((16, 16), Image.BILINEAR))
        x = ((small / 255 - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)[None]
        logits = {"x": onnx_runtime(self.model, {"x": x})[0].reshape(1, 12)}
        scores = {"x": onnx_runtime(one_node("Softmax", logits), logits)[0]}
        return onnx_runtime(one_node("TopK", scores, {"k": np.int64([3])}, outputs=2), scores)

    @pytest.mark.parametrize("target", ["tape", "native", "tosa-fp", "tosa-bi"])
    def test_a_jpeg_gives_labels(self, target, project):
        artifact = compile_model(project / "model.onnx", target, project / "a", "--config", project / "config.json")
        photo = project / "photos/1.JPG"
        scores, classes = self.expected(photo)
        table = ingot("run", artifact, "--input", photo).stdout.splitlines()[1:]
        assert [line.split(None, 2)[2] for line in table] == [self.names[index] for index in classes[0]]
        ingot("run", artifact, "--config", project / "config.json", "--input", photo, "-o", project / "out")
        found = read_outputs(project / "out")
        np.testing.assert_allclose(found[0], scores, atol=0.02 if target == "tosa-bi" else 1e-5)
        np.testing.assert_array_equal(found[1], classes)
        if target.startswith("tosa"):
            assert ingot("run", artifact, "--input", photo, "--top-k", 2).stdout.splitlines()[1:] == table[:2]
        if target == "native":
            np.save(project / "x.npy", np.asarray(Image.open(photo)))
            alone = subprocess.run([artifact, "--input", project / "x.npy"], capture_output=True, text=True, check=True)
            assert alone.stdout.splitlines()[1:] == table
            refusal = subprocess.run([artifact, "--input", photo], capture_output=True, text=True)
            assert (refusal.returncode, "found an image" in refusal.stderr) == (2, True)

    def test_reports_and_infer_only(self, project):
        model, flags = project / "model.onnx", ["--config", project / "config.json"]
        route = contract(model, "--target", "tape", *flags)["route"]
        assert route["pre_kernels"] == ["cast", "resize", "normalize", "transpose"]
        assert route["post_kernels"] == ["softmax", "top_k", "labels"]
        assert route["needs"]["inputs"] == [{"name": "x", "dtype": "f32", "shape": [1, 3, 16, 16], "layout": "nchw"}]
        # The graph is channels-last, as the pixels are, so nothing is transposed.
        route = contract(model, "--target", "tosa-bi", *flags)["route"]
        assert route["pre_kernels"] == ["cast", "resize", "normalize", "quantize"]
        assert (route["needs"]["inputs"][0]["dtype"], route["needs"]["inputs"][0]["layout"]) == ("i8", "nhwc")

        feeds = {"x": noise(1, 3, 16, 16)}
        tape = compile_model(model, "tape", project / "t", *flags, "--infer-only")
        assert contract(tape)["route"]["pre_kernels"] == []
        assert_close(run(tape, feeds, project), onnx_runtime(self.model, feeds))
        with pytest.raises(RuntimeError, match="compiled with another route"):
            run(tape, feeds, project, flags)
        graph = Reference(compile_model(model, "tosa-bi", project / "m.tosa", *flags))
        stored = graph.physical_inputs(feeds)
        found = run(project / "m.tosa", {"x": stored[0]}, project, ["--infer-only"])
        np.testing.assert_array_equal(found[0], graph.run_physical(stored)[0])

    @pytest.mark.parametrize("form", ["list", "config", "keras"])
    def test_labels_as_json(self, form, project):
        by_index = dict(reversed(list(enumerate(self.names))))
        keras = {key: ["n0", name] for key, name in by_index.items()}
        (project / "l.json").write_text(
            json.dumps({"list": self.names, "config": {"id2label": by_index}, "keras": keras}[form])
        )
        assert (
            contract(project / "model.onnx", "--labels", project / "l.json")["route"]["request"]["labels"] == self.names
        )

    @pytest.mark.parametrize("keep", [3, 200, 700])
    def test_a_photo_that_is_cut_off(self, keep, project):
        (project / "cut.jpg").write_bytes((project / "photos/0.JPG").read_bytes()[:keep])
        result = ingot("run", project / "model.onnx", "--image=rgb", "--input", project / "cut.jpg", check=False)
        assert (result.returncode, "cut.jpg: this image cannot be decoded" in result.stderr) == (2, True)


class TestDetector:
    """The models give fixed candidates, whatever the image."""

    random = np.random.default_rng(0)
    boxes = np.concatenate([random.uniform(20, 44, (60, 2)), random.uniform(8, 24, (60, 2))], 1).astype(np.float32)
    corners = np.concatenate([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1)
    scores = random.dirichlet([0.3] * 5, 60).astype(np.float32)

    def detect(self, folder, outputs, flags, target="tape", size=(64, 64)):
        results = ", ".join(f"float{list(array.shape)} {name}" for name, array in outputs.items())
        body = " ".join(f"{name} = Add({name}_values, zero)" for name in outputs)
        weights = {f"{name}_values": array.astype(np.float32) for name, array in outputs.items()}
        text = f"g (float[1,3,64,64] x) => ({results}) {{ m = ReduceMin<keepdims=0>(x) zero = Sub(m, m) {body} }}"
        artifact = compile_model(save(parse(text, **weights), folder), target, folder / "a", "--image=rgb", *flags)
        return run(artifact, {"x": pixels(*size)}, folder)

    def expected(self, scores, first_class=0, most=100):
        feeds = {"boxes": self.corners[None], "scores": scores.T[None].copy()}
        limits = {"most": np.int64([most]), "overlap": np.float32([0.45]), "least": np.float32([0.25])}
        _, classes, rows = onnx_runtime(one_node("NonMaxSuppression", feeds, limits), feeds)[0].T
        assert 5 < len(rows) < (scores > 0.25).sum()
        order = np.argsort(-scores[rows, classes], kind="stable")[:most]
        return [self.corners[rows[order]], scores[rows, classes][order], classes[order] + first_class]

    @pytest.mark.parametrize("target", ["tape", "tosa-fp"])
    def test_one_output_in_a_letterbox(self, target, tmp_path):
        packed = {"y": np.concatenate([self.boxes, self.scores], 1).T[None]}
        found = self.detect(tmp_path, packed, ["--boxes", "cxcywh", "--resize", "letterbox"], target, (96, 192))
        boxes, *rest = self.expected(self.scores)
        assert_close(found, [((boxes - [0, 16, 0, 16]) * 3).clip(0, [192, 96, 192, 96]).astype(np.float32), *rest])

    def test_objectness_and_a_limit(self, tmp_path):
        packed = {"y": np.concatenate([self.corners, np.full((60, 1), 0.5), self.scores], 1)[None]}
        found = self.detect(tmp_path, packed, ["--boxes", "xyxy", "--box-scores", "objectness", "--max-boxes", 7])
        assert_close(found, self.expected(self.scores / 2, most=7))

    def test_fractions_and_a_last_class_for_no_object(self, tmp_path):
        outputs = {"logits": np.log(self.scores)[None], "b": self.boxes[None] / 64}
        flags = ["--boxes", "cxcywh", "--box-units", "fraction", "--box-scores", "softmax", "--background", "last"]
        assert_close(self.detect(tmp_path, outputs, flags), self.expected(self.scores[:, :-1]))

    def test_deltas_from_anchors(self, tmp_path):
        np.save(tmp_path / "anchors.npy", np.tile([10.0, 20, 40, 40], (60, 1)))
        deltas = np.concatenate(
            [10 * (self.boxes[:, :2] - [25, 30]) / [30, 20], 5 * np.log(self.boxes[:, 2:] / [30, 20])], 1
        )
        flags = [
            "--boxes=deltas",
            "--anchors",
            tmp_path / "anchors.npy",
            "--box-weights=10,10,5,5",
            "--background=first",
        ]
        found = self.detect(tmp_path, {"d": deltas[None], "s": self.scores[None]}, flags)
        assert_close(found, self.expected(self.scores[:, 1:], 1))

    def test_labels_tell_candidates_from_classes(self, tmp_path):
        packed = {"y": np.concatenate([self.corners, self.scores, np.zeros((60, 75))], 1)[None]}
        with pytest.raises(RuntimeError, match="could count the candidates"):
            self.detect(tmp_path, packed, ["--boxes", "xyxy"])
        (tmp_path / "labels.txt").write_text("class\n" * 80)
        found = self.detect(tmp_path, packed, ["--boxes", "xyxy", "--labels", tmp_path / "labels.txt"])
        assert_close(found[:3], self.expected(self.scores))

    def test_nothing_is_found(self, tmp_path):
        found = self.detect(tmp_path, {"b": self.corners, "s": self.scores / 10}, ["--boxes", "xyxy"])
        assert [array.shape for array in found] == [(0, 4), (0,), (0,)]


class TestPacking:
    model = parse(
        "g (float[1,3,6,6] x) => (float[1,4,4,4] a, float[1,2,6,6] b) { a = Conv(x, v) b = Conv(x, w) }",
        v=noise(4, 3, 3, 3) * 100,
        w=noise(2, 3, 1, 1),
    )
    feeds = {"x": noise(1, 3, 6, 6)}  # noqa: RUF012

    def test_on_the_cpu(self, tmp_path):
        tape = compile_model(save(self.model, tmp_path), "tape", tmp_path / "t", "--pack-outputs")
        expected = onnx_runtime(self.model, self.feeds)
        assert_close(run(tape, self.feeds, tmp_path, ["--infer-only"]), [np.concatenate(expected, None)])
        assert_close(run(tape, self.feeds, tmp_path), expected)
        topology = contract(tape)["route"]["output_topology"]
        assert (topology["kind"], [each["offset"] for each in topology["logical"]]) == ("packed", [0, 64])
        assert topology["physical"] == [{"name": "packed", "dtype": "f32", "shape": [136]}]

    def test_in_tosa_each_output_keeps_its_scale(self, tmp_path):
        model = save(self.model, tmp_path)
        samples = ["--calibrate", tmp_path / "samples.npz"]
        np.savez(samples[1], **self.feeds)
        split = Reference(compile_model(model, "tosa-bi", tmp_path / "split.tosa", *samples)).run(self.feeds)
        packed = Reference(compile_model(model, "tosa-bi", tmp_path / "packed.tosa", *samples, "--pack-outputs"))
        (flat,) = run_bytes(packed.graph, packed.physical_inputs(self.feeds))
        for port, expected in zip(packed.contract["outputs"], split, strict=True):
            part = np.frombuffer(flat.tobytes(), numpy_type(port["physical"]["dtype"]))[port["physical"]["offset"] :]
            np.testing.assert_array_equal(to_logical(part[: expected.size], port), expected)
        assert packed.contract["route"]["post_kernels"] == ["unpack", "transpose", "dequantize"]
        assert_close(run(tmp_path / "packed.tosa", self.feeds, tmp_path), split, 1e-7)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--top-k 11", "has 10 classes"),
        (f"--labels {ROOT / 'LICENSE'}", "labels, and the model has 10 classes"),
        ("--resize stretch --crop-fraction 0.9", "needs --resize crop"),
        ("--iou-threshold 0.3", "need --boxes"),
        ("--boxes deltas", "--anchors"),
        ("--image rgb --image-mean 0.1,0.2", "take 1 or 1 numbers"),
        ("--image rgb --image-input imag", "did you mean image?"),
        ("--image gray --image-mean 127.5 --image-std 127.5", "give --image-range 255"),
        ("--image gray --image-std 255", "give --image-range 255"),
        ("--target tosa-bi --calibrate photos --image-mean 127.5", "give --image-range 255"),
        ("--image-range 255 --image-mean 0.5 --image-std 0.5", "is for pixels from 0 to 1"),
        ("--image-mean 0.5", "need --image or --calibrate"),
        ("--output-dtype logits=i8", "gives no scale"),
        ("--top-k 2 --pack-outputs", "one element type"),
    ],
)
def test_routes_that_do_not_fit(flags, message):
    result = ingot(
        "inspect", ROOT / "golden/fashion/model.onnx", *flags.split(" ", 1 if "labels" in flags else -1), check=False
    )
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


def test_a_range_that_is_given_needs_no_warning(tmp_path):
    model = identity(tmp_path, "1,20,24,3")
    [warning] = contract(model, "--image", "rgb")["warnings"]
    assert (warning["code"], "--image-range 1" in warning["hint"]) == ("no-normalization", True)
    tape = compile_model(model, "tape", tmp_path / "t", "--image-range", 1, "--strict")
    found = run(tape, {"x": pixels(20, 24)}, tmp_path, ["--image-range", 1])
    assert_close(found, [pixels(20, 24)[None] / np.float32(255)])


def test_channels_that_could_be_first_or_last_are_refused(tmp_path):
    with pytest.raises(RuntimeError, match="first or last"):
        contract(identity(tmp_path, "1,3,8,3"), "--image", "rgb")


def test_a_second_softmax_is_refused(tmp_path):
    model = save(parse("g (float[1,8] x) => (float[1,8] y) { y = Softmax(x) }"), tmp_path)
    for file in (model, compile_model(model, "tosa-fp", tmp_path / "m.tosa", "--top-k", 2)):
        with pytest.raises(RuntimeError, match="output y is a softmax already"):
            run(file, {"x": noise(1, 8)}, tmp_path, ["--softmax"])
