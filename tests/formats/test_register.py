"""Registers in CSV and plain text."""

import csv
import io
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from signscout.formats.register import read_register
from signscout.formats.vocabulary import load_vocabulary
from signscout.pipeline.errors import InputError

CODES = ["V-204", "V-205", "P-101A"]


def parse_register(content, column=None, **options):
    Path("register.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_register(Path("register.csv"), column, **options)


def parse_codes(content, column=None, **options):
    return list(parse_register(content, column, **options).codes)


@pytest.mark.parametrize(
    "text",
    [
        "V-204\nV-205\nP-101A",
        "Kennzeichen\rV-204\rV-205\rP-101A\r",
        "Assets of 2031\n\nTag\nV-204\n\nV-205\nP-101A\n",
        "Ort;Nr.;Kennung;Gewicht\nHof;1;V-204;12,5\n;;;\nHof;2;V-205;3,5\nHalle;3;P-101A;1,5\n",
        "Site:,12\nExported,2031-05-17\nTag,Model\nV-204,X200\nV-205,X200\nTag,Model\nP-101A,Y3\n",
        'sep=,\nNote,Asset tag\n"two\nlines, ""quoted""", V-204\n,V-205\n12" pipe,P-101A\n',
        "code,note\nV-204\nV-205\nP-101A,broken\n",
        'Tag\tPlace\n="V-204"\tYard\nV-205\tYard\n\tno code\nP-101A\tHall\n',
        "| Tag | Place |\n|---|---|\n| V-204 | a |\n| V-205 | b |\n| P-101A | c |\n",
        "Tag,Count\nV-204,1\nV-205,4\nP-101A,4\nTotal,9\n",
        "V-204,Yard\nV-205,Yard\nP-101A,Hall\n",
        "Location,Qty 2026,Q1\nV-204,many,3\nV-205,many,4\nP-101A,many,5\n",
        "Tag,Note,,Tag,Note\nV-204,a,,P-101A,c\nV-205,b\n",
        "Plant register\nTag,Note\nV-204,a\nPlant register\nTag,Note\nV-205,b\nP-101A,c\n",
        'Tag,Note\n"V-204\nV-205",a\nP-101A,"12 High Street\nLondon, UK"\n',
        'Tag,Note\n"V-204, V-205; P-101A",a\n',
        "Tag,Note\nV-204 V-205,a\nP-101A,b\n",
        "Tag,Note\nV-204/V-205,a\nP-101A,b\n",
        "Tag,Note\nV-204 and V-205,a\nP-101A,b\n",
        "Asset tag *,Model\nV-204,X200\nV-205,X200\nP-101A,Y3\n",
        "Tag,Note\nV-204,a\n\ufeffTag,Note\nV-205,b\nP-101A,c\n\x1a",
    ],
)
def test_code_column_is_detected_below_any_title(text):
    assert parse_codes(text) == CODES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_each_unicode_encoding_is_decoded(encoding):
    text = "Código;Ubicación\r\nÖL-1;Almacén\r\nA-2;Peña\r\n"
    assert parse_codes(text.encode(encoding)) == ["ÖL-1", "A-2"]
    assert load_vocabulary("register.csv", "ubicación") == {"Almacén", "Peña"}


def test_ambiguous_column_is_selected_by_name_or_letter():
    text = "Stock\nLocation,SKU\nA-01,00204\nA-02,00205\n"
    assert parse_codes(text, " sku") == parse_codes(text, "B") == ["00204", "00205"]
    with pytest.raises(InputError, match="--column among 'Location', 'SKU'"):
        parse_codes(text)


@pytest.mark.parametrize(("code", "encoding"), [("ÖL-1", "cp1252"), ("КЛ-100", "cp1251"), ("棚-1", "cp932")])
def test_legacy_encoding_is_required_for_non_ascii_codes(code, encoding):
    content = f"Tag;Name\r\n{code};Valve\r\n".encode(encoding)
    with pytest.raises(InputError, match="UTF-8.*--encoding"):
        parse_codes(content)
    assert parse_codes(content, encoding=encoding) == [code]
    assert parse_codes(f"Tag;Name\r\nV-204;{code}\r\n".encode(encoding)) == ["V-204"]


@pytest.mark.parametrize(("encoding", "message"), [("klingon", "must name a codec"), ("ascii", "not in the encoding")])
def test_invalid_encoding_is_rejected(encoding, message):
    with pytest.raises(InputError, match=message):
        parse_codes("Tag\nÖL-1\n", encoding=encoding)


@pytest.mark.parametrize(
    "text",
    [
        "DOCK-A\nYARD\nV-204\nV-205\n",
        "Position,Contents\nDOCK-A,Paint\nYARD,Oil\nV-204,Rope\nV-205,Rope\nV-206,Rope\n",
        "Location,Contents\nDOCK-A,Paint\nYARD,Label,leaks\nV-204,Rope\nV-205,Rope\n",
    ],
)
def test_code_without_digit_is_not_header(text):
    assert parse_codes(text)[:3] == ["DOCK-A", "YARD", "V-204"]


@pytest.mark.parametrize(
    "code",
    [
        "MSKU 123456 7",
        "100 234 567",
        "AB12 CD34",
        "10,5",
        "10,5 kg",
        "A/03/01",
        "MAR-01",
        "1-2-03",
        "12 34",
        "Row 1, Bay 2",
        "A1 / B2",
    ],
)
def test_multipart_code_is_not_split(code):
    assert parse_codes(f"Tag;Note\n{code};a\n") == [code]


@pytest.mark.parametrize("separator", [",", " ", " / ", "+"])
def test_cell_is_split_if_parts_match_column(separator):
    assert parse_codes(f"Tag;Note\n1001{separator}1002;a\n1003;b\n") == ["1001", "1002", "1003"]
    assert parse_codes(f"Tag;Note\n1001{separator}1002;a\n") == [f"1001{separator}1002"]


@pytest.mark.parametrize("separator", [", ", " / "])
def test_list_of_codes_with_spaces_is_split(separator):
    assert parse_codes(f"Tag;Note\nAB12 CDE{separator}XY34 ZZZ;a\nAB13 CDE;b\n") == ["AB12 CDE", "XY34 ZZZ", "AB13 CDE"]


def test_second_code_after_sample_is_read_or_rejected():
    assert parse_codes("V-1\n" * 300 + "V-2,V-3\n")[-2:] == ["V-2", "V-3"]
    with pytest.raises(InputError, match="'V-3' in cell B301"):
        parse_codes("V-1\n" * 300 + "V-2\tV-3\n")


def test_alphanumeric_column_does_not_override_serial_numbers():
    assert parse_codes("EAN;Size\n4006381333931;500ml\n") == ["4006381333931"]
    with pytest.raises(InputError, match="cannot detect the code column"):
        parse_codes("Inventarnummer;Raum\n100234;R12\n")


def test_empty_marker_means_empty_location():
    assert parse_register("Location,Pallet\nA-1,P-1\nA-2,EMPTY\nA-3,n/a\n", item="Pallet").items == ["P-1", "", ""]


@pytest.mark.parametrize(
    "marker", ["<<empty>>", "<< leer >>", "[Empty]", "(blank)", "-- none --", "N.A.", "nan", "No stock"]
)
def test_exported_empty_marker_means_empty_location(marker):
    assert parse_register(f"Location,Pallet\nA-1,P-1\nA-2,{marker}\n", item="Pallet").items == ["P-1", ""]


@pytest.mark.parametrize("separator", [" ", "/"])
def test_two_part_codes_are_not_split_in_either_column(separator):
    rows = [(f"R-0{index}{separator}S-01", f"LOT-{index}{separator}PL-1{index}") for index in (1, 2)]
    register = parse_register("Location,Pallet\n" + "\n".join(map(",".join, rows)), item="Pallet")
    assert list(zip(register.codes, register.items)) == rows


def test_item_cell_is_split_by_examples_of_item_column():
    assert parse_register("Location,Pallet\nA-1,1001 1002\nA-2,1003\n", item="Pallet").items == ["1001", "1002", "1003"]


@pytest.mark.parametrize("code", ["#12", "100.234.567", "100 234 567", "340123450000482000", "BIN 1", "CONTAINER"])
def test_code_that_resembles_corrupted_cell_or_header_is_read(code):
    assert parse_codes(f"Bin;Note\n340123450000482103;a\n{code};Parts\n") == ["340123450000482103", code]


def test_markup_in_quoted_cell_is_text():
    assert parse_codes('Tag,Note\nV-1,"<table><tr><td>a</td></tr></table>"\n') == ["V-1"]


def test_code_equal_to_title_is_read():
    assert parse_codes("YARD\nTag\nV-204\nYARD\nV-205\nYARD\n") == ["V-204", "YARD", "V-205", "YARD"]


def test_fullwidth_characters_are_read_as_ascii():
    assert parse_codes("Tag\nＡ－４１７\n") == ["A-417"]


def test_combining_accent_is_composed():
    assert parse_codes("Tag\nO\u0308L-1\n") == ["ÖL-1"]


def test_unknown_column_name_is_accepted_if_specified():
    assert parse_codes("Schild\nV-204\nV-205\nP-101A\n", "schild") == CODES


def test_locations_are_paired_with_items():
    text = 'Location,Pallet,Note\nA-1,P-7,a\nA-2,,b\nA-3,-,c\nA-1,P-8,d\nA-4,"P-9\nP-10",e\n'
    register = parse_register(text, item="pallet")
    assert list(register.codes) == ["A-1", "A-2", "A-3", "A-1", "A-4", "A-4"]
    assert register.items == ["P-7", "", "", "P-8", "P-9", "P-10"]
    assert (register.column_names, register.get_extra_fields(5)) == (["Note"], {"Note": "e"})


@pytest.mark.parametrize(
    ("item", "message"),
    [("Pallet", "'P-8' in cell B3.*without a location"), ("Load", "--item among"), ("A", "cannot both")],
)
def test_invalid_item_column_is_rejected(item, message):
    with pytest.raises(InputError, match=message):
        parse_codes("Location,Pallet\nA-1,P-7\n,P-8\n", "Location", item=item)


def test_duplicate_code_gives_two_rows_and_warning(caplog):
    assert parse_codes("Tag\nV-204\nV-205\nV-204\n") == ["V-204", "V-205", "V-204"]
    assert "more than once: 'V-204'" in caplog.text


def test_unnamed_column_is_named_by_letter():
    register = parse_register("Tag,Note,Note\nV-1,a,b\nV-2" + "," * 700 + "far\n")
    assert [register.get_extra_fields(row) for row in (0, 1)] == [
        {"Note": "a", "Note C": "b"},
        {"Note": "", "Note C": "", "ZY": "far"},
    ]


def test_expanded_rows_over_limit_are_rejected():
    cell = "\n".join(f"A-{index}" for index in range(1001))
    with pytest.raises(InputError, match="exceeds 1,000,000 rows"):
        parse_codes(f'Tag,Item\n"{cell}","{cell}"\n', "Tag", item="Item")


def test_vocabulary_in_legacy_encoding_logs_warning(caplog):
    Path("words.txt").write_bytes("Küche\n".encode("cp1252"))
    assert (load_vocabulary("words.txt"), "not Unicode" in caplog.text) == ({"Küche"}, True)


def test_rows_over_limit_are_rejected(monkeypatch):
    monkeypatch.setattr("signscout.formats.tables.MAX_ROWS", 1000)
    with pytest.raises(InputError, match="limit of 1,000"):
        parse_codes("Tag\n" + "A1\n" * 2000)


CODE = st.from_regex(r"[A-C]-0[1-9]-0[1-9]|[1-9][0-9]{3}|(DOCK|BAY)-[A-C]", fullmatch=True) | st.sampled_from(
    ["YARD", "Kitchen", "Main Gate", "AB 123 CD", "ÖL-1"]
)
REMARK = st.sampled_from(["", "", "Paint", "12", '"', '12" pipe', '"big', "Label", "2031-05-17", "a\nb", "Q1"])


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(CODE, REMARK, REMARK), min_size=1, max_size=7),
    title=st.sampled_from([[], [["Stock of May"]], [["Site:", "12"], []]]),
    column_name=st.sampled_from([None, "Location", "Position", "Schild"]),
    code_column=st.integers(0, 2),
    separator=st.sampled_from(",;\t"),
    is_typed=st.booleans(),
)
def test_every_code_is_read_or_file_is_rejected(rows, title, column_name, code_column, separator, is_typed):
    """With `is_typed` the file has no quoting, so its quotes and ditto marks are literal text."""
    assume(column_name or rows[0][0].isupper() or rows[0][0].isdigit())  # Kitchen above codes is a valid header
    table = [
        [*remarks[:code_column], code, *remarks[code_column:]]
        for code, *remarks in [(column_name, "Qty 2026", "Notes")][: bool(column_name)] + rows
    ]
    text = io.StringIO()
    if is_typed:
        text.writelines(separator.join(row).replace("\n", " ") + "\n" for row in title + table)
    else:
        csv.writer(text, delimiter=separator).writerows(title + table)
    try:
        codes = parse_codes(text.getvalue(), column_name or "ABC"[code_column])
    except InputError:
        assert is_typed or not column_name  # a file that is well formed, with its column named, is never ambiguous
    else:
        assert codes[-len(rows) :] == [code for code, *_ in rows]
        assert len(codes) == len(rows) or not column_name


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("\n,,\n", None, "is empty"),
        ("Tag,Place\n", "Tag", "no codes"),
        ("Tag,Place\n", None, "only one row"),
        ("Tag\nV-1\n", "Code", "no column 'Code'"),
        ("Tag\nV-1\n", 0, "must be a non-empty string"),
        ("Tag\nV-1\n", "", "must be a non-empty string"),
        ('Tag,Note\nV-1,"open\nV-2,b\n', None, "line 2"),
        ("Tag\n8.413E+12\n", None, "rounded"),
        ("Tag\n14-2-03\n02/01/2003\n", None, "converted it to a date"),
        ("Tag\nA-1\n2-Jan\n", None, "converted it to a date"),
        ("Tag\nA-1\n01. Mrz\n", None, "converted it to a date"),
        ("Tag\nA-1\n#N/A\n", None, "not a code"),
        ("Tag\nA-1\nErr:502\n", None, "not a code"),
        ("Tag\nA-1\nDITTO\n", None, "not a code"),
        ("Tag\nV-204 to V-209\n", None, "a range"),
        ("Tag,Note\nV-1,a,,V-2,b\n", "Tag", "'V-2' in cell D2"),
        ("Tag,Note,Tag (continued)\nV-1,a,V-2\n", None, "cannot detect the code column"),
        ("Location\nDOCK\nBIN\nA-1\n", None, "'BIN' in cell A3"),
        ("Tag\nA-1\n?\n", None, "not a code"),
        ('Tag\n"A-1\n(damaged)"\n', None, "one code or several"),
        ('Tag,Note\nA-1,Paint\nA-2,"\nA-9,"\nA-3,Rope\n', None, "line 3.*ditto"),
        ('Tag,Note\nA-2,"big\nA-9,12"\nA-3,Rope\n', None, "stray quote"),
        ("Schild\nV-1\nV-2\n", None, "'Schild' in cell A1.*a column name or a code"),
        ("# Exported: 2019-03-17\nV-1\nV-2\n", None, "a column name or a code"),
        ("V-1,a\nTag,Note\nV-2,b\n", "Tag", "'V-1' in cell A1.*above the header"),
        ("Tag,Note,Tag\nV-1,a,V-2\n", "Tag", "columns A and C"),
        ("Tag,Note\nV-1,a\nNote,Tag\nb,V-2\n", "Tag", "second header"),
        ("Location,Contents,Qty\n,Paint,3\n,Rope,7\n", None, "cannot detect the code column"),
        pytest.param("Tag\n" + "A1," * 50_000, None, "a line of over", id="wide"),
        ("<html><table>", None, "a web page"),
        ('<table border="1">\n<tr><td>V-1</td></tr>', None, "save it as CSV"),
        ('<meta charset="utf-8">\n<table>', None, "save it as CSV"),
        ("Stock of May\n<TABLE><TR><TD>V-1", None, "save it as CSV"),
        ("MIME-Version: 1.0\nX-Document-Type: Workbook\n", None, "save it as CSV"),
        ('[\n{"Tag": "V-1"},\n{"Tag": "V-2"}]', None, "save it as CSV"),
        ("ID;PWXL;N;E\nP;PGeneral\n", None, "save it as CSV"),
        *(
            (f"Tag\nA-1\n{cell}\n", None, "cell A3.*not a code")
            for cell in ("#NV", "#¡DIV/0!", "#Н/Д", "Fehler:502", "<<пусто>>")
        ),
        *(
            (f"Tag;Note\n999;a\n{cell};b\n", None, "cell A3.*thousands")
            for cell in ("100,234", "1.234", "1'234", "100\xa0234")
        ),
        ("Tag\n340123450000482000\n340123450000483000\n", None, "cell A2.*rounded"),
        *((f"Tag\n{cell}\n", None, "cell A2.*decimals") for cell in ("104.817", "104\xa0817", "104817.0")),
        ("Tag\nA-01 A-02\nA-03 A-04\n", None, "cell A2.*one code or several"),
        ("Tag\nR-01\nR-02\nR-01 S-02\n", None, "cell A4.*one code or several"),
        ('Tag\n"R-01, S-01"\n"R-01, S-02"\n', "Tag", "cell A2.*one code or several"),
        ('Tag\n"R-01\nS-01"\n"R-01\nS-02"\n', "Tag", "cell A2.*one code or several"),
        ("Position\nRECEIVING\nCONTAINER\nA-1\nA-2\n", None, "cell A3.*a column name or a code"),
        ("Position\nReceiving\nContainer\nA-1\nA-2\n", None, "cell A3.*a column name or a code"),
        ("RECEIVING\nCONTAINER\nA-1\nA-2\n", None, "cell A2.*a column name or a code"),
        ("Location,Contents,Location2,Contents3\nA-1,Paint,B-1,Rope\n", "Location", "cell C2.*--column A"),
        ("Location,Contents,2nd location\nA-1,Paint,B-1\n", None, "cell C2.*--column A"),
        ("Tag,Note,,Tag,Note\nV-1,a,,V-2,b\n\nV-3,a,,#NV,b\n", None, "cell D4"),
        (bytes(range(256)), None, "neither a spreadsheet nor text"),
    ],
)
def test_invalid_register_error_names_reason(content, column, message):
    with pytest.raises(InputError, match=message):
        parse_codes(content, column)


def test_vocabulary_over_word_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("signscout.formats.vocabulary._MAX_WORDS", 3)
    Path("wide.csv").write_text("Tag,Other\nA-1,B-1\nA-2,B-2\n")
    assert load_vocabulary("wide.csv", "Tag") == {"A-1", "A-2"}
    with pytest.raises(InputError, match="--column"):
        load_vocabulary("wide.csv")
