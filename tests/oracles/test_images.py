"""Image files, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from tests.support.graphs import parse, save
from tests.support.ingot_cli import compile_model, ingot, read_outputs

RANDOM = np.random.default_rng(0)
PHOTO = Image.fromarray(RANDOM.integers(0, 256, (7, 9, 4), np.uint8)).resize((21, 18), Image.BICUBIC)
# With runs of equal pixels, for the formats that compress those.
PHOTO.paste((200, 30, 90, 255), (2, 3, 19, 8))


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    """They give the pixels that they get."""
    folder = tmp_path_factory.mktemp("tapes")
    found = {}
    for mode, channels, flag in (("RGB", 3, "rgb"), ("L", 1, "gray")):
        kind = f"uint8[1,h,w,{channels}]"
        model = save(parse(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}"), folder)
        found[mode] = compile_model(model, "tape", folder / mode, "--image", flag)
    return found


def decoded(tape, file):
    ingot("run", tape, "--input", file, "-o", file.with_name("out"))
    return read_outputs(file.with_name("out"))[0][0]


def assert_like_pillow(tapes, file):
    for mode, tape in tapes.items():
        expected = ImageOps.exif_transpose(Image.open(file)).convert("RGBA").convert(mode)
        np.testing.assert_array_equal(decoded(tape, file), np.atleast_3d(expected))


def encoded(mode, name, **options):
    stream = io.BytesIO()
    image = PHOTO if mode.endswith("A") else PHOTO.convert("RGB")
    image.convert(mode).save(stream, name, **options)
    return stream.getvalue()


def bmp(bits, compression, data, height=3, extra=b""):
    """Five pixels wide."""
    palette = RANDOM.integers(0, 256, (1 << bits if bits <= 8 else 0, 4), np.uint8).tobytes()
    header = struct.pack("<IiiHHI20x", 40, 5, height, 1, bits, compression) + extra + palette
    return b"BM" + struct.pack("<I4xI", 14 + len(header) + len(data), 14 + len(header)) + header + data


def pnm(kind, white, channels):
    values = RANDOM.integers(0, white + 1, 4 * 5 * channels)
    text = "".join(f"{value}\r\n" for value in values).encode()
    body = text[:-2] + b"\n" if kind in "23" else values.astype(">u2" if white > 255 else "u1").tobytes()
    return f"P{kind}\n# a comment\n5 4\n{white}\n".encode() + body


MOVING = {"save_all": True, "append_images": [PHOTO.rotate(90).convert("RGB")]}
FILES = {
    **{f"{mode}.jpg": encoded(mode, "JPEG") for mode in ("RGB", "L", "CMYK")},
    "progressive.jpg": encoded("RGB", "JPEG", progressive=True),
    "stray-bytes.jpg": encoded("RGB", "JPEG").replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    **{f"{mode}.png": encoded(mode, "PNG") for mode in ("RGB", "RGBA", "L", "LA", "P", "1")},
    "lossy.webp": encoded("RGB", "WEBP"),
    "lossless.webp": encoded("RGBA", "WEBP", lossless=True),
    "moving.webp": encoded("RGB", "WEBP", **MOVING),
    "interlaced.gif": encoded("P", "GIF"),
    "gray.gif": encoded("L", "GIF", interlace=False),
    "transparent.gif": encoded("P", "GIF", transparency=3),
    "moving.gif": encoded("RGB", "GIF", **MOVING),
    **{f"{mode}.bmp": encoded(mode, "BMP") for mode in ("RGB", "RGBA", "L", "P", "1")},
    "4-bit.bmp": bmp(4, 0, RANDOM.bytes(12)),
    "555-top-down.bmp": bmp(16, 0, RANDOM.bytes(36), -3),
    "565.bmp": bmp(16, 3, RANDOM.bytes(36), extra=struct.pack("<III", 0xF800, 0x7E0, 0x1F)),
    "runs-of-8.bmp": bmp(8, 1, bytes([5, 7, 0, 0, 0, 3, 1, 2, 3, 0, 2, 9, 0, 0, 4, 8, 1, 6, 0, 1])),
    "runs-of-4.bmp": bmp(4, 2, bytes([5, 0x71, 0, 0, 0, 4, 0x12, 0x34, 1, 0x90, 0, 0, 5, 0x88, 0, 1])),
    # Without the footer, which is optional.
    **{f"{mode}.tga": encoded(mode, "TGA")[:-26] for mode in ("RGB", "RGBA", "L", "LA", "P")},
    "runs-from-the-top.TGA": encoded("RGB", "TGA", rle=True, orientation=1)[:-26],
    "555-from-the-right.tga": struct.pack("<2xB9xHHBB", 2, 5, 4, 16, 0x10) + RANDOM.bytes(40),
    **{f"{mode}.pnm": encoded(mode, "PPM") for mode in ("RGB", "L", "1")},
    "text.pbm": b"P1 5 4\n01101 0 0 1 1 0\n11111\n00010",
    "text.pgm": pnm("2", 15, 1),
    "text.ppm": pnm("3", 1000, 3),
    "to-100.pgm": pnm("5", 100, 1),
    "to-1023.ppm": pnm("6", 1023, 3),
    "to-65535.ppm": pnm("6", 65535, 3),
}


@pytest.mark.parametrize("name", FILES)
def test_pixels_are_pillows_and_no_part_may_be_missing(name, tapes, tmp_path):
    file, data = tmp_path / name, FILES[name]
    file.write_bytes(data)
    assert_like_pillow(tapes, file)
    for size in (1, 5, 17, len(data) // 2, len(data) - 5, len(data) - 1):
        file.write_bytes(data[:size])
        result = ingot("run", tapes["RGB"], "--input", file, check=False)
        assert (result.returncode, f"{name}: this image cannot be decoded" in result.stderr) == (2, True), size


@pytest.mark.parametrize("name", ["RGB.jpg", "RGB.png", "lossy.webp", "gray.gif", "RGB.bmp", "RGB.pnm"])
def test_the_content_decides_the_format(name, tapes, tmp_path):
    for other in ("download", "photo.png"):
        (tmp_path / other).write_bytes(FILES[name])
        assert_like_pillow(tapes, tmp_path / other)


@pytest.mark.parametrize(("name", "white"), [("PPM", 65535), ("PPM", 4095), ("PNG", 65535)])
def test_gray_of_16_bits_is_scaled(name, white, tapes, tmp_path):
    """Pillow reads these, but clips them on the way to 8 bits."""
    values, file = RANDOM.integers(0, white + 1, (4, 5)), tmp_path / "deep"
    if name == "PNG":
        Image.fromarray(values.astype(np.uint16)).save(file, name)
    else:
        file.write_bytes(f"P5 5 4 {white}\n".encode() + values.astype(">u2").tobytes())
    wide = np.asarray(Image.open(file))
    np.testing.assert_array_equal(
        decoded(tapes["L"], file)[..., 0], wide >> 8 if name == "PNG" else np.rint(wide / 257)
    )


def exif_with(orientation, order="<"):
    exif = Image.Exif()
    exif.endian = order
    exif[0x010F], exif[0x0112] = "a camera", orientation
    return exif.tobytes()


@pytest.mark.parametrize("name", ["JPEG", "PNG", "WEBP"])
def test_exif_orientation(name, tapes, tmp_path):
    for orientation in range(10):
        (tmp_path / "photo").write_bytes(encoded("RGB", name, exif=exif_with(orientation, "<>"[orientation % 2])))
        assert_like_pillow(tapes, tmp_path / "photo")


def test_orientation_in_its_other_places(tapes, tmp_path):
    xmp, exif = b'<x:xmpmeta><rdf:Description tiff:Orientation="8"/></x:xmpmeta>', exif_with(6)
    profile = PngImagePlugin.PngInfo()
    profile.add_text(
        "Raw profile type exif", f"\nexif\n{len(exif):8}\n{exif.hex()[:72]}\n{exif.hex()[72:]}\n", zip=True
    )
    chunk, plain = b"eXIf" + exif[6:], FILES["RGB.png"]
    at_the_end = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    for data in (
        encoded("RGB", "JPEG", xmp=xmp),
        encoded("RGB", "WEBP", xmp=xmp),
        encoded("RGB", "JPEG", xmp=xmp, exif=exif),
        encoded("RGB", "PNG", pnginfo=profile),
        plain[:-12] + at_the_end + plain[-12:],
    ):
        (tmp_path / "photo").write_bytes(data)
        assert decoded(tapes["RGB"], tmp_path / "photo").shape[:2] == PHOTO.size
        assert_like_pillow(tapes, tmp_path / "photo")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encoded("RGB", "TIFF"), "TGA or PNM; convert it"),
        (b"P5 2 1 100\n\x01\xff", "above its maximum value"),
        (b"P5 100000 100000 255\n", "past the limit"),
        (FILES["RGB.jpg"][:-100] + b"\xff\xd9", "premature end"),
    ],
    ids=["format", "value", "size", "gap"],
)
def test_a_refusal_names_the_cause(data, message, tapes, tmp_path):
    (tmp_path / "photo").write_bytes(data)
    result = ingot("run", tapes["RGB"], "--input", tmp_path / "photo", check=False)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
