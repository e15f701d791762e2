"""Subtitles display their text literally, as FFmpeg's decoders show."""

import re
from pathlib import Path

import av
import pytest

from signscout.formats.subtitles import Cue, format_srt, format_vtt
from signscout.tests.support import run_command

FORMATTERS = {"signs.srt": format_srt, "signs.vtt": format_vtt}
MARKUP = [
    "<b>V-204</b>",
    '<font color="red">A</font><br><unknown>',
    r"{\an8}A{y:i}B{C}",
    r"C:\New\home",
    "&lt;A&gt; &amp; R&D",
    "00:00:05,000 --> 00:00:06,000",
]


def decode_cues(path):
    """Return the text that an ASS renderer displays for each cue of `path`, without invisible characters."""
    with av.open(path) as file:
        events = [cue.ass.decode().split(",", 8)[8].rstrip() for packet in file.demux() for cue in packet.decode()]
    without_styles = (re.sub(r"(?<!\\)\{.*?\}|\\[Nnh]", "", event).replace("\\{", "{") for event in events)
    return [
        text.translate(str.maketrans("\uff5b\uff5d", "{}", "\u2060")).replace("\\}", "}") for text in without_styles
    ]


@pytest.mark.parametrize("path", FORMATTERS)
def test_markup_in_a_cue_is_displayed_as_text(path):
    cues = [Cue(index, index + 1, text) for index, text in enumerate(MARKUP)]
    Path(path).write_text(FORMATTERS[path](cues), encoding="utf-8")
    assert decode_cues(path) == MARKUP


def test_plain_text_is_unchanged_and_each_format_has_its_own_timestamps():
    cue = Cue(3661.5, 3662.0, "R&D A-03 10.5")
    assert format_srt([cue]).startswith("1\n01:01:01,500 --> 01:01:02,000\nR&D A-03 10.5\n\n")
    assert format_vtt([cue]).endswith("\n\n01:01:01.500 --> 01:01:02.000\nR&amp;D A-03 10.5\n")


def test_read_writes_webvtt_and_replaces_only_its_own(inputs):
    for _ in range(2):
        assert run_command("read", inputs[0], "--end", 4, "-o", "signs.vtt") == 0
    assert decode_cues("signs.vtt") == ["204 LIBRARY QUIET", "318 KITCHEN"]
    Path("signs.vtt").write_text(notes := "WEBVTT\n\n00:01.000 --> 00:02.000\nThe leak is here\n")
    assert run_command("read", inputs[0], "-o", "signs.vtt") == 2
    assert Path("signs.vtt").read_text() == notes
