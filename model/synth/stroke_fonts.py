"""Capitals and digits rendered from stroke centrelines, as on plates, stamps, engravings and inkjet codes.

Few such typefaces exist as free fonts, so each is generated with a random width, weight, corners and letter forms.
"""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.synth.fonts import CAP_PX, Font, Glyph

_RING = "03 00~ 40~ 46~ 06~ 03"
_BOWL = "06 00 40~ 43~ 03"
# A point is a column (0-4) and a row (0-6); "~" rounds its corner. "," separates strokes, and "|" variants.
STROKES_BY_CHARACTER = {
    "A": "06 20 46,14 34|06 20 46,14 34|06 00~ 40~ 46,03 43|06 02 20 42 46,04 44",
    "B": "03 43~ 46~ 06 00 40~ 43~ 03|00 40~ 43~ 13 43~ 46~ 06,10 16|03 43~ 46~ 06 00 40~ 43~ 03",
    "C": "41 40~ 00~ 06~ 46~ 45|40 00~ 06~ 46|42 40~ 00~ 06~ 46~ 44",
    "D": "00 40~ 46~ 06 00|00 40~ 46~ 06 00|00 40~ 46~ 06,10 16",
    "E": "40 00 06 46,03 33",
    "F": "40 00 06,03 33",
    "G": "41 40~ 00~ 06~ 46~ 43 23|40 00~ 06~ 46 43 23|42 40~ 00~ 06~ 46~ 44 24",
    "H": "00 06,40 46,03 43",
    "I": "20 26|20 26,10 30,16 36|20 26,00 40,06 46",
    "J": "40 46~ 06~ 05|10 40 46~ 06~ 04|20 40,30 36~ 06~ 05|40 46~ 06",
    "K": "00 06,40 04,13 46|00 06,40 13 46,03 13",
    "L": "00 06 46",
    "M": "06 00 23 40 46|06 00 24 40 46|06 00 22 40 46",
    "N": "06 00 46 40|06 00,01 45,46 40",
    "O": _RING,
    "P": f"{_BOWL}|06 00 40~ 44~ 04",
    "Q": f"{_RING},24 46|{_RING},35 47|{_RING},24 47|{_RING},24 27",
    "R": f"{_BOWL},23 46|{_BOWL},13 43~ 46|{_BOWL},13 46",
    "S": "41 40~ 00~ 03~ 43~ 46~ 06~ 05|40 00~ 03~ 43~ 46~ 06|41 40~ 00~ 02~ 44~ 46~ 06~ 05",
    "T": "00 40,20 26",
    "U": "00 06~ 46~ 40",
    "V": "00 26 40|00 26 40|00 04 26 44 40",
    "W": "00 16 22 36 40|00 06 23 46 40|00 16 20 36 40|00 06 24 46 40",
    "X": "00 46,40 06|00 01 45 46,40 41 05 06",
    "Y": "00 23 40,23 26|00 01 23 41 40,23 26",
    "Z": "00 40 06 46|00 40 41 05 06 46",
    "0": f"{_RING}|{_RING}|{_RING}|{_RING},41 05",
    "1": "20 26|11 20 26|11 20 26,16 36|02 20 26|10 20 26,06 46|10 20 26",
    "2": "01 00~ 40~ 43~ 06 46|01 00~ 40~ 43~ 03~ 06 46|01 00~ 40~ 42~ 04~ 06 46",
    "3": "01 00~ 40~ 43~ 23 43~ 46~ 06~ 05|00 40 22 42~ 46~ 06~ 05|00 40~ 43~ 13 43~ 46~ 06|00 40 13 43~ 46~ 06",
    "4": "36 30 04 44|20 04 44,32 36|00 04 44,31 36|20 05 45,33 36",
    "5": "40 00 02 42~ 46~ 06~ 05|40 00 03 43~ 46~ 06|40 00 03 02~ 42~ 46~ 06~ 05",
    "6": "41 40~ 00~ 06~ 46~ 43~ 03|30 03~ 06~ 46~ 43~ 13|30 00~ 06~ 46~ 43~ 03|41 40~ 00~ 06~ 46~ 42~ 02",
    "7": "00 40 16|01 00 40 26|00 40 23~ 26",
    "8": "23 03~ 00~ 40~ 43~ 03~ 06~ 46~ 43~ 23",
    "9": "05 06~ 46~ 40~ 00~ 03~ 43|16 43~ 40~ 00~ 03~ 33|16 46~ 40~ 00~ 03~ 43|05 06~ 46~ 40~ 00~ 04~ 44",
    "-": "13 33",
    "/": "06 40",
    ".": "26 26",
    ":": "22 22,25 25",
}
_SUPERSAMPLING = 3  # glyphs are rendered at this scale, then downsampled


def parse_strokes(definition: str, radius: float, steps: int) -> list[np.ndarray]:
    """Return a polyline for each stroke of `definition`, with each rounded corner as `steps` line segments."""
    paths, t = [], np.linspace(0, 1, steps + 1)[:, None]
    for stroke in definition.split(","):
        tokens = stroke.split()
        points, path = np.array([(int(token[0]), int(token[1])) for token in tokens], float), []
        for index, (token, point) in enumerate(zip(tokens, points)):
            if token.endswith("~"):
                sides = points[index - 1] - point, points[index + 1] - point
                before, after = (side * min(0.5, radius / np.hypot(*side)) for side in sides)
                path += list(point + (1 - t) ** 2 * before + t**2 * after)
            else:
                path.append(point)
        paths.append(np.array(path))
    return paths


def _downsample_glyph(supersampled: np.ndarray, gap: float, fixed_pitch: bool) -> Glyph:
    bitmap = cv2.resize(supersampled, None, fx=1 / _SUPERSAMPLING, fy=1 / _SUPERSAMPLING, interpolation=cv2.INTER_AREA)
    left, _, width, _ = cv2.boundingRect(bitmap)
    if fixed_pitch:
        return Glyph(bitmap[:, left : left + width], left, -CAP_PX, bitmap.shape[1] + gap)
    return Glyph(bitmap[:, left : left + width], 0, -CAP_PX, width + gap)


def build_monoline_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with capitals and digits of uniform stroke weight, as in DIN 1451."""
    height, weight = _SUPERSAMPLING * CAP_PX, round(_SUPERSAMPLING * rng.triangular(2, 6.5, 4.2))
    width = max(round(3.1 * weight), round(height * rng.triangular(0.38, 0.85, 0.55)))
    square_pen_px = rng.choice((1, weight // 2, weight - 2, weight - 2))  # square pen's part of the weight
    radius, gap, fixed_pitch = rng.uniform(0.7, 2.6), rng.uniform(2, 5), rng.random() < 0.5

    def render_glyph(character: str) -> Glyph:
        if character not in STROKES_BY_CHARACTER:
            return font.glyphs[character]
        glyph_width = width + weight * (character in "MW" and not fixed_pitch)
        supersampled = np.zeros((height * 7 // 6, glyph_width), np.uint8)
        paths = parse_strokes(rng.choice(STROKES_BY_CHARACTER[character].split("|")), radius, 5)
        scale = (glyph_width - weight) / 4, (height - weight) / 6
        points = [(path * scale + weight / 2).round().astype(np.int32) for path in paths]
        cv2.polylines(supersampled, points, False, (255,), weight - square_pen_px + 1)
        square_pen = np.ones((square_pen_px, square_pen_px), np.uint8)
        return _downsample_glyph(cv2.dilate(supersampled, square_pen), gap, fixed_pitch)

    return font.replace_glyphs(render_glyph)


def build_dot_matrix_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with 5 x 7 dot-matrix capitals and digits, as from inkjet printers, dot peening and LED signs."""
    pitch, gap = _SUPERSAMPLING * CAP_PX // 7, rng.uniform(2, 8)
    size = round(pitch * rng.uniform(0.55, 1.35))
    dot = cv2.getStructuringElement(rng.choice((cv2.MORPH_ELLIPSE, cv2.MORPH_ELLIPSE, cv2.MORPH_RECT)), (size, size))

    def render_glyph(character: str) -> Glyph:
        if character not in STROKES_BY_CHARACTER:
            return font.glyphs[character]
        dots, supersampled = np.zeros((7, 5), np.uint8), np.zeros((7 * pitch, 5 * pitch), np.uint8)
        paths = parse_strokes(rng.choice(STROKES_BY_CHARACTER[character].split("|")), 1.0, 1)
        cv2.polylines(dots, [path.round().astype(np.int32) for path in paths], False, (255,))
        supersampled[pitch // 2 :: pitch, pitch // 2 :: pitch] = dots
        return _downsample_glyph(cv2.dilate(supersampled, dot), gap, True)

    return font.replace_glyphs(render_glyph)._replace(space=5 * pitch / _SUPERSAMPLING + gap)
