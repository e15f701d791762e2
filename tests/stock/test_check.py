"""Checking a register: each code's status, and the command's outputs."""

import csv
import json
import warnings
from pathlib import Path

import pytest
from hypothesis import given, strategies

import signscout
from signscout.catalog.connection import open_temporary_index
from signscout.catalog.records import FlightContents
from signscout.evaluate import rack
from signscout.formats.sign import GeotaggedSign
from signscout.stock import statuses
from signscout.stock.code_observations import FlightSet
from signscout.tests.catalog.flights import fill_index, make_flight, make_text_sign
from signscout.tests.scripted import make_tracked_sign, make_tracked_word
from signscout.tests.support import run_command


def compute_statuses(register, *signs, pattern=None):
    with open_temporary_index() as index:
        index.insert_flight(make_flight("a"), FlightContents(list(map(GeotaggedSign, signs))))
        check, _ = statuses.check_flights(statuses.load_expected_codes(register, None, pattern), FlightSet([index]))
        return {code.code: code.status for code in check.codes}


@pytest.mark.parametrize(
    ("code", "read"),
    [
        ("V-204", "VALVE V-204"),
        ("v204", "(V-204),"),
        ("A-03-01", "A0301"),
        ("A-03-01", "A 03 01"),
        ("AB123CD", "AB 123 CD"),
        ("Fire exit", "FIRE EXIT ONLY"),
        ("10,5 kg", "MAX 10.5 KG"),
        ("4471", "S/N:4471"),
        ("Tür 3", "TUR 3"),
        ("КР-204", "КР-204"),
        ("仓库3号", "仓库3号"),
    ],
)
def test_a_high_confidence_code_is_seen_regardless_of_case_and_separators(code, read):
    assert compute_statuses([code], make_text_sign(read)) == {code: "seen"}


@pytest.mark.parametrize(
    ("code", "read"),
    [("A-03-01", "A-01-03"), ("P-204", "P-309 V-204"), ("204", "V-204"), ("A-01", "A-01-03"), ("A-1-11", "A-11-1")]
    + [("10.5", "105"), ("105", "10.5"), ("12:30", "12 45 30")],
)
def test_a_code_that_is_not_there_is_missing(code, read):
    assert compute_statuses([code], make_text_sign(read))[code] == "missing"


def test_gap_width_between_tokens_does_not_affect_matching():
    assert compute_statuses(["V-204"], make_tracked_sign(make_tracked_word("V"), make_tracked_word("204", 400))) == {
        "V-204": "seen"
    }


@pytest.mark.parametrize(
    ("tracked_sign", "expected"),
    [
        (make_text_sign("V-204", confidence=0.7), {"V-204": "doubtful"}),
        (make_text_sign("V-209", confidence=0.6, alternatives={"V204": 0.5}), {"V-204": "doubtful"}),
        (make_text_sign("V-2O4", alternatives={"V204": 0.5}), {"V-204": "doubtful"}),
        (make_text_sign("V-209", alternatives={"V204": 0.5}), {"V-204": "missing", "V-209": "unexpected"}),
        (make_text_sign("V-209", confidence=0.7), {"V-204": "missing", "V-209": "doubtful"}),
        (make_text_sign("V-209", confidence=0.3), {"V-204": "missing"}),
        (
            make_tracked_sign(
                make_tracked_word("VALVE"), low_confidence_words=[make_tracked_word("V-204", confidence=0.95)]
            ),
            {"V-204": "doubtful"},
        ),
    ],
)
def test_low_confidence_is_at_most_doubtful_and_high_confidence_does_not_match_a_near_duplicate(tracked_sign, expected):
    assert compute_statuses(["V-204"], tracked_sign) == expected


def test_a_number_whose_zeros_a_spreadsheet_dropped_is_doubtful():
    assert compute_statuses(["204"], make_text_sign("00204")) == {"204": "doubtful"}


def test_text_matching_two_codes_is_doubtful_unless_it_equals_either_exactly():
    assert set(compute_statuses(["A-1-11", "A-11-1"], make_text_sign("A-111")).values()) == {"doubtful"}
    assert compute_statuses(["A-1-11", "A-111"], make_text_sign("A-111")) == {"A-1-11": "missing", "A-111": "seen"}


def test_unexpected_codes_have_the_registers_shape_or_the_pattern():
    signs = (
        make_text_sign("P-309 MAX 105"),
        make_text_sign("B1234 EXIT", 20),
        make_text_sign("p309", 40, confidence=0.8),
        make_text_sign("SKU-77", 50),
    )
    assert compute_statuses(["V-204", "PUMP"], *signs) == {"V-204": "missing", "PUMP": "missing", "P-309": "unexpected"}
    assert compute_statuses(["V-204"], *signs, pattern="[A-Z]{3}-[0-9]+") == {
        "V-204": "missing",
        "SKU-77": "unexpected",
    }


CODES = strategies.sets(strategies.sampled_from([f"A-0{bay}-0{level}" for bay in "123" for level in "123"]), min_size=1)


@given(CODES, CODES)
def test_high_confidence_near_duplicates_get_exact_statuses(registered, printed):
    alternatives = {code.replace("-", ""): 0.3 for code in registered}
    signs = [
        make_text_sign(code, 10.0 * index, alternatives=alternatives) for index, code in enumerate(sorted(printed))
    ]
    expected = dict.fromkeys(printed, "unexpected") | {
        code: "seen" if code in printed else "missing" for code in registered
    }
    assert compute_statuses(sorted(registered), *signs) == expected


def test_a_separate_symbol_is_not_part_of_a_code():
    price = make_tracked_word("25")._replace(printed="25 €")
    fill_index(
        a=[
            make_tracked_sign(
                price, make_tracked_word("V-204", 190), make_tracked_word("TUR", 280)._replace(printed="Tür")
            )
        ]
    )
    codes = signscout.Index().check(["V\u2013204", "25"]).codes
    assert [(code.status, code.other_words) for code in codes] == [("seen", "25 € Tür"), ("seen", "€ V-204 Tür")]


def test_an_earlier_index_as_register_reports_removed_and_new_codes():
    fill_index(
        "march.db",
        a=[
            make_text_sign("A-01-01 QTY 24"),
            make_text_sign("A-01-02", 20),
            make_text_sign("A-01-04", 40, confidence=0.6),
        ],
    )
    fill_index(
        "june.db", b=[make_text_sign("A-01-01 QTY 48"), make_text_sign("A-01-03", 20), make_text_sign("A-01-04", 40)]
    )
    check = signscout.Index("june.db").check("march.db", pattern="[A-Z]-[0-9]{2}-[0-9]{2}")
    expected = [("A-01-01", "seen"), ("A-01-02", "missing"), ("A-01-03", "unexpected"), ("A-01-04", "doubtful")]
    assert ([code[:2] for code in check.codes], check.codes[0].other_words) == (expected, "QTY 48")


def test_the_demo_rack_gives_the_same_rows_from_its_video_and_from_an_index(capsys):
    rack.make_rack(Path())
    assert run_command("check", "register.csv", "rack.mp4", "-o", "video.csv") == 1
    assert capsys.readouterr().out.splitlines()[-1] == "13 seen, 0 doubtful, 1 unexpected, 2 missing"
    assert run_command("index", "rack.mp4") == 0
    assert run_command("check", "register.csv", "flights.db", "-o", "index.csv") == 1
    assert Path("index.csv").read_text() == Path("video.csv").read_text()
    rows = list(csv.DictReader(Path("index.csv").read_text().splitlines()))
    exceptions = dict.fromkeys(rack.MISSING, "missing") | dict.fromkeys(rack.UNEXPECTED, "unexpected")
    assert {row["code"]: row["status"] for row in rows if row["status"] != "seen"} == exceptions
    assert list(rows[0])[:3] == ["code", "status", "video"]
    assert (rows[0]["Contents"], rows[0]["seen_at"][:16], rows[0]["latitude"][:4]) == (
        "Gaskets",
        "2031-05-17T14:26",
        "10.5",
    )


def test_all_seen_exits_0_a_partial_flight_is_named_and_a_cell_stays_text(capsys):
    fill_index(flight_fields={"read_to_s": 20.0}, a=[make_text_sign("V-204")])
    Path("register.csv").write_text("Tag,Status\nV-204,=1+1\n")
    assert run_command("check", "register.csv", "flights.db", "-o", "stock.csv", "--json") == 0
    out, errors = capsys.readouterr()
    assert (json.loads(out)["complete"], "only to 20 s of 60 s" in errors) == (False, True)
    (row,) = csv.DictReader(Path("stock.csv").read_text().splitlines())
    assert (row["status"], row["register_Status"]) == ("seen", "'=1+1")


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["flight.mp4", "register.csv"], "the register comes first"),
        (["register.csv", "absent.db"], "absent.db does not exist"),
        (["register.csv", "register.csv"], "none of the files"),
        (["register.csv", "flights.db", "-o", "register.csv"], "one of the inputs"),
        (["register.csv", "flights.db", "--barcodes"], "needs a video"),
        (["flights.db", "flights.db", "--column", "Tag"], "--column and --item need a register"),
        (["flights.db", "flights.db", "--pattern", "Q"], "no high-confidence word"),
        (["register.csv", "flights.db", "--since", "May"], "since must be a date"),
        (["register.csv", "flights.db", "--item-pattern", "P.*"], "needs --item"),
        (["flights.db", "flights.db", "--item", "P.*"], "--item-pattern"),
    ],
)
def test_invalid_arguments_exit_2_with_a_specific_message(capsys, arguments, expected_message):
    fill_index(a=[make_text_sign("V-204")])
    Path("register.csv").write_text("V-204\n")
    assert run_command("check", *arguments) == 2
    assert expected_message in capsys.readouterr().err


def test_two_variants_of_a_code_get_the_same_status_and_a_warning(caplog):
    assert set(compute_statuses(["A-01-01", "a0101"], make_text_sign("A-01-01")).values()) == {"seen"}
    assert "'A-01-01' and 'a0101' are equivalent" in caplog.text


def test_since_excludes_earlier_observations_and_makes_undated_codes_doubtful():
    dated = {
        "V-201": "2031-04-30T23:00:00",
        "V-202": "2031-05-01T08:00:00",
        "V-203": None,
        "V-209": "2031-01-01T08:00:00",
    }
    fill_index(**{code: [GeotaggedSign(make_text_sign(code), seen_at=seen_at)] for code, seen_at in dated.items()})
    check = signscout.Index().check(["V-201", "V-202", "V-203"], since="2031-05-01")
    assert [code.status for code in check.codes] == ["missing", "seen", "doubtful"]


def test_a_multi_token_code_from_an_earlier_index_is_reported_missing():
    fill_index("march.db", a=[make_text_sign("A 03 01"), make_text_sign("A 03 02", 20)])
    fill_index(b=[make_text_sign("A 03 01")])
    assert [code[:2] for code in signscout.Index().check("march.db").codes] == [
        ("A 03 01", "seen"),
        ("A 03 02", "missing"),
    ]


@pytest.mark.parametrize("name", ["check", "read", "index"])
def test_a_second_column_is_refused(capsys, name):
    with pytest.raises(SystemExit, match="2"):
        run_command(name, "a.csv", "a.mp4", "--column", "Tag", "--column", "Item")
    assert "only once" in capsys.readouterr().err


def test_missing_rows_written_by_the_fast_path_equal_ordinary_rows():
    fill_index(a=[make_text_sign("V-204")])
    rows = [("V-201", "a", ""), ("V-204", "b", "c"), ("V-205", 'x, "y"', "=1"), ("V-204", "", ""), ("V-206", "é", "d")]
    with open("register.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("Tag", "Note", "More"), *rows])
    run_command("check", "register.csv", "flights.db", "-o", "stock.csv")
    written = csv.DictReader(Path("stock.csv").read_text("utf-8").splitlines())
    actual = [(row["code"], row["Note"], row["More"].lstrip("'"), row["in_register"], row["status"]) for row in written]
    assert actual == [(*row, "true", "seen" if row[0] == "V-204" else "missing") for row in rows]


@pytest.mark.parametrize(
    ("confidence", "shortfall", "reason", "exit_status"),
    [(0.95, "", "", 0), (0.75, "", "It was read with a confidence of 0.75.", 1), (0.95, "it is truncated", "", 1)],
)
def test_exit_status_0_means_that_every_row_is_confirmed_and_every_file_read(
    confidence, shortfall, reason, exit_status
):
    fill_index(a=[make_text_sign("V-204", confidence=confidence)], flight_fields={"shortfall": shortfall})
    Path("register.csv").write_text("Tag\nV-204\n")
    assert run_command("check", "register.csv", "flights.db", "-o", "out.json") == exit_status
    assert json.loads(Path("out.json").read_text())["codes"][0]["status_reason"] == reason
    with warnings.catch_warnings(action="ignore"):
        assert signscout.Index().check("register.csv").ok == (not exit_status)
