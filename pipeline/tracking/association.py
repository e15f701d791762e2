"""Data association: matches a sign's tracks to the words of a new frame, by the motion that most words agree on.

Sampled frames can be a second apart, so position alone is weak evidence. Matching words are assigned first, and give
the motion. Different words at one position decrease the score, since similar labels agree in everything else. The
low-confidence words are then assigned by their predicted position.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from typing import Callable, Iterator, NamedTuple, Sequence

from Levenshtein import distance

from signscout.pipeline.box import Box
from signscout.pipeline.grid import Grid
from signscout.pipeline.tracking.motion import Motion, MotionFit
from signscout.pipeline.tracking.similarity import (
    MATCH_THRESHOLD,
    compute_match_probability,
    get_visible_text,
    is_mismatch,
    locate_fragment,
)
from signscout.pipeline.tracking.tracks import WordTrack
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.pipeline.vision.word_recognition import WordRecognition

# The number of seed tracks that propose motions, of candidate words for each seed, and of tracks that each motion is
# first evaluated on. Higher values tolerate more misrecognitions and repeated words, and are slower.
_SEED_COUNT, _MAX_CANDIDATES, _TRIAL_WORD_COUNT = 3, 24, 8
_GATING_HEIGHTS, _GATING_SLOPE = 0.8, 0.15  # the gating distance: per word height, and per pixel from the seed
# In matching characters. A lower penalty splits fewer misrecognized signs, but merges plates that differ in a number.
_CONFLICT_PENALTY = 45.0
_REGULARIZATION = 3.0  # in heights: a single box is too noisy to correct scale or rotation
_MIN_SCORE_RATIO = 1.1  # by which a motion must beat one that is closer to the prediction
_CODE_WEIGHT = 1.5  # a code is unique, while its caption is on every label
_MAX_EDIT_RATE = 0.25  # per character: different signs are rarely as close as STAR and STAIR
_MAX_WORD_LENGTH = 7  # a longer word is no stronger evidence


class MotionHypothesis(NamedTuple):
    motion: Motion
    score: float  # the matching characters, minus penalties
    inliers: dict[WordTrack, int]  # each track's index in the frame's words


class Association:
    """Assigns each word of one frame to at most one track."""

    def __init__(self, result: FrameResult, check_stop: Callable[[], None]) -> None:
        self.words, self._check_stop = result.words, check_stop
        self.unassigned = dict(enumerate(self.words))
        self._grid = Grid((word.box, index) for index, word in enumerate(self.words))
        self.frame_size = result.size
        self._low_confidence_boxes = Grid((line.box, line.box) for line in result.lines if not line.is_high_confidence)
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        for index, word in enumerate(self.words):
            for key in _build_lookup_keys(word.normalized_text):
                self._indices_by_key[key].append(index)

    def _score_seed(self, track: WordTrack) -> float:
        """Return how well `track` locates its sign: best if it is long, high-confidence, complete and unique."""
        for weight, key in zip((1, 0.1, 0.1), _build_lookup_keys(track.word.normalized_text)):
            if indices := self._indices_by_key.get(key):
                pair = track.word, self.words[indices[0]]
                confidence = min(word.confidence / (10 if word.is_truncated else 1) for word in pair)
                return weight * confidence * len(track.word.normalized_text) / len(indices)
        return 0.0

    def measure_match_distance(self, track: WordTrack) -> float:
        """Return the distance in pixels from `track` to the nearest word with the same text, or infinity."""
        matches = self._indices_by_key.get(track.word.normalized_text, ())
        return min((track.box.measure_distance(self.words[index].box) for index in matches), default=math.inf)

    def find_best_hypothesis(self, tracks: Sequence[WordTrack], expected: Motion) -> MotionHypothesis:
        """Return the best of the `expected` motion and those that `tracks` propose. Near-ties go to the closer."""
        self._check_stop()
        seeds = [track for track in heapq.nlargest(_SEED_COUNT, tracks, self._score_seed) if self._score_seed(track)]
        trials = (
            (motion, ordered)
            for seed in seeds or tracks[:1]
            for ordered in [_sort_by_distance(seed, tracks)]
            for motion in self._propose_motions(seed, expected)
        )
        best, best_trial, min_score = MotionHypothesis(expected, 0.0, {}), None, 0.0
        for motion, ordered in trials:
            hypothesis = self._evaluate_motion(motion, ordered[:_TRIAL_WORD_COUNT])
            if hypothesis.score > min_score and hypothesis.motion.is_plausible:
                best, best_trial, min_score = hypothesis, (motion, ordered), _MIN_SCORE_RATIO * hypothesis.score
                if hypothesis.score >= sum(compute_word_weight(track.word) for track in ordered[:_TRIAL_WORD_COUNT]):
                    break
        return self._evaluate_motion(*best_trial) if best_trial and len(tracks) > _TRIAL_WORD_COUNT else best

    def match_by_position(self, track: WordTrack) -> int | None:
        """Return the index of an unassigned word that overlaps `track`, unless their texts or widths conflict."""
        for index in self._grid.find_near(track.box):
            word = self.unassigned.get(index)
            if word and track.box.measure_overlap(word.box) > 0.6:
                narrow, wide = sorted(((track.box.width, track.word.is_truncated), (word.box.width, word.is_truncated)))
                is_same_width = narrow[1] or wide[0] - narrow[0] < 0.2 * wide[0] + _GATING_HEIGHTS * word.box.height
                if is_same_width and not is_mismatch(track.word, track.inherit_occlusion(word)):
                    return index
        return None

    def is_vacant(self, box: Box) -> bool:
        """Return whether the frame has no word and no illegible line at `box`."""
        words = (self.words[index].box for index in self._grid.find_near(box))
        return not any(nearby.measure_gap(box) < 0 for nearby in (*words, *self._low_confidence_boxes.find_near(box)))

    def _propose_motions(self, seed: WordTrack, expected: Motion) -> Iterator[Motion]:
        yield expected
        predicted, text = expected.transform_box(seed.box), seed.word.normalized_text
        indices = sorted({index for key in _build_lookup_keys(text) for index in self._indices_by_key.get(key, ())})
        words = (seed.inherit_occlusion(self.unassigned[index]) for index in indices if index in self.unassigned)
        for word in heapq.nsmallest(
            _MAX_CANDIDATES, words, lambda match: (match.normalized_text != text, match.box.measure_distance(predicted))
        ):
            if _can_propose_motion(seed.word, word):
                motion = MotionFit().add(*_align_boxes(seed, word))
                if motion.is_plausible:
                    yield motion

    def _evaluate_motion(self, motion: Motion, tracks: Sequence[WordTrack]) -> MotionHypothesis:
        """Return the hypothesis from matching `tracks` in order, with `motion` refitted after each inlier."""
        inliers: dict[WordTrack, int] = {}
        estimator, assigned = MotionFit(_REGULARIZATION * tracks[0].box.height, motion.factor), set()
        score, missing_weight = 0.0, 0.0
        for track in tracks:
            predicted = motion.transform_box(track.box)
            gating_distance = _GATING_HEIGHTS * predicted.height
            gating_distance += _GATING_SLOPE * track.box.measure_distance(tracks[0].box) / max(1, len(inliers))
            nearby = self._grid.find_near(predicted, gating_distance)
            matches = []
            available = (index for index in nearby if index in self.unassigned and index not in assigned)
            in_range = (index for index in available if _is_in_range(predicted, self.words[index].box, gating_distance))
            for index in in_range:
                word = track.inherit_occlusion(self.words[index])
                if (probability := compute_match_probability(track.word, word)) > MATCH_THRESHOLD:
                    before, after = _align_boxes(track, word)
                    residual, step = (
                        motion.transform_box(before).measure_distance(after),
                        MotionFit().add(before, after),
                    )
                    if residual <= gating_distance and step.is_plausible:
                        matches.append((residual, index, probability, before, after))
            if matches:
                _, index, probability, before, after = min(matches)
                inliers[track], motion = index, estimator.add(before, after)
                assigned.add(index)
                score += probability * _compute_match_weight(track.word, self.words[index])
                continue
            nearby_words = (self.words[index] for index in nearby)
            occupants = [word for word in nearby_words if _is_replacement(word, track, predicted, tracks)]
            score -= max((_compute_conflict_penalty(track.word, word) for word in occupants), default=0.0)
            if not occupants and self._is_missing(track, predicted):
                missing_weight += compute_word_weight(track.word)
        # The detector misses some words, so the penalty for missing words falls with the number of inliers.
        return MotionHypothesis(motion, score - missing_weight / max(1, len(inliers)), inliers)

    def _is_missing(self, track: WordTrack, predicted: Box) -> bool:
        """Return whether a high-confidence `track` has no detection at `predicted`, not even an illegible one."""
        if (
            not track.word.is_high_confidence
            or track.may_be_occluded
            or self.measure_match_distance(track) < predicted.height
        ):
            return False
        illegible = self._low_confidence_boxes.find_near(predicted)
        return predicted.is_inside(self.frame_size, predicted.height / 2) and not any(
            box.measure_overlap(predicted) > 0.3 for box in illegible
        )


def _is_in_range(predicted: Box, word: Box, gating_distance: float) -> bool:
    return word.measure_distance(predicted) <= gating_distance + max(predicted.width, word.width) / 2


def _is_replacement(word: WordRecognition, track: WordTrack, predicted: Box, tracks: Sequence[WordTrack]) -> bool:
    """Return whether `word` occupies the position of `track`, allowing for a similar label's different layout."""
    if predicted._replace(height=(1 + _GATING_HEIGHTS) * predicted.height).measure_overlap(word.box) > 0.5:
        return True
    is_beside = word.is_code and predicted.measure_gap(word.box) < 0
    return is_beside and not any(compute_match_probability(sibling.word, word) > MATCH_THRESHOLD for sibling in tracks)


def _can_propose_motion(old: WordRecognition, new: WordRecognition) -> bool:
    """Return whether `old` and `new` match by text. A blurred code resembles all of its series, so it cannot."""
    is_blurred_code = old.normalized_text != new.normalized_text and old.is_code and not locate_fragment(old, new)
    return not is_blurred_code and compute_match_probability(old, new) > MATCH_THRESHOLD


def _sort_by_distance(seed: WordTrack, tracks: Sequence[WordTrack]) -> list[WordTrack]:
    return sorted(tracks, key=lambda track: track.box.measure_distance(seed.box))


def compute_word_weight(word: WordRecognition) -> float:
    return min(len(word.normalized_text), _MAX_WORD_LENGTH) * (_CODE_WEIGHT if word.is_code else 1)


def _compute_match_weight(old: WordRecognition, new: WordRecognition) -> float:
    """Return the score of matching `old` to `new`: less for a fragment or near match, since serial labels are alike."""
    weight = min(compute_word_weight(old), compute_word_weight(new))
    return (
        weight
        if old.normalized_text == new.normalized_text
        else weight / 2 * math.sqrt(min(old.confidence, new.confidence))
    )


def _compute_conflict_penalty(old: WordRecognition, new: WordRecognition) -> float:
    """Return the penalty for `old` and `new` at one position, by how many are absent from the other's line.

    One absent word is weak evidence, since blur can reduce SALUTARY to SA. One absent code counts as much as two.
    """
    absent_count = is_mismatch(old, new) and _is_absent(old, new) + _is_absent(new, old)
    if absent_count == 1 and not (old.is_code or new.is_code):
        return _MAX_WORD_LENGTH + 1
    return _CONFLICT_PENALTY * min(old.confidence, new.confidence) if absent_count else 0.0


def _is_absent(word: WordRecognition, occupant: WordRecognition) -> bool:
    """Return whether `word` is absent from `occupant`, or from its line if a changed length may be a missed space."""
    if occupant.is_truncated and len(occupant.normalized_text) < len(word.normalized_text):
        return False
    text, context = word.normalized_text[1:-1] if word.is_truncated else word.normalized_text, occupant.normalized_text
    if len(word.alphanumeric_text) != len(occupant.alphanumeric_text):
        text, context = text.replace("-", ""), occupant.normalized_line_text.replace("-", "")
    substrings = [context[start : start + len(text)] for start in range(len(context) - len(text) + 1)]
    if word.is_code or occupant.is_code:
        return text not in substrings
    return min(
        distance(text, part) for part in (*substrings, context, occupant.normalized_text)
    ) > _MAX_EDIT_RATE * len(text)


def _align_boxes(track: WordTrack, word: WordRecognition) -> tuple[Box, Box]:
    """Return the boxes of the text that `track` and `word` have in common, in each of them."""
    if not (span := locate_fragment(track.word, word)):
        return track.box, word.box
    is_track_longer = len(get_visible_text(track.word)) > len(get_visible_text(word))
    return (track.box.slice_width(*span), word.box) if is_track_longer else (track.box, word.box.slice_width(*span))


def _build_lookup_keys(text: str) -> tuple[str, ...]:
    """Return `text`, its prefix and its suffix, since either end may survive a misrecognition or truncation."""
    return text, f"{text[:2]} ", f" {text[-2:]}"
