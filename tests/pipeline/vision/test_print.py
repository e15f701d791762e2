"""The shipped networks on dense, rotated and vertical text."""

import logging
import random
from collections import Counter

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.tests.support import (
    encode_video,
    make_background,
    render_sign,
    render_sign_frames,
    scan_for_answers,
    scan_video,
)

HD = (1280, 720)
VALUES = "OPEN", "CLOSED", "100", "250", "NONE"


def generate_words(count):
    rng, words = random.Random(2), {}
    while len(words) < count:
        words["".join(rng.choice("BCDFGHKLMNPRSTV") + rng.choice("AEU") for _ in range(3))] = None
    return list(words)


def render_page(words, columns=14):
    """Return an image slightly larger than 1080p of `words` in a grid, with a cap height of 16 px."""
    image, font = Image.new("RGB", (1960, 1120), "white"), ImageFont.load_default(23)
    for index, word in enumerate(words):
        ImageDraw.Draw(image).text((60 + 132 * (index % columns), 60 + 33 * (index // columns)), word, "black", font)
    return np.array(image)


def encode_drifting_video(page, seconds):
    corners = [(round(20 + 18 * np.sin(t)), round(20 + 18 * np.cos(0.7 * t))) for t in range(seconds)]
    images = [page[y : y + 1080, x : x + 1920] for x, y in corners]
    return encode_video("drift.mp4", images, params="keyint=1", times_ms=range(0, 1000 * seconds, 1000))


def count_words(networks, video):
    return Counter(word.alphanumeric_text for sign in scan_video(networks, video).signs for word in sign.words)


def test_a_dense_page_is_recognized(networks):
    words = generate_words(420)
    assert len(count_words(networks, encode_drifting_video(render_page(words), 1)).keys() & words) >= 0.9 * 420


def test_a_drifting_page_gives_each_word_once(networks):
    words = generate_words(140)
    counts = count_words(networks, encode_drifting_video(render_page(words), 5))
    assert len(counts.keys() & words) >= 0.95 * 140
    assert counts.total() <= 142


def test_a_drifting_table_of_five_values_gives_each_cell_once(networks):
    cells = Counter(random.Random(1).choices(VALUES, k=140))
    order = random.Random(2).sample(list(cells.elements()), 140)
    counts = count_words(networks, encode_drifting_video(render_page(order), 4))
    assert (counts - cells).total() + (cells - counts).total() <= 4


def test_above_the_line_limit_the_best_lines_are_recognized_with_one_warning(networks, monkeypatch, caplog):
    monkeypatch.setattr("signscout.pipeline.vision.spotter.MAX_LINES", 3)
    images = render_sign_frames(2, "NORTH", "SOUTH", "EAST", "WEST", "UPPER")
    with caplog.at_level(logging.WARNING):
        assert 3 <= count_words(networks, encode_video("five.mp4", images)).total() <= 5
    assert caplog.text.count("lines of text; only the clearest are read") == 1


@pytest.mark.parametrize("degrees", [45, 60, 90, 120, 180, 270])
@pytest.mark.parametrize(("number", "capital_px"), [("12", 21), ("7", 30)])
def test_a_small_plate_and_its_short_line_are_recognized_at_any_angle(networks, degrees, number, capital_px):
    colours = {"foreground": (255, 255, 255), "background": (0, 0, 140)}
    image = render_sign("FIRE VALVE", number, size=HD, capital_px=capital_px, degrees=degrees, **colours)
    assert [sign.text for sign in scan_video(networks, encode_video("plate.mp4", [image])).signs if sign.lines] == [
        f"FIRE VALVE {number}"
    ]


@pytest.mark.parametrize("lines", [("212", "LAB"), ("418", "EXIT")])
def test_two_small_lines_merged_by_blur_are_separated_by_a_finer_pass(networks, lines):
    image = cv2.blur(render_sign(*lines, size=(1920, 1080), capital_px=14), (7, 3))
    assert sorted(count_words(networks, encode_video("plate.mp4", [image]))) == list(lines)


def test_video_from_an_upside_down_camera_is_recognized(networks):
    images = [
        cv2.flip(image, -1) for image in render_sign_frames(2, "NORTH GATE 4") + render_sign_frames(2, "PUMP HOUSE")
    ]
    answers = scan_for_answers(networks, encode_video("flipped.mp4", images), ["NORTH", "PUMP"])
    assert answers == {"NORTH": ["4", "GATE"], "PUMP": ["HOUSE"]}


@pytest.mark.parametrize(("printed", "pitch_px"), [("HOTEL", 66), ("GARAGE", 80)])
def test_upright_characters_in_a_column_are_one_word(networks, printed, pitch_px):
    image = make_background(HD)
    for index, character in enumerate(printed):
        glyph = paint_sign([character], 50, background=image[0, 0].tolist())[38:-45]
        paste_sign(image, glyph, 300, 160 + pitch_px * index)
    paste_sign(image, paint_sign(["PARKING"], 46), 850, 360)
    assert scan_for_answers(networks, encode_video("column.mp4", [image]), ["PARKING"]) == {"PARKING": [printed]}


def test_widely_spaced_characters_in_a_column_are_separate_labels(networks):
    image = make_background(HD)
    for index, character in enumerate("CAB"):
        paste_sign(image, paint_sign([character], 40, background=image[0, 0].tolist())[25:-25], 300, 200 + 110 * index)
    assert sorted(count_words(networks, encode_video("labels.mp4", [image]))) == ["A", "B", "C"]
