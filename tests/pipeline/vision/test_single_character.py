"""Locating an isolated character by connected components."""

import math

import cv2
import pytest

from signscout.pipeline.box import Box
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.single_character import locate_single_character
from signscout.tests.support import make_background, render_sign

DARK, BRIGHT = (30, 30, 30), (235, 235, 235)


def build_frame(image):
    return Frame(0.0, cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YUV)))


@pytest.mark.parametrize(("foreground", "background"), [(DARK, BRIGHT), (BRIGHT, DARK)])
@pytest.mark.parametrize("estimated_px", [28, 40, 60])
def test_an_inaccurate_estimate_gives_the_true_box(foreground, background, estimated_px):
    frame = build_frame(render_sign("4", capital_px=40, foreground=foreground, background=background))
    box = locate_single_character(frame, Box(326, 174, 20, estimated_px))
    assert (box.x, box.y, box.height, box.angle) == pytest.approx((320, 177, 40, 0), abs=4)


def test_a_rotated_character_is_measured_at_the_estimated_angle():
    frame = build_frame(cv2.rotate(render_sign("4", capital_px=40), cv2.ROTATE_90_CLOCKWISE))
    box = locate_single_character(frame, Box(186, 326, 20, 50, math.pi / 2))
    assert (box.x, box.y, box.height) == pytest.approx((183, 320, 40), abs=4)
    assert box.angle == math.pi / 2


def test_a_switch_and_a_blank_wall_give_no_character():
    switch = cv2.rectangle(make_background((640, 360)), (305, 160), (335, 200), DARK, cv2.FILLED)
    assert locate_single_character(build_frame(switch), Box(320, 180, 30, 40)) is None
    assert locate_single_character(build_frame(make_background((640, 360))), Box(320, 180, 30, 40)) is None
