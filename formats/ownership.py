"""Identifies the files that signscout wrote, by the signature of each output format."""

from __future__ import annotations

import os
import re
from pathlib import Path

# SubRip has no comments, and an extra cue would be displayed as a sign, so its signature is a last line of whitespace.
SUBTITLE_SIGNATURE = " \t  \t\t   \t\t\t\n"
WEBVTT_HEADER = "WEBVTT - signscout\n"
_HEAD_BYTES = 2**16
_SIGNATURES = (
    r'\{\s*"format": \d+,\s*"(videos?|event|hits|results|estimates|register)": ',
    r"(video,)?text,first_s,",  # a sign list as CSV
    r"code,status,(video|expected|machine_status),",  # a register's check as CSV
    WEBVTT_HEADER,
    r"<!DOCTYPE html>[^\0]*? - signscout</title>",
    r"(?:[^:;\n]+:[^:;\n]*;)+\n\Z",  # answers: the referee's format allows no signature, so the entire file must match
)


def is_signscout_output(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
        file.seek(max(0, file.seek(0, os.SEEK_END) - len(SUBTITLE_SIGNATURE)))
        return file.read() == SUBTITLE_SIGNATURE.encode() or any(re.match(signature, head) for signature in _SIGNATURES)
