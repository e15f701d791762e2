"""Gap filling finds transient text between keyframes, in a file and in a camera loop."""

import random

import cv2
import numpy as np
import pytest

import signscout
from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.pipeline.stats import Stats
from signscout.tests.scripted import make_frame_result, make_sign
from signscout.tests.support import (
    FRAME_RATE,
    encode_video,
    make_background,
    render_sign,
    render_sign_frames,
    scan_video,
)

CODES = [f"B-{10 + index}-{index * 7 % 9 + 1:02}" for index in range(12)]
WORDS = ["OFFICE", "VALVE", "DOCK", "FIRE", "DRAIN", "LIFT", "BOILER", "GATE", "NORTH", "YARD", "STORE", "TANK"]


def draw_pan(px_per_frame, spacing_px=300, codes=CODES):
    row = make_background((1280 + spacing_px * len(codes), 200))
    for index, code in enumerate(codes):
        paste_sign(row, paint_sign([code], 20), 750 + spacing_px * index, 100)
    return [row[:, left : left + 640] for left in range(0, row.shape[1] - 640, px_per_frame)]


@pytest.mark.parametrize("name", ["pan.mp4", "pan.ts"])
@pytest.mark.parametrize("px_per_second", [800, 2000])
def test_labels_visible_for_under_a_second_are_each_reported_once(name, px_per_second):
    sign_list = signscout.read_all(encode_video(name, draw_pan(px_per_second // FRAME_RATE)))
    assert (sorted(sign.text for sign in sign_list.signs), sign_list.complete) == (CODES, True)


def test_motion_too_fast_for_consecutive_frames_warns_of_a_partial_result():
    codes = [f"C-{100 + 7 * index}" for index in range(60)]
    with pytest.warns(signscout.PartialResultWarning, match="passes so quickly"):
        assert not signscout.read_all(encode_video("pan.mp4", draw_pan(750, codes=codes))).complete


def test_scanner_reports_every_label_that_is_visible_for_half_a_second():
    codes, scanner = [f"C-{100 + 7 * index}" for index in range(24)], signscout.Scanner()
    images = enumerate(draw_pan(800 // FRAME_RATE, codes=codes))
    signs = [sign for index, image in images for sign in scanner.add(np.array(image), index / FRAME_RATE)]
    assert {sign.text for sign in signs + scanner.finish()} >= set(codes)


def test_scene_cut_between_static_shots_decodes_only_keyframes(networks):
    stats = Stats()
    scan_video(
        networks,
        encode_video("cut.mp4", render_sign_frames(2, "NORTH GATE") + render_sign_frames(2, "PUMP HOUSE")),
        "medium",
        stats=stats,
    )
    assert stats.counts["frames decoded"] <= 4


def test_sign_blurred_in_every_keyframe_is_recognized_between_them():
    rng, correct_count = random.Random(0), 0
    for _ in range(8):
        lines = [" ".join(rng.sample(WORDS, 2)) for _ in range(3)]
        sharp = render_sign(*lines)
        entering, leaving = (cv2.blur(np.roll(sharp, shift, 1), (31, 1)) for shift in (90, -90))
        stop = [entering, *[sharp] * (FRAME_RATE - 1), leaving]
        signs = signscout.read_all(
            encode_video(
                "stop.mp4", [make_background()] * FRAME_RATE + stop + [make_background()] * (2 * FRAME_RATE - 1)
            )
        ).signs
        correct_count += " ".join(lines) in [sign.text for sign in signs]
    assert correct_count >= 6


def test_faint_sign_recognized_identically_in_two_frames_is_not_motion_blurred():
    before, result = (make_frame_result(0, make_sign("DISRUPTS", "SUBSOIL", x=x, confidence=0.65)) for x in (700, 300))
    assert (result.is_motion_blurred([before]), result.is_motion_blurred([make_frame_result(0, [])])) == (False, True)


@pytest.mark.parametrize("x_at_1_s", [590, 50])
def test_code_that_is_sampled_only_at_the_frame_edge_is_confirmed_in_a_neighbouring_frame(x_at_1_s):
    label, images = paint_sign(["V-204"], 20), []
    for index in range(20):
        row = make_background((6000, 200))
        images.append(paste_sign(row, label, 3000 + x_at_1_s + 125 * (10 - index), 100))
    (sign,) = signscout.read_all(encode_video("a.mp4", [image[:, 3000:3640] for image in images])).signs
    assert (sign.text, sign.confidence >= 0.9) == ("V-204", True)
