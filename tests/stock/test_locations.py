"""The location check, on synthetic tracks and on rendered racks."""

import csv
import json
import random
import shutil
from pathlib import Path

import cv2
import pytest
from stdnum import ean, iso6346

import signscout
from signscout.evaluate import rack
from signscout.evaluate.clips import paint_sign, paste_sign
from signscout.tests.catalog.flights import fill_index
from signscout.tests.stock.racks import PHOTO, Label, run_location_check, simulate_photos, simulate_video
from signscout.tests.support import STORED, make_background, run_command

BAY, LEVEL = 400, 300
LOCATIONS = [f"A-{bay:02}-{level}" for bay in range(1, 7) for level in (1, 2)]
STOCK = {location: f"SKU-{5100 + 37 * index}" for index, location in enumerate(LOCATIONS)}
CAMERA_PATH = [(300 * second, 360) for second in range(14)]
MARCH, JUNE = "2031-03-01T10:00:00", "2031-06-01T10:00:00"


def build_rack(contents, offset=(-40, -170), unlabelled=(), low_confidence=()):
    """Return the labels of a rack with `contents`. By default an item is nearest to the wrong label, and deeper."""
    rng, labels = random.Random(0), []
    for location in LOCATIONS:
        x, y = BAY * int(location[2:4]), 200 + LEVEL * (2 - int(location[-1])) + (0 if offset[1] > 0 else 60)
        if location not in unlabelled:
            labels.append(Label(location, x, y))
        for index, item in enumerate(contents.get(location, "").split()):
            position = x + offset[0] + rng.uniform(-25, 25) + 130 * index, y + offset[1] + rng.uniform(-15, 15)
            labels.append(Label(item, *position, depth=1.15))
    return [label._replace(confidence=0.6) if label.text in low_confidence else label for label in labels]


def simulate_flight(*rack, seen_at=None, **keywords):
    return simulate_video(build_rack(*rack, **keywords), CAMERA_PATH, seen_at)


def list_exceptions(check):
    return [(row.code, row.status, row.found, row.belongs_at) for row in check.codes if row.status != "match"]


@pytest.mark.parametrize(
    ("offset", "direction"), [((-40, -170), "above"), ((30, 180), "below"), ((150, 1), "to the right of")]
)
def test_the_item_offset_is_fitted_and_each_exception_type_is_reported(offset, direction):
    changes = {"A-01-1": STOCK["A-02-2"], "A-02-2": STOCK["A-01-1"], "A-03-1": "", "A-04-1": "sku9999"}
    fill_index(a=simulate_flight(STOCK | changes | {"A-06-2": ""}, offset, unlabelled=["A-05-1"]))
    check = run_location_check(STOCK | {"A-04-1": "", "A-06-2": ""})
    assert list_exceptions(check) == [
        ("A-01-1", "mismatch", STOCK["A-02-2"], "A-02-2"),
        ("A-02-2", "mismatch", STOCK["A-01-1"], "A-01-1"),
        ("A-03-1", "no-item", "", ""),
        ("A-04-1", "mismatch", "SKU-9999", ""),
        ("A-05-1", "not-seen", "", ""),
    ]
    assert (f"stands {direction} its" in check.learnt, check.ok) == (True, False)


def test_with_too_few_pairs_items_are_assumed_above_their_labels():
    fill_index(a=simulate_flight({"A-01-1": "SKU-1111", "A-02-2": "SKU-2222"}))
    check = run_location_check(dict.fromkeys(LOCATIONS, "") | {"A-01-1": "SKU-1111", "A-02-1": "SKU-2222"})
    assert list_exceptions(check) == [("A-02-1", "no-item", "", ""), ("A-02-2", "mismatch", "SKU-2222", "A-02-1")]
    assert "too few" in check.learnt


def test_a_register_shifted_by_a_bay_gives_no_false_match():
    fill_index(a=simulate_flight(STOCK))
    slipped = dict(zip(LOCATIONS, [*list(STOCK.values())[2:], "SKU-1", "SKU-2"]))
    assert run_location_check(slipped).counts["mismatch"] == len(LOCATIONS)


def test_a_location_may_have_several_items_and_an_item_several_locations():
    expected = STOCK | {"A-01-1": "SKU-7001 SKU-7002", "A-02-1": "SKU-7001"}
    fill_index(a=simulate_flight(expected | {"A-01-1": "SKU-7002", "A-03-1": f"{STOCK['A-03-1']} SKU-7001"}))
    check = run_location_check(expected)
    assert list_exceptions(check) == [
        ("A-01-1", "no-item", "", ""),
        ("A-03-1", "mismatch", "SKU-7001", "A-01-1; A-02-1"),
    ]
    assert check.counts["match"] == len(LOCATIONS)


def test_a_low_confidence_code_is_doubtful_unless_it_is_expected():
    low_confidence = ["SKU-9999", STOCK["A-02-1"], "A-03-1"]
    fill_index(a=simulate_flight(STOCK | {"A-01-1": "SKU-9999", "A-03-1": ""}, low_confidence=low_confidence))
    assert list_exceptions(run_location_check(STOCK)) == [
        ("A-01-1", "doubtful", "SKU-9999", ""),
        ("A-03-1", "doubtful", "", ""),
    ]


def test_a_location_outside_the_frame_is_not_reported_empty():
    fill_index(a=[*simulate_flight(STOCK), *simulate_video([Label("B-01-1", 3600, 30)], CAMERA_PATH)])
    assert list_exceptions(run_location_check(STOCK | {"B-01-1": ""})) == [("B-01-1", "doubtful", "", "")]


def test_an_item_recognized_a_frame_after_its_label_is_motion_compensated():
    def restrict_span(geotagged, time_s):
        ((word,),) = geotagged.sign.lines
        return geotagged._replace(sign=geotagged.sign._replace(lines=[[word._replace(read_s=(time_s, time_s))]]))

    times = {"A-03-1": 4.0, "SKU-9999": 5.0}
    signs = simulate_flight(STOCK | {"A-03-1": "SKU-9999"})
    fill_index(
        a=[restrict_span(entry, times[entry.sign.text]) if entry.sign.text in times else entry for entry in signs]
    )
    assert list_exceptions(run_location_check(STOCK | {"A-03-1": ""})) == [("A-03-1", "mismatch", "SKU-9999", "")]


def test_the_later_flight_takes_precedence_for_locations_that_it_observed():
    june = simulate_flight(STOCK | {"A-01-1": ""}, unlabelled=["A-02-1"], seen_at=JUNE)
    fill_index(a=june, b=simulate_flight(STOCK | {"A-03-1": ""}, seen_at=MARCH))
    assert list_exceptions(run_location_check(STOCK)) == [("A-01-1", "no-item", "", "")]
    assert ("A-02-1", "not-seen", "", "") in list_exceptions(run_location_check(STOCK, since="2031-04-01"))


def test_an_earlier_flight_gives_no_match_that_a_later_flight_contradicts():
    moved = STOCK | {"A-01-1": "", "A-02-1": STOCK["A-01-1"], "A-03-1": ""}
    fill_index(
        a=simulate_flight(moved, unlabelled=["A-01-1"], low_confidence=["A-03-1"], seen_at=JUNE),
        b=simulate_flight(STOCK, seen_at=MARCH),
    )
    assert list_exceptions(run_location_check(STOCK)) == [
        ("A-01-1", "doubtful", STOCK["A-01-1"], ""),
        ("A-02-1", "mismatch", STOCK["A-01-1"], "A-01-1"),
        ("A-03-1", "doubtful", "", ""),
    ]


def test_an_item_absent_from_a_later_photo_is_doubtful_only_within_the_same_series():
    before, after = build_rack(STOCK), build_rack(STOCK | {"A-02-1": ""})
    poses = [(800, 360), (2000, 360)]
    fill_index(
        flight_fields=PHOTO, **simulate_photos(before, poses), z=simulate_video(after, poses[:1], "2031-06-01T10:04:00")
    )
    assert list_exceptions(run_location_check(STOCK | {"A-02-1": ""})) == [("A-02-1", "doubtful", STOCK["A-02-1"], "")]
    fill_index(flight_fields=PHOTO, y=simulate_video(after, poses[:1], "2031-06-02T10:00:00"))
    assert list_exceptions(run_location_check(STOCK)) == [("A-02-1", "no-item", "", "")]


def test_a_location_that_changes_within_a_video_gives_no_match():
    back = simulate_video(
        build_rack(STOCK | {"A-01-1": "", "A-02-1": "SKU-9999"}), [(-9999, 0)] * 30 + CAMERA_PATH[::-1]
    )
    fill_index(a=simulate_flight(STOCK) + back)
    assert list_exceptions(run_location_check(STOCK)) == [
        ("A-01-1", "doubtful", STOCK["A-01-1"], ""),
        ("A-02-1", "mismatch", "SKU-9999", ""),
    ]


def test_no_location_is_reported_empty_if_no_item_was_recognized(caplog):
    fill_index(a=simulate_flight({}))
    assert (run_location_check(STOCK | {"A-01-1": ""}).codes[0].status, "--barcodes" in caplog.text) == (
        "doubtful",
        True,
    )


def test_a_code_of_unknown_pattern_makes_an_empty_location_doubtful_unless_on_the_beam():
    emptied = STOCK | {"A-01-1": "", "A-02-1": ""}
    fill_index(a=simulate_video([*build_rack(emptied | {"A-01-1": "XK99"}), Label("1000KG", 930, 555)], CAMERA_PATH))
    assert list_exceptions(run_location_check(emptied)) == [("A-01-1", "doubtful", "XK99", "")]
    assert list_exceptions(run_location_check(emptied, item_pattern=r"SKU-\d+")) == []
    assert run_location_check(dict.fromkeys(LOCATIONS, "")).counts["match"] == 1


def test_an_identity_switch_assigns_no_item_to_a_location():
    signs = simulate_flight(STOCK | {"A-05-1": ""}, unlabelled=["A-01-1"])
    ((word,),) = next(entry for entry in signs if entry.sign.text == STOCK["A-01-1"]).sign.lines
    time_s, box = word.trajectory[-1]
    word.trajectory.append((time_s + 2, box._replace(x=1140)))
    fill_index(a=signs)
    assert list_exceptions(run_location_check(STOCK | {"A-05-1": ""})) == [("A-01-1", "not-seen", "", "")]


def test_a_register_with_swapped_levels_gives_no_false_match():
    fill_index(a=simulate_flight(STOCK))
    check = run_location_check({location: STOCK[f"{location[:-1]}{3 - int(location[-1])}"] for location in LOCATIONS})
    assert check.counts["mismatch"] == len(LOCATIONS)


def test_each_rack_in_a_video_gets_a_separate_layout():
    second_rack = [
        entry._replace(text=entry.text.replace("A", "B").replace("-5", "-6")) for entry in build_rack(STOCK, (30, 180))
    ]
    fill_index(
        a=simulate_video(
            [*build_rack(STOCK), *(entry._replace(x=entry.x + 4200) for entry in second_rack)],
            [(300 * s, 360) for s in range(28)],
        )
    )
    check = run_location_check(
        STOCK | {location.replace("A", "B"): item.replace("-5", "-6") for location, item in STOCK.items()}
    )
    assert (list_exceptions(check), "above" in check.learnt, "below" in check.learnt) == ([], True, True)


@pytest.mark.parametrize("offset", [(-40, -170), (30, 180), (160, -150)])
def test_an_earlier_index_as_register_reports_moved_items_and_their_origins(offset):
    fill_index("march.db", a=simulate_flight(STOCK | {"A-04-2": ""}, offset))
    fill_index(b=simulate_flight(STOCK | {"A-04-2": STOCK["A-01-1"], "A-01-1": ""}, offset))
    check = signscout.Index().check(signscout.Index("march.db"), pattern=r"A-\d\d-\d", item_pattern=r"SKU-\d+")
    assert list_exceptions(check) == [("A-01-1", "no-item", "", ""), ("A-04-2", "mismatch", STOCK["A-01-1"], "A-01-1")]


def test_an_empty_location_is_doubtful_if_unconfirmed_in_the_earlier_index():
    fill_index("march.db", a=simulate_flight(STOCK, low_confidence=[STOCK["A-01-1"]]))
    fill_index(b=simulate_flight(STOCK | {"A-01-1": ""}))
    check = signscout.Index().check("march.db", pattern=r"A-\d\d-\d", item_pattern=r"SKU-\d+")
    assert list_exceptions(check) == [("A-01-1", "doubtful", "", "")]


def test_an_index_before_version_3_reports_no_location_as_empty(capsys):
    shutil.copyfile(STORED / "flights-2.db", "flights.db")
    Path("stock.csv").write_text("Location,Item\nA-01-01,\nA-01-02,PL1\n")
    assert run_command("check", "stock.csv", "flights.db", "--column", "Location", "--item", "Item", "--json") == 1
    out, errors = capsys.readouterr()
    assert (json.loads(out)["counts"]["doubtful"], "--again" in errors) == (2, True)


@pytest.mark.parametrize("kind", [{}, {"labels_above": True}, {"gs1": True}], ids=str)
def test_a_rendered_rack_gives_the_expected_exceptions(kind):
    rack.make_rack(Path(), **kind)
    gs1 = "gs1" in kind
    flags = ["--column", "Location", "--item", "Pallet", "-o", "out.csv", *["--barcodes"] * gs1]
    assert run_command("check", "pallets.csv", "rack.mp4", *flags) == 1
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [
        (row["code"], row["status"], row["found"], row["belongs_at"]) for row in rows if row["status"] != "match"
    ] == [
        ("A-01-02", "mismatch", rack.format_pallet_code(2, gs1), "A-02-01"),
        ("A-02-01", "mismatch", rack.format_pallet_code(1, gs1), "A-01-02"),
        ("A-03-02", "not-seen", "", ""),
        ("A-04-01", "no-item", "", ""),
        ("A-04-02", "mismatch", rack.format_pallet_code(6, gs1), "A-04-01"),
        ("A-05-01", "no-item", "", ""),
        ("A-06-01", "not-seen", "", ""),
        ("A-07-01", "mismatch", rack.format_pallet_code(37, gs1), ""),
    ]
    assert len(rows) == 16


def print_locations_on_items(signs, location_by_item, offset_px=25):
    """Return `signs`, with a second line on each item's sign that is its location in `location_by_item`."""

    def add_line(sign):
        ((word,),) = sign.lines
        if not (location := location_by_item.get(word.text)):
            return sign
        trajectory = [(time_s, box.translate_by(0, offset_px)) for time_s, box in word.trajectory]
        return sign._replace(
            lines=[[word], [word._replace(text=location, box=trajectory[0][1], trajectory=trajectory)]]
        )

    return [entry._replace(sign=add_line(entry.sign)) for entry in signs]


SWAPPED = STOCK | {"A-01-1": STOCK["A-06-2"], "A-06-2": STOCK["A-01-1"]}
LOCATION_BY_ITEM = {item: location for location, item in STOCK.items()}


@pytest.mark.parametrize("offset_px", [25, -25, 95])
def test_a_location_printed_on_an_items_label_is_not_its_location(offset_px):
    fill_index(a=print_locations_on_items(simulate_flight(SWAPPED, unlabelled=["A-03-1"]), LOCATION_BY_ITEM, offset_px))
    assert list_exceptions(run_location_check(STOCK)) == [
        ("A-01-1", "mismatch", STOCK["A-06-2"], "A-06-2"),
        ("A-03-1", "not-seen", "", ""),
        ("A-06-2", "mismatch", STOCK["A-01-1"], "A-01-1"),
    ]


def test_without_beam_labels_a_location_on_an_items_label_confirms_nothing():
    fill_index(a=print_locations_on_items(simulate_flight(SWAPPED, unlabelled=LOCATIONS), LOCATION_BY_ITEM))
    assert run_location_check(STOCK).counts["match"] == 0


def test_an_item_printed_on_a_beam_label_is_not_in_stock():
    fill_index(a=print_locations_on_items(simulate_flight(STOCK | {"A-02-1": ""}), STOCK))
    assert list_exceptions(run_location_check(STOCK)) == [("A-02-1", "doubtful", STOCK["A-02-1"], "")]


@pytest.mark.parametrize(("march_fields", "june_fields"), [((None, 1e9), (None, 2e9)), ((None, 4e9), (JUNE, 1e9))])
def test_stored_mtimes_order_undated_flights_and_a_dated_flight_overrides_them(march_fields, june_fields):
    for name, contents, (seen_at, modified_s) in ("a", SWAPPED, june_fields), ("b", STOCK, march_fields):
        fill_index(flight_fields={"modified_s": modified_s}, **{name: simulate_flight(contents, seen_at=seen_at)})
    assert run_location_check(STOCK).counts["mismatch"] == 2


def test_with_since_an_undated_flight_confirms_nothing():
    fill_index(a=simulate_flight(SWAPPED))
    check = run_location_check(STOCK, since="2031-01-01")
    assert (check.counts["doubtful"], check.ok, "no date" in check.codes[0].status_reason) == (len(STOCK), False, True)


def test_a_row_says_where_its_expected_item_was_found():
    moved = STOCK | {"A-01-1": "", "A-02-1": STOCK["A-01-1"], "A-03-1": "", "A-04-1": STOCK["A-03-1"], "A-05-1": ""}
    fill_index(a=simulate_flight(moved, unlabelled=["A-04-1"]))
    assert [
        (row.found_at, row.status_reason) for row in run_location_check(STOCK).codes if row.status == "no-item"
    ] == [
        ("A-02-1", f"{STOCK['A-01-1']} was read at A-02-1."),
        ("", f"{STOCK['A-03-1']} was read in a.mp4, outside any labelled location."),
        ("", f"{STOCK['A-05-1']} was not read in any location."),
    ]


def test_an_unregistered_item_is_reported_in_an_unregistered_location_or_in_none():
    fill_index(a=simulate_flight(STOCK, unlabelled=["A-04-1"]))
    check = run_location_check(
        {location: STOCK[location] for location in LOCATIONS if location not in ("A-02-1", "A-04-1")}
    )
    item = STOCK["A-04-1"]
    assert list_exceptions(check) == [("A-02-1", "mismatch", STOCK["A-02-1"], ""), (item, "unexpected", item, "")]


@pytest.mark.parametrize("item_pattern", [None, r"SKU-\d+"])
def test_an_illegible_label_makes_an_empty_location_doubtful(item_pattern):
    def blur_sign(sign):
        return (
            sign._replace(lines=[], low_confidence_words=[sign.words[0]._replace(confidence=0.05)])
            if sign.text == "IIL"
            else sign
        )

    fill_index(a=[entry._replace(sign=blur_sign(entry.sign)) for entry in simulate_flight(STOCK | {"A-02-1": "IIL"})])
    check = run_location_check(STOCK | {"A-02-1": ""}, item_pattern=item_pattern)
    assert (list_exceptions(check), "illegible" in check.codes[2].status_reason) == (
        [("A-02-1", "doubtful", "", "")],
        True,
    )


def test_part_of_a_longer_item_number_is_no_match():
    stock = STOCK | {"A-02-1": "100234"}
    signs = simulate_flight(stock)
    (line,) = next(entry.sign.lines for entry in signs if entry.sign.text == "100234")
    line.append(line[0]._replace(text="567", box=line[0].box.translate_by(70, 0)))
    fill_index(a=signs)
    assert list_exceptions(run_location_check(stock)) == [("A-02-1", "doubtful", "100234", "")]


@pytest.mark.parametrize("kind", ["SSCC", "GTIN", "container"])
def test_a_valid_check_digit_confirms_a_misplaced_item_at_low_confidence(kind):
    module, prefix = {"SSCC": (ean, "34012345000000"), "GTIN": (ean, "400638133"), "container": (iso6346, "MSKU907")}[
        kind
    ]
    bodies = (f"{prefix}{100 + index}" for index in range(len(LOCATIONS)))
    stock = {location: body + module.calc_check_digit(body) for location, body in zip(LOCATIONS, bodies)}
    labels = build_rack(stock | {"A-01-1": stock["A-02-1"], "A-02-1": ""})
    fill_index(
        a=simulate_video(
            [label._replace(confidence=0.7) if label.depth > 1 else label for label in labels], CAMERA_PATH
        )
    )
    assert list_exceptions(run_location_check(stock))[0] == ("A-01-1", "mismatch", stock["A-02-1"], "A-02-1")


@pytest.mark.parametrize("bay_px", [270, 276, 280, 284])
def test_a_swap_in_a_short_rack_of_narrow_bays_is_not_fitted_as_a_layout(bay_px):
    items = {1: "PAL-1001", 2: "PAL-1003", 3: "PAL-1002", 5: "", 6: "PAL-1006"}
    xs = {bay: bay_px * bay + 5 * (bay % 2) for bay in items}
    labels = [Label(f"A-0{bay}", x, 500) for bay, x in xs.items()]
    labels += [Label(item, xs[bay], 380) for bay, item in items.items() if item]
    fill_index(a=simulate_video(labels, [(100 * second, 440, 2.5) for second in range(20)]))
    check = run_location_check({f"A-0{bay}": f"PAL-100{bay}" for bay in items})
    assert [row.status for row in check.codes] == ["match", "mismatch", "mismatch", "no-item", "match"]


@pytest.mark.parametrize(("blur_px", "status"), [(2.8, "doubtful"), (3.5, "doubtful"), (None, "match")])
def test_a_defocused_label_in_a_photo_keeps_its_location_from_counting_as_empty(blur_px, status):
    image = make_background((960, 540))
    for x, location in (240, "A-01"), (720, "A-02"):
        paste_sign(image, paint_sign([location], 20), x, 400)
    if blur_px:
        paste_sign(image, paint_sign(["PL9931"], 16), 240, 250)
        image[:330] = cv2.GaussianBlur(image[:330], (0, 0), blur_px)
    cv2.imwrite("a.png", image)
    signscout.Index().add("a.png")
    assert [row.status for row in run_location_check({"A-01": "", "A-02": ""}).codes] == [status, "match"]
    assert "?" not in [hit.sign.text for hit in signscout.Index().find()]


def test_a_barcode_under_a_beam_label_is_no_item_in_the_level_below():
    labels = build_rack(STOCK | {"A-02-1": ""})
    above = next(label for label in labels if label.text == "A-02-2")
    fill_index(a=simulate_video([*labels, Label("IIIIII", above.x, above.y + 30, confidence=0.2)], CAMERA_PATH))
    assert list_exceptions(run_location_check(STOCK | {"A-02-1": ""})) == []
