"""Complete synthetic photos with their labels, for end-to-end evaluation."""

from __future__ import annotations

import random
import string
from collections.abc import Sequence

import cv2
import numpy as np

from signscout.model.alphabet import PICTOGRAM
from signscout.model.photos.labels import Label
from signscout.model.synth.backgrounds import render_background, sample_colour
from signscout.model.synth.camera import degrade_image, sample_log_uniform
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX
from signscout.model.synth.scenes import build_horizontal_box, sample_text_colour
from signscout.model.synth.tags import TextRow, render_tag
from signscout.model.synth.text_generation import generate_line_text
from signscout.model.synth.typeset import (
    MARGIN_PX,
    MIDDLE_ROW,
    Style,
    generate_text_for_style,
    paste_mask,
    sample_code_style,
    sample_plain_style,
    typeset_line,
)

_SIZE = 960, 540


def render_poster_photo(
    rng: random.Random, corpus: Corpus, style: Style | None = None
) -> tuple[np.ndarray, list[Label]]:
    """Return a uint8 BGR image of a poster with a few lines on a wall, and its labels."""
    style, pitch = style or sample_plain_style(rng, corpus), round(CAP_PX * rng.uniform(1.6, 2.2))
    glyph_mask, words, right = np.zeros((5 * pitch, 2000), np.uint8), [], 0
    for y in range(pitch, pitch * rng.randint(2, 5), pitch):
        x = CAP_PX
        for text in generate_line_text(rng, corpus, rng.randint(3, 14)).replace("→", "1").split():
            word = typeset_line(rng, corpus, text, style)
            paste_mask(glyph_mask, word.glyph_mask, x - MARGIN_PX, y - MIDDLE_ROW)
            top, bottom = y - 0.7 * CAP_PX, y + 0.7 * CAP_PX
            words.append((word.text, [(x, top), (x + word.width, top), (x + word.width, bottom), (x, bottom)]))
            x += word.width + round(style.space + style.tracking + 3)
        right = max(right, x + CAP_PX // 2)
    return _composite_on_wall(rng, corpus, glyph_mask[: y + pitch, :right], words)


def render_tag_photo(rng: random.Random, corpus: Corpus) -> tuple[np.ndarray, list[Label]]:
    """Return an image of a code on a tag, and its labels. The tag's small text is labelled illegible."""
    style = sample_code_style(rng, corpus)
    line = typeset_line(rng, corpus, generate_text_for_style(rng, corpus, style, rng.randint(4, 14)), style)
    glyph_mask, rows = render_tag(rng, corpus, line)
    texts = [line.text.replace(PICTOGRAM, " "), *[None] * len(rows)]
    words = [(text, build_horizontal_box(row).compute_corners()) for text, row in zip(texts, rows)]
    return _composite_on_wall(rng, corpus, glyph_mask, words)


def render_character_photo(rng: random.Random, corpus: Corpus) -> tuple[np.ndarray, list[Label]]:
    """Return an image of a single letter or digit on a plate, and its label."""
    line = typeset_line(
        rng, corpus, rng.choice(2 * string.digits + string.ascii_uppercase), sample_code_style(rng, corpus)
    )
    outline = (
        build_horizontal_box(TextRow(MARGIN_PX, MARGIN_PX + line.width, MIDDLE_ROW, CAP_PX))
        .add_margin(4)
        .compute_corners()
    )
    return _composite_on_wall(rng, corpus, line.glyph_mask, [(line.text, outline)])


def _composite_on_wall(
    rng: random.Random, corpus: Corpus, glyph_mask: np.ndarray, words: Sequence[tuple[str | None, object]]
) -> tuple[np.ndarray, list[Label]]:
    background, centre = sample_colour(rng), (glyph_mask.shape[1] / 2, len(glyph_mask) / 2)
    foreground = sample_text_colour(rng, background, False, False)
    poster = (background + glyph_mask[..., None] / 255 * np.subtract(foreground, background)).clip(0, 255)
    scale = min(sample_log_uniform(rng, 10, 50) / CAP_PX, 0.7 * _SIZE[0] / glyph_mask.shape[1])
    transform = cv2.getRotationMatrix2D(centre, rng.gauss(0, 6), scale)
    transform[:, 2] = transform[:, 2] + np.multiply(_SIZE, (rng.uniform(0.4, 0.6), rng.uniform(0.4, 0.6))) - centre
    wall = cv2.resize(render_background(rng, corpus, 256), _SIZE)
    antialiased = cv2.blur(poster.astype(np.uint8), (max(1, round(1 / scale)),) * 2)
    cv2.warpAffine(antialiased, transform, _SIZE, wall, borderMode=cv2.BORDER_TRANSPARENT)
    labels = [Label(np.array(corners) @ transform[:, :2].T + transform[:, 2], text) for text, corners in words]
    return degrade_image(rng, wall, scale * CAP_PX, scale * CAP_PX), labels
