"""Samples text styles, and typesets a line of text as a glyph mask."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from signscout.model.alphabet import PICTOGRAM, UNKNOWN
from signscout.model.characters import COMPONENTS_BY_CHARACTER
from signscout.model.synth import displays, font_effects, stroke_fonts
from signscout.model.synth.codes import (
    BOXED_DIGITS,
    DOOR_BAR,
    GUARD_BARS,
    LABEL_BY_SYMBOL,
    RAISED_DOT,
    SEAL,
    STACKED_PAIRS,
    generate_code,
    generate_marking,
)
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.fonts import CAP_PX, Font, Glyph
from signscout.model.synth.text_generation import add_accents, generate_line_text, replace_with_non_latin

LINE_ROWS = 2 * CAP_PX + 8
MIDDLE_ROW = LINE_ROWS // 2  # the row at half the cap height
MARGIN_PX = CAP_PX // 2  # the empty columns at each end
# Sampling rates per line.
_CODE_RATE, _FOREIGN_RATE, _ACCENT_RATE, _DISPLAY_RATE, _COLUMN_RATE = 0.33, 0.03, 0.13, 0.05, 0.08
_LATIN_HOMOGLYPHS = dict(zip("АВЕКМНОРСТХаеорсухΑΒΕΖΗΙΚΜΝΟΡΤΥΧον", "ABEKMHOPCTXaeopcyxABEZHIKMNOPTYXov"))


class Style(NamedTuple):
    font: Font
    tracking: float  # extra letter spacing, in pixels
    space: float
    baseline_jitter_px: float = 0.0  # maximum random vertical offset of each glyph
    # "dotted", "segmented", "stacked", "monoline", "dot matrix", "handwritten", "cells" or "stacked pair"
    technique: str = "printed"
    content: str = "words"  # "code", "accented" or "foreign"
    text_generator: Callable[[random.Random, int], str] | None = None  # takes a length, and overrides `content`

    @property
    def mean_advance(self) -> float:
        typical = "08" if self.technique == "segmented" else "Ea"
        return sum(self.font.glyphs[character].advance for character in typical) / 2 + self.tracking


class TypesetLine(NamedTuple):
    text: str  # the label
    glyph_mask: np.ndarray  # uint8 (LINE_ROWS, MARGIN_PX + width + MARGIN_PX)
    rendered_text: str  # includes the private-use characters of non-text symbols
    spans: np.ndarray  # (characters, 2): the start and end column of each character

    @property
    def has_barcode(self) -> bool:
        """Whether the line has guard bars, in which case a barcode belongs above it."""
        return GUARD_BARS in self.rendered_text

    @property
    def width(self) -> int:
        return self.glyph_mask.shape[1] - 2 * MARGIN_PX


def sample_plain_style(rng: random.Random, corpus: Corpus) -> Style:
    font, variate = corpus.sample_font(rng), rng.random()
    tracking = rng.uniform(-1.5, 1.5) if variate < 0.8 else rng.uniform(1, 7) if variate < 0.95 else rng.uniform(7, 26)
    return Style(font, tracking, font.space * rng.uniform(0.75, 1.4) + max(0.0, tracking))


def sample_code_style(rng: random.Random, corpus: Corpus) -> Style:
    style, variate = sample_plain_style(rng, corpus), rng.random()
    font = rng.choice(corpus.code_fonts) if variate < 0.6 else style.font
    if variate < 0.25:
        font = stroke_fonts.build_monoline_font(rng, font)
    elif variate < 0.34:
        font = stroke_fonts.build_dot_matrix_font(rng, font)
    elif rng.random() < 0.4:
        font = font_effects.vary_digits(rng, font)
    font = font_effects.lower_underscore(rng, font) if rng.random() < 0.4 else font
    tracking = rng.uniform(-0.5, 3) if rng.random() < 0.85 else rng.uniform(3, 10)
    technique = "monoline" if variate < 0.25 else "dot matrix" if variate < 0.34 else "printed"
    return Style(font, tracking, font.space * rng.uniform(0.8, 1.5) + tracking, technique=technique, content="code")


def sample_display_style(rng: random.Random, corpus: Corpus) -> Style:
    font = displays.build_seven_segment_font(rng, rng.choice(corpus.code_fonts))
    return Style(font, 0.0, font.space, technique="segmented", content="code")


def sample_column_style(rng: random.Random, corpus: Corpus) -> Style:
    is_code = rng.random() < 0.75
    font = font_effects.build_stacked_font(
        rng, (sample_code_style if is_code else sample_plain_style)(rng, corpus).font
    )
    return Style(font, 0.0, font.space, technique="stacked", content="code" if is_code else "words")


def _sample_foreign_style(rng: random.Random, corpus: Corpus) -> Style:
    if corpus.non_latin_fonts and rng.random() < 0.3:
        font = rng.choice(corpus.non_latin_fonts)
        return Style(font, 0.0, font.space, content="foreign")
    styles = (sample_plain_style(rng, corpus) for _ in range(20))
    supported = (style._replace(content="foreign") for style in styles if {"ж", "ξ"} & set(style.font.characters))
    return next(supported, None) or sample_plain_style(rng, corpus)


def sample_style(rng: random.Random, corpus: Corpus) -> Style:
    variate = rng.random()
    if variate > 1 - _CODE_RATE:
        return sample_code_style(rng, corpus)
    if variate > 1 - _CODE_RATE - _FOREIGN_RATE:
        return _sample_foreign_style(rng, corpus)
    if (remainder := 1 - _CODE_RATE - _FOREIGN_RATE - variate) < _DISPLAY_RATE + _COLUMN_RATE:
        return (sample_display_style if remainder < _DISPLAY_RATE else sample_column_style)(rng, corpus)
    style = sample_plain_style(rng, corpus)
    if variate < 0.012:
        return style._replace(font=font_effects.apply_stencil(rng, style.font))
    if variate < 0.022:
        font = font_effects.apply_dot_pattern(rng, style.font)
        return style._replace(font=font, tracking=max(1.0, style.tracking), technique="dotted")
    if variate < 0.05:
        return sample_code_style(rng, corpus)._replace(content="words")
    if variate < 0.06:
        return style._replace(baseline_jitter_px=3.0)
    if variate < 0.06 + _ACCENT_RATE:  # under half of the fonts have all of Latin Extended-A
        style = style if "ő" in style.font.characters else sample_plain_style(rng, corpus)
        return style._replace(content="accented")
    return style


def generate_text_for_style(rng: random.Random, corpus: Corpus, style: Style, length: int) -> str:
    if style.text_generator:
        return style.text_generator(rng, length)
    if style.technique == "segmented":
        return displays.generate_display_text(rng, length)
    if style.technique == "stacked" and style.content == "code":
        sticker = f" {PICTOGRAM}" * (length > 4 and rng.random() < 0.15)
        return generate_marking(rng, min(13, max(2, length - len(sticker))), ("", " ")) + sticker
    if style.technique == "stacked":
        return rng.choice(corpus.words_by_length[min(11, max(3, length))]).upper().replace("'", "")
    text = generate_code(rng, length) if style.content == "code" else generate_line_text(rng, corpus, length)
    if style.content == "accented":
        return add_accents(rng, text, style.font)
    if style.content == "foreign":
        return replace_with_non_latin(rng, text, style.font)
    return _convert_to_upper_case(text) if style.technique in ("monoline", "dot matrix") else text


def _convert_to_upper_case(text: str) -> str:
    return "".join(letter.upper() if letter.upper() in COMPONENTS_BY_CHARACTER else letter for letter in text)


def _render_glyph(rng: random.Random, corpus: Corpus, character: str, font: Font) -> Glyph | None:
    if character == PICTOGRAM:
        return rng.choice(corpus.pictograms)
    if character == SEAL:  # one or two small emblems, set tightly between the characters
        width, height, count = rng.randint(7, 20), rng.randint(9, CAP_PX + 4), rng.choice((1, 1, 2))
        parts = (rng.choice(corpus.pictograms).bitmap for _ in range(count))
        bitmap = np.vstack([cv2.resize(part, (width, height // count), interpolation=cv2.INTER_AREA) for part in parts])
        bitmap = cv2.convertScaleAbs(bitmap, alpha=rng.uniform(0.3, 1))
        left, top = rng.randint(0, 3), -(CAP_PX + len(bitmap)) // 2 + rng.randint(-3, 3)
        return Glyph(bitmap, left, top, width + rng.randint(3, 8))
    if character == GUARD_BARS:
        bar = rng.randint(2, 3)
        bitmap = np.full((rng.randint(CAP_PX // 2 + 8, CAP_PX + 12), 3 * bar), 255, np.uint8)
        bitmap[:, bar:-bar] = 0
        return Glyph(bitmap, rng.randint(3, 8), -CAP_PX - 12, 3 * bar + rng.randint(11, 18))
    if character in BOXED_DIGITS:
        return font_effects.add_glyph_border(rng, font.glyphs[BOXED_DIGITS[character]])
    if character in STACKED_PAIRS:
        return font_effects.stack_glyphs(rng, *(font.glyphs[letter] for letter in STACKED_PAIRS[character]))
    if character == DOOR_BAR:  # a vertical bar between two words, taller than the line
        bitmap, gap = np.full((LINE_ROWS, rng.randint(3, 12)), rng.randint(90, 255), np.uint8), rng.randint(7, 22)
        return Glyph(bitmap, gap, -MIDDLE_ROW - CAP_PX // 2, bitmap.shape[1] + gap + rng.randint(7, 22))
    if character == RAISED_DOT:
        width, height = rng.randint(3, 7), rng.randint(3, 5)
        return Glyph(np.full((height, width), 255, np.uint8), 1, -(CAP_PX + height) // 2, width + rng.randint(3, 6))
    return font.glyphs[character] if character in font.characters else None


def build_label(text: str, font: Font) -> str:
    """Return the label of `text`. In a line with non-Latin characters, a word of Latin homoglyphs is UNKNOWN too."""
    words = "".join(LABEL_BY_SYMBOL.get(character, character) for character in text).split()
    if all(
        character in COMPONENTS_BY_CHARACTER or character in _LATIN_HOMOGLYPHS for word in words for character in word
    ):
        words = ["".join(_LATIN_HOMOGLYPHS.get(character, character) for character in word) for word in words]
    label = " ".join(word if COMPONENTS_BY_CHARACTER.keys() >= set(word) else UNKNOWN for word in words)
    return _convert_to_upper_case(label) if font.capitals_only else label


def typeset_line(rng: random.Random, corpus: Corpus, text: str, style: Style) -> TypesetLine:
    """Return `text` rendered in `style`. Characters that the font lacks are omitted from the mask and the label."""
    positioned, rendered_text, spans, pen_x = [], "", [], 0.0
    for character in text:
        if character == " ":
            spans.append((round(pen_x), round(pen_x + style.space)))
            pen_x += style.space + style.tracking
        elif (glyph := _render_glyph(rng, corpus, character, style.font)) and glyph.bitmap.any():
            positioned.append((round(pen_x + glyph.left + rng.uniform(-0.7, 0.7)), glyph))
            spans.append((positioned[-1][0], positioned[-1][0] + glyph.bitmap.shape[1]))
            pen_x += glyph.advance + style.tracking
        else:
            continue
        rendered_text += character
    if not positioned:
        return typeset_line(rng, corpus, "1" if "1" in style.font.characters else style.font.characters[:3], style)
    start = min(x for x, _ in positioned)
    end = max(x + glyph.bitmap.shape[1] for x, glyph in positioned)
    mask = np.zeros((LINE_ROWS, end - start + 2 * MARGIN_PX), np.uint8)
    for x, glyph in positioned:
        top = MIDDLE_ROW + CAP_PX // 2 + glyph.top + round(style.baseline_jitter_px * rng.uniform(-1, 1))
        paste_mask(mask, glyph.bitmap, x - start + MARGIN_PX, top)
    return TypesetLine(build_label(rendered_text, style.font), mask, rendered_text, np.array(spans) - start + MARGIN_PX)


def paste_mask(canvas: np.ndarray, glyph_mask: np.ndarray, left: int, top: int) -> None:
    """Combine `glyph_mask` into `canvas` at (`left`, `top`) by maximum, clipped to the canvas."""
    glyph_mask = glyph_mask[max(0, -top) : max(0, len(canvas) - top), max(0, -left) : max(0, canvas.shape[1] - left)]
    region = canvas[max(0, top) :, max(0, left) :][: glyph_mask.shape[0], : glyph_mask.shape[1]]
    np.maximum(region, glyph_mask, out=region)


def dilate_mask(glyph_mask: np.ndarray, radius_px: int) -> np.ndarray:
    return cv2.dilate(glyph_mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1, 2 * radius_px + 1)))
