"""Makes inputs for three published models that int8 alone does not suit: lines of text, speech, and signs on a page."""

import io
import subprocess
import wave
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from tests.support.ingot_cli import Array

FONTS = [
    Path("/usr/share/fonts/truetype") / name
    for name in (
        "dejavu/DejaVuSans.ttf",
        "dejavu/DejaVuSerif.ttf",
        "dejavu/DejaVuSansMono.ttf",
        "liberation/LiberationSans-Regular.ttf",
        "liberation/LiberationSerif-Regular.ttf",
        "freefont/FreeSansBold.ttf",
    )
]
WORDS = Path("/usr/share/common-licenses/Apache-2.0").read_text().split()
SAMPLE_RATE, FRAME, CONTEXT = 16000, 512, 64


def phrase(random: np.random.Generator, words: int) -> str:
    start = random.integers(len(WORDS) - words)
    return " ".join(WORDS[start : start + words])


def font(random: np.random.Generator, least: int, most: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONTS[random.integers(len(FONTS))], int(random.integers(least, most + 1)))


def text_line(random: np.random.Generator) -> Array:
    """In 11 to 28 pixels, scaled and padded as RapidOCR does it."""
    face, text = font(random, 11, 28), phrase(random, 3)[:16].strip()
    image = Image.new(
        "RGB", (int(face.getlength(text)) + 8, int(face.size * 1.4)), (int(random.integers(200, 256)),) * 3
    )
    ImageDraw.Draw(image).text((4, 1), text, (int(random.integers(80)),) * 3, face)
    width = min(round(48 * image.width / image.height), 320)
    line = np.zeros((3, 48, 320), np.float32)
    line[..., :width] = np.asarray(image.resize((width, 48), Image.Resampling.BILINEAR)).transpose(2, 0, 1) / 127.5 - 1
    return line


def page(random: np.random.Generator) -> Array:
    """A few large letters and digits on a blurred background, in 0..255."""
    colours = Image.fromarray(random.integers(120, 256, (6, 6, 3), np.uint8))
    image = colours.resize((416, 416), Image.Resampling.BICUBIC)
    for cell in random.choice(16, random.integers(3, 9), replace=False):
        place = (cell % 4 * 100 + random.integers(5, 35), cell // 4 * 100 + random.integers(5, 25))
        ink = tuple(map(int, random.integers(0, 110, 3)))
        ImageDraw.Draw(image).text(place, random.choice(list("ABDEGHKMNRSWX234589")), ink, font(random, 44, 72))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(0.6)), np.float32).transpose(2, 0, 1)


def utterance(random: np.random.Generator) -> Array:
    voice = random.choice(["en", "en-us+f3", "en+m3", "de+f2", "en-us"])
    command = ["espeak-ng", "--stdout", "-v", voice, "-s", str(random.integers(130, 190)), "--", phrase(random, 6)]
    with wave.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)) as sound:
        values = np.frombuffer(sound.readframes(1 << 24), np.int16) / 32768
        times = np.arange(0, len(values), sound.getframerate() / SAMPLE_RATE)
    return np.asarray(np.interp(times, np.arange(len(values)), values))


def speech_frames(random: np.random.Generator, utterances: int) -> Array:
    """Speech of varying loudness with pauses and noise, in Silero's frames: each starts with the end of the last."""
    parts = []
    for _ in range(utterances):
        pause = np.zeros(random.integers(SAMPLE_RATE // 2, 2 * SAMPLE_RATE))
        part = np.concatenate([pause, utterance(random) * 10 ** random.uniform(-1.2, 0)])
        parts.append(part + random.normal(size=len(part)) * 10 ** random.uniform(-3.5, -2))
    frames = np.lib.stride_tricks.sliding_window_view(np.concatenate(parts), CONTEXT + FRAME)[::FRAME]
    return np.asarray(frames, np.float32)
