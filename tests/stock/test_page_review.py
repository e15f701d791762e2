"""Reviewing a check's page in headless Chromium. The tests share one report of scripted signs, and one tab."""

import csv
from pathlib import Path

import cv2
import pytest

from signscout.catalog.identity import compute_fingerprint
from signscout.tests.catalog.flights import fill_index, make_text_sign
from signscout.tests.report.browser import list_codes, locate_row
from signscout.tests.support import make_background, run_command

UNEXPECTED = [f"B-{number}" for number in range(20, 32)]
CONTAINER, MISSING_CONTAINER, REPEATED = "SEGU1371577", "HDMU2623465", "R-55"
EXCEPTION_COUNT = len(UNEXPECTED) + 4


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("review")
    photo = directory / "rack.png"
    cv2.imwrite(str(photo), make_background())
    signs = [make_text_sign(code, 0.0, confidence=0.99) for code in ("A-11", "A-11-1", *UNEXPECTED)]
    signs.append(make_text_sign("SEGU 137157", 0.0, confidence=0.2))
    fields = {"fingerprint": compute_fingerprint(photo), "path": photo, "duration_s": 0.04, "read_to_s": 0.04}
    fill_index(directory / "flights.db", fields, rack=signs)
    codes = "Tag", REPEATED, "A-11", MISSING_CONTAINER, REPEATED, CONTAINER, "A-11-1"
    (directory / "register.csv").write_text("\n".join(codes))
    assert run_check(directory, "--report", directory / "report.html") == 1
    return directory


@pytest.fixture(scope="module")
def shared_tab(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        yield context.new_page()


@pytest.fixture
def page(shared_tab, report_directory):
    """The report, without a filter or verdicts. The test fails on a script error."""
    errors = []
    shared_tab.once("pageerror", lambda error: errors.append(error))
    shared_tab.goto((report_directory / "report.html").as_uri())
    yield shared_tab
    shared_tab.evaluate("localStorage.clear()")
    shared_tab.goto("about:blank")
    assert errors == []


def run_check(directory, *arguments):
    return run_command("check", directory / "register.csv", directory / "flights.db", *arguments)


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def list_verdicts(page):
    """Return the code and the verdict of each row that has a pressed button."""
    script = "buttons => buttons.map(b => [b.closest('.row').querySelector('.code').textContent, b.dataset.verdict])"
    return [tuple(pair) for pair in page.locator(".row [aria-pressed=true]").evaluate_all(script)]


def download_verdicts(page):
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as("verdicts.csv")


def apply_verdicts(page, directory):
    """Return the code and the final status of each row that the verdicts on `page` apply to."""
    download_verdicts(page)
    run_check(directory, "--decisions", "verdicts.csv", "-o", "final.csv", "--report", "final.html")
    rows = csv.DictReader(Path("final.csv").read_text().splitlines())
    return [(row["code"], row["status"]) for row in rows if row["verdict"]]


@pytest.mark.parametrize("close_key", ["Escape", "Enter"])  # the Close button has the focus
def test_after_the_viewer_closes_keys_apply_to_the_row_that_it_last_displayed(page, close_key):
    locate_row(page, UNEXPECTED[0]).locator(".picture").click()
    press_keys(page, f"c c c c c c c c {close_key} r")
    assert list_verdicts(page) == [*((code, "confirm") for code in UNEXPECTED[:8]), (UNEXPECTED[8], "reject")]


def test_a_key_does_not_change_a_row_that_is_scrolled_out_of_view(page):
    press_keys(page, "j")
    page.evaluate("scrollTo(0, 2000)")
    press_keys(page, "r")
    assert list_verdicts(page) == []
    press_keys(page, "r")  # the first press scrolled back to the row
    assert list_verdicts(page) == [(REPEATED, "reject")]


@pytest.mark.parametrize("opening_keys", ["", "Enter"])
def test_undo_reverts_each_change_in_reverse_order(page, opening_keys):
    locate_row(page, UNEXPECTED[0]).locator("h3").click()
    press_keys(page, f"{opening_keys} c c k k r u")
    assert list_verdicts(page) == [(code, "confirm") for code in UNEXPECTED[:2]]
    assert page.inner_text(".current .code") == UNEXPECTED[0]
    press_keys(page, "x u u")
    assert list_verdicts(page) == [(UNEXPECTED[0], "confirm")]
    press_keys(page, "u u")
    assert list_verdicts(page) == []


def test_undo_displays_its_row_even_if_the_filter_excludes_it(page):
    press_keys(page, "j r")
    page.select_option("#status-filter", "seen")
    page.click("#undo")
    assert (page.inner_text(".current .code"), list_verdicts(page)) == (REPEATED, [])


def test_each_row_of_a_repeated_code_keeps_its_own_verdict(page, report_directory):
    locate_row(page, REPEATED).first.get_by_role("button", name="Confirm").click()
    locate_row(page, REPEATED).last.get_by_role("button", name="Reject").click()
    page.reload()
    assert list_verdicts(page) == [(REPEATED, "confirm"), (REPEATED, "reject")]
    assert apply_verdicts(page, report_directory) == [(REPEATED, "missing"), (REPEATED, "seen")]


def test_repeated_clicks_give_one_verdict_and_only_clear_removes_it(page):
    row = locate_row(page, MISSING_CONTAINER)
    row.get_by_role("button", name="Confirm").dblclick()
    row.get_by_role("button", name="Confirm").click()
    assert list_verdicts(page) == [(MISSING_CONTAINER, "confirm")]
    assert page.inner_text("#review-progress") == f"1 of {EXCEPTION_COUNT} reviewed"
    row.get_by_role("button", name="Clear").click()
    assert list_verdicts(page) == []


def test_a_double_click_on_an_image_leaves_the_viewer_open_and_unzoomed(page):
    locate_row(page, CONTAINER).locator(".picture").dblclick()
    assert (page.is_visible("#viewer"), page.get_attribute("#zoom", "aria-pressed")) == (True, "false")


def test_a_doubtful_row_gives_its_reason_in_the_list_and_in_the_viewer(page):
    row = locate_row(page, CONTAINER)
    row.locator(".picture").click()
    assert "0.20" in row.locator(".reason").inner_text()
    assert page.inner_text("#viewer .reason") == row.locator(".reason").inner_text()


def test_the_prefilled_correction_matches_as_a_recognized_label_would(page, report_directory):
    row = locate_row(page, CONTAINER)
    row.get_by_role("button", name="Correct").first.click()
    assert row.locator("input").input_value() == "SEGU 137157"
    row.get_by_role("button", name="Save").click()
    assert apply_verdicts(page, report_directory) == [(CONTAINER, "seen")]


@pytest.mark.parametrize("text", ["", " - "])
def test_a_correction_without_a_code_is_not_saved(page, text):
    press_keys(page, "j e")
    page.keyboard.type(f"{text}\n")
    assert (list_verdicts(page), page.is_visible(".current form")) == ([], True)


def test_a_row_that_a_correction_has_resolved_needs_no_review(page, report_directory):
    locate_row(page, UNEXPECTED[0]).locator("h3").click()
    press_keys(page, "e")
    page.keyboard.type("hdmu 262346\n")
    assert apply_verdicts(page, report_directory) == [(MISSING_CONTAINER, "seen"), (UNEXPECTED[0], "dismissed")]
    page.goto(Path("final.html").absolute().as_uri())
    assert page.inner_text("#review-progress") == f"2 of {EXCEPTION_COUNT} reviewed"


def test_verdicts_are_refused_for_other_flights(page, report_directory, capsys):
    press_keys(page, "j r")
    download_verdicts(page)
    fill_index("later.db", later=[make_text_sign("A-11", confidence=0.99)])
    for indexes in (["later.db"], ["later.db", report_directory / "flights.db"]):
        arguments = "--decisions", "verdicts.csv", "-o", "final.csv"
        assert run_command("check", report_directory / "register.csv", *indexes, *arguments) == 2
        assert "was made for other flights" in capsys.readouterr().err
    assert not Path("final.csv").exists()


def test_search_ignores_separators_unless_they_distinguish_codes(page):
    expected = {
        **{query: [MISSING_CONTAINER] for query in ("HDMU 262346", "hdmu 262346 5", "HDMU-2623 46", "262346.5")},
        **{query: ["A-11-1"] for query in ("a11-1", "A.11.1", "-11-")},
        "1-11": [],
    }
    results = {}
    for query in expected:
        page.fill("#search", query)
        results[query] = list_codes(page)
    assert results == expected


def test_a_second_tab_displays_the_verdicts_of_the_first(page):
    with page.context.new_page() as second_tab:
        second_tab.goto(page.url)
        press_keys(second_tab, "j r")
        page.locator(".row.reviewed").wait_for()
    assert list_verdicts(page) == [(REPEATED, "reject")]
