"""A reviewer's verdicts on the exceptions of a check."""

from pathlib import Path

import pytest

from signscout.pipeline.errors import InputError
from signscout.stock.decision_file import Decision, compute_flights_id, read_decisions
from signscout.stock.decisions import apply_decisions
from signscout.stock.results import Check, CheckedCode
from signscout.tests.support import STORED


def build_check(*rows):
    return Check(rows, [], {}, is_location_check=rows[0].expected is not None)


def build_location_row(status, expected, observed_item):
    return CheckedCode("A-1", status, expected=expected, found=observed_item, belongs_at="")


@pytest.mark.parametrize(
    ("row", "confirmed", "rejected"),
    [
        (CheckedCode("A-1", "missing"), "missing", "seen"),
        (CheckedCode("A-1", "doubtful"), "seen", "missing"),
        (CheckedCode("A-1", "unexpected", in_register=False), "unexpected", "dismissed"),
        (CheckedCode("A-1", "doubtful", in_register=False), "unexpected", "dismissed"),
        (build_location_row("mismatch", "P-1", "P-2"), "mismatch", "match"),
        (build_location_row("no-item", "P-1", ""), "no-item", "match"),
        (build_location_row("not-seen", "P-1", ""), "not-seen", "match"),
        (build_location_row("doubtful", "P-1", "P-2"), "mismatch", "match"),
        (build_location_row("doubtful", "P-1", "P-1"), "match", "no-item"),
        (build_location_row("doubtful", "", ""), "match", "mismatch"),
    ],
)
def test_a_verdict_sets_the_status_and_retains_the_machine_status(row, confirmed, rejected):
    for verdict, status in (("confirm", confirmed), ("reject", rejected)):
        check = apply_decisions(build_check(row), [Decision("A-1", verdict)])
        assert [(result.status, result.machine_status, result.verdict) for result in check.codes] == [
            (status, row.status, verdict)
        ]
        assert (check.counts[status], check.ok) == (1, status in ("seen", "match", "dismissed"))


@pytest.mark.parametrize(
    ("code", "correction", "statuses"),
    [
        ("V-209", "v204", ["seen", "doubtful", "dismissed"]),
        ("V-209", "V-777", ["missing", "doubtful", "unexpected"]),
        ("V-205", "V-204", ["seen", "missing", "unexpected"]),
        ("V-205", "V 205", ["missing", "seen", "unexpected"]),
    ],
)
def test_a_corrected_label_counts_for_the_code_that_it_matches(code, correction, statuses):
    unregistered = CheckedCode("V-209", "unexpected", in_register=False)
    check = build_check(CheckedCode("V-204", "missing"), CheckedCode("V-205", "doubtful"), unregistered)
    assert [row.status for row in apply_decisions(check, [Decision(code, "correct", correction)]).codes] == statuses


@pytest.mark.parametrize(
    ("code", "correction", "status"),
    [
        ("SEGU1371577", "SEGU 137157", "seen"),
        ("SEGU1371577", "SEGU 137157 7 45G1", "seen"),
        ("SEGU1371577", "1371577", "doubtful"),
        ("SEGU1371577", "SEGU 137158", "missing"),
        ("4471", "S/N:4471", "seen"),
        ("036000291452", "0036000291452", "seen"),
        ("204", "00204", "doubtful"),
        ("RACK 12", "RACK 12 B", "missing"),
    ],
)
def test_a_correction_follows_the_matching_rules_of_a_recognized_label(code, correction, status):
    check = build_check(CheckedCode(code, "doubtful"), CheckedCode("RACK 12 B", "seen"))
    assert apply_decisions(check, [Decision(code, "correct", correction)]).codes[0].status == status


@pytest.mark.parametrize(
    ("correction", "status", "found"),
    [("SEGU 137157", "match", "SEGU1371577"), ("SEGU 137157 7, HDMU 262346 5", "mismatch", "HDMU 262346 5")],
)
def test_a_corrected_item_follows_the_matching_rules_too(correction, status, found):
    check = build_check(build_location_row("no-item", "SEGU1371577", ""))
    row = apply_decisions(check, [Decision("A-1", "correct", correction)]).codes[0]
    assert (row.status, row.found) == (status, found)


@pytest.mark.parametrize(("correction", "status"), [("P-8", "unexpected"), ("p1", "dismissed"), ("-", "dismissed")])
def test_an_item_in_no_location_is_corrected_like_an_unregistered_code(correction, status):
    item_row = CheckedCode("P-7", "unexpected", in_register=False, expected="", found="P-7")
    check = build_check(build_location_row("no-item", "P-1", ""), item_row)
    assert apply_decisions(check, [Decision("P-7", "correct", correction)]).list_statuses() == ["no-item", status]


def test_a_code_cannot_be_corrected_to_nothing():
    with pytest.raises(InputError, match="needs the label's text"):
        apply_decisions(build_check(CheckedCode("A-1", "doubtful")), [Decision("A-1", "correct", "-")])


def test_a_corrected_item_takes_its_registered_text_and_location():
    check = build_check(
        build_location_row("no-item", "P-1", ""), build_location_row("no-item", "P-2", "")._replace(code="A-2")
    )
    row = apply_decisions(check, [Decision("A-1", "correct", "p2")]).codes[0]
    assert (row.status, row.found, row.belongs_at) == ("mismatch", "P-2", "A-2")


def test_a_correction_to_another_item_of_the_same_location_resolves_that_items_row():
    check = build_check(build_location_row("mismatch", "P-1", "P-7"), build_location_row("no-item", "P-2", ""))
    rows = apply_decisions(check, [Decision("A-1", "correct", "p2", "P-1")]).codes
    assert [(row.status, row.found, row.belongs_at) for row in rows] == [("no-item", "", ""), ("match", "P-2", "")]


def test_a_rejected_row_loses_the_reason_for_its_machine_status():
    row = build_location_row("no-item", "P-1", "")._replace(status_reason="P-1 was read at A-2.", found_at="A-2")
    result = apply_decisions(build_check(row), [Decision("A-1", "reject")]).codes[0]
    assert (result.status, result.status_reason, result.found_at) == ("match", "", "")


def test_a_dash_corrects_a_location_to_empty():
    assert apply_decisions(build_check(build_location_row("mismatch", "", "P-7")), [Decision("A-1", "correct", "-")]).ok


def test_a_verdict_on_a_changed_finding_is_skipped_with_a_warning(caplog):
    earlier = Decision("A-1", "reject", "", "P-1", "mismatch", "P-2")
    assert not apply_decisions(build_check(build_location_row("mismatch", "P-1", "P-3")), [earlier]).ok
    assert "match no exception" in caplog.text


def test_verdicts_that_contradict_each_other_are_refused():
    with pytest.raises(InputError, match="different verdicts for 'A-1'"):
        apply_decisions(
            build_check(CheckedCode("A-1", "missing")), [Decision("A-1", "confirm"), Decision("A-1", "reject")]
        )


def test_the_first_format_is_read():
    assert read_decisions(STORED / "verdicts-1.csv") == [
        Decision("A-02", "confirm", "", "PAL-1002", "mismatch", "PAL-1003"),
        Decision("A-04", "correct", "=1+1", "PAL-1004", "not-seen", ""),
    ]


def test_a_blank_correction_in_the_first_format_means_an_empty_location():
    Path("a.csv").write_text("code,verdict,correction,format\nA-1,correct,,1\n")
    assert apply_decisions(build_check(build_location_row("mismatch", "", "P-7")), read_decisions(Path("a.csv"))).ok


def test_the_second_format_is_read():
    flights_id = compute_flights_id(["second", "first", "second"])
    assert read_decisions(STORED / "verdicts-2.csv") == [
        Decision("A-02", "confirm", "", "PAL-1002", "mismatch", "PAL-1003", 1, flights_id),
        Decision("A-04", "correct", "-", "PAL-1004", "not-seen", "", 2, flights_id),
    ]


def test_a_decision_file_needs_only_the_code_and_verdict_columns():
    Path("a.csv").write_text("Monday\nCode;Verdict\nA-1;Reject\nA-2;\n")
    assert read_decisions(Path("a.csv")) == [Decision("A-1", "reject")]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "lacks the columns"),
        ("Tag,Note\nA-1,a\n", "lacks the columns"),
        ("code,verdict\nA-1,maybe\n", "'maybe', not confirm"),
        ("code,verdict,format\nA-1,reject,3\n", "upgrade signscout"),
        ("code,verdict\nA-1,correct\n", "without a correction"),
        ("code,verdict,correction,format\nA-1,Correct,,2\n", "without a correction"),
        ("code,verdict,occurrence\nA-1,reject,first\n", "not an integer"),
    ],
)
def test_an_invalid_decision_file_is_rejected(text, expected_message):
    Path("a.csv").write_text(text)
    with pytest.raises(InputError, match=expected_message):
        read_decisions(Path("a.csv"))
