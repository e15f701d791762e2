"""Registers that are workbooks: each cell is read as the spreadsheet displays it."""

import datetime
import sys
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter
import xlwt

from signscout.formats.register import read_register
from signscout.formats.tables.cells import InvalidCell
from signscout.formats.tables.number_formats import format_number, format_text
from signscout.pipeline.errors import InputError

ODS_TEMPLATE = """<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0" xmlns:x="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 xmlns:c="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
 xmlns:s="urn:oasis:names:tc:opendocument:xmlns:style:1.0"><office:automatic-styles>
<s:style s:name="hidden"><s:table-properties t:display="false"/></s:style></office:automatic-styles>
<office:body><office:spreadsheet><t:table t:name="Old" t:style-name="hidden">{0}{1}</t:table>
<t:table t:name="New"><t:table-header-rows>{0}</t:table-header-rows>{1}</t:table>
</office:spreadsheet></office:body></office:document-content>"""


def write_workbook(rows, number_format="General", name="a.xlsx", merged_cells=()):
    """Write `rows` with `number_format` in column A. Each of `merged_cells` spans two rows."""
    if name.endswith(".xls"):
        sheet, style = (book := xlwt.Workbook()).add_sheet("Tags", True), [xlwt.easyxf(num_format_str=number_format)]
    else:
        sheet, style = (
            (book := xlsxwriter.Workbook(name)).add_worksheet(),
            [book.add_format({"num_format": number_format})],
        )
    for row_index, row in enumerate(rows):
        for column, value in enumerate(row):
            sheet.write(row_index, column, value, *([] if column else style))
    for row, column in merged_cells:
        if name.endswith(".xls"):
            sheet.write_merge(row, row + 1, column, column, rows[row][column])
        else:
            sheet.merge_range(row, column, row + 1, column, rows[row][column])
    book.save(name) if name.endswith(".xls") else book.close()
    return Path(name)


def write_ods(*rows):
    """Write a.ods from `rows`, each a repeat count and the XML of its cells."""
    header = "<t:table-row><t:table-cell><x:p>Tag</x:p></t:table-cell></t:table-row>"
    body = "".join(
        f'<t:table-row t:number-rows-repeated="{repeat_count}">{cells}</t:table-row>' for repeat_count, cells in rows
    )
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("content.xml", ODS_TEMPLATE.format(header, body))
    return Path("a.ods")


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (4172, '"AS-"00000', "AS-04172"),
        (30102, r"\A\-00\-00\-00", "A-03-01-02"),
        (123456789, "000-00-0000", "123-45-6789"),
        (1234567, "000", "1234567"),
        (204, '"V-"General', "V-204"),
        (204, "@", "204"),
        (8413000065504, "General", "8413000065504"),
        (2.5, "0", "3"),
        (10.5, '0.00" kg"', "10.50 kg"),
        (0.5, "#.0#", ".5"),
        (1234567.891, "#,##0.00 [$€-407]", "1234567.89 €"),
        (-5, "0_);[Red](0)", "(5)"),
        (-5, "000", "-005"),
        (7, "0,000", "0007"),
        *((41720, name, "41720") for name in ("G/標準", "G/通用格式", "Standard", "Estándar", "Основной")),
        (0.25, "0%", "25%"),
    ],
)
def test_format_number_applies_number_format(value, number_format, expected):
    cell = format_number(value, number_format)
    assert (cell, isinstance(cell, InvalidCell)) == (expected, False)


def test_format_text_applies_text_section():
    assert [format_text("12A", number_format) for number_format in ('"V-"@', "0000", '0;0;0;"V-"@')] == [
        "V-12A",
        "12A",
        "V-12A",
    ]


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_code_is_displayed_text(name):
    path = write_workbook([("Asset tag", "Item"), (4172, "Drill"), ("AS-1\nAS-2", 10.5)], '"AS-"00000', name)
    register = read_register(path)
    assert (list(register.codes), register.get_extra_fields(2)) == (["AS-04172", "AS-1", "AS-2"], {"Item": "10.5"})


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
@pytest.mark.parametrize(
    ("value", "number_format", "message"),
    [
        (37623, "d-m-yy", "2003-01-02.*converted it to a date"),
        (340123450000000018, "0", "rounded"),
        (4172, "[<=9999]0000;000-0000", "cannot apply its number format"),
        (4172, ";;;", "cannot apply its number format"),
        (4172, "Bendra", "cell A3"),
        (4172, "0.00E+00", "cannot apply its number format"),
    ],
)
def test_corrupted_code_is_rejected(name, value, number_format, message):
    with pytest.raises(InputError, match=message):
        read_register(write_workbook([["Tag"], ["A-1"], [value]], number_format, name))


def test_every_visible_sheet_with_code_column_is_read(caplog):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheets = {"North": [[204, datetime.date(2031, 5, 17)], [8413000065504, 10.5]], "South": [["V-1"]], "Old": [["V-0"]]}
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in (["Plant register"], [], ["Tag", "Checked"], *rows):
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book.create_sheet("Continued").append([205])
    book.save("register.xlsx")
    register = read_register(Path("register.xlsx"))
    assert list(register.codes) == ["204", "8413000065504", "V-1", "205"]
    assert [register.get_extra_fields(row) for row in (0, 1)] == [{"Checked": "2031-05-17"}, {"Checked": "10.5"}]
    assert "'Sheet'" in caplog.text


def test_continuation_sheet_is_read():
    book = openpyxl.Workbook()
    for cells in (["Tag", "A-1"], ["A-2"], ["Tag no.", "B17"], ["Order", "O-1"]):
        sheet = book.create_sheet()
        for cell in cells:
            sheet.append([cell])
    book.save("a.xlsx")
    assert list(read_register(Path("a.xlsx"), "Tag").codes) == ["A-1", "A-2", "B17"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_merged_cell_applies_to_each_spanned_row(name, caplog):
    rows = [("Location", "Pallet"), ("A-1", "P-1"), ("", "P-2"), ("A-2", "P-3"), ("A-3", ""), ("A-4", "")]
    path = write_workbook(rows, name=name, merged_cells=[(1, 0), (3, 1)])
    assert (list(read_register(path, "Location").codes), "no code" in caplog.text) == (
        ["A-1", "A-2", "A-3", "A-4"],
        False,
    )
    register = read_register(path, item="Pallet")
    assert list(map(" ".join, zip(register.codes, register.items))) == [
        "A-1 P-1",
        "A-1 P-2",
        "A-2 P-3",
        "A-3 P-3",
        "A-4 ",
    ]


def test_ods_merged_location_applies_to_each_spanned_row():
    first = '<t:table-cell t:number-rows-spanned="2"><x:p>A-1</x:p></t:table-cell>'
    first += "<t:table-cell><x:p>P-1</x:p></t:table-cell>"
    second = "<t:covered-table-cell/><t:table-cell><x:p>P-2</x:p></t:table-cell>"
    register = read_register(write_ods((1, first), (1, second)), "Tag", item="B")
    assert (list(register.codes), register.items) == (["A-1", "A-1"], ["P-1", "P-2"])


def test_uncalculated_formula_is_rejected():
    book = openpyxl.Workbook()
    for cell in ("Tag", "A-1", '="A-"&2'):
        book.active.append([cell])
    book.save("a.xlsx")
    with pytest.raises(InputError, match="never calculated"):
        read_register(Path("a.xlsx"))


def test_placeholder_formula_result_is_rejected_and_stored_result_is_read():
    with pytest.raises(InputError, match="cell A3.*never calculated"):
        read_register(write_workbook([["Tag"], ["A-1"], ['="A-"&2']]))
    with xlsxwriter.Workbook("a.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["Tag", "Qty"])
        sheet.write_formula(1, 0, '="A-"&2', None, "A-2")
        sheet.write_formula(1, 1, "=1-1")
    assert list(read_register(Path("a.xlsx")).codes) == ["A-2"]


def test_error_value_in_item_column_is_not_empty_marker():
    book = openpyxl.Workbook()
    book.active.append(["Location", "Pallet"])
    book.active.append(["A-1", "#N/A"])
    book.save("a.xlsx")
    with pytest.raises(InputError, match="cell B2.*error value"):
        read_register(Path("a.xlsx"), item="Pallet")


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_thousands_separators_are_not_part_of_code(name):
    assert list(read_register(write_workbook([["Tag"], [999], [100234]], "#,##0", name)).codes) == ["999", "100234"]


@pytest.mark.parametrize("text", ["1,234,567", "1.234.567", "1\u202f234\u202f567", "12,34,567", "#####"])
def test_ods_thousands_separators_are_not_part_of_code(text):
    path = write_ods((1, f'<t:table-cell office:value="1234567"><x:p>{text}</x:p></t:table-cell>'))
    assert list(read_register(path).codes) == ["1234567"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(b"</sheets>", b'<sheet name="M" sheetId="2" state="veryHidden" r:id=""/></sheets>', id="VBA"),
        pytest.param(b"styles.xml", b"Styles.xml", id="case of styles"),
        pytest.param(b"sheet1.xml", b"Sheet1.xml", id="case of sheet"),
        pytest.param(b"sharedStrings.xml", b"SharedStrings.xml", id="case of strings"),
        pytest.param(
            b"schemas.openxmlformats.org/spreadsheetml/2006/", b"purl.oclc.org/ooxml/spreadsheetml/", id="strict"
        ),
        pytest.param(b'<dimension ref="A1:A3"/>', b'<dimension ref="A1"/>', id="wrong dimension"),
        pytest.param(b'<family val="2"/>', b'<family val="34"/>', id="invalid font"),
    ],
)
def test_irregular_package_is_read(old, new):
    """A part is renamed without its references. Any other replacement applies to the parts' content."""
    path = write_workbook([["Tag"], ["A-1"], [204]], '"V-"0')
    with zipfile.ZipFile(path) as archive:
        members = [(name.encode(), archive.read(name)) for name in archive.namelist()]
    assert any(old in name + data for name, data in members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members:
            archive.writestr(name.replace(old, new).decode(), data if old.endswith(b".xml") else data.replace(old, new))
    assert list(read_register(path).codes) == ["A-1", "V-204"]


def test_text_that_may_be_formatted_number_is_rejected_unless_column_is_selected_by_letter():
    path = write_workbook([["Tag"], ["104.817"], ["104.824"]])
    with pytest.raises(InputError, match="cell A2.*thousands separators"):
        read_register(path)
    assert list(read_register(path, "A").codes) == ["104.817", "104.824"]


def test_distant_cell_does_not_allocate_empty_cells():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD1048576"] = "Tag", "A-1", " "
    book.save("a.xlsx")
    tracemalloc.start()
    codes, peak = list(read_register(Path("a.xlsx")).codes), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (codes, peak < 2**28) == (["A-1"], True)  # the read buffer reserves 128 MB


def test_sheet_of_several_chunks_is_read_completely():
    codes = [f"A-{index}" for index in range(3000)]
    assert list(read_register(write_workbook([["Tag"], *zip(codes)])).codes) == codes


@pytest.mark.parametrize(("rows", "message"), [(40, "more text than the limit"), (60_000, "unpacks to more")])
def test_workbook_over_size_limit_is_rejected(monkeypatch, rows, message):
    monkeypatch.setattr("signscout.formats.register._LIMIT_MB", 1)
    with pytest.raises(InputError, match=message):
        read_register(write_workbook([("Tag", "Note"), *[("A-1", "x" * 30_000)] * rows]))


def test_ods_repeated_rows_are_expanded():
    tag = '<t:table-cell office:value="4172"><x:p>AS<x:s/><x:span>04172</x:span></x:p></t:table-cell>'
    empty = '<t:table-cell t:number-columns-repeated="16384"/>'
    last = "<t:table-cell><x:p>A-1</x:p><x:p>A-2</x:p></t:table-cell>"
    assert list(read_register(write_ods((2, tag), (1_048_000, empty), (1, last))).codes) == ["AS 04172"] * 2 + [
        "A-1",
        "A-2",
    ]


@pytest.mark.parametrize(
    ("repeat_count", "attributes", "message"),
    [
        (10**12, "", "more rows than the limit"),
        (1, 't:number-columns-repeated="1000000000"', "over 16,384 columns"),
        (1, 'office:value="3.40123450000482E+017"', "cell A2.*rounded"),
        (1, 'office:value-type="string" c:value-type="error"', "error value"),
        (1, 't:formula="of:=[.B2]" office:value="0"', "never calculated"),
        (1, 'office:value-type="date" office:date-value="2003-01-02"', "converted it to a date"),
    ],
)
def test_invalid_ods_is_rejected(monkeypatch, repeat_count, attributes, message):
    monkeypatch.setattr("signscout.formats.tables.MAX_ROWS", 1000)
    with pytest.raises(InputError, match=message):
        read_register(write_ods((repeat_count, f"<t:table-cell {attributes}><x:p>1-2-03</x:p></t:table-cell>")))


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls"])
def test_truncated_workbook_is_rejected(name):
    path = write_workbook([["Tag"], ["A-1"]], name=name)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match="cannot read"):
        read_register(path)


def test_only_xls_requires_stock_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "xlrd", None)
    assert list(read_register(write_workbook([["Tag"], ["A-1"]])).codes) == ["A-1"]
    with pytest.raises(InputError, match="extra `stock`"):
        read_register(write_workbook([["Tag"], ["A-1"]], name="a.xls"))
