"""The amount of work that a scan does, and that skipping frames loses no text."""

import cv2
import numpy as np
import pytest

from signscout.model.weights import load_network
from signscout.pipeline.effort import EFFORTS
from signscout.pipeline.stats import Stats
from signscout.pipeline.vision.region_filter import find_textured_regions
from signscout.tests.support import (
    FRAME_RATE,
    ROOMS,
    encode_video,
    make_background,
    render_rooms_flight,
    render_sign,
    render_sign_frames,
    scan_for_answers,
)


def count_work(networks, images, effort="medium", **encoding):
    stats = Stats()
    scan_for_answers(networks, encode_video("clip.mp4", images, **encoding), effort=effort, stats=stats)
    return stats.counts


def test_blank_frames_are_filtered_before_any_network_runs(networks):
    work = count_work(networks, render_sign_frames(5))
    assert (work["frames decoded"], work["frames gated"], work["multiply-adds"]) == (5, 5, 0)


def test_region_filter_selects_a_sign_and_rejects_a_door_frame():
    image = render_sign("EXIT", size=(640, 352))
    image[:, 40:60] = 60
    ((left, top, width, height),) = find_textured_regions(image)
    assert left < 280 < 360 < left + width
    assert top <= 160 < 192 <= top + height
    assert width * height < 640 * 352 / 6


def encode_noisy_video(*scenes):
    """Encode one noisy, camera-sized keyframe per second. Each of `scenes` is a sign's lines and a brightness."""
    rng, images = np.random.default_rng(0), []
    for index, (lines, brightness) in enumerate(scenes):
        image = render_sign(*lines, shift=3 * index) * brightness + rng.normal(0, 2, (360, 640, 1))
        images.append(image.clip(0, 255).astype(np.uint8))
    return encode_video("hover.mp4", images, params="keyint=1:qp=12", times_ms=range(0, 1000 * len(images), 1000))


def test_legible_line_is_recognized_once_per_frame(networks):
    work = count_work(networks, [render_sign("204", "LIBRARY")] * 5 * FRAME_RATE, params="qp=20")
    assert (work["frames decoded"], work["lines read"]) == (5, 10)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize(("pan_px", "skipped"), [(0, 0), (6, 3), (40, 3), (150, 0)], ids=str)
def test_alternate_keyframes_are_skipped_when_near_static_or_panning_slowly(networks, codec, pan_px, skipped):
    """Static text may be an overlay, and in a fast pan each label is recognized in few frames."""
    steps = [second - 3 if pan_px < 99 else abs(second % 4 - 2) - 1 for second in range(7)]  # a fast pan reverses
    images = [render_sign("204", "LIBRARY", shift=pan_px * step) for step in steps]
    work = count_work(networks, images, codec=codec, params="keyint=1", times_ms=range(0, 7000, 1000))
    assert (work["keyframes skipped"], work["frames decoded"]) == (skipped, 7 - skipped)


@pytest.mark.parametrize("last_lines", [["527", "WORKSHOP"], []], ids=str)
def test_keyframe_between_two_different_results_is_processed(networks, last_lines):
    video = encode_noisy_video((["204", "LIBRARY"], 1), (["318", "KITCHEN"], 1), *[(last_lines, 1)] * 3)
    assert scan_for_answers(networks, video, effort="medium")["KITCHEN"] == ["318"]


@pytest.mark.xfail(
    strict=True, reason="a displacement of 6 px is within a word box's jitter, so the sign may be an overlay"
)
def test_skipping_starts_at_any_keyframe_where_the_camera_is_near_static(networks):
    video = encode_noisy_video(([], 1), *[(["204", "LIBRARY"], 1)] * 3, ([], 1))
    stats = Stats()
    assert scan_for_answers(networks, video, effort="medium", stats=stats)["LIBRARY"] == ["204"]
    assert stats.counts["keyframes skipped"] == 1


def test_low_effort_processes_the_keyframe_before_an_illegible_sign(networks):
    signs = (
        render_sign("204", "LIBRARY"),
        render_sign("318", "KITCHEN"),
        cv2.blur(render_sign("318", "KITCHEN"), (24, 1)),
    )
    noise = np.random.default_rng(0).normal(0, 4, (360, 640, 1))  # makes the keyframes similar in size
    images = [(image + noise).clip(0, 255).astype(np.uint8) for image in signs]
    video = encode_video("pass.mp4", images, params="keyint=1:qp=12", times_ms=range(0, 3000, 1000))
    assert scan_for_answers(networks, video, effort="low")["KITCHEN"] == ["318"]


@pytest.mark.parametrize(("static_s", "max_decoded"), [(1, 16), (4, 20)])
def test_low_effort_skips_keyframes_only_if_the_flight_hovers(networks, static_s, max_decoded):
    names = ["OFFICE", "VALVE", "DOCK", "FIRE", "DRAIN", "LIFT", "BOILER", "GATE"]
    scenes = [
        [render_sign(name, shift=15 * second) for second in range(static_s)] + [make_background()] for name in names
    ]
    images, stats = [image for scene in scenes for image in scene], Stats()
    video = encode_video("a.mp4", images, params="keyint=1", times_ms=range(0, 1000 * len(images), 1000))
    assert scan_for_answers(networks, video, names, "low", stats=stats) == {name: [] for name in names}
    assert stats.counts["frames decoded"] <= max_decoded


def test_no_effort_decodes_fewer_frames_than_the_next_lower(networks):
    low, medium, normal, high = (count_work(networks, render_rooms_flight(), effort) for effort in EFFORTS)
    assert low["frames decoded"] <= medium["frames decoded"] == 9 < normal["frames decoded"] < high["frames decoded"]
    assert normal["frames processed"] == 2 * 9
    assert high["frames processed"] >= 4 * 9


def test_non_reference_frames_between_sparse_keyframes_are_skipped(networks):
    work = count_work(networks, render_rooms_flight(), params="keyint=80:bframes=3:b-adapt=0:b-pyramid=none")
    assert work["frames decoded"] <= 35


@pytest.mark.parametrize("params", ["", "keyint=80:bframes=3", "keyint=25"])
@pytest.mark.parametrize("start", [0, 13, 25, 37, 44])
def test_sign_visible_for_one_second_is_detected_between_two_samples_of_another(networks, params, start):
    images = [render_sign("204", "LIBRARY")] * 54
    images[start : start + FRAME_RATE] = [render_sign("318", "KITCHEN")] * FRAME_RATE
    answers = scan_for_answers(networks, encode_video("brief.mp4", images, params=params), ["KITCHEN"], "medium")
    assert answers == {"KITCHEN": ["318"]}


def test_high_effort_processes_the_last_frame(networks):
    video = encode_video("last.mp4", [make_background()] * 23 + [render_sign("318", "KITCHEN")])
    assert scan_for_answers(networks, video, ["KITCHEN"], "high") == {"KITCHEN": ["318"]}


def test_thread_count_does_not_change_the_answers(networks):
    assert (
        scan_for_answers(
            networks, encode_video("far.mp4", render_rooms_flight(), params="keyint=80:bframes=3"), threads=2
        )
        == ROOMS
    )


def test_networks_stay_within_their_multiply_add_budget():
    detector, recognizer = (load_network(name, "onnx") for name in ("detector", "recognizer"))
    assert detector.multiply_adds_per_pixel * (640 * 384 + 160 * 96) <= 150e6
    assert recognizer.multiply_adds_per_pixel * 32 * 160 <= 50e6
