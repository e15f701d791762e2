"""The files that `check` writes."""

import csv
import errno
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from signscout.formats.files import ShortNames
from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.tests.catalog.flights import fill_index, make_text_sign
from signscout.tests.support import run_command

CHECK = "check", "stock.csv", "flights.db"


@pytest.fixture(autouse=True)
def _register_and_flight():
    reason = f"the video {Path('a.mp4').absolute()} is cut short"
    fill_index(
        a=[GeotaggedSign(make_text_sign("00204", confidence=0.99), Position(10.5, 20.25, None, None))],
        flight_fields={"shortfall": reason},
    )
    Path("stock.csv").write_text("Tag,Status\n00204,=1+1\n1-2-03,{=A1}\n")


def test_a_workbook_keeps_codes_as_text_and_can_be_written_again():
    assert [run_command(*CHECK, "-o", "stock.xlsx") for _ in range(2)] == [1, 1]
    header, *rows = openpyxl.load_workbook("stock.xlsx").active.rows
    assert [[row[index].value for index in (0, 1, -2)] for row in (header, *rows)] == [
        ["code", "status", "register_Status"],
        ["00204", "seen", "=1+1"],
        ["1-2-03", "missing", "{=A1}"],
    ]
    assert {row[index].data_type for row in rows for index in (0, -2)} == {"s"}


def test_geojson_has_every_row_and_a_point_for_those_that_were_read():
    run_command(*CHECK, "-o", "out.geojson")
    features = json.loads(Path("out.geojson").read_text())["features"]
    assert [(feature["properties"]["status"], feature["geometry"]) for feature in features] == [
        ("seen", {"type": "Point", "coordinates": [20.25, 10.5]}),
        ("missing", None),
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.geojson", "out.xlsx", "out.html"])
def test_shareable_outputs_contain_no_absolute_path(name):
    run_command(*CHECK, "--report" if name.endswith("html") else "-o", name)
    data = zipfile.ZipFile(name).read("xl/worksheets/sheet1.xml") if name.endswith("xlsx") else Path(name).read_bytes()
    assert (b"/a.mp4" in data, Path.cwd().parent.name.encode() in data) == (True, False)


def test_equal_file_names_get_enough_parent_directories_to_be_unique():
    paths = ["/home/x/one/DCIM/a.mp4", "/home/x/two/DCIM/a.mp4", "/home/x/two/DCIM/b.mp4", "/c.mp4"]
    assert list(map(ShortNames(paths).__getitem__, paths)) == [
        "one/DCIM/a.mp4",
        "two/DCIM/a.mp4",
        "DCIM/b.mp4",
        "c.mp4",
    ]


@pytest.mark.parametrize("path", ["/mnt/a client/link/a.mp4", "../../a client/a.mp4", "card/a.mp4"])
def test_paths_in_an_error_reason_are_shortened_whether_absolute_or_relative(path):
    reason = ShortNames().shorten_paths_in(
        f"cannot read the video {path}: H.264/AVC is cut short", "/home/x/card/a.mp4"
    )
    assert reason == "cannot read the video card/a.mp4: H.264/AVC is cut short"


def test_on_a_full_disk_neither_output_is_replaced(monkeypatch, capsys):
    def fail_write(page, file):
        file.write("<!DOCTYPE")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("signscout.stock.page.StockPage.write", fail_write)
    for name in ("out.csv", "out.html"):
        Path(name).write_text("earlier")
    assert run_command(*CHECK, "-o", "out.csv", "--report", "out.html") == 2
    assert [path.read_text() for path in Path().glob("*out*")] == ["earlier"] * 2
    assert "cannot write out.html: No space" in capsys.readouterr().err


def test_the_verdicts_are_not_overwritten():
    fill_index(a=[make_text_sign("00204")])  # replaces the damaged flight
    Path("verdicts.csv").write_text("code,verdict\n1-2-03,reject\n")
    assert [run_command(*CHECK, "--decisions", "verdicts.csv", "-o", name) for name in ("verdicts.csv", "b.json")] == [
        2,
        0,
    ]


def test_clashing_column_names_are_prefixed_and_markup_stays_text():
    Path("stock.csv").write_text("Tag,status,register_status\n00204,<r>a&b</r>,c\n")
    run_command(*CHECK, "-o", "stock.xlsx")
    cells = dict(zip(*openpyxl.load_workbook("stock.xlsx").active.values))
    assert (cells["register_register_status"], cells["register_status"]) == ("<r>a&b</r>", "c")


@pytest.mark.parametrize(
    "register", ["Tag\n00204\nV-1\n", "Tag,Note,More\n00204,a\x01_x0041_,<b>\nV-1,é & é,\nV-2,,x\n"]
)
def test_a_workbook_has_the_rows_of_the_csv_with_types_and_fills(register):
    Path("stock.csv").write_text(register, "utf-8")
    for name in ("out.csv", "out.xlsx"):
        run_command(*CHECK, "-o", name)
    sheet = openpyxl.load_workbook("out.xlsx").active

    def format_value(value):
        return "" if value is None else str(value).lower() if value is True else unescape(str(value))

    assert [list(map(format_value, row)) for row in sheet.values] == list(
        csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())
    )
    assert (sheet["F2"].value, sheet["A1"].font.b, sheet.auto_filter.ref) == (10.5, True, sheet.dimensions)
    assert [sheet[cell].fill.fgColor.rgb for cell in ("B2", "A3", "B3")] == ["00000000", "FFFFD7D5", "FFFFD7D5"]
