"""The row list of a check's page, in headless Chromium. The index has synthetic signs and no videos."""

import csv
import datetime
import re
from pathlib import Path

import pytest

from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.tests.catalog.flights import fill_index, make_text_sign
from signscout.tests.report.browser import MARKUP, PHONE, assert_fits_a_phone, list_codes, locate_row
from signscout.tests.support import run_command

BAYS = {f"A-{bay:02}-{level:02}": bay for bay in range(1, 55) for level in (1, 2, 3)}
MISSING, UNREGISTERED = ["A-02-02", "A-07-01"], "A-54-03"


def write_page(bays=54, has_gps=True):
    """Write the report of a rack with `bays` bays. Each bay has three labels, observed from the same position."""

    def build_sign(code, bay):
        position = Position(10.5, 20 + bay / 1e4, None, None) if has_gps else None
        return GeotaggedSign(make_text_sign(code, float(bay), confidence=0.99), position, "2031-03-17T14:26:00")

    rack = {code: bay for code, bay in BAYS.items() if bay <= bays}
    fill_index(rack=[build_sign(code, bay) for code, bay in rack.items() if code not in MISSING])
    notes = {"A-02-02": f"Küche </script>{MARKUP}"}
    with open("register.csv", "w", newline="", encoding="utf-8") as file:
        rows = ((code, "2030-03-01T08:00", notes.get(code)) for code in rack if code != UNREGISTERED)
        csv.writer(file).writerows([("Tag", "Checked", "Note"), *rows])
    assert run_command("check", "register.csv", "flights.db", "--report", "report.html") == 1


def list_marker_labels(page):
    return [marker.get_attribute("aria-label") for marker in page.locator(".row-marker").all()]


def test_exceptions_come_first_rows_load_in_batches_and_cells_are_escaped(browse):
    write_page()
    page = browse()
    assert (list_codes(page)[:4], len(list_codes(page))) == ([*MISSING, UNREGISTERED, "A-01-01"], 100)
    assert (f"Note: Küche </script>{MARKUP}" in page.inner_text(".row"), page.locator("img").count()) == (True, 0)
    page.keyboard.press("End")
    page.locator(".row").nth(161).wait_for()


def test_the_printed_page_has_every_row_the_date_flights_and_totals_and_no_controls(browse):
    write_page()
    page = browse()
    page.pdf()
    page.emulate_media(media="print")
    text = page.inner_text("body")
    assert sorted(list_codes(page)) == sorted(BAYS)
    assert all(part in text for part in (str(datetime.date.today()), "rack.mp4, 2031-03-17", "159 seen", "2 missing"))
    assert page.locator("select:visible, input:visible, button:visible:not(.mark, .picture)").count() == 0
    assert set(page.locator(".row").evaluate_all("all => all.map(row => getComputedStyle(row).breakInside)")) == {
        "avoid"
    }


@pytest.mark.parametrize("has_gps", [True, False])
def test_on_a_phone_markers_are_tappable_and_labels_legible(browse, has_gps):
    write_page(has_gps=has_gps)
    page = browse(**PHONE)
    assert (page.is_visible("#route-map"), page.is_visible("#timelines")) == (has_gps, not has_gps)
    assert_fits_a_phone(page)
    page.locator(".row-marker").first.tap()
    toolbar, code = page.locator("#toolbar").bounding_box(), page.locator(".row .code").first.bounding_box()
    assert toolbar["y"] + toolbar["height"] <= code["y"] < PHONE["viewport"]["height"] / 2


@pytest.mark.parametrize("has_gps", [True, False])
def test_a_marker_selects_all_its_codes_and_markers_track_the_filter(browse, has_gps):
    write_page(8, has_gps)
    page = browse()
    page.get_by_role("button", name="A-04-02").click()
    assert list_codes(page) == ["A-04-01", "A-04-02", "A-04-03"]
    page.click("#clear-marker")
    assert len(list_codes(page)) == 24
    page.select_option("#status-filter", "missing")
    assert list_marker_labels(page) == [f"1 missing: {code}" for code in MISSING]
    assert page.locator(".row-marker.estimated").count() == 2
    page.select_option("#status-filter", "")
    page.fill("#search", "A-05-03")
    assert list_marker_labels(page) == ["1 seen: A-05-03"]


def test_a_marker_keeps_the_colour_of_its_worst_row_after_a_verdict(browse):
    fill_index(rack=[make_text_sign(code, confidence=0.99) for code in ("A-01", "A-03", "A-04", "A-05")])
    Path("register.csv").write_text("Tag\nA-01\n")
    Path("verdicts.csv").write_text("code,verdict\nA-03,reject\n")
    run_command("check", "register.csv", "flights.db", "--decisions", "verdicts.csv", "--report", "report.html")
    page = browse()
    assert list_marker_labels(page) == ["2 unexpected, 1 dismissed, 1 seen: A-04, A-05, A-03, A-01"]
    marker, badge = page.locator(".row-marker span"), locate_row(page, "A-04").locator(".badge")
    colours = [node.evaluate("node => getComputedStyle(node).backgroundColor") for node in (marker, badge)]
    assert (marker.inner_text(), colours[0]) == ("2", colours[1])


def test_markers_are_focusable_and_name_their_codes(browse):
    write_page(8)
    page = browse()
    page.keyboard.press("Tab")
    assert page.locator(":focus").get_attribute("aria-label") == "3 seen: A-01-01, A-01-02, A-01-03"
    page.keyboard.press("Enter")
    assert len(list_codes(page)) == 3


def test_back_navigation_restores_the_filter_and_the_list(browse):
    write_page()
    Path("other.html").write_text("<p>Elsewhere")
    page = browse()
    page.select_option("#status-filter", "missing")
    page.goto(Path("other.html").absolute().as_uri())
    page.go_back()
    assert (page.input_value("#status-filter"), list_codes(page)) == ("missing", MISSING)


def test_search_requires_typed_separators_and_ignores_dates(browse):
    write_page(8)
    page, results = browse(), {}
    for query in ("-03-", "a0802", "a 08 02", "kuche", "2030-03", "nothing"):
        page.fill("#search", query)
        results[query] = list_codes(page)
    assert len(results.pop("2030-03")) == 24
    assert list(results.values()) == [["A-03-01", "A-03-02", "A-03-03"], ["A-08-02"], ["A-08-02"], ["A-02-02"], []]


def test_a_new_filter_shows_the_top_of_its_list(browse):
    write_page()
    page = browse()
    page.locator(".row").nth(50).scroll_into_view_if_needed()
    page.select_option("#status-filter", "seen")
    controls = page.locator("#toolbar").bounding_box()
    assert controls["y"] + controls["height"] <= page.locator(".row").first.bounding_box()["y"] < 200


def test_an_unreadable_flight_appears_in_the_flight_list(browse, inputs):
    Path("register.csv").write_text("Tag\n204\n999\n")
    Path("broken.mp4").write_text("no video")
    assert run_command("check", "register.csv", inputs[0], "broken.mp4", "--report", "report.html") == 1
    broken, complete = browse().locator(".flights li").all_inner_texts()
    assert re.match(r"[^/]+/broken.mp4\s+Not read", broken)
    assert "video.mp4" in complete
    assert str(Path.cwd().parent) not in Path("report.html").read_text()


def test_a_row_reports_that_its_video_is_missing(browse):
    write_page()
    page = browse()
    assert all(
        "rack.mp4 was moved, changed or deleted" in locate_row(page, code).inner_text()
        for code in (MISSING[0], UNREGISTERED)
    )


def test_verdicts_survive_a_spreadsheets_number_and_date_conversion(browse):
    codes = ["004711", "395212340000048107", "01-02-03", "MAR-01", "1E5", "4712", "A-01"]
    fill_index(rack=[make_text_sign("B-77", confidence=0.99)])
    Path("register.csv").write_text("Tag\n" + "\n".join([*codes, "B-77"]))
    run_command("check", "register.csv", "flights.db", "--column", "Tag", "--report", "report.html")
    page = browse()
    for key in "j" + "r" * len(codes):
        page.keyboard.press(key)
    with page.expect_download() as download:
        page.click("#download")
    rows = list(csv.reader(Path(download.value.path()).read_text("utf-8-sig").splitlines()))
    assert [row[0] for row in rows[1:]] == [*(f"'{code}" for code in codes[:5]), *codes[5:]]
    Path("saved.csv").write_text("".join(";".join(row) + "\n" for row in rows), "cp1252")
    assert run_command("check", "register.csv", "flights.db", "--column", "Tag", "--decisions", "saved.csv") == 0


def test_a_verdict_that_was_changed_in_the_file_replaces_the_browsers(browse):
    write_page(8)
    page = browse()
    locate_row(page, MISSING[0]).get_by_role("button", name="Reject").click()
    Path("edited.csv").write_text(f"code,verdict\n{MISSING[0]},confirm\n")
    run_command(
        "check", "register.csv", "flights.db", "--decisions", "edited.csv", "--report", "report.html", "--force"
    )
    page.reload()
    assert locate_row(page, MISSING[0]).locator("[aria-pressed=true]").get_attribute("data-verdict") == "confirm"


def test_verdicts_by_mouse_and_keyboard_persist_across_a_reload_and_resolve_the_check(browse):
    write_page()
    page = browse()
    locate_row(page, MISSING[0]).get_by_role("button", name="Reject").click()
    for key in "jckujje":  # confirm the next row, undo, and advance to the unregistered code
        page.keyboard.press(key)
    page.keyboard.press("Escape")
    page.keyboard.press("k")
    page.keyboard.press("e")
    page.keyboard.type("a0701\n")
    page.reload()
    assert page.inner_text("#review-progress") == "2 of 3 reviewed"
    page.select_option("#status-filter", "unreviewed")
    assert list_codes(page) == [MISSING[1]]
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("verdicts.csv")

    arguments = "--decisions", "verdicts.csv", "-o", "final.csv", "--report", "final.html"
    assert run_command("check", "register.csv", "flights.db", *arguments) == 0
    rows = csv.DictReader(Path("final.csv").read_text().splitlines())
    changed = {row["code"]: (row["machine_status"], row["status"]) for row in rows if row["verdict"]}
    assert changed == {**dict.fromkeys(MISSING, ("missing", "seen")), UNREGISTERED: ("unexpected", "dismissed")}
    final = browse("final.html")
    assert all(
        part in locate_row(final, UNREGISTERED).inner_text() for part in ("dismissed", "was unexpected", "to a0701")
    )
