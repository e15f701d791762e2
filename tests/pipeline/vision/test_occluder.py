"""A post that begins between two characters, and the tight labels that must not be taken for one."""

import random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import signscout
from signscout.evaluate.kinds import choose_font, fill_template

SAMPLE_COUNT = 30


def draw_label(rng, has_post):
    """Return an image of a label, and its visible code. A post hides one end of it, or else its margins are tight."""
    code, font = fill_template(rng, "AA999999", "9999999", "A-9999-99"), choose_font(rng, 26, 48)
    image = Image.new("RGB", (560, 300), tuple(rng.randint(130, 180) for _ in range(3)))
    draw, margin = ImageDraw.Draw(image), font.size * (0.5 if has_post else rng.uniform(0.05, 0.2))
    right = 140 + font.getlength(code)
    draw.rectangle((140 - margin, 150 - 0.8 * font.size, right + margin, 150 + 0.8 * font.size), "white")
    draw.text((140, 150), code, "black", font, "lm")
    if has_post:
        index, colour = rng.choice((1, -1)), rng.choice([(40, 70, 150), (230, 110, 20), (60, 60, 60)])
        edge = 140 + font.getlength(code[:index])
        draw.rectangle((edge - 110, 0, edge, 300) if index > 0 else (edge, 0, edge + 110, 300), colour)
    return np.array(image.filter(ImageFilter.GaussianBlur(0.6)))[..., ::-1]


def count_high_confidence_labels(has_post):
    rng = random.Random(0)
    results = [signscout.read_picture(draw_label(rng, has_post)) for _ in range(SAMPLE_COUNT)]
    return sum(any(sign.confidence >= 0.9 for sign in signs) for signs in results)


def test_a_code_whose_end_is_behind_a_post_is_not_high_confidence():
    assert count_high_confidence_labels(has_post=True) <= 1


def test_a_code_with_tight_margins_stays_high_confidence():
    assert count_high_confidence_labels(has_post=False) >= SAMPLE_COUNT - 3
