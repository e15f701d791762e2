"""Renders a code on a tag (tight border, small text, barcode, screws, coloured band) or behind a display's glass."""

from __future__ import annotations

import random
from typing import NamedTuple

import cv2
import numpy as np

from signscout.model.synth.camera import sample_log_uniform, sample_noise, sample_smooth_noise
from signscout.model.synth.codes import generate_code
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX
from signscout.model.synth.text_generation import generate_line_text
from signscout.model.synth.typeset import (
    MARGIN_PX,
    MIDDLE_ROW,
    TypesetLine,
    paste_mask,
    sample_plain_style,
    typeset_line,
)


class TextRow(NamedTuple):
    """The position and size of a horizontal text line."""

    left: float
    right: float
    middle: float
    cap_px: float


class Tag(NamedTuple):
    glyph_mask: np.ndarray
    rows: list[TextRow]  # rows[0] is the code


def _render_barcode(rng: random.Random, width: int) -> np.ndarray:
    module = rng.uniform(1.6, 3.5)
    run_lengths = rng.choices((1, 2, 3, 4), (5, 3, 2, 1), k=int(width / module / 1.9) | 1)
    row = np.repeat((np.arange(1, len(run_lengths) + 1) % 2 * 255).astype(np.uint8), run_lengths)
    height = round(sample_log_uniform(rng, 12, 110))
    return cv2.resize(np.repeat(row, 4)[None], (width, height), interpolation=cv2.INTER_AREA)


def _render_small_text(rng: random.Random, corpus: Corpus, width: int) -> tuple[np.ndarray, float]:
    """Return the glyph mask of a small line no wider than `width`, and its cap height."""
    scale, style = sample_log_uniform(rng, 0.2, 0.6), sample_plain_style(rng, corpus)
    length = int(np.clip(rng.uniform(0.3, 0.9) * width / scale / style.mean_advance, 2, 16))
    text = generate_code(rng, length) if rng.random() < 0.2 else generate_line_text(rng, corpus, length).upper()
    rows = slice(MIDDLE_ROW - CAP_PX // 2 - 2, MIDDLE_ROW + CAP_PX // 2 + 2)
    mask = typeset_line(rng, corpus, text, style).glyph_mask[rows, MARGIN_PX:-MARGIN_PX]
    scale = min(scale, width / mask.shape[1])
    size = max(1, int(mask.shape[1] * scale)), max(1, round(len(mask) * scale))
    return cv2.resize(mask, size, interpolation=cv2.INTER_AREA), scale * CAP_PX


def render_tag(rng: random.Random, corpus: Corpus, line: TypesetLine) -> Tag:
    extras: list[tuple[np.ndarray, float, int]] = []  # mask, cap height (0 unless it is text), gap
    for side in ("above", "below"):
        variate = rng.random()
        if (line.has_barcode and side == "above") or variate < 0.1:
            extras.append((_render_barcode(rng, line.width), 0.0, rng.randint(1, 6)))
        elif variate < 0.45:
            extras.append((*_render_small_text(rng, corpus, line.width), rng.randint(1, 7)))
        else:
            extras.append((np.zeros((1, 1), np.uint8), 0.0, rng.randint(0, 6)))
    band_px = rng.randint(8, 20) if rng.random() < 0.25 else 0
    border_px, margin = rng.randint(1, 4), int(sample_log_uniform(rng, 3, 22))
    above, below = (len(mask) + gap + border_px + rng.randint(1, 4) for mask, _, gap in extras)
    left = band_px + border_px + margin
    width, height = left + line.width + margin + border_px, above + CAP_PX + below
    mask, middle = np.zeros((height, width), np.uint8), above + CAP_PX // 2
    rows = [TextRow(left, left + line.width, middle, CAP_PX)]
    paste_mask(mask, line.glyph_mask, left - MARGIN_PX, middle - MIDDLE_ROW)
    tops = above - extras[0][2] - len(extras[0][0]), above + CAP_PX + extras[1][2]
    for (extra, cap_px, _), top in zip(extras, tops):
        x = left + round((line.width - extra.shape[1]) * rng.choice((0, 0.5, 0.5, 0.5, 1)))
        paste_mask(mask, extra, x, top)
        if cap_px:
            rows.append(TextRow(x, x + extra.shape[1], top + len(extra) / 2, cap_px))
    if band_px:
        mask[:, :band_px] = rng.randint(90, 255)
        emblem = cv2.resize(rng.choice(corpus.pictograms).bitmap, (band_px - 3,) * 2, interpolation=cv2.INTER_AREA)
        region = mask[rng.randint(2, height - band_px) :, 2:][: band_px - 3, : band_px - 3]
        region[:] = cv2.subtract(region, emblem)
    for _ in range(rng.choice((0, 0, 2, 2, 4))):  # screws, which may touch the characters
        centre = rng.randrange(width), middle + rng.choice((-1, 1)) * rng.randint(CAP_PX // 2 + 1, CAP_PX // 2 + 9)
        cv2.circle(mask, centre, rng.randint(2, 4), (rng.randint(80, 255),), rng.choice((-1, -1, 1)), cv2.LINE_AA)
    if rng.random() < 0.65:
        cv2.rectangle(mask, (0, 0), (width - 1, height - 1), (rng.randint(90, 255),), 2 * border_px - 1)
    if rng.random() < 0.15:  # worn or unevenly stamped text
        wear = cv2.resize(sample_noise(rng, (height // 3 + 2, width // 3 + 2)), (width, height))
        mask = (mask * (1 - (wear - rng.uniform(0.3, 1.4)).clip(0, 0.8))).astype(np.uint8)
    return Tag(mask, rows)


def render_display(rng: random.Random, corpus: Corpus, line: TypesetLine) -> Tag:
    """Return `line` behind reflective glass, which may be nearly as dark as the digits, in a casing with a caption."""
    left, right = (rng.randint(3, limit) for limit in (rng.choice((14, 70)), 18))
    above, below, casing = rng.randint(3, 13), rng.randint(3, 13), 14
    shape = above + CAP_PX + below, left + line.width + right
    tint = rng.choice((rng.uniform(0, 0.5), rng.uniform(0.4, 0.82)))
    scale_x, scale_y = sample_log_uniform(rng, 8, 70), sample_log_uniform(rng, 15, 70)
    reflections = sample_smooth_noise(rng, shape, scale_x, scale_y) * rng.uniform(0, 0.25)
    digits = np.zeros(shape, np.uint8)
    paste_mask(digits, line.glyph_mask, left - MARGIN_PX, above + CAP_PX // 2 - MIDDLE_ROW)
    glass = (tint + (1 - tint) * reflections).clip(0, 0.9)
    glass[: rng.randint(0, above - 2)] = glass[:, shape[1] - rng.randint(0, right - 2) :] = rng.uniform(tint, 1)
    mask = np.pad((255 * glass + (1 - glass) * digits).astype(np.uint8), ((casing, 3 * casing), (casing, casing)))
    rows = [TextRow(casing + left, casing + left + line.width, casing + above + CAP_PX // 2, CAP_PX)]
    if rng.random() < 0.6:
        caption, cap_px = _render_small_text(rng, corpus, shape[1])
        x, top = (mask.shape[1] - caption.shape[1]) // 2, casing + shape[0] + rng.randint(4, casing)
        paste_mask(mask, caption, x, top)
        rows.append(TextRow(x, x + caption.shape[1], top + len(caption) / 2, cap_px))
    return Tag(mask, rows)
