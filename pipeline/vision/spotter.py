"""Detects and recognizes the text lines of one frame. It keeps no state between frames."""

from __future__ import annotations

import math
from typing import Callable

from signscout.pipeline.box import Box
from signscout.pipeline.grid import Grid
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.frame_result import Detection, FrameResult, Line
from signscout.pipeline.vision.interface import Detector, Recognizer

MAX_LINES = 1000  # per frame: enough for a page in columns, or a large table
_MIN_REFERENCE_CHARACTERS = 3.0  # a line with this many expected characters sets its neighbours' orientation
_MIN_MIRROR_GAIN = 2.0  # in characters: the mirror image of a blurred or symmetric word may gain less
_SHORT_ASPECT = 2.5  # a shorter line's angle is unreliable. Also the maximum gap to a reference line, in heights


class TextSpotter:
    def __init__(
        self, detector: Detector, recognizer: Recognizer, stats: Stats, check_stop: Callable[[], None]
    ) -> None:
        """`check_stop` is called between lines, and may raise to cancel the work."""
        self._detector, self._recognizer, self._stats, self._check_stop = detector, recognizer, stats, check_stop

    def process_frame(self, frame: Frame) -> FrameResult:
        """Return the recognized lines of `frame`, from its MAX_LINES highest-scoring detections."""
        self._stats.counts["frames processed"] += 1
        detections = sorted(self._detector.detect_lines(frame), key=lambda detection: -detection.score)
        with self._stats.time_stage("recognize"):
            lines = _remove_duplicates(self._recognize_lines(frame, detections[:MAX_LINES]))
        unmirrored = _remove_mirrored(lines)
        is_mirrored, lines = len(unmirrored) < len(lines), [_add_word_context(frame, line) for line in unmirrored]
        return FrameResult(frame.time_s, frame.size, lines, len(detections) > MAX_LINES, is_mirrored)

    def _recognize_lines(self, frame: Frame, detections: list[Detection]) -> list[Line]:
        """Return the lines of `detections`, longest first, so that those orient short ones and supersede fragments."""
        recognized: Grid[Line] = Grid((), sample_boxes=(detection.box for detection in detections))
        lines = []
        for detection in sorted(detections, key=lambda candidate: -candidate.box.width * candidate.score):
            neighbours = recognized.find_near(detection.box, _SHORT_ASPECT * detection.box.height)
            if not any(line.is_high_confidence and _is_covering(line.box, detection.box) for line in neighbours):
                self._check_stop()
                lines.append(self._recognizer.recognize_line(frame, _orient_detection(detection, neighbours)))
                recognized.add_item(lines[-1].box, lines[-1])
        return lines


def _orient_detection(detection: Detection, neighbours: list[Line]) -> Detection:
    """Return `detection` oriented like a legible neighbour (809 also reads as 608), else rightwards or downwards."""
    box = detection.box
    references = (
        line
        for line in neighbours
        if line.expected_character_count >= _MIN_REFERENCE_CHARACTERS
        and line.box.measure_gap(box) < _SHORT_ASPECT * line.box.height
    )
    reference = max(references, key=lambda line: line.expected_character_count, default=None)
    if reference and box.width < _SHORT_ASPECT * box.height:
        return detection._replace(box=box._replace(angle=reference.box.angle))
    if reference and abs(alignment := math.cos(box.angle - reference.box.angle)) > 0.85:
        return detection if alignment > 0 else detection.reverse_direction()
    if box.width < box.height:  # a single character, whose detected angle is meaningless
        return detection._replace(box=box._replace(angle=0.0))
    return detection.reverse_direction() if math.cos(box.angle - math.pi / 8) < 0 else detection


def _remove_mirrored(lines: list[Line]) -> list[Line]:
    """Return `lines` without the mirrored ones, such as reflections, or none if those hold most of the text."""
    gain = sum(line.mirrored_character_count for line in lines if line.mirrored_character_count > _MIN_MIRROR_GAIN)
    rest = [line for line in lines if line.mirrored_character_count <= _MIN_MIRROR_GAIN]
    return (
        [] if gain > sum(line.expected_character_count for line in rest if not line.mirrored_character_count) else rest
    )


def _is_covering(line: Box, fragment: Box) -> bool:
    return (
        line.measure_overlap(fragment) > 0.85
        and fragment.width < 1.1 * line.width
        and fragment.height < 1.5 * line.height
    )


def _remove_duplicates(lines: list[Line]) -> list[Line]:
    """Return `lines` from the top, without words that a line with more expected characters has at the same position."""
    word_boxes: Grid[Box] = Grid((), sample_boxes=(line.box for line in lines))
    unique_lines = []
    for line in sorted(lines, key=lambda line: -line.expected_character_count):
        words = [
            word
            for word in line.words
            if all(word.box.measure_overlap(box) < 0.5 for box in word_boxes.find_near(word.box))
        ]
        if words or not any(line.box.measure_overlap(box) > 0.5 for box in word_boxes.find_near(line.box)):
            unique_lines.append(line._replace(words=words))
            for word in words:
                word_boxes.add_item(word.box, word.box)
    return sorted(unique_lines, key=lambda line: line.box.y)


def _add_word_context(frame: Frame, line: Line) -> Line:
    """Return `line` with each word's edge occlusion, background luma in `frame`, and normalized line text set."""
    luma, (width, height) = frame.planes[0], frame.size
    words, line_text = [], "".join(word.normalized_text for word in line.words)
    for word in line.words:
        box = word.box
        samples = (
            box.transform_point(dx * box.width, dy * box.height) for dx in (-0.4, 0, 0.4) for dy in (-0.75, 0.75)
        )
        pixels = (luma.item(min(max(int(y), 0), height - 1), min(max(int(x), 0), width - 1)) for x, y in samples)
        background = sorted(pixels)[3]
        words.append(
            word.add_edge_occlusion(frame.size)._replace(normalized_line_text=line_text, background_luma=background)
        )
    return line._replace(words=words)
