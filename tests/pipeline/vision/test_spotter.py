"""Suppression, deduplication and box refinement, on scripted detections and recognitions."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from signscout.pipeline.box import Box
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import Detection, Line
from signscout.pipeline.vision.layout import Layout, extend_detection, refine_detection
from signscout.pipeline.vision.spotter import TextSpotter
from signscout.pipeline.vision.suppression import suppress_overlaps
from signscout.tests.scripted import FRAME_SIZE, make_word
from signscout.tests.support import make_background


def make_detection(left, right, height=20, quality=0.8, y=100):
    return Detection(Box((left + right) / 2, y, right - left, height), 0.9, quality=quality)


@pytest.mark.parametrize(("quality", "box"), [(0.75, Box(220, 100, 240, 20)), (0.5, Box(240, 100, 200, 20))])
def test_nms_takes_the_height_of_the_better_box_and_extends_it_only_by_a_good_one(quality, box):
    assert [
        line.box for line in suppress_overlaps([make_detection(100, 300, 24, quality), make_detection(140, 340)])
    ] == [box]


def test_a_box_that_bridges_two_fragments_merges_them_into_one_line():
    fragments = [make_detection(100, 200), make_detection(300, 400), make_detection(180, 320, quality=0.4)]
    assert [line.box.width for line in suppress_overlaps(fragments)] == [300]


def test_nms_drops_a_low_quality_duplicate_but_retains_small_text_on_a_large_glyph():
    retained = suppress_overlaps(
        [
            make_detection(100, 300),
            make_detection(100, 300, 34, 0.3),
            make_detection(150, 200, 7, 0.6),
            make_detection(100, 300, y=130),
        ]
    )
    assert sorted(line.box.height for line in retained) == [7, 20, 20]


def test_a_word_in_two_overlapping_lines_is_reported_once():
    rows = {
        make_detection(280, 400): [make_word("LOT", 300), make_word("7342", 370)],
        make_detection(340, 480, 45): [make_word("7342", 370), make_word("B", 460)],
    }
    detector = SimpleNamespace(detect_lines=lambda frame: list(rows))
    recognizer = SimpleNamespace(recognize_line=lambda frame, detection: Line(detection, rows[detection], None))
    result = TextSpotter(detector, recognizer, Stats(), lambda: None).process_frame(
        Frame.from_image(make_background(FRAME_SIZE))
    )
    assert [recognition.text for recognition in result.words] == ["LOT", "7342", "B"]


def make_layout(occlusion=(0.0,) * 40, offset=0.0, log_height=0.0):
    return Layout(
        list(occlusion), 0.0, np.column_stack([np.zeros(40) + offset, np.full(40, log_height)]), np.ones(40, bool)
    )


def test_a_line_is_extended_where_its_text_continues_but_not_beyond_the_frame():
    continuing = make_layout([0.9] + [0.0] * 38 + [0.9])
    assert extend_detection(make_detection(100, 300), make_layout(), FRAME_SIZE) is None
    assert extend_detection(make_detection(5, 205), continuing, FRAME_SIZE).box == Box(125, 100, 240, 20)


def test_a_box_is_refined_to_the_predicted_offset_height_angle_and_curvature():
    line = make_detection(100, 300)
    assert refine_detection(line, make_layout(offset=0.25, log_height=1.0)).box == pytest.approx((200, 105, 200, 40, 0))
    positions = ((np.arange(40) + 0.5) / 40 - 0.5) * (200 + 22 * 20 / 19) / 20
    assert refine_detection(line, make_layout(offset=0.05 * positions)).box.angle == pytest.approx(math.atan(0.05))
    assert refine_detection(line, make_layout(offset=0.01 * positions**2)).curvature == pytest.approx(1 / 1000)
