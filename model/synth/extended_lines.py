"""The large recognizer's line distribution: the small recognizer's styles, and several more.

It is separate from `lines.render_lines`'s default, so that the seeded samples of fine-tuning and evaluation stay fixed.
"""

from __future__ import annotations

import random

from signscout.model.synth import codes, handwriting, machine_fonts
from signscout.model.synth.corpus import Corpus
from signscout.model.synth.lines import (
    UPSIDE_DOWN_RATE,
    LineExample,
    mirror_example,
    render_styled_line,
    rotate_upside_down,
)
from signscout.model.synth.occlusion import OcclusionSettings
from signscout.model.synth.stroke_fonts import build_monoline_font
from signscout.model.synth.typeset import Style, sample_code_style, sample_style

# An occluder that begins between two characters counts as fully truncating, so that no fragment is high-confidence.
OCCLUSION = OcclusionSettings(gap_rate=0.45, frame_edge_rate=0.13, gap_target=1.0)
_MIRROR_RATE = 0.012


def sample_decorative_style(rng: random.Random, corpus: Corpus) -> Style:
    """Return a style in any font, without `Corpus.sample_font`'s preference for Helvetica-like ones."""
    font = rng.choice(corpus.fonts)
    font = handwriting.warp_font(rng, font) if rng.random() < 0.1 else font
    content = "code" if rng.random() < 0.12 else "words"
    return Style(font, rng.uniform(-2, 2), font.space * rng.uniform(0.8, 1.4), content=content)


def sample_handwriting_style(rng: random.Random, corpus: Corpus) -> Style:
    build_font = handwriting.build_handwritten_font if rng.random() < 0.55 else handwriting.warp_font
    font, content = build_font(rng, rng.choice(corpus.handwriting_fonts)), "code" if rng.random() < 0.65 else "words"
    return Style(font, rng.uniform(0, 3), rng.uniform(15, 28), rng.uniform(0, 2.5), "handwritten", content)


def sample_inkjet_style(rng: random.Random, corpus: Corpus) -> Style:
    font = machine_fonts.build_inkjet_font(rng, rng.choice(corpus.code_fonts))
    style = Style(font, 0.0, font.space, technique="dot matrix", content="code" if rng.random() < 0.87 else "words")
    return style._replace(text_generator=codes.generate_date_stamp) if rng.random() < 0.4 else style


def sample_drum_counter_style(rng: random.Random, corpus: Corpus) -> Style:
    font = rng.choice(corpus.code_fonts)
    font = machine_fonts.build_drum_counter_font(rng, build_monoline_font(rng, font) if rng.random() < 0.33 else font)
    return Style(font, 0.0, font.space, technique="cells", content="code", text_generator=codes.generate_counter_text)


def sample_confusable_style(rng: random.Random, corpus: Corpus) -> Style:
    return sample_code_style(rng, corpus)._replace(text_generator=codes.generate_confusable_code)


def sample_stacked_pair_style(rng: random.Random, corpus: Corpus) -> Style:
    font = rng.choice(corpus.code_fonts)
    font = build_monoline_font(rng, font) if rng.random() < 0.3 else font
    style = Style(font, rng.uniform(0, 4), font.space, technique="stacked pair", content="code")
    return style._replace(text_generator=codes.generate_stacked_pair_code)


_RATE_BY_SAMPLER = {
    sample_style: 0.68,
    sample_decorative_style: 0.12,
    sample_handwriting_style: 0.09,
    sample_inkjet_style: 0.04,
    sample_drum_counter_style: 0.03,
    sample_confusable_style: 0.03,
    sample_stacked_pair_style: 0.01,
}


def render_extended_line(rng: random.Random, corpus: Corpus, width: int) -> LineExample:
    (sampler,) = rng.choices(list(_RATE_BY_SAMPLER), list(_RATE_BY_SAMPLER.values()))
    example = render_styled_line(rng, corpus, width, sampler(rng, corpus), OCCLUSION)
    if rng.random() < _MIRROR_RATE:
        return mirror_example(rng, example)
    return rotate_upside_down(example) if rng.random() < UPSIDE_DOWN_RATE else example
