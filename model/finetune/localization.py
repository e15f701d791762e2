"""Labels a file from its expected codes alone, by locating each code in the initial networks' own results."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from Levenshtein import distance, opcodes

from signscout.formats.labelme import compute_outline
from signscout.model.photos.labels import Label, Photo
from signscout.pipeline.box import Box
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import FrameResult, Line
from signscout.report.images import encode_jpeg, to_bgr
from signscout.scanning import ScanSession, scan_file

_MAX_ERROR_FRACTION = 0.6  # of a code's characters; text that differs by more is not a reading of that code
_MAX_SEGMENTS, _MAX_SEGMENT_GAP = 3, 3.0  # of a code that spans several lines; the gap is in cap heights
_JPEG_QUALITY = 95
_SEPARATOR = re.compile(r"[\W_]+")


class _Segment(NamedTuple):
    """Consecutive words of one line."""

    line: Line
    start: int
    stop: int

    @property
    def text(self) -> str:
        return " ".join(word.printed for word in self.line.words[self.start : self.stop])

    @property
    def box(self) -> Box:
        """The part of the line's box. It reaches the line's end after its last word, which may lack a character."""
        box, words = self.line.box, self.line.words
        left = box.measure_offset(words[self.start].box)[0] - words[self.start].box.width / 2
        right = box.measure_offset(words[self.stop - 1].box)[0] + words[self.stop - 1].box.width / 2
        left = left if self.start else min(left, -box.width / 2)
        right = right if self.stop < len(words) else max(right, box.width / 2)
        return box.slice_width(0.5 + left / box.width, 0.5 + right / box.width)


class _Location(NamedTuple):
    error_count: int
    segments: list[_Segment]  # in reading order
    frame: Frame
    lines: list[Line]  # all of the frame's


def locate_codes(file: Path, codes: Sequence[str], session: ScanSession) -> tuple[list[Photo], list[str]]:
    """Return a labelled photo for each frame of `file` that best shows one of `codes`, and the codes not located.

    All other text is labelled illegible, so that training does not treat it as background.
    """
    location_by_code: dict[str, _Location] = {}

    def update_locations(frame: Frame, result: FrameResult, progress: float) -> None:
        for code in codes:
            if segments := _find_segments(code, result.lines):
                error_count = _count_errors(code, segments)
                is_nearest = error_count == min(_count_errors(candidate, segments) for candidate in codes)
                if is_nearest and (code not in location_by_code or error_count < location_by_code[code].error_count):
                    location_by_code[code] = _Location(error_count, segments, frame, result.lines)

    session.frame_callbacks = [update_locations]
    scan_file(file, session, geotag=False)
    photos = []
    for frame, lines in {location.frame.time_s: location[2:] for location in location_by_code.values()}.values():
        labels = [
            Label(np.array(compute_outline(segment.box)), text)
            for code, location in location_by_code.items()
            if location.frame is frame
            for segment, text in zip(location.segments, split_code(code, [part.text for part in location.segments]))
        ]
        labels += [Label(np.array(compute_outline(line.box)), None) for line in lines]
        photos.append(Photo(file, labels, "table", encode_jpeg(to_bgr(frame, max(frame.size))[0], _JPEG_QUALITY)))
    return photos, [code for code in codes if code not in location_by_code]


def split_code(code: str, recognized_words: Sequence[str]) -> list[str]:
    """Split `code` like `recognized_words`: ["MSKU", "360516 1"] for MSKU3605161, M5KU and 360516 1.

    A table often omits the printed spaces and hyphens, so a `code` without separators takes those of the words.
    """
    recognized_text = "\n".join(recognized_words)
    blocks = opcodes(_normalize_text(recognized_text), _normalize_text(code))
    offsets = [index for index, character in enumerate(code) if character.isalnum()]
    parts = list(code)
    for separator in _SEPARATOR.finditer(recognized_text):
        offset = len(_normalize_text(recognized_text[: separator.start()]))
        index = next((min(j1 + offset - i1, j2) for _, i1, i2, j1, j2 in blocks if i1 <= offset < i2), len(offsets))
        if "\n" in separator[0]:
            parts[offsets[min(index, len(offsets) - 1)]] = "\n" + parts[offsets[min(index, len(offsets) - 1)]]
        elif code.isalnum() and 0 < index < len(offsets) and separator[0] in (" ", "-", "/"):
            parts[offsets[index]] = separator[0] + parts[offsets[index]]
    return [part.strip() for part in "".join(parts).split("\n")]


def _find_segments(code: str, lines: Sequence[Line]) -> list[_Segment]:
    """Return the segments of `lines` that are nearest to `code`, by greedy search, or none if they differ too much."""
    chains = [[segment] for line in lines for segment in _list_segments(line)]
    best: list[_Segment] = []
    for _ in range(_MAX_SEGMENTS):
        candidate = min([best, *chains], key=lambda segments: _count_errors(code, segments))
        if candidate is best:
            break
        best, unused = candidate, [line for line in lines if all(line is not segment.line for segment in candidate)]
        chains = [[*best, segment] for segment in _list_adjacent_segments(best[-1], unused)]
        chains += [[segment, *best] for segment in _list_adjacent_segments(best[0], unused)]
        # Any text would turn missing characters into substitutions, so another line must mostly match.
        limit = _count_errors(code, best, substitution_cost=2)
        chains = [chain for chain in chains if _count_errors(code, chain, substitution_cost=2) < limit]
    return best if _count_errors(code, best) <= _MAX_ERROR_FRACTION * len(_normalize_text(code)) else []


def _list_segments(line: Line) -> Iterator[_Segment]:
    return (_Segment(line, *bounds) for bounds in itertools.combinations(range(len(line.words) + 1), 2))


def _list_adjacent_segments(segment: _Segment, lines: Sequence[Line]) -> Iterator[_Segment]:
    box = segment.box
    return (
        part
        for line in lines
        if box.measure_gap(line.box) < _MAX_SEGMENT_GAP * box.height
        for part in _list_segments(line)
    )


def _count_errors(code: str, segments: Sequence[_Segment], substitution_cost: int = 1) -> int:
    text = "".join(segment.text for segment in segments)
    return distance(_normalize_text(code), _normalize_text(text), weights=(1, 1, substitution_cost))


def _normalize_text(text: str) -> str:
    """Return the letters and digits of `text` in upper case, with the length unchanged by the case conversion."""
    return "".join(character.upper()[0] for character in text if character.isalnum())
