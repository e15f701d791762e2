"""Records detected text lines in which no word was recognized, so that `check` does not call their location empty."""

from __future__ import annotations

from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import Box, Region
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.pipeline.vision.frame_result import FrameResult

_MIN_DETECTION_SCORE = 0.7  # a lower value records more textures, and makes more empty locations doubtful
_MAX_LINES_PER_FRAME = 8


class IllegibleTextRecorder:
    def __init__(self) -> None:
        self._lines: list[tuple[float, Box]] = []

    def record_frame(self, frame: object, result: FrameResult, fraction: float) -> None:
        """Record the illegible lines of `result`, if it also has a code that may be a location."""
        if any(line.has_code for line in result.lines):
            lines = [line for line in result.lines if not line.words and line.detection.score >= _MIN_DETECTION_SCORE]
            lines.sort(key=lambda line: -line.detection.score)
            self._lines += [(result.time_s, line.box) for line in lines[:_MAX_LINES_PER_FRAME]]

    def build_signs(self, area: Region) -> list[GeotaggedSign]:
        """Return each line as a sign whose only word is a placeholder. `area` is the processed part of the frame."""
        signs = []
        for time_s, cropped_box in self._lines:
            box, span_s = cropped_box.translate_by(area.left, area.top), (time_s, time_s)
            word = TrackedWord("?", "", 0.0, box, [span_s], {}, trajectory=[(time_s, box)], read_s=span_s)
            signs.append(GeotaggedSign(TrackedSign([], [word], time_s, box.compute_bounds(), area)))
        return signs
