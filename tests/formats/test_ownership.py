"""The overwrite protection that every command applies to its outputs."""

from pathlib import Path

import pytest

from signscout import InputError
from signscout.formats.files import check_writable
from signscout.formats.ownership import SUBTITLE_SIGNATURE

CUE = "1\n00:00:00,000 --> 00:00:01,000\nVALVE 27\n\n"


@pytest.mark.parametrize("name", ["notes.srt", "DJI_0001.csv", "DJI_0001.MP4", "stock.csv", "link.html"])
def test_overwriting_a_possible_flight_record_requires_force(name):
    for existing_name in ("DJI_0001.MP4", "stock.xlsx", "a.SRT"):
        Path(existing_name).write_text(CUE)
    Path("link.html").symlink_to("a.SRT")
    Path(name).write_text(CUE)
    with pytest.raises(InputError, match="was not written by signscout.* --force"):
        check_writable(Path(name), [Path("stock.xlsx")])
    check_writable(Path(name), [Path("stock.xlsx")], force=True)
    assert Path(name).read_text() == CUE


@pytest.mark.parametrize(
    ("name", "text"), [("a.srt", CUE * 3000 + SUBTITLE_SIGNATURE), ("a.srt", ""), ("b.csv", CUE)], ids=range(3)
)
def test_signed_empty_and_unrelated_files_may_be_overwritten(name, text):
    Path(name).write_text(text)
    check_writable(Path(name), [Path("a.mp4")])
    assert Path(name).read_text() == text


def test_force_never_overwrites_an_input_and_a_symlink_loop_is_reported():
    Path("a.mp4").write_text("video")
    with pytest.raises(InputError, match="one of the inputs"):
        check_writable(Path("a.mp4"), [Path("a.mp4")], force=True)
    Path("loop.json").symlink_to("loop.json")
    with pytest.raises(InputError, match="symbolic links"):
        check_writable(Path("loop.json"))
