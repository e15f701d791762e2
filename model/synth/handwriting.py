"""Marker handwriting: glyphs rendered from perturbed stroke centrelines, or warped elastically from a font."""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.synth.camera import sample_smooth_noise
from signscout.model.synth.fonts import CAP_PX, Font, Glyph
from signscout.model.synth.stroke_fonts import STROKES_BY_CHARACTER, parse_strokes

# Variants that only handwriting has, in the notation of STROKES_BY_CHARACTER. Rows 7 and 8 are below the baseline.
_HANDWRITTEN_STROKES = {
    "0": "20 00~ 06~ 46~ 40~ 10|30 00~ 06~ 46~ 40~ 21|20 00~ 06~ 46~ 40~ 20",
    "1": "20 26|20 26|03 30 36|12 30 26|11 20 26,06 46",
    "2": "01 10~ 40~ 43~ 06 46|01 20~ 41~ 26~ 06~ 04~ 24~ 46|00 40~ 42~ 06 25~ 46|11 30~ 42~ 06 45",
    "3": "00 40~ 42~ 13 43~ 46~ 06|01 20~ 41~ 13 44~ 36~ 05|00 40 13 43~ 46~ 05",
    "4": "10 04 44,31 36|00 03~ 43,40 46|30 04 44,30 36|00 03 43,30 36|20 04~ 44,33 36",
    "5": "10 03 42~ 46~ 06,10 40|40 00 02 43~ 46~ 05|11 03 33~ 46~ 06,11 40",
    "6": "30 02~ 06~ 46~ 43~ 13~ 15|30 03~ 06~ 46~ 43~ 04|20 04~ 16~ 46~ 43~ 23~ 16",
    "7": "00 40 16,13 43|00 40 26,03 43|01 00 40 26|00 40 16|01 40 26",
    "8": "41 30~ 00~ 02~ 44~ 46~ 06~ 04~ 41|23 02~ 00~ 40~ 42~ 04~ 06~ 46~ 44~ 23|30 00~ 02~ 44~ 36~ 06~ 04~ 40",
    "9": "41 30~ 00~ 03~ 33~ 40 36|40 00~ 03~ 43~ 40 46~ 06~ 05|40 00~ 03~ 33~ 41 26|41 20~ 00~ 03~ 43~ 41 46",
    "A": "06 20 46,04 43|06 10~ 30~ 46,04 44|06 20 46 03 43",
    "B": "00 06,00 40~ 42~ 13 43~ 46~ 06|06 00 40~ 41~ 13 44~ 46~ 16",
    "D": "00 06,00 41~ 45~ 06|10 16,00 40~ 46~ 06",
    "E": "00 06 46,00 40,03 33|40 00~ 02~ 23 03~ 06~ 46|00 06~ 46,00 40,03 33",
    "G": "40 00~ 06~ 46~ 43,23 43|30 00~ 06~ 36~ 43 46,23 43",
    "J": "30 36~ 06~ 04,10 40|30 36~ 06~ 05",
    "K": "00 06,40 03 46",
    "M": "06 10 24 30 46|00 06,00 23 40 46|06 00~ 10~ 24 30~ 40~ 46",
    "N": "00 06,00 46 40|06 10 36 40",
    "R": "00 06,00 40~ 43~ 03 46|06 00 40~ 42~ 13 46",
    "U": "00 06~ 36~ 40 46|00 06~ 46~ 40",
    "W": "00 06~ 16~ 23 36~ 46~ 40",
    "Y": "00 23,40 16|00 03~ 33~ 40 46~ 16",
    "Z": "00 40 06 46,13 33|00 40 06 46",
    "a": "32 02~ 06~ 26~ 32 36~ 46",
    "b": "00 06,03 32~ 36~ 06",
    "c": "32 02~ 06~ 36",
    "d": "33 02~ 06~ 35,30 36",
    "e": "04 34~ 32~ 02~ 06~ 36",
    "f": "30 10~ 16,03 33",
    "g": "32 02~ 06~ 35~ 32 38~ 08",
    "h": "00 06,04 12~ 32~ 36",
    "i": "12 16,10 10",
    "j": "22 28~ 08,20 20",
    "k": "00 06,32 04 36",
    "l": "10 16|10 16~ 26",
    "m": "02 06,03 12~ 22~ 26,23 32~ 42~ 46",
    "n": "02 06,04 12~ 32~ 36",
    "o": "22 02~ 06~ 36~ 32~ 12",
    "p": "02 08,03 32~ 36~ 05",
    "q": "32 02~ 06~ 35,32 38",
    "r": "02 06,04 12~ 32",
    "s": "32 02~ 04~ 34~ 36~ 06",
    "t": "10 16~ 36,02 32|10 16,02 32",
    "u": "02 06~ 26~ 32 36",
    "v": "02 26 32",
    "w": "02 16 23 36 42",
    "x": "02 36,32 06",
    "y": "02 25,32 18|02 05~ 35~ 32 38~ 08",
    "z": "02 32 06 36",
}
_SUPERSAMPLING, _PADDING_PX, _CANVAS_WIDTH_PX = 2, 14, 64
# The standard deviation in pixels, along x and y, of each term of a glyph's quadratic warp: 1, x, y, xy, x² and y².
_WARP_DEVIATIONS_PX = np.array([(0, 1.2), (1.2, 1.3), (1.3, 1.2), (1, 1), (1, 1), (1.4, 0.8)])


def build_handwritten_font(rng: random.Random, font: Font) -> Font:
    """Return the glyphs of one random writer and pen. `font` supplies the characters that have no strokes."""
    width_px, slant, irregularity = rng.uniform(11, 24), rng.gauss(0.08, 0.15), rng.uniform(0.4, 1.25)
    pen_px, gap_px, has_chisel_tip = rng.triangular(1.3, 6, 2.8), rng.uniform(0, 6), rng.random() < 0.25
    generator = np.random.default_rng(rng.getrandbits(32))

    def render_glyph(character: str) -> Glyph:
        definitions = [table[character] for table in (_HANDWRITTEN_STROKES, STROKES_BY_CHARACTER) if character in table]
        if not definitions:
            return font.glyphs[character]
        definition = rng.choice(definitions[0 if rng.random() < 0.7 else -1].split("|"))
        warp = generator.normal(0, irregularity, _WARP_DEVIATIONS_PX.shape) * _WARP_DEVIATIONS_PX
        scale = np.array((width_px * (1.3 if character in "MWmw" else 1), CAP_PX - pen_px)) / 2
        canvas = np.zeros((_SUPERSAMPLING * (CAP_PX + 2 * _PADDING_PX), _SUPERSAMPLING * _CANVAS_WIDTH_PX), np.uint8)
        for path in parse_strokes(definition, rng.uniform(1.6, 3.5), 4):
            subdivided = np.linspace(path[:-1], path[1:], 3, axis=1).reshape(-1, 2)  # so that straight strokes bend too
            x, y = (subdivided / (2, 3) - 1).T
            terms = np.column_stack([np.ones_like(x), x, y, x * y, x * x - 0.5, y * y - 0.5])
            start_offset, end_offset = generator.normal(0, 0.9 * irregularity, (2, 2))
            points = np.column_stack([x, y]) * scale + terms @ warp + np.linspace(start_offset, end_offset, len(x))
            points[:, 0] -= slant * points[:, 1]
            vertices = (points + (_CANVAS_WIDTH_PX / 2, _PADDING_PX + CAP_PX / 2)) * _SUPERSAMPLING
            thickness = _SUPERSAMPLING * pen_px * rng.uniform(0.8, 1.15) * (0.6 if has_chisel_tip else 1)
            cv2.polylines(canvas, [vertices.astype(np.int32)], False, (255,), max(2, round(thickness)))
        strokes = cv2.dilate(canvas, np.eye(round(pen_px) + 1, dtype=np.uint8)) if has_chisel_tip else canvas
        bitmap = cv2.resize(strokes, None, fx=1 / _SUPERSAMPLING, fy=1 / _SUPERSAMPLING, interpolation=cv2.INTER_AREA)
        left, top, width, height = cv2.boundingRect(bitmap)
        advance = width + gap_px + rng.uniform(-2, 2.5) + 3 * (character in "1Iil.:")
        return Glyph(bitmap[top : top + height, left : left + width], 0, top - CAP_PX - _PADDING_PX, advance)

    return font.replace_glyphs(render_glyph)._replace(capitals_only=False)


def warp_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with each glyph warped elastically, sheared and scaled, as in handwriting and hand painting."""
    amplitude_px, slant, padding_px = rng.uniform(0.5, 1.8), rng.gauss(0.05, 0.12), 6
    is_thickened = font.helvetica_similarity < 0.6 and rng.random() < 0.3

    def render_glyph(character: str) -> Glyph:
        glyph = font.glyphs[character]
        padded = np.pad(glyph.bitmap, padding_px)
        (y, x), (centre_y, centre_x) = np.indices(padded.shape, np.float32), (side / 2 for side in padded.shape)
        scale, shear = rng.uniform(0.88, 1.15), slant + rng.gauss(0, 0.07)
        noise_x, noise_y = (sample_smooth_noise(rng, padded.shape, 13, 13) * amplitude_px for _ in range(2))
        map_x = centre_x + (x - centre_x) * scale + (y - centre_y) * shear + noise_x
        bitmap = cv2.remap(padded, map_x, centre_y + (y - centre_y) * scale + noise_y, cv2.INTER_LINEAR)
        if is_thickened:
            bitmap = cv2.dilate(bitmap, np.ones((2, 2), np.uint8))
        left, top, width, height = cv2.boundingRect(bitmap)
        if not width:
            return glyph
        origin = glyph.left + left - padding_px, glyph.top + top - padding_px
        return Glyph(bitmap[top : top + height, left : left + width], *origin, glyph.advance * rng.uniform(0.95, 1.2))

    return font.replace_glyphs(render_glyph)
