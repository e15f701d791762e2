"""Helpers for pages that the `browse` fixture opens in headless Chromium."""

import cv2
import numpy as np

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def list_codes(page):
    return page.locator(".row h3 .code").all_text_contents()


def locate_row(page, code):
    return page.locator(".row", has=page.locator(f'.code:text-is("{code}")'))


def capture_pixels(locator):
    return cv2.imdecode(np.frombuffer(locator.screenshot(), np.uint8), cv2.IMREAD_COLOR)


def count_pixels(colour, image):
    return np.count_nonzero(np.abs(image.astype(int) - colour).max(2) < 25)


def assert_fits_a_phone(page):
    markers = [marker.bounding_box() for marker in page.locator(".mark").all()]
    labels = [label.bounding_box() for label in page.locator(".chart text").all()]
    assert min(min(marker["width"], marker["height"]) for marker in markers) >= 44
    assert min(label["height"] for label in labels) >= 12
    for index, marker in enumerate(markers):
        assert all(max(abs(marker[axis] - previous[axis]) for axis in "xy") >= 43 for previous in markers[:index])
    assert page.evaluate("document.documentElement.scrollWidth") == 390
