"""The OCR output of one frame: its detections and recognized lines."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from Levenshtein import distance

from signscout.pipeline.box import Box
from signscout.pipeline.vision.word_recognition import (
    HIGH_CONFIDENCE_THRESHOLD,
    WordRecognition,
    count_expected_characters,
)

if TYPE_CHECKING:
    import numpy as np

# A line below both this detection score and this expected character count is a false positive.
_MIN_TEXT_SCORE, _MIN_TEXT_CHARACTERS = 0.75, 0.4
# Above this foreign-script probability and detection score, a line is text, and no logo, blur or barcode.
_FOREIGN_THRESHOLD, _MIN_FOREIGN_SCORE = 0.65, 0.8
_MIXED_FOREIGN_THRESHOLD = 0.9  # for a line that also has Latin words
_MIN_ANCHOR_CONFIDENCE = 0.5  # in both frames, for a word to measure camera motion
_MAX_JITTER = 0.2  # in heights: the displacement of a static word's box
_MIN_TRANSIENT_CONFIDENCE = 0.7  # below this, a word seen in only one frame may be a misrecognition
_MAX_DISPLACEMENT = 0.6  # as a fraction of the frame: above it, a label may be complete in neither of two frames
# Above this aspect ratio and detection score, an unrecognized line counts as motion-blurred text.
_MIN_BLUR_ASPECT, _MIN_BLUR_SCORE = 3.5, 0.62
_MIN_SIGN_CHARACTERS = 2.5  # fewer high-confidence characters may be a false positive


class Detection(NamedTuple):
    box: Box  # for a curved line: its arc length, along the tangent at its middle
    score: float
    curvature: float = 0.0  # 1 / radius in pixels; positive if the ends bend down
    quality: float = 0.5  # the predicted fit of the box to its line, from 0 to 1
    alternatives: tuple[Detection, ...] = ()  # the overlapping detections that NMS merged into it, best first
    flatten: bool = False  # remove shadows and flicker bands from its crops

    def reverse_direction(self) -> Detection:
        return self._replace(box=self.box.reverse_direction(), curvature=-self.curvature)

    def map_to_frame(self, scale: float, x: float, y: float) -> Detection:
        """Return this detection in frame coordinates, from those of a crop at (x, y) downscaled by `scale`."""
        return self._replace(box=self.box.scale_by(scale).translate_by(x, y), curvature=self.curvature / scale)


class Line(NamedTuple):
    detection: Detection
    words: list[WordRecognition]
    crop: np.ndarray  # the recognizer's input: float32 greyscale, with a standard deviation of about 1
    foreign_probability: float = 0.0  # that it has a word in an unsupported script
    mirrored_character_count: float = 0.0  # how many more characters its mirror image gives

    @property
    def box(self) -> Box:
        return self.detection.box

    @property
    def is_high_confidence(self) -> bool:
        return bool(self.words) and all(word.is_high_confidence for word in self.words)

    @property
    def has_code(self) -> bool:
        return any(word.is_code for word in self.words)

    @property
    def expected_character_count(self) -> float:
        return count_expected_characters(self.words)

    @property
    def is_false_positive(self) -> bool:
        return self.detection.score < _MIN_TEXT_SCORE and self.expected_character_count < _MIN_TEXT_CHARACTERS

    @property
    def is_foreign_script(self) -> bool:
        is_text = self.detection.score > _MIN_FOREIGN_SCORE
        threshold = _FOREIGN_THRESHOLD if self.expected_character_count < 1 else _MIXED_FOREIGN_THRESHOLD
        return is_text and self.foreign_probability > threshold


class FrameResult(NamedTuple):
    time_s: float
    size: tuple[int, int]
    lines: list[Line]
    exceeds_line_limit: bool = False  # there were more detections than MAX_LINES
    is_mirrored: bool = False  # it has mirrored text, which is not in `lines`

    @property
    def words(self) -> list[WordRecognition]:
        return [word for line in self.lines for word in line.words]

    @property
    def has_high_confidence_sign(self) -> bool:
        return count_expected_characters(word for word in self.words if word.is_high_confidence) > _MIN_SIGN_CHARACTERS

    @property
    def has_truncated_word(self) -> bool:
        return any(word.is_truncated for word in self.words)

    @property
    def low_confidence_fraction(self) -> float:
        """The fraction of the fully visible text, by line length, that was not recognized with high confidence."""
        lines = [
            line for line in self.lines if not line.is_false_positive and line.box.is_inside(self.size, line.box.height)
        ]
        lengths = [line.box.width / line.box.height for line in lines]
        return sum(length for line, length in zip(lines, lengths) if not line.is_high_confidence) / max(
            1.0, sum(lengths)
        )

    def estimate_displacement(self, later: FrameResult) -> float | None:
        """Return the largest displacement of an anchor word between this frame and `later`, as a fraction of the frame.

        Return None if they share too few anchors, or if one is static: it is an overlay, or the rest are a ticker.
        """
        before = self.find_anchor_words(_MIN_ANCHOR_CONFIDENCE)
        after = later.find_anchor_words(_MIN_ANCHOR_CONFIDENCE)
        shared = before.keys() & after.keys()
        pairs = [(before[text], after[text]) for text in shared]
        all_moved = all(old.measure_distance(new) > _MAX_JITTER * old.height for old, new in pairs)
        if not all_moved or 2 * len(shared) <= min(len(before), len(after)):  # unrelated scenes may share a word
            return None
        return max(max(abs(old.x - new.x) / self.size[0], abs(old.y - new.y) / self.size[1]) for old, new in pairs)

    def has_transient_text(self, neighbours: list[FrameResult]) -> bool:
        """Return whether this frame has text that none of `neighbours` has, and overlaps none of them enough."""
        if any((self.estimate_displacement(result) or 1.0) < _MAX_DISPLACEMENT for result in neighbours):
            return False
        texts = {text for result in neighbours for word in result.words for text in word.hypotheses}
        confident = (word for word in self.words if word.confidence >= _MIN_TRANSIENT_CONFIDENCE)
        candidates = (word for word in confident if len(word.alphanumeric_text) > 2)
        # A timestamp overlay changes without moving.
        return any(":" not in word.normalized_text and not _has_match(word, texts) for word in candidates)

    def has_unconfirmed_code(self, neighbours: list[FrameResult]) -> bool:
        """Return whether this frame has a legible code below high confidence, which `neighbours` do not confirm."""
        if any(map(self.has_scene_overlap, neighbours)):
            return False
        legible = (word for word in self.words if word.confidence >= _MIN_TRANSIENT_CONFIDENCE)
        codes = (word for word in legible if word.is_code and len(word.alphanumeric_text) > 3)
        words = [word for result in neighbours for word in result.words]
        texts = {word.normalized_text for word in words if word.is_high_confidence}
        return any(
            not code.is_high_confidence
            and not _has_match(code, texts)
            and not any(code.box.measure_overlap(word.box) > 0.5 for word in words)
            for code in codes
        )

    def is_motion_blurred(self, neighbours: list[FrameResult]) -> bool:
        """Return whether this frame has motion-blurred lines that no legible sign here or in `neighbours` explains."""
        if self.has_high_confidence_sign or any(
            result.has_high_confidence_sign or self.has_scene_overlap(result) for result in neighbours
        ):
            return False
        neighbour_boxes = [line.box for neighbour in neighbours for line in neighbour.lines]
        boxes = (line.box for line in self.lines if line.detection.score > _MIN_BLUR_SCORE)
        long_boxes = (box for box in boxes if box.width > _MIN_BLUR_ASPECT * box.height)
        return sum(all(box.measure_overlap(neighbour) < 0.8 for neighbour in neighbour_boxes) for box in long_boxes) > 1

    def has_scene_overlap(self, result: FrameResult) -> bool:
        """Return whether this frame and `result` share an anchor word that moved, and so is no overlay."""
        before = self.find_anchor_words(_MIN_ANCHOR_CONFIDENCE)
        after = result.find_anchor_words(_MIN_ANCHOR_CONFIDENCE)
        shared = before.keys() & after.keys()
        return any(before[text].measure_distance(after[text]) > _MAX_JITTER * before[text].height for text in shared)

    def find_anchor_words(self, min_confidence: float = HIGH_CONFIDENCE_THRESHOLD) -> dict[str, Box]:
        """Return, by normalized text, the box of each complete word that occurs once and reaches `min_confidence`."""
        counts = Counter(word.normalized_text for word in self.words)
        candidates = (word for word in self.words if word.confidence >= min_confidence and not word.is_truncated)
        return {word.normalized_text: word.box for word in candidates if counts[word.normalized_text] == 1}


def _has_match(word: WordRecognition, texts: set[str]) -> bool:
    """Return whether `word` is in `texts`: exactly, as a fragment or, unless it is a code, within one edit."""
    if not texts.isdisjoint(word.hypotheses):
        return True
    is_fragment = any(word.may_be_truncated) and any(word.normalized_text[1:-1] in text for text in texts)
    return is_fragment or (not word.is_code and any(distance(word.normalized_text, text) < 2 for text in texts))
