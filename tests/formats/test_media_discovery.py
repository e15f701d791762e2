"""Each media file in a directory is returned or named in a warning."""

from pathlib import Path

import pytest

from signscout import InputError
from signscout.formats.media_discovery import find_media_files


def create_files(*names):
    for path in map(Path, names):
        path.parent.mkdir(exist_ok=True)
        path.touch()


def test_symlinks_are_resolved_once_and_broken_symlinks_are_returned():
    create_files("card/a.HEIC", "card/a.SRT", "card/.b.jpg", "disk/c.mp4", "outside.mp4")
    for name, target in {"june": "../disk", "latest": "june", "up": "..", "may": "../gone", "d.mp4": "d.mp4"}.items():
        Path("card", name).symlink_to(target)
    assert list(map(str, find_media_files([Path("card")]))) == [
        "card/a.HEIC",
        "card/d.mp4",
        "card/june/c.mp4",
        "card/may",
    ]


def test_raw_files_are_named_in_one_warning(caplog):
    create_files("card/a.JPG", "card/a.DNG", "card/b.cr3")
    assert find_media_files([Path("card")]) == [Path("card/a.JPG")]
    assert [message.split(":")[0] for message in caplog.messages] == ["skipping card/a.DNG, card/b.cr3"]
    Path("card/a.JPG").unlink()
    with pytest.raises(InputError, match="no video or image that can be read"):
        find_media_files([Path("card")])


@pytest.mark.parametrize("name", ["@eaDir", "#recycle", "@Recycle", "$RECYCLE.BIN", "__MACOSX"])
def test_thumbnail_and_trash_directories_are_skipped(name):
    create_files("card/a.JPG", f"card/{name}/a.jpg")
    assert find_media_files([Path("card")]) == [Path("card/a.JPG")]
