"""Formats cues as SubRip or WebVTT, so that a player displays their text and interprets none of it."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

from signscout.formats.ownership import SUBTITLE_SIGNATURE, WEBVTT_HEADER

# SubRip has no escape syntax. An invisible word joiner breaks a tag, an entity, an ASS escape (\N) or a timing arrow.
_SRT_MARKUP = re.compile(r"[<\\]|&(?=#?\w+;)|--(?=>)")
_SRT_BRACES = str.maketrans("{}", "\uff5b\uff5d")  # players hide any text in ASCII braces, so these are full-width
_VTT_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\\": "\\\u2060"})


class Cue(NamedTuple):
    start_s: float
    end_s: float
    text: str  # without blank lines


def format_srt(cues: Iterable[Cue]) -> str:
    blocks = (
        f"{index}\n{_format_timing(cue, ',')}\n{_escape_srt(cue.text)}\n\n" for index, cue in enumerate(cues, start=1)
    )
    body = "".join(blocks)
    return body and body + SUBTITLE_SIGNATURE


def format_vtt(cues: Iterable[Cue]) -> str:
    blocks = (f"\n{_format_timing(cue, '.')}\n{cue.text.translate(_VTT_ENTITIES)}\n" for cue in cues)
    return WEBVTT_HEADER + "".join(blocks)


def _escape_srt(text: str) -> str:
    return _SRT_MARKUP.sub("\\g<0>\u2060", text).translate(_SRT_BRACES)


def _format_timing(cue: Cue, decimal_separator: str) -> str:
    def format_timestamp(time_s: float) -> str:
        seconds, milliseconds = divmod(round(max(0.0, time_s) * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_separator}{milliseconds:03}"

    return f"{format_timestamp(cue.start_s)} --> {format_timestamp(cue.end_s)}"
