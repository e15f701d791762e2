"""The images on a check's page, from a rendered flight along a rack, and verdicts on its locations."""

import csv
import math
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import signscout
from signscout.catalog.identity import compute_fingerprint
from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.pipeline.box import Box
from signscout.tests.catalog.flights import fill_index, make_text_sign
from signscout.tests.report.browser import (
    PHONE,
    assert_fits_a_phone,
    capture_pixels,
    count_pixels,
    list_codes,
    locate_row,
)
from signscout.tests.scripted import make_tracked_sign, make_tracked_word
from signscout.tests.stock.racks import PHOTO
from signscout.tests.support import encode_video, make_background, run_command

# The item in each bay. The fourth bay has no label.
RACK = {"A-01": "PAL-1001", "A-02": "PAL-1003", "A-03": "PAL-1002", "": "PAL-1004", "A-05": "", "A-06": "PAL-1006"}
STOCK = "Location,Pallet\n" + "".join(f"A-0{bay},PAL-100{bay}\n" for bay in range(1, 7))
LOCATION_FLAGS = "--column", "Location", "--item", "Pallet"
MAGENTA, GREEN = (209, 43, 255), (0, 200, 0)
PIXELS_PER_MM = 96 / 25.4


@pytest.fixture(scope="module")
def rack_directory(tmp_path_factory):
    directory, rack = tmp_path_factory.mktemp("rack"), make_background((3200, 360))
    for bay, (location, item) in enumerate(RACK.items()):
        for text, y in ((item, 130), (location, 290)):
            if text:
                paste_sign(rack, paint_sign([text], 22), 600 + 400 * bay, y)
    encode_video(directory / "rack.mp4", [rack[:, left : left + 640].copy() for left in range(0, 2560, 20)])
    signscout.Index(directory / "flights.db").add(directory / "rack.mp4")
    return directory


@pytest.fixture
def index(rack_directory):
    Path("stock.csv").write_text(STOCK)
    return rack_directory / "flights.db"


def recognize_words(locator):
    return {
        word for sign in signscout.read_picture(capture_pixels(locator), effort="high") for word in sign.printed.split()
    }


def test_an_exception_opens_as_the_full_location_and_its_outlines_can_be_toggled(browse, index):
    assert run_command("check", "stock.csv", index, *LOCATION_FLAGS, "--report", "report.html") == 1
    page = browse()
    assert list_codes(page) == ["A-02", "A-03", "A-05", "A-04", "A-01", "A-06"]
    assert page.locator(".row:has(figure)").count() == 6
    assert locate_row(page, "A-02").locator(".items dd").all_inner_texts() == ["PAL-1002", "PAL-1003", "A-03", "A-03"]
    assert "PAL-1005 was not read" in locate_row(page, "A-05").inner_text()
    assert "above" in page.inner_text("h1 + p")
    locate_row(page, "A-02").locator(".picture").click()
    stage = page.locator(".stage")
    assert count_pixels(MAGENTA, capture_pixels(stage)) > 500
    page.keyboard.press("o")
    assert count_pixels(MAGENTA, capture_pixels(stage)) == 0
    assert recognize_words(stage) >= {"A-02", "PAL-1003"}
    assert_fits_a_phone(browse(**PHONE))


@pytest.mark.parametrize("columns", [LOCATION_FLAGS, LOCATION_FLAGS[:2]])
def test_an_unobserved_code_shows_the_frames_between_its_neighbours(browse, index, columns):
    run_command("check", "stock.csv", index, *columns, "--report", "report.html")
    page = browse()
    row = locate_row(page, "A-04")
    assert "Estimate: the images between A-03 and A-05" in row.inner_text()
    row.locator(".picture").nth(1).click()
    assert "PAL-1004" in recognize_words(page.locator(".stage"))
    assert "A-04" in page.locator(".row-marker.estimated").get_attribute("aria-label")


def test_a_code_with_a_single_neighbour_shows_frames_on_both_sides_of_it(browse, index):
    Path("stock.csv").write_text("Location\nA-06\nA-05\nA-04\n")  # against the flight's direction
    run_command("check", "stock.csv", index, "--report", "report.html")
    page = browse()
    locate_row(page, "A-04").locator(".picture").first.click()
    assert "PAL-1004" in recognize_words(page.locator(".stage"))


def index_photos(**signs_by_name):
    """Index a distinct blank photo for each name in `signs_by_name`, with its scripted signs."""
    for offset, (name, signs) in enumerate(signs_by_name.items()):
        path = Path(f"{name}.png").absolute()
        cv2.imwrite(str(path), make_background() + offset)
        index_photo(path, signs)


def index_photo(path, signs):
    fill_index(flight_fields={"path": path, "fingerprint": compute_fingerprint(path), **PHOTO}, photo=signs)


def make_signs(*texts):
    return [make_text_sign(text, 0.0, confidence=0.99) for text in texts]


def test_an_unobserved_code_shows_the_rack_photos_between_its_neighbours(browse):
    Path("stock.csv").write_text("Location\nA-02\nA-03\nA-04\nA-05\nA-06\n")
    index_photos(a=make_signs("A-02", "A-03"), b=make_signs("A-05", "A-06"))
    run_command("check", "stock.csv", "flights.db", "--report", "report.html")
    assert locate_row(browse(), "A-04").locator("figcaption").all_inner_texts() == ["a.png A-03", "b.png A-05"]


def test_a_no_item_row_says_where_its_item_was_read(browse, index):
    Path("stock.csv").write_text(STOCK.replace("A-05,PAL-1005", "A-05,PAL-1006").replace("A-06,PAL-1006", "A-06,"))
    run_command("check", "stock.csv", index, *LOCATION_FLAGS, "--report", "report.html")
    assert locate_row(browse(), "A-05").locator(".reason").inner_text() == "PAL-1006 was read at A-06."


def test_a_missing_container_offers_the_photos_that_matched_no_row(browse):
    Path("stock.csv").write_text("Container\nBEAU2656931\nHDMU2623465\nTRHU1700369\n")
    first, last = make_signs("BEAU 265693 1"), make_signs("TRHU 170036 9")
    unread = {f"u{number}": [] for number in range(6)}
    index_photos(a=first, b=first, c=[], d=last, e=make_signs("MSKU 360516 1"), **unread, z=make_signs("DMU 2623"))
    run_command("check", "stock.csv", "flights.db", "--report", "report.html")
    row = locate_row(browse(), "HDMU2623465")
    assert [Path(name).stem for name in row.locator("figcaption").all_inner_texts()] == ["z", "c", *list(unread)[:4]]
    row.get_by_role("button", name="Show the other 2").click()
    assert sorted(Path(name).stem for name in row.locator("figcaption").all_inner_texts()) == ["c", *unread, "z"]


@pytest.mark.parametrize("degrees", [0, 90])
def test_a_partly_read_label_is_displayed_whole_and_printed_legibly(browse, degrees):
    image, text_height_px = make_background((1920, 1080)), 16
    serial = Box(960, 540, 90, text_height_px, math.radians(degrees))
    prefix = Box(*serial.transform_point(-130, 0), 60, text_height_px, serial.angle)
    cv2.fillPoly(image, [np.int32(prefix.compute_corners())], GREEN)
    cv2.imwrite("door.png", image)
    word = make_tracked_word("2623465", time_s=0.0)._replace(box=serial)
    index_photo(Path("door.png").absolute(), [make_tracked_sign(word)])
    Path("stock.csv").write_text("Container\nHDMU2623465\n")
    run_command("check", "stock.csv", "flights.db", "--report", "report.html")
    page = browse()
    page.emulate_media(media="print")
    preview = page.locator(".row.doubtful svg")
    scale = preview.bounding_box()["width"] / float(preview.get_attribute("width"))
    assert scale * text_height_px >= 1.9 * PIXELS_PER_MM
    assert count_pixels(GREEN, capture_pixels(preview)) > 0.7 * prefix.width * prefix.height * scale**2


def test_text_stays_legible_in_a_downscaled_frame(browse, index, monkeypatch):
    monkeypatch.setattr("signscout.stock.page_images._MAX_SIDE_PX", 100)
    run_command("check", "stock.csv", index, *LOCATION_FLAGS, "--report", "report.html")
    page = browse()
    for key in ("j", "Enter", "o"):
        page.keyboard.press(key)
    assert recognize_words(page.locator(".stage")) >= {"A-02", "PAL-1003"}


def test_stored_thumbnails_are_used_if_the_video_is_missing(browse, rack_directory):
    Path("stock.csv").write_text(STOCK)
    signscout.Index().add(shutil.copy(rack_directory / "rack.mp4", "rack.mp4"))
    Path("rack.mp4").unlink()
    run_command("check", "stock.csv", "flights.db", *LOCATION_FLAGS, "--report", "report.html")
    row = locate_row(browse(), "A-02")
    assert (row.locator("figure").count(), "only the index's thumbnails" in row.inner_text()) == (2, True)


def test_locations_are_reviewed_by_keyboard_in_the_viewer(browse, index):
    run_command("check", "stock.csv", index, *LOCATION_FLAGS, "--report", "report.html")
    page = browse()
    for key in ("j", "Enter", "c", "e"):
        page.keyboard.press(key)
    page.keyboard.type("pal 1003\n")
    for key in "jre":
        page.keyboard.press(key)
    page.keyboard.type("=1+1\n")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("verdicts.csv")
    assert '"\'=1+1"' in Path("verdicts.csv").read_text()
    assert (
        run_command("check", "stock.csv", index, *LOCATION_FLAGS, "--decisions", "verdicts.csv", "-o", "final.csv") == 1
    )
    rows = list(csv.reader(Path("final.csv").read_text().splitlines()))
    assert [row[:7] for row in rows[2:6]] == [
        ["A-02", "mismatch", "PAL-1002", "PAL-1003", "A-03", "mismatch", "confirm"],
        ["A-03", "match", "PAL-1003", "PAL-1003", "", "mismatch", "correct"],
        ["A-04", "mismatch", "PAL-1004", "'=1+1", "", "not-seen", "correct"],
        ["A-05", "match", "PAL-1005", "PAL-1005", "", "no-item", "reject"],
    ]
