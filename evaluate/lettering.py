"""Draws photos of codes in a typeface that no training data has, with their code tables, to evaluate fine-tuning.

python -m signscout.evaluate.lettering DIRECTORY [--typeface script]
"""

from __future__ import annotations

import argparse
import random
import string
import unicodedata
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from signscout.evaluate.kinds import fill_template

# The Unicode styles of each typeface's capitals and digits, which matplotlib's copy of STIX has.
TYPEFACES = {"blackletter": ("BOLD FRAKTUR", "BOLD"), "script": ("BOLD SCRIPT", "SANS-SERIF BOLD")}
_PHOTO_COUNTS = {"training": 30, "test": 100}
_SIZE = 640, 400


def draw_photo(rng: random.Random, code: str, typeface: str) -> np.ndarray:
    """Return a BGR photo of a plate with `code` in `typeface`, under a caption in a plain one."""
    letter_style, digit_style = TYPEFACES[typeface]
    names = {letter: f"{letter_style} CAPITAL {letter}" for letter in string.ascii_uppercase}
    names |= {digit: f"{digit_style} {unicodedata.name(digit)}" for digit in string.digits}
    text = "".join(
        unicodedata.lookup(f"MATHEMATICAL {names[symbol]}") if symbol in names else symbol for symbol in code
    )
    spans = (60, 200), *rng.sample([(0, 80), (170, 255)], 2)
    wall, plate, foreground = (tuple(rng.randint(*span) for _ in range(3)) for span in spans)
    image, size_px = Image.new("RGB", _SIZE, wall), rng.randint(30, 60)
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/STIXGeneralBol.ttf"), size_px)
    draw, x, y = ImageDraw.Draw(image), rng.randint(280, 360), rng.randint(170, 260)
    half_width = font.getlength(text) / 2 + size_px
    draw.rectangle((x - half_width, y - 2 * size_px, x + half_width, y + size_px), plate)
    caption = rng.choice(("Asset tag", "Property of the yard", "Do not remove"))
    draw.text((x, y - 1.3 * size_px), caption, foreground, ImageFont.load_default(0.45 * size_px), "mm")
    draw.text((x, y), text, foreground, font, "mm")
    pixels = np.array(image.rotate(rng.gauss(0, 5), Image.Resampling.BICUBIC, fillcolor=wall), np.float32)
    pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.3)).astype(np.float32)
    return (
        (pixels + np.random.default_rng(rng.getrandbits(32)).normal(0, 4, pixels.shape)).clip(0, 255).astype(np.uint8)
    )


def write_photos(directory: Path, count: int, typeface: str) -> Path:
    """Write `count` photos to `directory`, seeded by its name, and return the path of the code table beside it."""
    directory.mkdir(parents=True, exist_ok=True)
    rng, rows = random.Random(directory.name), ["file,code"]
    for index in range(count):
        code = fill_template(rng, "AAA-9999")
        (directory / f"{index:03}.jpg").write_bytes(cv2.imencode(".jpg", draw_photo(rng, code, typeface))[1].tobytes())
        rows.append(f"{index:03}.jpg,{code}")
    (table := directory.with_suffix(".csv")).write_text("\n".join(rows) + "\n")
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--typeface", choices=TYPEFACES, default="blackletter")
    arguments = parser.parse_args()
    for name, count in _PHOTO_COUNTS.items():
        write_photos(arguments.directory / name, count, arguments.typeface)


if __name__ == "__main__":
    main()
