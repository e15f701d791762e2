"""The recognizer cascade. The first stage locates a line's text, and later stages run until it is high-confidence."""

from __future__ import annotations

import math
from typing import Iterator, Sequence

from signscout.pipeline.stats import Stats
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.vision.attempt import Attempt, StageRunner
from signscout.pipeline.vision.decoding import MAX_AMBIGUOUS_CONFIDENCE, decode_words, measure_foreign_probability
from signscout.pipeline.vision.frame_result import Detection, Line
from signscout.pipeline.vision.fusion import fuse_attempts, merge_words
from signscout.pipeline.vision.layout import isolate_word, refine_detection
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.occluder import add_post_occlusion
from signscout.pipeline.vision.rectification import estimate_slant, has_uneven_illumination
from signscout.pipeline.vision.single_character import locate_single_character
from signscout.pipeline.vision.stacked_letters import unstack_letters
from signscout.pipeline.vision.stage import CropStyle, LineModel, Stage
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD, WordRecognition

_SHARP_SCORE = 0.8  # a line with a lower detection score is usually motion-blurred, which no other crop fixes
_MAX_CHARACTER_ASPECT = 2.5  # a wider line has more than one character
_FOREIGN_THRESHOLD = 0.4  # above this probability of an unsupported script, another crop does not help
_MIN_RETRY_CHARACTERS = 0.5  # a line with fewer expected characters gets no third crop
_MIN_FAINT_LINE_CHARACTERS = 1.0  # a line with a low score and fewer expected characters gets no other network
_MIN_MIRROR_CONFIDENCE = 0.8  # of a word in the mirror image of a line
_SYMMETRIC_CHARACTERS = set("0138ABHIMOTUVWXY")  # a word of only these is legible both ways; a blurred 3 or B is an 8
_MIN_ALTERNATIVE_CONFIDENCE = 0.2  # of a word in an alternative crop, for that crop to reach the later stages


class CascadeRecognizer:
    def __init__(self, stages: Sequence[Stage], lexicon: Lexicon, stats: Stats) -> None:
        self._first_stage, *self._later_stages = stages
        self._lexicon, self._runner = lexicon, StageRunner(self._first_stage, lexicon, stats)

    def recognize_line(self, frame: Frame, detection: Detection) -> Line:
        """Return the text of `detection` in `frame`, from as many stages as its confidence calls for."""
        line = self._run_cascade(frame, detection)
        return line._replace(words=[self._limit_ambiguous_o(word) for word in line.words])

    def _limit_ambiguous_o(self, word: WordRecognition) -> WordRecognition:
        """Return `word` below high confidence if its O may be a zero, which no further stage can decide."""
        is_limited = word.confidence > MAX_AMBIGUOUS_CONFIDENCE and self._lexicon.has_ambiguous_o(word.printed)
        return word._replace(confidence=MAX_AMBIGUOUS_CONFIDENCE) if is_limited else word

    def _run_cascade(self, frame: Frame, detection: Detection) -> Line:
        first = self._runner.locate_text(frame, detection)
        if not self._later_stages:
            return first.line
        line = self._merge_alternatives(frame, first, self._run_later_stages(frame, first))
        if line.box.width < _MAX_CHARACTER_ASPECT * line.box.height:
            line = line if line.is_high_confidence else self._retry_single_character(frame, line)
        elif line.detection.score > _SHARP_SCORE and not line.is_high_confidence:
            line = line._replace(mirrored_character_count=self._count_mirrored_characters(frame, detection, line))
        if line.has_code:
            line = add_post_occlusion(frame, self._retry_stacked_letters(frame, line))
        return line

    def _run_later_stages(self, frame: Frame, first: Attempt) -> Line:
        """Return the line fused from `first` and from each later stage that it needs."""
        line, attempts, slant = first.line, [first], None
        for stage in self._later_stages:
            if _needs_stage(line, stage, [attempt.stage.model for attempt in attempts]):
                guides = (attempt for attempt in attempts if attempt.output.layout)
                guide = max(guides, key=lambda attempt: attempt.line.expected_character_count)
                detection = refine_detection(guide.line.detection, guide.layout)
                slant = estimate_slant(first.output.crop, first.output.extent) if slant is None else slant
                attempts.append(self._runner.run_stage(frame, detection, stage, stage.style._replace(slant=slant)))
                candidates = fuse_attempts(attempts)
                words = decode_words(candidates, detection.score, self._lexicon, stage.fused_calibration)
                line = line._replace(words=words, foreign_probability=measure_foreign_probability(candidates))
        return line

    def _merge_alternatives(self, frame: Frame, first: Attempt, line: Line) -> Line:
        """Return `line` with the words that other crops of it give better, until it is high-confidence."""
        alternatives = _propose_alternatives(first)
        while not line.is_high_confidence and (detection := next(alternatives, None)):
            attempt = self._runner.locate_text(frame, detection)
            winners = {word.box for word in merge_words(line.words, attempt.line.words)}
            if any(
                word.box in winners and word.confidence > _MIN_ALTERNATIVE_CONFIDENCE for word in attempt.line.words
            ):
                words = merge_words(line.words, self._run_later_stages(frame, attempt).words)
                line = line._replace(words=sorted(words, key=lambda word: first.line.box.measure_offset(word.box)[0]))
        return line

    def _retry_single_character(self, frame: Frame, line: Line) -> Line:
        """Return `line` recognized as one character, located by its connected component, if that scores higher."""
        if box := locate_single_character(frame, line.box):
            detection = Detection(box, max(line.detection.score, _SHARP_SCORE))
            single = self._runner.run_stage(frame, detection, self._first_stage, CropStyle()).line
            is_single = [len(word.normalized_text) for word in single.words] == [1]
            if is_single and single.expected_character_count > max(0.5, line.expected_character_count):
                return single
        return line

    def _retry_stacked_letters(self, frame: Frame, line: Line) -> Line:
        """Return `line` recognized with its two stacked letters side by side, if it has them and that scores higher."""
        if not (unstacked := unstack_letters(frame, line.box)):
            return line
        detection = Detection(unstacked.box, line.detection.score)
        retry = self._run_later_stages(unstacked.frame, self._runner.run_stage(unstacked.frame, detection))
        if retry.expected_character_count <= line.expected_character_count:
            return line
        return line._replace(words=[word._replace(box=unstacked.map_to_source(word.box)) for word in retry.words])

    def _count_mirrored_characters(self, frame: Frame, detection: Detection, line: Line) -> float:
        """Return how many more expected characters than `line` the mirror image of `detection` has."""
        style = self._first_stage.style._replace(mirror=True)
        mirrored = self._runner.run_stage(frame, detection, self._first_stage, style).line
        texts = (word.normalized_text for word in mirrored.words if word.confidence > _MIN_MIRROR_CONFIDENCE)
        count = sum(len(text) for text in texts if not _SYMMETRIC_CHARACTERS.issuperset(text))
        return max(0.0, count - line.expected_character_count)


def _needs_stage(line: Line, stage: Stage, models: list[LineModel]) -> bool:
    """Return whether to run `stage` on `line`, which is the result of one attempt by each of `models`."""
    if line.is_false_positive:
        return False
    if line.is_high_confidence:
        is_unverified = any(word.is_code and word.confidence < stage.verify_codes_below for word in line.words)
        return is_unverified and len(set(models)) == 1
    if stage.model not in models:
        return line.detection.score > _SHARP_SCORE or line.expected_character_count > _MIN_FAINT_LINE_CHARACTERS
    if line.has_code and line.expected_character_count > _MIN_RETRY_CHARACTERS:
        return any(word.is_code and not word.is_high_confidence for word in line.words) or len(models) < 3
    return len(models) == 1 and line.detection.score > _SHARP_SCORE and line.foreign_probability < _FOREIGN_THRESHOLD


def _propose_alternatives(first: Attempt) -> Iterator[Detection]:
    """Yield other crops for the line of `first`: without shadows, by the boxes that NMS merged, and word by word."""
    detection = first.line.detection
    if has_uneven_illumination(first.output.yuv):
        yield detection._replace(flatten=True)
    for alternative in detection.alternatives:
        is_aligned = math.cos(alternative.box.angle - detection.box.angle) > 0
        yield alternative if is_aligned else alternative.reverse_direction()
    if len(first.candidates) > 1 and not detection.curvature:
        for word in first.candidates:
            if max(word.printed.values()) < HIGH_CONFIDENCE_THRESHOLD and any(map(str.isdigit, word.best_text)):
                yield isolate_word(detection, first.layout, word.span_px)
