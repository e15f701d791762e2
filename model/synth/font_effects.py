"""Font effects: stencil, dotted, boxed, vertically stacked, and alternative digits."""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.synth.fonts import CAP_PX, Font, Glyph, LazyGlyphs


def apply_stencil(rng: random.Random, font: Font) -> Font:
    bridge_px = rng.randint(2, 3)

    def render_glyph(character: str) -> Glyph:
        glyph = font.glyphs[character]
        bitmap, middle = glyph.bitmap.copy(), glyph.bitmap.shape[1] // 2
        if middle > 6:
            # A stencil bridge crosses thin strokes, but never runs along a stem such as that of a T.
            bitmap[:, middle - 1 : middle - 1 + bridge_px] *= (bitmap[:, middle] > 127).mean() > 0.75
        return glyph._replace(bitmap=bitmap)

    return font.replace_glyphs(render_glyph)


def apply_dot_pattern(rng: random.Random, font: Font) -> Font:
    pitch = rng.choice((3, 4, 4))
    dot = np.zeros((pitch, pitch), np.uint8)
    dot[: pitch - rng.randint(1, pitch // 2), : pitch - rng.randint(1, pitch // 2)] = 1

    def render_glyph(character: str) -> Glyph:
        glyph = font.glyphs[character]
        size = [max(1, round(side / pitch)) for side in glyph.bitmap.shape[::-1]]
        coverage = cv2.resize(glyph.bitmap, size, interpolation=cv2.INTER_AREA)
        return glyph._replace(bitmap=np.kron((coverage >= 0.45 * coverage.max()) * np.uint8(255), dot))

    return font.replace_glyphs(render_glyph)


def build_stacked_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with its capitals rotated 90 degrees, so that a line rotated clockwise is an upright column."""
    gap = CAP_PX * (rng.triangular(0.06, 0.6, 0.15) if rng.random() < 0.78 else rng.uniform(0.5, 1.05))
    width_scale = min(1.0, rng.uniform(0.5, 1.2))

    def render_glyph(character: str) -> Glyph:
        bitmap = np.rot90(font.glyphs[character.upper()].bitmap)
        size = bitmap.shape[1], max(2, round(width_scale * len(bitmap)))
        bitmap = cv2.resize(bitmap, size, interpolation=cv2.INTER_AREA)
        return Glyph(bitmap, 0, -(CAP_PX + len(bitmap)) // 2, bitmap.shape[1] + gap)

    return font.replace_glyphs(render_glyph)._replace(space=max(gap, CAP_PX * rng.uniform(0.35, 1.1)))


def add_glyph_border(rng: random.Random, glyph: Glyph) -> Glyph:
    """Return `glyph` inside a rectangle, like a freight container's check digit."""
    scale, border_px = rng.uniform(0.7, 1), rng.choice((1, 1, 2, 2, 3))
    bitmap = cv2.resize(glyph.bitmap, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    pad_y, pad_x = (max(rng.randint(2, 4), (rng.randint(13, 20) - side) // 2) for side in bitmap.shape)
    bitmap = np.pad(np.pad(bitmap, ((pad_y, pad_y), (pad_x, pad_x))), border_px, constant_values=rng.randint(170, 255))
    return Glyph(bitmap, 0, -(CAP_PX + len(bitmap)) // 2, bitmap.shape[1] + 3)


def stack_glyphs(rng: random.Random, upper: Glyph, lower: Glyph) -> Glyph:
    """Return `upper` above `lower`, both scaled down so that the pair is about one cap height tall."""
    height, scale_x = rng.randint(11, 14), rng.uniform(0.4, 0.7)
    widths = [max(2, round(glyph.bitmap.shape[1] * scale_x)) for glyph in (upper, lower)]
    bitmap = np.zeros((2 * height + rng.randint(2, 5), max(widths)), np.uint8)
    for glyph, width, top in zip((upper, lower), widths, (0, len(bitmap) - height)):
        left, resized = (
            (max(widths) - width) // 2,
            cv2.resize(glyph.bitmap, (width, height), interpolation=cv2.INTER_AREA),
        )
        bitmap[top : top + height, left : left + width] = resized
    return Glyph(bitmap, 2, -(CAP_PX + len(bitmap)) // 2, bitmap.shape[1] + rng.randint(4, 9))


def lower_underscore(rng: random.Random, font: Font) -> Font:
    """Return `font` with its underscore so far below the baseline that it lies on the crop's last row."""
    glyphs, width = LazyGlyphs(font.glyphs.__getitem__), rng.randint(15, 24)
    glyphs["_"] = Glyph(np.full((rng.randint(2, 4), width), 255, np.uint8), 0, rng.randint(4, 8), width)
    return font._replace(glyphs=glyphs)


def vary_digits(rng: random.Random, font: Font) -> Font:
    """Return `font` with a single-stroke 1, or a slashed or dotted 0, as in many typefaces designed for codes.

    When blurred, such a 0 resembles an 8, and the recognizer must learn to give it a low confidence.
    """
    glyphs, variate = LazyGlyphs(font.glyphs.__getitem__), rng.random()
    if variate < 0.4:
        glyphs["1"] = font.glyphs["I"] if font.glyphs["I"].bitmap.shape[1] < CAP_PX / 4 else font.glyphs["1"]
    else:
        bitmap = font.glyphs["0"].bitmap.copy()
        (height, width), slash_extent = bitmap.shape, rng.uniform(0.15, 0.3) if variate < 0.65 else 0.02
        offsets = -slash_extent, slash_extent
        ends = [(round(width * (0.5 + offset)), round(height * (0.5 - offset))) for offset in offsets]
        thickness = rng.randint(2, 3) if variate < 0.65 else rng.randint(3, max(3, width // 4))
        cv2.line(bitmap, ends[0], ends[1], (255,), thickness, cv2.LINE_AA)
        glyphs["0"] = font.glyphs["0"]._replace(bitmap=bitmap)
    return font._replace(glyphs=glyphs)
