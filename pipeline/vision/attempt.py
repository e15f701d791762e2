"""Runs one stage of the cascade on one crop, and corrects a crop's direction and extent with the first stage."""

from __future__ import annotations

from typing import NamedTuple

from signscout.pipeline.box import Box
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.decoding import WordCandidates, decode_words, measure_foreign_probability, segment_words
from signscout.pipeline.vision.frame_result import Detection, Line
from signscout.pipeline.vision.layout import Layout, extend_detection
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.stage import CropStyle, LineOutput, Stage

_MIN_EXTENSION_CHARACTERS, _MIN_EXTENSION_GAIN = 0.5, 0.3  # in expected characters
_UPSIDE_DOWN_THRESHOLD = 0.4  # above this probability, a line is also recognized rotated by 180 degrees
# Some fonts put the underscore on a crop's last row. Above this probability, the crop is shifted down, in heights.
_UNDERSCORE_THRESHOLD, _UNDERSCORE_SHIFT = 0.01, 0.15


class Attempt(NamedTuple):
    """One stage's result for one crop."""

    stage: Stage
    output: LineOutput
    candidates: list[WordCandidates]
    line: Line  # decoded from this attempt alone

    @property
    def layout(self) -> Layout:
        assert self.output.layout, "only a built-in network predicts a layout"
        return self.output.layout


class StageRunner:
    def __init__(self, first_stage: Stage, lexicon: Lexicon, stats: Stats) -> None:
        self._first_stage, self._lexicon, self._stats = first_stage, lexicon, stats

    def run_stage(
        self, frame: Frame, detection: Detection, stage: Stage | None = None, style: CropStyle | None = None
    ) -> Attempt:
        """Run `stage`, by default the first, on a crop of `detection` in `style`, by default the stage's own."""
        stage = stage or self._first_stage
        output = stage.model.run_crop(frame, detection, style or stage.style, self._stats)
        candidates = segment_words(output.columns, output.extent, output.detection, self._lexicon)
        words = decode_words(candidates, detection.score, self._lexicon, stage.calibration)
        line = Line(output.detection, words, output.crop, measure_foreign_probability(candidates))
        return Attempt(stage, output, candidates, line)

    def locate_text(self, frame: Frame, detection: Detection) -> Attempt:
        """Return the first stage's attempt at `detection`, with its direction and extent corrected."""
        attempt = self.run_stage(frame, detection)
        if attempt.layout.upside_down_probability > _UPSIDE_DOWN_THRESHOLD:
            flipped = self.run_stage(frame, detection.reverse_direction())
            attempt = max(attempt, flipped, key=lambda candidate: candidate.line.expected_character_count)
        return self._retry_shifted_down(frame, self._extend_crop(frame, attempt))

    def _extend_crop(self, frame: Frame, attempt: Attempt) -> Attempt:
        """Return `attempt`, with its crop extended over continuing text for as long as its score improves."""
        has_text = attempt.line.expected_character_count > _MIN_EXTENSION_CHARACTERS
        if not has_text or not (detection := extend_detection(attempt.line.detection, attempt.layout, frame.size)):
            return attempt
        longer = self.run_stage(frame, detection)
        is_better = _score_attempt(longer) > _score_attempt(attempt) + _MIN_EXTENSION_GAIN
        return self._extend_crop(frame, longer) if is_better else attempt

    def _retry_shifted_down(self, frame: Frame, attempt: Attempt) -> Attempt:
        """Return the result of a lower crop if an underscore in it joins words with high confidence, else `attempt`."""
        line, box = attempt.line, attempt.line.box
        if len(line.words) < 2 or attempt.layout.underscore_probability <= _UNDERSCORE_THRESHOLD:
            return attempt
        shifted = Box(*box.transform_point(0, _UNDERSCORE_SHIFT * box.height), box.width, box.height, box.angle)
        retry = self.run_stage(frame, line.detection._replace(box=shifted))
        return retry if len(retry.line.words) < len(line.words) and retry.line.is_high_confidence else attempt


def _score_attempt(attempt: Attempt) -> float:
    """Return the expected character count of `attempt`, less up to one character for each occluded word."""
    occluded_count = sum(max(word.occlusion_probabilities) * word.confidence for word in attempt.line.words)
    return attempt.line.expected_character_count - occluded_count
