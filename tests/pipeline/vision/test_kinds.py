"""The shipped networks on a seeded set of each text category, in fonts that are not in the training set."""

import random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import signscout
from signscout.evaluate.kinds import KINDS, choose_font, measure_accuracy, sample_words
from signscout.pipeline.settings import Settings
from signscout.tests.support import make_background, render_sign

MIN_EXACT_FRACTIONS = dict.fromkeys(KINDS, 0.9) | {
    "accents": 0.8,
    "dots": 0.75,
    "lone": 0.8,
    "underscores": 0.85,
    "bands": 0.8,
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_text_category_reaches_its_exact_match_floor(networks, kind):
    assert measure_accuracy(kind, 30, networks, Settings()) >= MIN_EXACT_FRACTIONS[kind]


def test_an_unsupported_script_gives_no_sign_and_one_warning(caplog):
    image = np.array(KINDS["other-scripts"](random.Random(0))[0])
    assert signscout.read_picture(image) == []
    assert caplog.text.count("not to be in Latin letters") == 1


def scan_texts(images):
    scanner = signscout.Scanner()
    signs = [sign for second, image in enumerate(images) for sign in scanner.add(image, second)]
    return [sign.text for sign in signs + scanner.finish()]


def test_a_complete_code_is_reported_once_despite_later_occlusion():
    rng, correct_count = random.Random(0), 0
    for _ in range(20):
        code, side = f"PN-{rng.randrange(10000, 99999)}", rng.choice((-1, 1))
        images = [render_sign(code, "FRAGILE") for _ in range(4)]
        for image in images[1:]:
            edge = 320 + side * rng.randint(25, 70)
            cv2.rectangle(image, (edge, 130), (edge + side * 90, 180), (35, 70, 150), cv2.FILLED)
        correct_count += scan_texts(np.roll(frame, 40 * step, 1) for step, frame in enumerate(images)) == [
            f"{code} FRAGILE"
        ]
    assert correct_count >= 15  # otherwise the occluder starts between characters, and the fragment is reported too


def test_scrolling_words_are_reported_complete_and_once():
    rng, correct_count = random.Random(0), 0
    for _ in range(10):
        text, width, step = sample_words(rng, 5), rng.randint(380, 600), rng.randint(80, 160)
        font, images = choose_font(rng, 28, 44), []
        for shift in range(0, round(width + font.getlength(text)), step):
            image, window = Image.new("L", (800, 200), 150), Image.new("L", (width, 70), 20)
            ImageDraw.Draw(window).text((width - shift, 35), text, 240, font, "lm")
            image.paste(window, (100, 60))
            images.append(image)
        correct_count += scan_texts(images) == [text]
    assert correct_count >= 8


@pytest.mark.parametrize("code", ["809", "66", "9061"])
def test_recognition_does_not_depend_on_earlier_frames(code):
    inverted, blank = render_sign("THIS SIDE UP", degrees=180), make_background()
    assert scan_texts([inverted, *[blank] * 5, render_sign(code)]) == ["THIS SIDE UP", code]


def test_a_rotationally_ambiguous_number_is_oriented_like_its_label():
    assert scan_texts([render_sign("THIS SIDE UP", "809", degrees=180)]) == ["THIS SIDE UP 809"]


def test_a_large_photo_is_recognized_at_full_resolution_across_tile_borders():
    photo = np.random.default_rng(0).normal(180, 3, (3000, 4000, 3)).astype(np.uint8)
    codes = {(1960, 1490): "K-4471", (980, 400): "T-2058", (3700, 2900): "R-3396"}
    for position, code in codes.items():
        cv2.putText(photo, code, position, cv2.FONT_HERSHEY_DUPLEX, 0.55, (20, 20, 20), 1, cv2.LINE_AA)
    assert sorted(sign.text for sign in signscout.read_picture(photo)) == sorted(codes.values())
