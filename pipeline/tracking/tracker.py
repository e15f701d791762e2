"""The multi-object tracker: it assigns each recognized word to a word track, and each word track to a sign track.

Three invariants hold. A complete, high-confidence word is in some sign. Two different high-confidence recognitions are
never merged. A fragment never replaces a complete word, however often it is recognized.
"""

from __future__ import annotations

import copy
import math
from collections import Counter
from typing import Callable

from signscout.pipeline.box import Box
from signscout.pipeline.tracking.association import Association, MotionHypothesis, compute_word_weight
from signscout.pipeline.tracking.camera import estimate_camera_motion, is_near_prediction, match_anchor_tracks
from signscout.pipeline.tracking.grouping import group_into_signs
from signscout.pipeline.tracking.motion import Motion
from signscout.pipeline.tracking.similarity import MATCH_THRESHOLD
from signscout.pipeline.tracking.tracks import SignTrack, WordTrack
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.pipeline.vision.word_recognition import WordRecognition

# A sign that is unmatched for this long is terminated. A higher value bridges longer blur, but merges more signs that
# have words in common, and reports each later.
TRACK_TIMEOUT_S = 3.5
_WORD_TIMEOUT_S = 30.0  # a word absent this long is split from its sign, or a ticker would never terminate
_MIN_MATCH_SCORE = 2.5  # in matching characters, unless the sign has fewer
_MAX_CAPTION_SCORE = 7.0  # in matching characters: the most that one word counts for
_MIN_CODELESS_SCORE = 10.0
_MAX_RELATIVE_SHIFT = 0.25  # of a word against the rest of its sign, as a fraction of the frame


class Tracker:
    def __init__(self, check_stop: Callable[[], None] = lambda: None) -> None:
        """`check_stop` may raise to cancel an update. `finish_tracks` then still returns the tracks so far."""
        self._check_stop, self._previous_s = check_stop, -math.inf
        self._signs: list[SignTrack] = []

    def update_tracks(self, result: FrameResult) -> list[SignTrack]:
        """Update the tracks with the next frame's `result`, and return the signs that terminated."""
        active = [sign for sign in self._signs if result.time_s - sign.last_s <= TRACK_TIMEOUT_S]
        terminated = [sign for sign in self._signs if result.time_s - sign.last_s > TRACK_TIMEOUT_S]
        association = Association(result, self._check_stop)
        matched, unmatched = self._match_by_text(active, association, result)
        for sign in (*matched, *(sign for sign in unmatched if sign.moved_s == result.time_s)):
            for track in (track for track in sign.tracks if track not in sign.recognitions):
                index = association.match_by_position(track)
                # An unmatched sign may be a similar label, so it takes no word that could start its own track.
                if index is not None and (sign in matched or not _can_start_track(association.words[index])):
                    self._assign_word(sign, track, index, association)
        self._signs = unmatched
        velocity = max(matched, key=lambda sign: len(sign.recognitions)).velocity if matched else 0j
        for (sign, *merged_signs), words in group_into_signs(matched, list(association.unassigned.values())):
            sign.velocity = sign.velocity if sign.tracks else velocity  # a new sign inherits the others' velocity
            for merged_sign in merged_signs:
                sign.merge_sign(merged_sign)
            for word in words:
                sign.add_word(word, result.size)
            sign.record_match(result, self._previous_s)
            self._signs.append(sign)
            terminated += _split_expired_words(sign, result.time_s)
        self._previous_s = result.time_s
        return terminated

    def get_visible_signs(self) -> list[SignTrack]:
        """Return the signs that were matched in the latest frame."""
        return [sign for sign in self._signs if sign.last_s == self._previous_s]

    def finish_tracks(self) -> list[SignTrack]:
        return self._signs

    def _match_by_text(
        self, signs: list[SignTrack], association: Association, result: FrameResult
    ) -> tuple[list[SignTrack], ...]:
        """Return `signs` split into matched and unmatched. Those with anchors are matched first, then the latest."""
        anchors = match_anchor_tracks([track for sign in signs for track in sign.tracks], result)
        anchors_by_time: dict[float, dict[WordTrack, Box]] = {sign.moved_s: {} for sign in signs}
        for sign in signs:
            anchors_by_time[sign.moved_s].update((track, anchors[track]) for track in sign.tracks if track in anchors)
        cameras = {time_s: estimate_camera_motion(boxes, result) for time_s, boxes in anchors_by_time.items()}

        def compute_priority(sign: SignTrack) -> tuple[int, float, float]:
            anchor_count = sum(track in anchors for track in sign.tracks)
            return anchor_count, sign.last_s, -association.measure_match_distance(sign.tracks[0])

        matched, unmatched = [], []
        for sign in sorted(signs, key=compute_priority, reverse=True):
            camera = cameras[sign.moved_s]
            expected = camera or Motion(1, sign.velocity * (result.time_s - sign.moved_s))
            hypothesis, sign.recognitions = association.find_best_hypothesis(sign.tracks, expected), {}
            was_missed = sign.last_s < self._previous_s
            has_left_frame = was_missed and not expected.transform_box(sign.tracks[0].box).is_inside(result.size)
            may_deviate = not (camera or has_left_frame) or not anchors.keys().isdisjoint(hypothesis.inliers)
            # The camera motion confirms nothing if it was estimated from this sign's own words.
            is_unconfirmed = was_missed and anchors_by_time[sign.moved_s].keys() <= set(sign.tracks)
            is_similar_label = is_unconfirmed and _matches_caption_only(hypothesis, sign)
            # Several matching words outweigh a code that the detector missed, but not one that has another text.
            may_lack_code = not was_missed and hypothesis.score >= _MIN_CODELESS_SCORE
            is_credible = _is_credible(hypothesis, sign, expected, may_deviate, may_lack_code, association)
            if is_credible and not is_similar_label:
                self._apply_hypothesis(sign, hypothesis, association, result)
                matched.append(sign)
            else:
                unmatched.append(sign)
                if camera and not is_similar_label:
                    sign.apply_motion(camera, result.time_s)
        return matched, unmatched

    def _apply_hypothesis(
        self, sign: SignTrack, hypothesis: MotionHypothesis, association: Association, result: FrameResult
    ) -> None:
        """Move `sign` by `hypothesis` and assign its inliers, then fit new motions to outliers (parallax, a ticker)."""
        sign.apply_motion(hypothesis.motion, result.time_s)
        counts = Counter(track.word.normalized_text for track in sign.tracks)
        unique = [track for track in sign.tracks if counts[track.word.normalized_text] == 1]
        max_shift = _MAX_RELATIVE_SHIFT * max(result.size)
        while True:
            for track, index in hypothesis.inliers.items():
                self._assign_word(sign, track, index, association)
            unassigned = (track for track in unique if track not in sign.recognitions)
            outliers = [track for track in unassigned if association.measure_match_distance(track) < max_shift]
            if (hypothesis := association.find_best_hypothesis(outliers, Motion())).score < _MIN_MATCH_SCORE:
                return

    @staticmethod
    def _assign_word(sign: SignTrack, track: WordTrack, index: int, association: Association) -> None:
        sign.recognitions[track] = association.unassigned.pop(index)
        track.add(sign.recognitions[track])


def _is_credible(
    hypothesis: MotionHypothesis,
    sign: SignTrack,
    expected: Motion,
    may_deviate: bool,
    may_lack_code: bool,
    association: Association,
) -> bool:
    """Return whether to accept `hypothesis`. Far from `expected`, it needs a higher score, and any code to match."""
    (motion, score, inliers), frame_size = hypothesis, association.frame_size
    if not inliers or not motion.is_plausible:
        return False
    visible = [
        track for track in sign.tracks if track in inliers or motion.transform_box(track.box).is_inside(frame_size)
    ]
    codes = [track for track in visible if track.word.is_high_confidence and track.word.is_code]
    if may_lack_code and all(association.is_vacant(motion.transform_box(track.box)) for track in codes):
        codes = []
    total_weight = sum(compute_word_weight(track.word) * track.word.confidence for track in visible)
    if is_near_prediction(*_get_seed_boxes(hypothesis), expected):
        return score > min(_MIN_MATCH_SCORE, total_weight) / 6
    min_score = _MIN_MATCH_SCORE / 2 if len(sign.tracks) == len(inliers) else 2 * _MIN_MATCH_SCORE
    min_score = max(1.0, min(min_score, 0.6 * total_weight))  # at least 1, or a false positive would match any sign
    return may_deviate and score >= min_score and (not codes or not inliers.keys().isdisjoint(codes))


def _matches_caption_only(hypothesis: MotionHypothesis, sign: SignTrack) -> bool:
    """Return whether `sign` has a code, but `hypothesis` matches only a word or two, as on any label of its kind."""
    codes = [track for track in sign.tracks if track.word.is_code and track.word.confidence > MATCH_THRESHOLD]
    return bool(codes) and hypothesis.inliers.keys().isdisjoint(codes) and hypothesis.score <= _MAX_CAPTION_SCORE


def _can_start_track(word: WordRecognition) -> bool:
    return word.confidence > MATCH_THRESHOLD and not word.is_truncated


def _get_seed_boxes(hypothesis: MotionHypothesis) -> tuple[Box, Box]:
    """Return the box of the first inlier of `hypothesis`, before and after its motion."""
    box = next(iter(hypothesis.inliers)).box
    return box, hypothesis.motion.transform_box(box)


def _split_expired_words(sign: SignTrack, time_s: float) -> list[SignTrack]:
    """Remove the words that timed out by `time_s` from `sign`, and return them as a list of at most one sign."""
    expired = copy.copy(sign)
    expired.track_ids = [object()]
    expired.tracks = [track for track in sign.tracks if time_s - track.spans_s[-1][1] > _WORD_TIMEOUT_S]
    if expired.tracks:
        sign.tracks = [track for track in sign.tracks if time_s - track.spans_s[-1][1] <= _WORD_TIMEOUT_S]
    return [expired] if expired.tracks else []
