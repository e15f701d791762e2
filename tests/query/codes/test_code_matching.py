"""Matching a sign's words and barcodes to codes."""

import pytest
from hypothesis import given, strategies

from signscout.pipeline.errors import InputError
from signscout.query.codes.candidates import MatchWord
from signscout.query.codes.code import Code, parse_codes
from signscout.query.codes.code_matching import UNREGISTERED, CodeMatcher
from signscout.query.codes.code_patterns import GenericFormat, Pattern


def compute_statuses(registered, text, confidence=0.98, code_format=None, symbology=None, is_partial=False):
    """Return the status of each code matched in `text`, where ` / ` separates lines."""
    lines = [[text]] if symbology else [line.split() for line in text.split(" / ")]
    words = [
        MatchWord(word, confidence, line_index, is_partial) for line_index, line in enumerate(lines) for word in line
    ]
    text_by_code = {Code.from_text(code): code for code in registered}
    return {
        (match.printed_text if match.match_type == UNREGISTERED else text_by_code[match.code]): (
            "doubtful" if not match.is_confirmed else "unexpected" if match.match_type == UNREGISTERED else "seen"
        )
        for match in CodeMatcher(registered, code_format).match_codes(words, symbology)
    }


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("DACU2532997", "DACU 253299 7 / 22G1"),
        ("MSKU 467069 1", "MSKU 467 0691"),
        ("DACU2532997", "DACU / 253299 / 22G1"),
        ("PT-3051", "PT / 3051"),
        ("BIN 120", "SEE BIN 120 LEFT"),
        ("4006381333931", "4 006381 333931"),
        ("483920571643", "83920 57164"),
        ("0036000291452", "0 36000 29145 2"),
        ("340123451234567895", "(00)340123451234567895"),
        ("340123451234567895", "(OO)340123451234567895"),
        ("1 2 3 4 5 6 7 8 9", "NO 1 2 3 4 5 6 7 8 9 LEFT"),
        ("GAOU6268727", "GA0U 626872 7"),
        ("ABO-1234", "AB0-I234"),
        ("A-03-01", "A.03.01"),
        ("01.02.03", "01 02 03"),
        ("4471", "No.4471"),
        ("340123451234567895", "00340123451234567895"),
    ],
)
def test_a_code_matches_with_any_printed_separators(code, text):
    assert compute_statuses([code], text) == {code: "seen"}


@pytest.mark.parametrize(
    ("long_code", "short_code"), [("RACK 12 B", "RACK 12"), ("100 234 567", "100234"), ("A 7 14", "14")]
)
def test_the_longest_registered_code_consumes_its_words(long_code, short_code):
    assert compute_statuses([short_code, long_code], long_code) == {long_code: "seen"}


@pytest.mark.parametrize(
    ("registered", "text", "options", "status"),
    [
        (["22141144986"], "22141144986", {}, "seen"),
        (["773"], "773", {}, "doubtful"),
        (["22141144986", "22141144936"], "22141144986", {}, "doubtful"),
        (["22141144986", "221411449861"], "22141144986", {}, "doubtful"),
        (["22141144986"], "22141144986", {"is_partial": True}, "doubtful"),
        (["22141144986"], "22141144986", {"confidence": 0.3}, "doubtful"),
        (["DACU2532997"], "DACU 253299 7", {"confidence": 0.3}, "seen"),
        (["DACU2532998"], "DACU 253299 8", {}, "doubtful"),
        (["DACU2532997", "DACU2532998", "DACU2532999"], "DACU 253299 7", {"is_partial": True}, "seen"),
        (["(00)340123451234567895"], "(00)340123451234567895", {"is_partial": True}, "seen"),
        (["0109506000134352"], "(01)09506000134352", {"is_partial": True}, "seen"),
        (["DACU2532997"], "253299 7", {"confidence": 0.99}, "doubtful"),
        (["DACU2532997"], "DACU 253299 Z", {"confidence": 0.99}, "doubtful"),
        (["V-204"], "V-2O4", {"confidence": 0.99}, "doubtful"),
    ],
)
def test_the_status_depends_on_the_posterior_probability(registered, text, options, status):
    assert compute_statuses(registered, text, **{"confidence": 0.7, **options}) == {registered[0]: status}


@pytest.mark.parametrize(
    ("registered", "text"),
    [(["A-03", "A-04-01"], "A 03 01"), (["V-204", "V-205A"], "V-204 A"), (["MSKU1234565"], "MSKU 123456 / 6")],
)
def test_a_prefix_of_a_possible_longer_code_is_unconfirmed(registered, text):
    assert compute_statuses(registered, text, 0.99) == {registered[0]: "doubtful"}


@pytest.mark.parametrize("number", ["10.5", "10,5", "1,234.5", "1.234,5", "MAX.10.5"])
def test_a_decimal_mark_is_no_separator(number):
    assert Code.from_text(number).key.endswith(".5")


def test_a_posix_class_is_refused():
    with pytest.raises(InputError, match="has the POSIX class"):
        Pattern("[[:digit:]]+")


def test_a_serial_number_with_an_accidentally_valid_check_digit_is_not_completed():
    assert compute_statuses([str(483920571640 + last) for last in range(10)], "48392057164") == {}


@pytest.mark.parametrize(
    ("registered", "text", "unexpected"),
    [
        ("MSKU9070323", "OWNER TCLU 158264 5 / 45G1", {"TCLU 158264 5": "unexpected"}),
        ("A 03 01", "A 03 02", {"A 03 02": "unexpected"}),
        ("A-03-01", "ROW A 03 02", {}),
        ("PT-3051", "PT / 3052", {"PT 3052": "unexpected"}),
        ("AXT3147", "BQT 5521", {"BQT 5521": "unexpected"}),
        ("SKU-204", "MAX 105", {"MAX 105": "doubtful"}),
        ("12052024", "12-05-2025", {}),
        ("A0301", "A-03-02", {"A-03-02": "unexpected"}),
        ("A-03-01", "A0302", {"A0302": "unexpected"}),
        ("318053750123", "31 80 5375 999-1", {"31 80 5375 999-1": "unexpected"}),
    ],
)
def test_an_unregistered_multiword_code_needs_a_full_line_or_a_check_digit(registered, text, unexpected):
    assert compute_statuses([registered], text) == unexpected


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("A [0-9]{2} [0-9]{2}", "ROW A 03 02 LEFT", ["A 03 02"]),
        (r"RACK\s\d+( [A-Z])?", "RACK 12 B", ["RACK 12 B"]),
        ("[A-Z]-[0-9]{2}-[0-9]{2}", "A 03 02", ["A 03 02"]),
        ("[A-Z]{4}[0-9]{7}", "TCLU 158264 5", ["TCLU 158264 5"]),
        ("PT-[0-9]{4}", "PT / 3052", ["PT 3052"]),
        ("[A-Z]/[0-9]{2}/[0-9]{2}", "A 03 02", ["A 03 02"]),
        (r"[0-9]+\.[0-9]+", "10 5", []),
        ("V-.*", "V-204 FRAGILE", ["V-204"]),
        ("[A-Z]+-[0-9]{3}", "MAX 105", []),
    ],
)
def test_a_pattern_spans_words(pattern, text, expected):
    assert list(compute_statuses([], text, code_format=Pattern(pattern))) == expected


def test_without_a_pattern_an_indexs_codes_are_its_words_and_short_groups_with_a_digit():
    text = "A 03 02 / A03 01 / VALVE V-204 / SKU-1234 QTY 2 / OPEN 24 HOURS"
    assert set(compute_statuses([], text, code_format=GenericFormat())) == {"A 03 02", "A03 01", "V-204", "SKU-1234"}


@pytest.mark.parametrize(
    ("code", "symbology", "value"),
    [
        ("09506000134352", "Code128", "(01)09506000134352(17)310630(10)K4471"),
        ("9506000134352", "Code128", "(01)09506000134352(17)310630(10)K4471"),
        ("SN7781", "DataMatrix", "(01)09506000134352(10)LOT42(21)SN7781"),
        ("(00) 340123451234567895", "Code128", "(00)340123451234567895"),
        ("5412345000013", "QRCode", "https://id.example/01/05412345000013/21/S99"),
        ("V/704", "QRCode", "https://assets.example/t?id=V%2F704"),
        ("4711-A", "DataMatrix", "[)>\u241e06\u241dP4711-A\u241dS99812\u241e\u2404"),
        ("V-204", "QRCode", "V-204<GS>V-205"),
        ("SKU 7", "QRCode", "LOT 4\n\nSKU 7"),
        ("31117013206375", "Codabar", "A31117013206375B"),
        ("012345678905", "ITF", "00012345678905"),
        ("012345000065", "UPCE", "01234565"),
        ("01234565", "UPCE", "0012345000065"),
        ("00000096385074", "EAN8", "96385074"),
        ("9506000134352", "Code128", "0109506000134352"),
        ("SN7781", "DataMatrix", "010950600013435210LOT42<GS>21SN7781"),
        ("V-204", "QRCode", "assets.example/V-204.html"),
        ("V-204", "QRCode", '{"id":"V-204","n":2}'),
    ],
)
def test_a_barcode_matches_its_fields_and_its_printed_number(code, symbology, value):
    assert compute_statuses([code], value, symbology=symbology) == {code: "seen"}


def test_a_gs1_date_or_identifier_is_no_code():
    assert compute_statuses(["310630", "17", "01"], "(01)09506000134352(17)310630", symbology="Code128") == {}


@given(
    strategies.text(),
    strategies.sampled_from(["UPCE", "Codabar", "Code39", "QRCode"]),
    strategies.sampled_from(["", "[)>", "[)>\x1e05", "(01)", "a://", "a://[", "{"]),
)
def test_arbitrary_barcode_values_neither_raise_nor_match(text, symbology, start):
    assert "V-204" not in compute_statuses(["V-204"], f"{start}{text}X", symbology=symbology)


@given(strategies.lists(strategies.text("aB1-. \n\u00fc", max_size=6), max_size=5))
def test_bulk_parsing_equals_parsing_each_code(texts):
    assert list(zip(*parse_codes(texts))) == list(map(Code.from_text, texts))


@pytest.mark.parametrize(
    ("code", "text"),
    [("100234", "100 234 567"), ("234567", "100 234 567"), ("234", "100 234 567"), ("RACK 12", "RACK 12 B")]
    + [("204", "V 204"), ("V-204", "V-204 B"), ("PL48", "PL48 103"), ("AB 12", "AB 12 34 LEFT"), ("A-01", "A-01 -02")]
    + [("1 2 3 4 5 6 7 8 9", "NO 1 2 3 4 5 6 7 8 9 X")],
)
def test_part_of_a_longer_code_is_doubtful_even_if_that_code_is_not_registered(code, text):
    assert compute_statuses([code], text)[code] == "doubtful"


@pytest.mark.parametrize(
    ("registered", "text"),
    [(["773", "46"], "773 46"), (["4471"], "4471, 4472"), (["4471"], "4471 / 12"), (["V-204"], "V-204 10 BAR")]
    + [(["V-204"], "3 V-204"), (["4006381333931"], "4006381333931 12"), (["4471"], "4471 (2)")],
)
def test_a_number_beside_a_code_is_not_always_part_of_it(registered, text):
    assert set(map(compute_statuses(registered, text).get, registered)) == {"seen"}


@pytest.mark.parametrize("code_format", [None, Pattern(r"(PL)?\d+"), GenericFormat()])
@pytest.mark.parametrize(
    ("code", "text"),
    [("1230", "12:30"), ("12-30", "12:30"), ("142605", "14:26:05"), ("PL1230", "PL 12:30"), ("20310517", "2031-05-17")]
    + [("17052031", "17.05.2031"), ("05172031", "(05/17/2031)"), ("11-45", "12:30")],
)
def test_a_time_or_a_date_is_no_code(code, text, code_format):
    assert compute_statuses([code], text, code_format=code_format) == {}


@pytest.mark.parametrize(("code", "text"), [("12:30", "12:30"), ("2031-05-17", "2031.05.17"), ("010203", "01-02-03")])
def test_a_register_may_list_times_and_dates(code, text):
    assert compute_statuses([code], text) == {code: "seen"}


@pytest.mark.parametrize(
    ("alternatives", "is_confirmed"), [(["ABCO12", "BC012"], True), (["ABCO12", "ABC072"], False), ([], False)]
)
def test_among_consecutive_codes_only_alternatives_of_a_registered_mask_cause_doubt(alternatives, is_confirmed):
    matches = CodeMatcher(["ABC012", "ABC013"]).match_codes([MatchWord("ABC012", 0.8, 0, False, alternatives)])
    assert [match.is_confirmed for match in matches] == [is_confirmed]


@pytest.mark.parametrize(
    ("value", "codes", "unmatched_codes"),
    [
        ("https://acme.example\nTag [V-204]", ["V-204"], []),
        ("http://[acme/V-204 and V-205", ["V-204", "V-205"], []),
        ("https://assets.example:8080/hardware/1042?page=77", [], ["1042", "8080", "77"]),
        ("https://a.example/t?id=1042&serial=4711&qty=2500", ["4711"], ["1042", "2500"]),
        ("https://a.example/hardware/bytag/1187", ["1187"], []),
        ("https://a.example/hardware/1042", ["https://a.example/hardware/1042"], []),
        ("https://id.example/01/05412345000013/21/778101?17=311231", ["778101"], ["311231"]),
        ('{"id": 1042, "tag": "1187", "qty": 2500, "date": "20311231"}', ["1187"], ["1042", "2500", "20311231"]),
        ("SKU:4711;QTY:2500;PRICE=1999 DATE 20311231", ["4711"], ["2500", "1999", "20311231"]),
        ("(01)09506000134352(7006)311231(8005)004172(21)778101", ["778101"], ["311231", "004172"]),
        ("(17)311231(422)276(420)80331", [], ["311231", "276", "80331"]),
        ("[)>\u241e06\u241dP4711\u241dQ2500\u241d16D20311231\u241e\u2404", ["4711"], ["2500", "20311231"]),
        ("[)>\x1e06\x1d1P4711\x1dQ2500\x1d2P17\x1e\x04", ["1P4711"], ["Q2500", "17"]),
        ("[)>\u241e12\u241dSER\u2420786950\u241dDMF\u2420052031\u241e\u2404", ["786950"], ["052031"]),
        ("[)><RS>05<GS>0109506000134352<GS>17311231<RS>06<GS>S99812<RS><EOT>", ["09506000134352", "99812"], ["311231"]),
        ("[)>\x1e01\x1d96152382802\x1d840\x1d001\x1d1Z00004951\x1dUPSN\x1d159\x1e\x04", ["1Z00004951"], ["840", "159"]),
    ],
)
def test_only_a_barcodes_identifying_fields_match(value, codes, unmatched_codes):
    statuses = compute_statuses(codes + unmatched_codes, value, symbology="QRCode")
    assert statuses == dict.fromkeys(codes, "seen")
    assert not any(code in compute_statuses([code], value, symbology="QRCode") for code in unmatched_codes)


@pytest.mark.parametrize(
    ("registered", "value", "expected"),
    [
        (["TL4827"], "TL4827S", {"TL4827": "seen"}),
        (["TL4827"], "TL4827T", {}),
        (["TL4820"], "TL4827S", {"TL4827": "unexpected"}),
        (["TL4827", "TL4827S"], "TL4827S", {"TL4827S": "seen"}),
        (["TL4827", "TL9000A"], "TL4827S", {"TL4827": "doubtful"}),
    ],
)
def test_a_code_39_may_end_in_its_check_character(registered, value, expected):
    assert compute_statuses(registered, value, symbology="Code39") == expected
