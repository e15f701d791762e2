"""Measures the limits of size, motion blur and visible time at which labels in H.264 video are reported exactly.

python -m signscout.evaluate.filming    # needs the barcodes extra, and matplotlib for its fonts
"""

from __future__ import annotations

import random
import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import zxingcpp

import signscout
from signscout.evaluate.clips import paste_sign, write_clip
from signscout.evaluate.kinds import choose_font, fill_template, render_text

_RATE, _LABEL_COUNT = 30, 40
_SIZES = {"1080p": (1920, 1080), "4K": (3840, 2160)}


def _draw_label(rng: random.Random, code: str, capital_px: float) -> np.ndarray:
    font = choose_font(rng, 80, 80)
    image = np.array(render_text(code, font)[0])
    left, top, width, height = cv2.boundingRect(255 - image)
    scale = capital_px / -font.getbbox("H", anchor="ls")[1]
    label = image[top - 30 : top + height + 30, left - 40 : left + width + 40]
    return cv2.resize(label, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _draw_barcode(code: str, bar_px: float) -> np.ndarray:
    bars = np.array(zxingcpp.write_barcode_to_image(zxingcpp.create_barcode(code, zxingcpp.BarcodeFormat.Code128), 10))
    return cv2.resize(bars, (round(bars.shape[1] * bar_px / 10), round(30 * bar_px)), interpolation=cv2.INTER_AREA)


def _compose_scene(
    rng: random.Random, size: tuple[int, int], labels: Iterable[tuple[np.ndarray, float, float]]
) -> np.ndarray:
    """Return an image of `size` with each (label, x, y) of `labels`, slightly rotated and defocused."""
    canvas = np.full(size[::-1], 130, np.uint8)
    for label, x, y in labels:
        paste_sign(canvas, cv2.convertScaleAbs(label, alpha=0.7, beta=40), x, y, rng.gauss(0, 2))
    return cv2.GaussianBlur(canvas, (0, 0), 0.7)


def _scan_for_codes(codes: list[str], images: Iterable[np.ndarray], gop_length: int, barcodes: bool = False) -> str:
    def convert_to_bgr(image: np.ndarray) -> np.ndarray:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)

    with tempfile.TemporaryDirectory() as directory:
        write_clip(Path(directory, "clip.mp4"), map(convert_to_bgr, images), gop_length, gop_length)
        signs = signscout.read_all(Path(directory, "clip.mp4"), barcodes=barcodes, time_limit=900).signs
    return f"{len({word for sign in signs for word in sign.text.split()} & set(codes)) / len(codes):.0%}"


def _generate_codes(rng: random.Random) -> list[str]:
    return [fill_template(rng, "A-99-99", "AA-9999") for _ in range(_LABEL_COUNT)]


def measure_recall(size: tuple[int, int], capital_px: float = 0, blur: float = 0, bar_px: float = 0) -> str:
    """Return the recall of labels that each appear in one keyframe, eight per frame. `blur` is in cap heights."""
    codes = _generate_codes(rng := random.Random("filming"))
    labels = [_draw_barcode(code, bar_px) if bar_px else _draw_label(rng, code, capital_px) for code in codes]
    positions = [
        (size[0] * (0.15 + 0.23 * (index % 4)), size[1] * rng.uniform(0.2, 0.3) * (1 + index // 4 % 2 * 2))
        for index in range(_LABEL_COUNT)
    ]
    placements = [(label, *position) for label, position in zip(labels, positions)]
    frames = (_compose_scene(rng, size, placements[first : first + 8]) for first in range(0, _LABEL_COUNT, 8))
    blur_px = max(1, round(blur * capital_px))
    return _scan_for_codes(codes, (cv2.blur(frame, (blur_px, 1)) for frame in frames), 1, barcodes=bool(bar_px))


def measure_pan_recall(visible_s: float) -> str:
    """Return the recall of sharp labels, a third of a frame apart, that are fully visible for `visible_s`."""
    codes = _generate_codes(rng := random.Random("filming"))
    labels = [(_draw_label(rng, code, 24), 1450 + 430 * index, 120) for index, code in enumerate(codes)]
    row, px_per_frame = _compose_scene(rng, (2800 + 430 * _LABEL_COUNT, 240), labels), (1280 - 200) / visible_s / _RATE
    lefts = np.arange(0, row.shape[1] - 1280, px_per_frame).astype(int)
    return _scan_for_codes(codes, (row[:, left : left + 1280] for left in lefts), _RATE)


def main() -> None:
    for name, size in _SIZES.items():
        print(f"Capitals in {name}:", *(f"{px} px {measure_recall(size, px)}" for px in (6, 8, 10, 12, 16, 20, 24)))
    hd = _SIZES["1080p"]
    print("Blur of 24 px capitals:", *(f"{blur} {measure_recall(hd, 24, blur)}" for blur in (0.2, 0.3, 0.4, 0.5, 0.7)))
    print("Code 128's thinnest bar:", *(f"{px} px {measure_recall(hd, bar_px=px)}" for px in (1.25, 1.5, 1.75, 2, 2.5)))
    print(
        "Whole in view for:", *(f"{seconds} s {measure_pan_recall(seconds)}" for seconds in (1, 0.5, 0.25, 0.12, 0.06))
    )


if __name__ == "__main__":
    main()
