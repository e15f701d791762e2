"""The flight page's player, in headless Chromium at 1280 and 390 px."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from signscout.tests.report.browser import PHONE, capture_pixels
from signscout.tests.support import encode_video, render_rooms_flight, run_command

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
VIDEO = "card #1/100% é?.mp4"
at_both_widths = pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["1280", "390"])


def render_numbered_frames():
    """Return the rooms flight, with a black bar along the top of each frame that is 7 px long for each frame index."""
    images = render_rooms_flight()
    for index, image in enumerate(images):
        image[:12, : 7 * index] = 0
    return images


@pytest.fixture(scope="module")
def flight_directory(tmp_path_factory):
    """A directory with VIDEO, and its report in a sibling directory."""
    directory = tmp_path_factory.mktemp("player")
    for name in ("card #1", "reports"):
        (directory / name).mkdir()
    (directory / "truth.txt").write_text("KITCHEN: 318; WORKSHOP: 527 DANGERS;")
    encode_video(directory / VIDEO, render_numbered_frames())
    options = "--truth", directory / "truth.txt", "--report", directory / "reports/report.html"
    assert run_command("read", directory / VIDEO, *options) == 0
    return directory


@pytest.fixture
def open_player(flight_directory, browse):
    """Opens the report, after moving it and its video together."""
    shutil.copytree(flight_directory, "moved")

    def open_page(state="ready", path="moved/reports/report.html", **device):
        page = browse(path, **device)
        expect(page.locator("#player")).to_have_attribute("data-state", state)
        return page

    return open_page


def wait_for_frame(page):
    """Wait until the requested frame is displayed, and return its index, as read from the video's pixels."""
    page.wait_for_function("() => !player.video.seeking && Math.abs(player.displayedTime - player.time) < 0.01")
    image = capture_pixels(page.locator("#frame"))
    row = image[len(image) // 60]
    return round(np.count_nonzero(row[8:].max(1) < 90) * 640 / len(row) / 7 + 8 * 640 / len(row) / 7)


def list_labels(page):
    return page.locator("#overlay-labels span").all_text_contents()


@at_both_widths
def test_an_answer_seeks_to_its_frame_and_outlines_its_sign(open_player, device):
    page = open_player(**device)
    page.get_by_role("button", name="318", exact=True).click()
    assert 30 <= wait_for_frame(page) < 50
    assert list_labels(page) == ["318 KITCHEN"]
    outline, frame = (page.locator(selector).bounding_box() for selector in ("polygon.selected", "#frame"))
    for start, size in (("x", "width"), ("y", "height")):
        centre = outline[start] + outline[size] / 2 - frame[start]
        assert centre / frame[size] == pytest.approx(0.5, abs=0.03)
    expect(page.locator("#frame")).to_be_in_viewport(ratio=1)
    page.locator(".miss .seek").click()
    assert 60 <= wait_for_frame(page) < 80
    assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]


@at_both_widths
def test_a_search_filters_the_page_and_its_hit_seeks(open_player, device):
    page = open_player(**device)
    page.fill("#search", "work shop 0")
    expect(page.locator("#no-hits")).to_be_visible()
    page.fill("#search", "workshop")
    assert page.locator("h3:visible, [id^=sign-]:visible b").all_text_contents() == ["WORKSHOP", "527 WORKSHOP Danger"]
    assert (page.inner_text("#hit-count"), page.locator("#bars .hit").count()) == ("1 of 3 signs", 1)
    page.press("#search", "Enter")
    assert 60 <= wait_for_frame(page) < 80


@at_both_widths
def test_the_timeline_seeks_and_keys_and_buttons_step_exactly_one_frame(open_player, device):
    page = open_player(**device)
    timeline = page.locator("#timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 2.5 / 9, "y": 20})
    assert (wait_for_frame(page), list_labels(page)) == (25, [])
    for key, expected_index in (("ArrowRight", 26), ("Shift+ArrowRight", 36), ("ArrowLeft", 35)):
        page.keyboard.press(key)
        assert wait_for_frame(page) == expected_index
    page.get_by_role("button", name="Previous frame").click()
    assert (wait_for_frame(page), page.text_content("#frame-number")) == (34, "frame 34")
    min_size = 44 if device is PHONE else 28
    boxes = [control.bounding_box() for control in page.locator("#controls button, #timeline").all()]
    assert min(min(box["width"], box["height"]) for box in boxes) >= min_size


def test_labels_follow_playback_and_zoom_enlarges_the_sign(open_player):
    page = open_player(**DESKTOP)
    page.keyboard.press("n")
    wait_for_frame(page)
    width = page.locator("polygon").bounding_box()["width"]
    page.keyboard.press("z")
    assert page.locator("polygon").bounding_box()["width"] == pytest.approx(3 * width, rel=0.05)
    page.evaluate("player.seek(5.5)")
    page.keyboard.press("Space")
    page.wait_for_function("() => getById('visible').textContent === '527 WORKSHOP Danger'")


@pytest.mark.parametrize("video", ["late.mkv", "late.mp4"])
def test_a_video_whose_timestamps_start_late_stays_in_step(open_player, video):
    encode_video(video, render_numbered_frames()[:60], times_ms=range(2500, 8500, 100))
    assert run_command("read", video, "--report", "report.html") == 0
    page = open_player(path="report.html")
    page.click("#sign-1 .seek")
    assert (30 <= wait_for_frame(page) < 50, list_labels(page)) == (True, ["318 KITCHEN"])


@at_both_widths
def test_without_the_video_the_page_says_so_shows_images_and_accepts_the_file(open_player, device):
    Path("moved", VIDEO).rename("elsewhere.mp4")
    page = open_player("fallback", **device)
    assert f"not found at ../{VIDEO}" in page.inner_text("#fallback")
    page.get_by_role("button", name="318", exact=True).click()
    assert "318 KITCHEN" in page.inner_text("#still")
    assert np.count_nonzero(capture_pixels(page.locator("#still")).min(2) > 225) > 5000  # the sign's plate
    page.set_input_files("#video-file", "elsewhere.mp4")
    expect(page.locator("#fallback")).to_be_hidden()
    assert 30 <= wait_for_frame(page) < 50


def test_another_video_under_the_same_name_is_not_played(open_player):
    encode_video(Path("moved", VIDEO), render_rooms_flight()[:20])
    assert "not the video that was read: it lasts 0:02.0, not 0:09.0" in open_player("fallback").inner_text("#fallback")


def test_an_unsupported_codec_is_named_and_an_image_needs_no_notice(open_player):
    images = render_rooms_flight()[:5]
    cv2.imwrite("a.png", images[0])
    for source in (encode_video("a.mp4", images, "mpeg4"), "a.png"):
        assert run_command("read", source, "--report", f"{source}.html") == 0
    assert "cannot play a.mp4 (mpeg4 in .mp4)" in open_player("fallback", "a.mp4.html").inner_text("#fallback")
    page = open_player("image", "a.png.html")
    assert (page.is_visible("#fallback"), "LIBRARY" in page.inner_text("#still")) == (False, True)
