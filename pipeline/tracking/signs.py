"""Converts a terminated sign track to its final result: each word once, in reading order."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, NamedTuple, Sequence

from signscout.pipeline.box import Box, Region
from signscout.pipeline.grid import Grid
from signscout.pipeline.settings import WordSelector
from signscout.pipeline.text import extract_alphanumeric, normalize_text, reorder_bidi
from signscout.pipeline.tracking.grouping import arrange_in_lines
from signscout.pipeline.tracking.trajectory import TrajectoryPoint

if TYPE_CHECKING:
    from signscout.pipeline.tracking.tracks import SignTrack, WordTrack

# The reporting threshold for a one-character word, and its factor for each further character. At a low confidence, a
# long word is usually correct and a short one a false positive. Lower values report more of both.
_MIN_CONFIDENCE, _FACTOR_PER_CHARACTER = 0.75, 0.76
_MAX_THRESHOLD_LENGTH = 4  # a longer word has the threshold of this length
_MIN_SUPPORT_CHARACTERS = 4.0  # the threshold is halved if the sign's other words have this many characters
_TRUNCATION_FACTOR = 0.7  # multiplies the confidence of a word that was truncated in every frame
_MAX_ALTERNATIVES = 24


class TrackedWord(NamedTuple):
    """The final result for one tracked word."""

    text: str
    alphanumeric_text: str
    confidence: float
    box: Box  # in its sign's best frame
    spans_s: Sequence[tuple[float, float]]  # the first and last time of each run of frames in which it was visible
    alternatives: dict[str, float]  # the other hypotheses, each with its odds against this one
    gaps: Sequence[int] = ()  # the indices in `alphanumeric_text` where a space may have been missed
    printed: str = ""  # with its case, accents and symbols; if empty, use `text`
    trajectory: Sequence[TrajectoryPoint] = ()  # empty in an index from before version 3
    read_s: tuple[float, float] | None = None  # the first and last time that it was recognized, not just predicted
    partial: bool = False  # it was truncated in every frame

    # These implement ComparableWord. A partial word is not `is_truncated`, since its confidence is already reduced.
    @property
    def normalized_text(self) -> str:
        return normalize_text(self.text)

    @property
    def hypotheses(self) -> dict[str, float]:
        total = 1 + sum(self.alternatives.values())
        return {**{text: odds / total for text, odds in self.alternatives.items()}, self.normalized_text: 1 / total}

    @property
    def is_truncated(self) -> bool:
        return False

    @property
    def may_be_truncated(self) -> tuple[bool, bool]:
        return self.partial, self.partial


class TrackedSign(NamedTuple):
    lines: list[list[TrackedWord]]  # empty if every word is below the reporting threshold
    low_confidence_words: list[TrackedWord]  # used only to match a misrecognized question
    best_s: float  # the time of its most legible frame
    box: Region  # in that frame
    area: Region | None = None  # the part of the frame that was processed; None in an index from before version 3

    @property
    def words(self) -> list[TrackedWord]:
        return [word for line in self.lines for word in line]

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def printed(self) -> str:
        return " ".join(word.printed or word.text for word in self.words)

    @property
    def first_s(self) -> float:
        return min(word.spans_s[0][0] for word in self.words or self.low_confidence_words)

    @property
    def last_s(self) -> float:
        return max(word.spans_s[-1][1] for word in self.words or self.low_confidence_words)

    @property
    def confidence(self) -> float:
        """The mean confidence of its words."""
        return sum(word.confidence for word in self.words) / max(1, len(self.words))


def get_sign_sort_key(sign: TrackedSign) -> tuple[float, int]:
    """Return the key that sorts `sign` by first appearance, then from left to right."""
    return sign.first_s, sign.box.left


def filter_sign_words(sign: TrackedSign, only: WordSelector) -> TrackedSign:
    """Return `sign` with just the words whose indices `only` selects."""
    selected, indices = only([word.text for word in sign.words]), itertools.count()
    lines = [[word for word in line if next(indices) in selected] for line in sign.lines]
    return sign._replace(lines=[line for line in lines if line])


def promote_words(sign: TrackedSign, min_confidence: float) -> TrackedSign:
    """Return `sign` with those of its `low_confidence_words` that reach `min_confidence` moved into its lines."""
    words = [*sign.words, *(word for word in sign.low_confidence_words if word.confidence >= min_confidence)]
    if len(words) == len(sign.words):
        return sign
    remaining = [word for word in sign.low_confidence_words if word.confidence < min_confidence]
    box = _compute_bounds(words, sign.area) if sign.area else sign.box
    return sign._replace(lines=_arrange_words(words), low_confidence_words=remaining, box=box)


def _arrange_words(words: list[TrackedWord]) -> list[list[TrackedWord]]:
    rows = ([words[index] for index in row] for row in arrange_in_lines([word.box for word in words]))
    return [reorder_bidi(row, lambda word: word.text) for row in rows]


def build_sign(sign: SignTrack, area: Region, sample_rate_hz: float = 1.0) -> TrackedSign:
    """Return the final result for `sign`, which was tracked in `area` of frames sampled at `sample_rate_hz`."""
    tracks = _suppress_overlaps(sign.tracks)
    words = [_build_tracked_word(track, sign.locate_in_best_frame(track), area, sample_rate_hz) for track in tracks]
    character_count = sum(len(word.alphanumeric_text) * word.confidence**2 for word in words)
    accepted: list[TrackedWord] = []
    rejected: list[TrackedWord] = []
    for word in words:
        threshold = _MIN_CONFIDENCE * _FACTOR_PER_CHARACTER ** (
            min(len(word.alphanumeric_text), _MAX_THRESHOLD_LENGTH) - 1
        )
        is_supported = character_count - len(word.alphanumeric_text) * word.confidence**2 >= _MIN_SUPPORT_CHARACTERS
        (accepted if word.confidence >= threshold / (2 if is_supported else 1) else rejected).append(word)
    return TrackedSign(
        _arrange_words(accepted), rejected, sign.best_s, _compute_bounds(accepted or rejected, area), area
    )


def _build_tracked_word(track: WordTrack, box: Box, area: Region, sample_rate_hz: float) -> TrackedWord:
    word, probabilities = track.word, track.alternatives
    # A higher sample rate gives more false positives, so it discounts a word that never reached high confidence.
    confidence = track.word.confidence ** (1.0 if word.is_high_confidence else math.sqrt(sample_rate_hz))
    best = sorted(probabilities, key=probabilities.__getitem__)[-_MAX_ALTERNATIVES:]
    alternatives = {
        extract_alphanumeric(text): probabilities[text] / probabilities[word.normalized_text] for text in best
    }
    alternatives.pop(word.alphanumeric_text, None)
    confidence *= _TRUNCATION_FACTOR if word.is_truncated else 1
    box, spans_s = box.translate_by(*area[:2]), list(track.spans_s)
    trajectory = [(time_s, position.translate_by(*area[:2])) for time_s, position in track.trajectory]
    history = trajectory, track.read_s, word.is_truncated
    return TrackedWord(
        word.text, word.alphanumeric_text, confidence, box, spans_s, alternatives, word.gaps, word.printed, *history
    )


def _suppress_overlaps(tracks: list[WordTrack]) -> list[WordTrack]:
    """Return `tracks` after non-maximum suppression of overlaps, such as ROOM137 with ROOM and 137.

    A high-confidence word is suppressed only by words that contain all of its characters.
    """
    retained: Grid[WordTrack] = Grid((), sample_boxes=(track.box for track in tracks))
    grid, survivors = Grid((track.box, track) for track in tracks), []

    def find_overlaps(track: WordTrack, candidates: Grid[WordTrack]) -> list[WordTrack]:
        overlaps = (match for match in candidates.find_near(track.box) if match.box.measure_overlap(track.box) > 0.5)
        return sorted(overlaps, key=lambda match: track.box.measure_offset(match.box)[0])

    def compute_support(track: WordTrack) -> tuple[bool, float]:
        """Return the NMS sort key of `track`. A fragment ranks lower, unless other fragments complete the word."""
        widest = max(find_overlaps(track, grid), key=lambda match: match.box.width)
        fragments = [
            part for part in find_overlaps(widest, grid) if part is track or not part.box.measure_overlap(track.box)
        ]
        coverage = min(1.0, sum(part.box.width + part.box.height / 2 for part in fragments) / widest.box.width)
        return not track.word.is_truncated, track.word.confidence * math.sqrt(track.hit_count) * coverage**2

    for track in sorted(tracks, key=compute_support, reverse=True):
        if not find_overlaps(track, retained):
            retained.add_item(track.box, track)
            survivors.append(track)
    for track in tracks:
        covering_text = "".join(match.word.normalized_text for match in find_overlaps(track, retained))
        if track.word.is_high_confidence and track.word.normalized_text.replace("-", "") not in covering_text.replace(
            "-", ""
        ):
            survivors.append(track)
    return survivors


def _compute_bounds(words: list[TrackedWord], area: Region) -> Region:
    xs, ys = zip(*(corner for word in words for corner in word.box.compute_corners()))
    right, bottom = min(area.left + area.width, math.ceil(max(xs))), min(area.top + area.height, math.ceil(max(ys)))
    left = max(area.left, min(math.floor(min(xs)), right - 1))
    top = max(area.top, min(math.floor(min(ys)), bottom - 1))
    return Region(left, top, max(1, right - left), max(1, bottom - top))
