"""The glyphs of inkjet coders and drum counters."""

from __future__ import annotations

import random

import cv2
import numpy as np

from signscout.model.synth.fonts import CAP_PX, Font, Glyph
from signscout.model.synth.stroke_fonts import STROKES_BY_CHARACTER, parse_strokes

_SUPERSAMPLING = 3
_GRID_SIZES = (*[(5, 7)] * 4, (4, 7), (5, 5), (5, 9), (7, 9), (7, 12), (9, 14))  # columns and rows of dots
_SUBPIXEL_BITS = 2


def build_inkjet_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with capitals and digits as dots on a random grid, with position jitter and missing dots."""
    (column_count, row_count), width_px = rng.choice(_GRID_SIZES), rng.randint(13, 26)
    pitch = _SUPERSAMPLING * np.array((width_px / column_count, CAP_PX / row_count))
    radius, jitter = pitch.min() * rng.uniform(0.27, 0.68), rng.choice((0, 0.4, 0.8, 1.4))
    dropout_rate, gap_px = rng.choice((0, 0, 0.02, 0.06)), rng.uniform(1, 7)
    strike_offsets = (0, 0.6 * pitch[0]) if rng.random() < 0.15 else (0,)  # a bold font prints each dot twice
    corner_radius = rng.choice((1.0, 1.0, 1.3))
    has_square_period, has_narrow_period = rng.random() < 0.5, rng.random() < 0.5
    generator = np.random.default_rng(rng.getrandbits(32))
    row_offsets = generator.normal(0, jitter, (row_count, 2)) + 2 * _SUPERSAMPLING

    def render_glyph(character: str) -> Glyph:
        if character not in STROKES_BY_CHARACTER:
            return font.glyphs[character]
        grid, scale = np.zeros((row_count, column_count), np.uint8), ((column_count - 1) / 4, (row_count - 1) / 6)
        paths = parse_strokes(rng.choice(STROKES_BY_CHARACTER[character].split("|")), corner_radius, 1)
        cv2.polylines(grid, [(path * scale).round().astype(np.int32) for path in paths], False, (1,))
        is_widened = character in ".:" and has_square_period
        rows, columns = (cv2.dilate(grid, np.ones((2, 2), np.uint8), anchor=(0, 0)) if is_widened else grid).nonzero()
        centres = (np.column_stack([columns, rows]) + 0.5) * pitch + row_offsets[rows]
        canvas = np.zeros((_SUPERSAMPLING * (CAP_PX + 4), _SUPERSAMPLING * (width_px + 6)), np.uint8)
        for centre_x, centre_y in centres + generator.normal(0, jitter, centres.shape):
            if len(centres) < 7 or rng.random() >= dropout_rate:  # punctuation keeps all its dots
                for offset in strike_offsets:
                    circle = centre_x + offset, centre_y, radius * rng.uniform(0.85, 1.15)
                    x, y, dot_radius = (int(value * 2**_SUBPIXEL_BITS) for value in circle)
                    cv2.circle(canvas, (x, y), dot_radius, (255,), cv2.FILLED, cv2.LINE_8, _SUBPIXEL_BITS)
        bitmap = cv2.resize(canvas, (width_px + 6, CAP_PX + 4), interpolation=cv2.INTER_AREA)
        left, _, width, _ = cv2.boundingRect(bitmap)
        if character in ".:" and has_narrow_period:
            return Glyph(bitmap[:, left : left + width], 2, -CAP_PX - 2, width + gap_px + 2)
        return Glyph(bitmap[:, left : left + width], left, -CAP_PX - 2, width_px + 1 + gap_px)

    return font.replace_glyphs(render_glyph)._replace(space=width_px + gap_px)


def build_drum_counter_font(rng: random.Random, font: Font) -> Font:
    """Return `font` with each glyph in a framed cell of fixed pitch. A rolling drum also shows its adjacent digits."""
    digit_width = font.glyphs["0"].bitmap.shape[1]
    pitch, frame_px = digit_width + rng.randint(7, 32), rng.choice((0, 0, 2, 4, 9))
    height = CAP_PX + rng.randint(8, 30) + 2 * frame_px
    divider_px = rng.randint(1, (pitch - digit_width) * 2 // 3)
    frame_level = rng.choice((1, 60, 120, 200, 255, 255))
    offset_px, fade_rate, inversion_rate = rng.uniform(0, 3.5), rng.choice((0, 0.3)), rng.choice((0, 0, 0, 0.25))
    shading = np.linspace(-1, 1, height)[:, None] ** 2 * rng.choice((0, 0, 60, 130))

    def render_glyph(character: str) -> Glyph:
        glyphs_by_step, is_rolling = {0: font.glyphs[character]}, character.isdigit() and rng.random() < 0.06
        if is_rolling:
            glyphs_by_step |= {step: font.glyphs[str((int(character) + step) % 10)] for step in (-1, 1)}
        drum = np.zeros((5 * CAP_PX, max(pitch, glyphs_by_step[0].bitmap.shape[1] + divider_px + 4)), np.uint8)
        for step, glyph in glyphs_by_step.items():
            top = max(0, 3 * CAP_PX + glyph.top + step * (CAP_PX + 8))
            bitmap = glyph.bitmap[: len(drum) - top, : drum.shape[1] - divider_px]
            left = (drum.shape[1] + divider_px - bitmap.shape[1]) // 2
            drum[top : top + len(bitmap), left : left + bitmap.shape[1]] = bitmap
        top = (len(drum) - height) // 2 + round(rng.uniform(-10, 10) if is_rolling else rng.gauss(0, offset_px))
        cell: np.ndarray = np.maximum(drum[top : top + height], shading).astype(np.uint8)
        if rng.random() < fade_rate:
            cell = cv2.convertScaleAbs(cell, alpha=rng.uniform(0.35, 0.6), beta=rng.choice((0, 80)))
        if rng.random() < inversion_rate:
            cell = 255 - cell
        cell[:, :divider_px] = cell[:frame_px] = cell[height - frame_px :] = frame_level
        return Glyph(cell, 0, -(height + CAP_PX) // 2, cell.shape[1])

    return font.replace_glyphs(render_glyph)
