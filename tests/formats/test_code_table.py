"""Code tables as people save them, and the files that their rows name."""

from pathlib import Path

import openpyxl
import pytest

from signscout.formats.code_table import read_code_table
from signscout.pipeline.errors import InputError

EXPECTED = {"photos/a1.jpg": ["0054"], "photos/b2.JPG": ["MSKU 360516 1", "58.78"]}


@pytest.fixture(autouse=True)
def _create_photos():
    Path("photos").mkdir()
    for name in EXPECTED:
        Path(name).touch()


def read_table(text, encoding="utf-8", column=None):
    Path("codes.csv").write_bytes(text.encode(encoding))
    return {
        path.as_posix(): codes for path, codes in read_code_table(Path("codes.csv"), [Path("photos")], column).items()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "file,code\na1.jpg,0054\nb2.JPG,MSKU 360516 1\nb2.JPG,58.78\n",
        "a1.jpg,0054;\nb2.jpg,MSKU 360516 1; 58.78\n",
        "a1.jpg\t0054\tsource\nb2.jpg\tMSKU 360516 1; 58.78\tmodel\n",
        'Gate 4 survey\r\nNote;Expected code;Photo\r\nwet;="0054";a1\r\n\r\n;"MSKU 360516 1\n58.78";b2\r\n',
        "Image,Code 1,Code 2\nC:\\yard\\photos\\a1.jpg,0054,\nphotos/b2.jpg,MSKU 360516 1,58.78\n",
    ],
)
def test_each_layout_gives_the_same_codes(text, encoding):
    assert read_table(text, encoding) == EXPECTED


def test_a_workbook_is_read():
    workbook = openpyxl.Workbook()
    for row in [("Photo", "Tag"), ("a1.jpg", "0054"), ("b2.jpg", 7383)]:
        workbook.active.append(row)
    workbook.save("codes.xlsx")
    assert list(read_code_table(Path("codes.xlsx"), []).values()) == [["0054"], ["7383"]]


def test_an_ambiguous_code_column_must_be_selected():
    text = "file,container,seal\na1.jpg,MSKU3605161,0054\n"
    with pytest.raises(InputError, match="container, seal; select one with --column"):
        read_table(text)
    assert read_table(text, column="Seal") == read_table(text, column="C") == {"photos/a1.jpg": ["0054"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lost.jpg,17\na1.jpg,0054\n", "row 1: the file 'lost.jpg' is not among the photos"),
        ("a1.jpg,0054\n,17\n", "row 2: the file '' is not among"),
        ("file,code\n", "no row of codes.csv"),
    ],
)
def test_a_code_without_a_file_is_an_error(text, message):
    with pytest.raises(InputError, match=message):
        read_table(text)


def test_a_repeated_file_name_needs_its_directory_and_unlisted_files_get_a_warning(caplog):
    Path("photos/north").mkdir()
    Path("photos/north/a1.jpg").touch()
    with pytest.raises(InputError, match="give its path"):
        read_table("a1.jpg,0054\n")
    assert read_table("north/a1.jpg,0054\n") == {"photos/north/a1.jpg": ["0054"]}
    assert "without a code in codes.csv: 2" in caplog.text
