"""Generated scenes with motion, repeated words, missed detections and misrecognitions: each word is reported once."""

import math
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from signscout.pipeline.box import Box
from signscout.pipeline.grid import Grid
from signscout.pipeline.tracking.association import Association
from signscout.pipeline.tracking.motion import Motion, MotionFit
from signscout.tests.scripted import FRAME_SIZE, make_word, track_signs

WORDS = [
    "NORTH",
    "GATE",
    "PUMP",
    "HOUSE",
    "VALVE",
    "204",
    "B117",
    "DANGER",
    "STAFF",
    "ONLY",
    "LOBBY",
    "3112",
    "CLOSED",
    "OPEN",
    "EXIT",
    "WEST",
]
seeds = st.integers(0, 10**6)


def make_poster(words, x, y):
    """Return the recognitions of `words`, two on each line, centred on (`x`, `y`)."""
    printed, rows = [], [words[start : start + 2] for start in range(0, len(words), 2)]
    for row, texts in enumerate(rows):
        left = x - 8 * len(" ".join(texts))
        for text in texts:
            printed.append(make_word(text, left + 8 * len(text), y + 36 * (row - len(rows) / 2)))
            left += 16 * len(text) + 14
    return printed


def sample_camera_motion(rng, max_shift_px=200):
    scale, rotation = rng.uniform(0.8, 1.25), rng.uniform(-0.15, 0.15)
    target = Box(
        640 + rng.uniform(-max_shift_px, max_shift_px), 360 + rng.uniform(-60, 60), 100 * scale, 100 * scale, rotation
    )
    return MotionFit().add(Box(640, 360, 100, 100), target)


def simulate_frame(rng, printed, motion, error_rate=0.0):
    words = []
    for word in printed:
        box, draw = motion.transform_box(word.box).translate_by(rng.gauss(0, 1), rng.gauss(0, 1)), rng.random()
        if draw < error_rate / 2:
            wrong_text = word.alphanumeric_text[:-1] + "X"
            word = make_word(wrong_text, confidence=0.4, alternative=word.alphanumeric_text)
        if box.is_inside(FRAME_SIZE) and not error_rate / 2 <= draw < error_rate:
            words.append(word._replace(box=box))
    return words


KNOWN_FAILURE = pytest.mark.xfail(
    strict=True, reason="a frame with 2 of 6 words, far from the prediction, is a new sign"
)


@pytest.mark.parametrize("seed", [*range(80), 123, 217, pytest.param(499810, marks=KNOWN_FAILURE)])
def test_a_poster_is_one_sign_in_reading_order_under_any_camera_motion(seed):
    rng = random.Random(seed)
    words = rng.choices(WORDS, k=rng.randint(6, 12))
    printed = make_poster(words, 640, 360)
    error_rates = [0.0] + [0.25] * rng.randint(1, 5)
    rng.shuffle(error_rates)
    frames = [simulate_frame(rng, printed, sample_camera_motion(rng), rate) for rate in error_rates]
    (sign,) = (sign for sign in track_signs(frames) if sign.lines)
    assert [[word.text for word in line] for line in sign.lines] == [
        words[index : index + 2] for index in range(0, len(words), 2)
    ]


@given(seeds)
@example(135)  # a word is predicted just inside the frame, and is not detected
def test_a_pan_along_posters_with_common_words_reports_each_once(seed):
    rng = random.Random(seed)
    texts = [[str(number), "STAFF", "ONLY", rng.choice(WORDS)] for number in rng.sample(range(100, 999), 4)]
    printed = [
        word
        for index, words in enumerate(texts)
        for word in make_poster(words, 1000 + 700 * index, rng.uniform(200, 500))
    ]
    step = rng.uniform(150, 330)
    frames = [simulate_frame(rng, printed, Motion(1, -step * index)) for index in range(int(3300 / step))]
    assert [sign.text for sign in track_signs(frames)] == [" ".join(words) for words in texts]


def make_table(rng, cell_count):
    columns, values = round(math.sqrt(cell_count / 2)), ["OPEN", "CLOSED", "100", "250", "NONE"]
    printed = [
        make_word(rng.choice(values), 200 + 120 * (index % columns), 200 + 34 * (index // columns))
        for index in range(cell_count)
    ]
    return printed, (400 + 120 * columns, 400 + 34 * cell_count // columns)


@pytest.mark.parametrize("jump_px", [15, 130])
def test_a_table_of_five_values_reports_each_cell_once(jump_px):
    rng = random.Random(jump_px)
    printed, size = make_table(rng, 420)
    shifts = [(rng.uniform(-jump_px, jump_px), rng.uniform(-jump_px, jump_px)) for _ in range(4)]
    frames = [[word._replace(box=word.box.translate_by(*shift)) for word in printed] for shift in shifts]
    assert sorted(word.text for sign in track_signs(frames, size) for word in sign.words) == sorted(
        word.text for word in printed
    )


def test_ten_times_the_words_need_at_most_fifteen_times_the_comparisons(monkeypatch):
    compared, evaluate = [], Association._evaluate_motion
    monkeypatch.setattr(
        Association,
        "_evaluate_motion",
        lambda self, *arguments: compared.append(len(arguments[1])) or evaluate(self, *arguments),
    )

    def count_comparisons(cell_count):
        printed, size = make_table(random.Random(0), cell_count)
        compared.clear()
        track_signs([printed, [word._replace(box=word.box.translate_by(9, 5)) for word in printed]], size)
        return sum(compared)

    assert count_comparisons(1000) <= 15 * count_comparisons(100)


boxes = st.builds(Box, st.floats(0, 900), st.floats(0, 900), st.floats(5, 400), st.floats(5, 60), st.floats(-3, 3))


@given(st.lists(boxes, min_size=1, max_size=30), boxes, st.floats(0, 50))
def test_the_grid_returns_every_box_within_the_margin(entries, box, margin):
    def is_close(entry):
        first, second = box.compute_bounds(), entry.compute_bounds()
        return all(
            first[axis] + 1 - margin < second[axis] + second[axis + 2] - 1
            and second[axis] + 1 - margin < first[axis] + first[axis + 2] - 1
            for axis in (0, 1)
        )

    assert set(filter(is_close, entries)) <= set(Grid((entry, entry) for entry in entries).find_near(box, margin))


@given(seeds, boxes)
def test_motions_compose_invert_and_are_estimated_from_box_pairs(seed, box):
    rng = random.Random(seed)
    first, second = sample_camera_motion(rng), sample_camera_motion(rng)
    assert first.compose_motion(second).transform_box(box)[:4] == pytest.approx(
        second.transform_box(first.transform_box(box))[:4]
    )
    assert first.compute_inverse().transform_box(first.transform_box(box))[:4] == pytest.approx(box[:4], abs=1e-6)
    estimator = MotionFit()
    for corner in (Box(x, y, 60, 20) for x in (100, 900) for y in (100, 600)):
        assert estimator.add(corner, first.transform_box(corner)).transform_box(box)[:4] == pytest.approx(
            first.transform_box(box)[:4], abs=1e-3
        )
