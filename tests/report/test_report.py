"""The flight page, rendered in headless Chromium."""

import re
import shutil
from pathlib import Path
from urllib.parse import quote

import cv2
import pytest

import signscout
from signscout.tests.report.browser import MARKUP, capture_pixels, count_pixels
from signscout.tests.support import encode_video, render_sign_frames, run_command, run_process

ORANGE, CYAN = (0, 133, 251), (255, 229, 0)


@pytest.fixture
def report(case):
    video = shutil.copy(case / "video.mp4", f"{MARKUP}.mp4")
    Path("questions.txt").write_text(f"KITCHEN; LIBRARY; WORKSHOP; {MARKUP}")
    Path("truth.txt").write_text("KITCHEN: 318; LIBRARY: 204 QUIETS; WORKSHOP: 527 GOGGLES;")
    assert run_command(video, "questions.txt", "--truth", "truth.txt", "--report", "report.html") == 0
    return Path("report.html").read_text()


def test_words_are_graded_and_the_lowest_scoring_question_is_first(report):
    assert re.findall(r"<h3>(\w+)", report) == ["WORKSHOP", "LIBRARY", "KITCHEN"]
    grades = {word: grade for grade, word in re.findall(r'class="word (\w+)"[^>]*>([A-Z0-9][^<]*)', report)}
    assert (
        grades.items() >= {"318": "right", "QUIET for QUIETS": "near", "GOGGLES": "missed", "DANGER": "extra"}.items()
    )
    assert report.index("correctness") < report.index('id="timeline"')


def test_the_page_refers_to_nothing_outside_itself_but_its_video(report):
    assert {link[:5] for link in re.findall(r'(?:href|src)="([^"]*)', report)} == {"#pict", "#sign", "data:"}
    assert re.findall(r'"url":"([^"]*)', report) == [quote(f"{MARKUP}.mp4")]


def test_read_writes_a_report_too(inputs):
    run_command("read", inputs[0], "--report", "report.html")
    assert Path("report.html").read_text().count("<figure") == 3


def test_only_a_page_needs_the_template_library(inputs):
    result = run_process(*inputs, python=["-X", "importtime"])
    assert (result.returncode, "onnxruntime" in result.stderr, "jinja2" in result.stderr) == (0, True, False)


def test_markup_is_escaped_and_images_and_outlines_are_drawn(report, browse):
    page = browse()
    assert (page.locator("img").count(), page.inner_text("body").count(MARKUP)) == (0, 2)
    screenshot = capture_pixels(page.locator("body"))
    assert count_pixels((170, 180, 185), screenshot) > 20_000
    assert count_pixels(ORANGE, screenshot) > 500


def test_the_viewer_shows_a_small_sign_legibly_with_outlines_clear_of_the_text(browse):
    encode_video("a.mp4", render_sign_frames(1, "VALVE 27", size=(1920, 1080), capital_px=13))
    assert run_command("read", "a.mp4", "--effort", "high", "--report", "report.html") == 0
    page = browse()
    page.click(".picture")
    outlined = capture_pixels(page.locator(".stage"))
    page.click("#outlines")
    plain = capture_pixels(page.locator(".stage"))
    assert (count_pixels(CYAN, outlined) > 1000, count_pixels(CYAN, plain)) == (True, 0)
    is_text = plain.max(2) < 110
    is_text[:, :200] = is_text[:, -200:] = False  # the dark margins
    assert count_pixels(CYAN, outlined[is_text][None]) < 0.01 * is_text.sum()
    (sign,) = signscout.read_picture(cv2.resize(plain, None, fx=0.5, fy=0.5))
    assert (sign.text, sign.box.height > 25) == ("VALVE 27", True)
