"""The shipped networks on text of many sizes, angles and contrasts, through a real video encoder."""

import cv2
import numpy as np
import pytest

from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.query.normalization import split_words
from signscout.tests.support import SHARED, encode_video, make_background, needs_shared, render_sign, scan_video

HD = (1280, 720)


def recognize_words(networks, image):
    video = encode_video("still.mp4", [image]) if isinstance(image, np.ndarray) else image
    return sorted(word for sign in scan_video(networks, video).signs for word in split_words(sign.text))


@pytest.mark.parametrize("capital_px", [10, 14, 20, 40, 80, 160, 250, 360])
def test_cap_heights_from_ten_pixels_to_half_the_frame_are_recognized(networks, capital_px):
    assert recognize_words(networks, render_sign("EXIT", size=HD, capital_px=capital_px)) == ["EXIT"]


@pytest.mark.parametrize("degrees", [-90, -45, -20, 20, 45, 90])
def test_rotated_text_is_recognized(networks, degrees):
    image = render_sign("Seminar Room", "204", size=HD, capital_px=32, degrees=degrees)
    assert recognize_words(networks, image) == ["204", "ROOM", "SEMINAR"]


def test_text_with_fifty_degrees_of_perspective_is_recognized(networks):
    corners = np.float32([(0, 0), (1280, 0), (1280, 720), (0, 720)])
    x, y = (corners - (640, 360)).T
    depth = 1 + x * np.sin(np.radians(50)) / 1400
    projected = np.column_stack([x * np.cos(np.radians(50)) / depth + 640, y / depth + 360]).astype(np.float32)
    image = render_sign("Visitor Lounge", size=HD, capital_px=40)
    matrix = cv2.getPerspectiveTransform(corners, projected)
    image = cv2.warpPerspective(image, matrix, HD, borderMode=cv2.BORDER_REPLICATE)
    assert recognize_words(networks, image) == ["LOUNGE", "VISITOR"]


@pytest.mark.parametrize(
    ("printed", "words"),
    [("1", ["1"]), ("91.6%", ["916"]), ("54,912", ["54912"]), ("MEN/WOMEN", ["MEN", "WOMEN"]), ("$5", ["5"])],
)
def test_isolated_digits_and_numbers_with_symbols_are_recognized(networks, printed, words):
    assert recognize_words(networks, render_sign(printed, size=HD, capital_px=36)) == words


@pytest.mark.parametrize(("printed", "capital_px"), [("1", 36), ("4", 28), ("7", 42)])
@pytest.mark.parametrize("shift", [0, 5, 11])
def test_an_isolated_character_is_recognized_once_at_any_offset(networks, printed, capital_px, shift):
    assert recognize_words(networks, render_sign(printed, size=HD, capital_px=capital_px, shift=shift)) == [printed]


def test_widely_spaced_characters_are_one_word(networks):
    image = make_background(HD)
    for index, character in enumerate("MUSEUM"):
        glyph = paint_sign([character], 32, background=image[0, 0].tolist())[:, 30:-30]
        paste_sign(image, glyph, 500 + 50 * index, 360)
    assert recognize_words(networks, image) == ["MUSEUM"]


def test_small_text_in_4k_is_recognized_at_full_resolution(networks):
    assert recognize_words(networks, render_sign("Server Closet", size=(3840, 2160), capital_px=24)) == [
        "CLOSET",
        "SERVER",
    ]


def test_text_that_differs_from_its_background_only_in_hue_is_recognized(networks):
    image = render_sign("Spring Picnic", size=HD, capital_px=36, foreground=(60, 175, 40), background=(190, 70, 200))
    assert np.ptp(cv2.cvtColor(image[340:380, 560:720], cv2.COLOR_BGR2GRAY)) <= 3
    assert recognize_words(networks, image) == ["PICNIC", "SPRING"]


def test_low_contrast_text_with_motion_blur_is_recognized(networks):
    image = render_sign("Loading Dock", size=HD, capital_px=30, foreground=(150, 150, 150), background=(170, 170, 170))
    assert recognize_words(networks, cv2.blur(image, (11, 1))) == ["DOCK", "LOADING"]


def test_bricks_and_blinds_give_no_false_positives(networks):
    image = make_background(HD)
    image[::24, :640] = image[::9, 700:] = 90
    for row in range(30):
        image[24 * row : 24 * row + 24, 30 * (row % 2) : 640 : 60] = 90
    assert recognize_words(networks, image) == []


@needs_shared
def test_a_real_green_on_magenta_poster_is_recognized(networks):
    assert recognize_words(networks, SHARED / "green-on-magenta.png") == ["MANGLE", "MARLENE", "SLOTHFUL", "WOODARD"]
