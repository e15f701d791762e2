"""Seven-segment displays: their glyphs, and the values that they show."""

from __future__ import annotations

import random
import string

import cv2
import numpy as np

from signscout.model.synth.fonts import CAP_PX, Font, Glyph, LazyGlyphs

# Segments a to g, clockwise from the top and then the middle, between points of a 2 x 3 grid.
_SEGMENTS = dict(
    zip("abcdefg", ((0, 0, 1, 0), (1, 0, 1, 1), (1, 1, 1, 2), (0, 2, 1, 2), (0, 1, 0, 2), (0, 0, 0, 1), (0, 1, 1, 1)))
)
# The lit segments of each character. Manufacturers differ on 6, 7 and 9, whose variants are separated by "|".
_SEGMENT_VARIANTS = "abcdef bc abged abgcd fgbc afgcd afgedc|afgedc|fgedc abc|abc|fabc abcdefg abcdfg|abcdfg|abcfg g"
_VARIANTS_BY_CHARACTER = dict(zip("0123456789-", _SEGMENT_VARIANTS.split()))
_SUPERSAMPLING = 4  # glyphs are rendered at this scale, then downsampled


def build_seven_segment_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with seven-segment digits. Unlit segments may be faintly visible; "." usually has zero advance."""
    stroke, width, slant = rng.triangular(1.4, 5, 2.2), rng.uniform(8, 15), rng.choice((0, 0, 0.06, 0.1, 0.17))
    gap, unlit_level = rng.uniform(0.05, 0.5) * stroke, rng.choice((0, 0, 0, 12, 25))
    spacing, point_size = rng.uniform(1.5, 3.5) * stroke + 1, stroke * rng.uniform(1, 1.6)
    advance, bevel = width + stroke + spacing, rng.choice((0.5, 0.5, 0.25, 0)) * stroke
    lit_segments = {
        character: rng.choice(variants.split("|")) for character, variants in _VARIANTS_BY_CHARACTER.items()
    }

    def rasterize_polygons(shapes: list[tuple[np.ndarray, int]]) -> np.ndarray:
        supersampled = np.zeros((_SUPERSAMPLING * (CAP_PX + 2), _SUPERSAMPLING * round(width + stroke + 7)), np.uint8)
        for corners, level in shapes:
            slanted = corners + np.outer(CAP_PX - corners[:, 1], (slant, 0))
            cv2.fillConvexPoly(supersampled, (slanted * _SUPERSAMPLING).round().astype(np.int32), (level,))
        scale = 1 / _SUPERSAMPLING
        return cv2.resize(supersampled, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    def build_segment(name: str) -> np.ndarray:
        start, end = np.reshape(_SEGMENTS[name], (2, 2)) * (width, (CAP_PX - stroke) / 2) + stroke / 2
        along = (end - start) / np.linalg.norm(end - start)
        start, end, side = start + gap * along, end - gap * along, along[::-1] * stroke / 2
        near, far = start + bevel * along, end - bevel * along
        return np.array([start, near + side, far + side, end, far - side, near - side])

    def render_dots(*heights: float) -> np.ndarray:
        square = np.array([(0, -1), (1, -1), (1, 0), (0, 0)]) * point_size
        return rasterize_polygons([(square + (0, CAP_PX * height), 255) for height in heights])

    def render_glyph(character: str) -> Glyph:
        if character not in lit_segments:
            return font.glyphs[character]
        levels = sorted((255 if name in lit_segments[character] else unlit_level, name) for name in _SEGMENTS)
        bitmap = rasterize_polygons([(build_segment(name), level) for level, name in levels if level])
        return _build_trimmed_glyph(bitmap, 0, advance)

    glyphs, point_advance = LazyGlyphs(render_glyph), rng.choice((0, 0, 0, point_size + 2))
    point_left = -round((spacing + point_size - point_advance) / 2)
    glyphs["."] = _build_trimmed_glyph(render_dots(rng.uniform(1, 1.05)), point_left, point_advance)
    glyphs[":"] = _build_trimmed_glyph(render_dots(0.35, 0.78), -round(spacing / 3), point_size + spacing / 3)
    return font._replace(glyphs=glyphs, space=advance, characters=font.characters + ".:-")


def _build_trimmed_glyph(bitmap: np.ndarray, left: int, advance: float) -> Glyph:
    start, _, width, _ = cv2.boundingRect(bitmap)
    return Glyph(bitmap[:, start : start + width], left + start, -CAP_PX, advance)


def generate_display_text(rng: random.Random, length: int) -> str:
    """Return a random value as a meter, fuel pump, clock or lift would display it."""
    digits, variate = "".join(rng.choices(string.digits + "001", k=min(9, length))), rng.random()
    point_index = len(digits) - rng.choice((1, 2, 2, 3))
    if point_index < 1 or variate < 0.27:
        return digits
    if variate < 0.4:
        return f"{digits[:-2] or 0}{rng.choice(':::-')}{digits[-2:]}"
    return f"{'-' * (variate > 0.95)}{digits[:point_index]}.{digits[point_index:]}"
