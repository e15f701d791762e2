"""The tracker's state: word tracks, which vote among their recognitions, and the sign tracks that group them."""

from __future__ import annotations

import math
from collections import Counter

from signscout.pipeline.box import Box
from signscout.pipeline.tracking.motion import Motion
from signscout.pipeline.tracking.similarity import MATCH_THRESHOLD, get_visible_text, locate_fragment
from signscout.pipeline.tracking.trajectory import TrajectoryPoint, extend_trajectory
from signscout.pipeline.vision.frame_result import FrameResult
from signscout.pipeline.vision.word_recognition import WordRecognition, count_expected_characters

_BOTH_ENDS = True, True
_OCCLUSION_THRESHOLD = 0.3  # above this occlusion probability, away from the frame's edge, a sign is occluded
_MAX_VOTERS = 5  # the number of recognitions that a track retains
_MIN_HISTORY_CHARACTERS = 1.0  # a frame with fewer may be a false match, and is not used for backdating
_BEST_FRAME_MARGIN = 1.02  # a new best frame must be this much better, so that noise does not select it
_HISTORY_LENGTH = 12  # in frames: how far a word that is recognized late can be backdated


class WordTrack:
    """One physical word across frames. Instances are compared and hashed by identity."""

    def __init__(self, recognition: WordRecognition) -> None:
        self.word, self.box = recognition, recognition.box  # the winner of the vote, and its latest position
        self.hit_count, self._recognitions = 1, [recognition]
        self._is_occluded = False
        self.was_missed = False  # unmatched when its sign was last matched, so possibly occluded
        self.spans_s: list[tuple[float, float]] = []  # (first, last) of each run of frames where it was visible
        self.read_s: tuple[float, float] | None = None  # the first and last time that it was recognized
        self.trajectory: list[TrajectoryPoint] = []

    def set_occluded(self) -> None:
        """Record that its sign is partly occluded, so that any recognition, earlier or later, may be a fragment."""
        if not self._is_occluded:
            self._is_occluded = True
            self._recognitions = [word.allow_truncation(_BOTH_ENDS) for word in self._recognitions]
            self.word = self.word.allow_truncation(_BOTH_ENDS)

    def inherit_occlusion(self, recognition: WordRecognition) -> WordRecognition:
        """Return `recognition`, flagged as a possible fragment if this track is occluded."""
        return recognition.allow_truncation(_BOTH_ENDS) if self._is_occluded else recognition

    @property
    def may_be_occluded(self) -> bool:
        return self.was_missed or self._is_occluded

    def add(self, recognition: WordRecognition) -> None:
        """Add `recognition` to the vote, and update `word` and `box`."""
        recognition = self.inherit_occlusion(recognition)
        self.hit_count += 1
        recognitions = [*self._recognitions, recognition]
        confident = [word for word in recognitions if word.is_high_confidence]
        complete = (word for word in recognitions if not any(_is_word_fragment(word, longer) for longer in confident))
        self._recognitions = sorted(complete, key=_rank_recognition, reverse=True)[:_MAX_VOTERS]
        best = self._recognitions[0]
        voters = [word for word in self._recognitions if _rank_recognition(word)[:2] == _rank_recognition(best)[:2]]
        votes = {
            word.normalized_text: sum(_compute_vote(voter, word.normalized_text) for voter in voters) for word in voters
        }
        self.word = max(voters, key=lambda word: (votes[word.normalized_text], word.confidence))
        self.word = _find_longer_majority(self.word, self._recognitions) or self.word
        if recognition.normalized_text == self.word.normalized_text:
            self.box = recognition.box

    def record_position(self, box: Box, time_s: float, previous_s: float) -> None:
        """Record that the word was visible in `box` at `time_s`. `previous_s` is the time of the previous frame."""
        is_contiguous = self.spans_s and self.spans_s[-1][1] >= previous_s
        self.spans_s.append((self.spans_s.pop()[0] if is_contiguous else time_s, time_s))
        self.trajectory = extend_trajectory(self.trajectory, time_s, box)

    @property
    def alternatives(self) -> dict[str, float]:
        """Every hypothesis of the retained recognitions, with the highest probability that any of them gave it."""
        pairs = (pair for recognition in self._recognitions for pair in recognition.hypotheses.items())
        return {text: probability for probability, text in sorted(pair[::-1] for pair in pairs)}


def _find_longer_majority(word: WordRecognition, recognitions: list[WordRecognition]) -> WordRecognition | None:
    """Return the best of `recognitions` that extends the text of `word` at one end, if most frames agree on that.

    A crop that misses the first or last character yields a confident fragment, with nothing to show that it is one.
    """
    likely = (voter for voter in recognitions if voter.confidence > MATCH_THRESHOLD and not voter.is_truncated)
    text, votes = word.normalized_text, Counter(recognition.normalized_text for recognition in likely)
    longer, count = (votes.most_common(1) or [(text, 0)])[0]
    if count <= votes[text] + 1 or not (longer.startswith(text) or longer.endswith(text)):
        return None
    return next(recognition for recognition in recognitions if recognition.normalized_text == longer)


def _is_word_fragment(fragment: WordRecognition, complete: WordRecognition) -> bool:
    is_shorter = len(get_visible_text(fragment)) < len(get_visible_text(complete))
    return is_shorter and locate_fragment(fragment, complete) is not None


def _rank_recognition(recognition: WordRecognition) -> tuple[bool, int, float]:
    """Return a sort key. Only ties on its first two items vote: high-confidence, else complete, else longest."""
    length = len(get_visible_text(recognition)) if recognition.is_truncated else 1000
    return recognition.is_high_confidence, length, recognition.confidence


def _compute_vote(recognition: WordRecognition, text: str) -> float:
    return recognition.confidence**2 * (
        1.0 if text == recognition.normalized_text else recognition.hypotheses.get(text, 0.0)
    )


class SignTrack:
    """A group of adjacent word tracks that move together."""

    def __init__(self) -> None:
        self.track_ids = [object()]  # its own identity, then those of the signs that were merged into it
        self.tracks: list[WordTrack] = []
        self.recognitions: dict[WordTrack, WordRecognition] = {}  # in the latest frame
        self.last_s = self.moved_s = self.best_s = -math.inf  # when last matched, last moved and most legible
        self.best_words, self.to_best = self.recognitions, Motion()  # at `best_s`, and the motion back to it
        self._is_occluded = False
        self.velocity = 0j  # in pixels per second
        self._history: list[tuple[float, float, Motion]] = []  # (time, previous time, motion back) of recent frames

    def apply_motion(self, motion: Motion, time_s: float) -> None:
        """Apply `motion`, which ends at `time_s`, to every track, and update the velocity and the history."""
        before, back = self.tracks[0].box, motion.compute_inverse()
        for track in self.tracks:
            track.box = motion.transform_box(track.box)
        after = self.tracks[0].box
        self.velocity = complex(after.x - before.x, after.y - before.y) / max(1e-3, time_s - self.moved_s)
        self.moved_s, self.to_best = time_s, back.compose_motion(self.to_best)
        self._history = [
            (frame_s, previous_s, back.compose_motion(earlier)) for frame_s, previous_s, earlier in self._history
        ]

    def add_word(self, recognition: WordRecognition, frame_size: tuple[int, int]) -> None:
        """Start a track for `recognition`, backdated to each recent frame that contained its position."""
        track = WordTrack(recognition)
        for time_s, previous_s, back in self._history:
            if (box := back.transform_box(track.box)).is_inside(frame_size):
                track.record_position(box, time_s, previous_s)
        self.tracks.append(track)
        self.recognitions[track] = recognition

    def merge_sign(self, sign: SignTrack) -> None:
        """Take over the tracks of `sign`. Both signs must have been matched in the latest frame."""
        self.tracks += sign.tracks
        self.track_ids = self.track_ids + sign.track_ids
        self.recognitions.update(sign.recognitions)
        if _compute_legibility(sign.best_words) > _compute_legibility(self.best_words):
            self.best_s, self.best_words, self.to_best = sign.best_s, sign.best_words, sign.to_best

    def record_match(self, result: FrameResult, previous_s: float) -> None:
        """Record that the sign was matched in `result`, the frame after `previous_s`."""
        self.last_s = self.moved_s = result.time_s
        if count_expected_characters(self.recognitions.values()) >= _MIN_HISTORY_CHARACTERS:
            self._history = [*self._history[1 - _HISTORY_LENGTH :], (result.time_s, previous_s, Motion())]
        self._is_occluded = self._is_occluded or any(
            max(word.occlusion_probabilities) > _OCCLUSION_THRESHOLD and not any(word.box.find_edge_ends(result.size))
            for word in self.recognitions.values()
        )
        for track in self.tracks:
            if self._is_occluded:
                track.set_occluded()
            track.was_missed = track not in self.recognitions
            if not track.was_missed:
                track.read_s = track.read_s[0] if track.read_s else result.time_s, result.time_s
            if track in self.recognitions or track.box.is_inside(result.size):
                track.record_position(track.box, result.time_s, previous_s)
        is_better = _compute_legibility(self.recognitions) > _BEST_FRAME_MARGIN * _compute_legibility(self.best_words)
        if self.best_s == -math.inf or is_better:
            self.best_s, self.best_words, self.to_best = result.time_s, self.recognitions, Motion()

    def locate_in_best_frame(self, track: WordTrack) -> Box:
        """Return the box of `track` in the sign's most legible frame."""
        recognition = self.best_words.get(track)
        if recognition and recognition.normalized_text == track.word.normalized_text:
            return recognition.box
        return self.to_best.transform_box(track.box)


def _compute_legibility(recognitions: dict[WordTrack, WordRecognition]) -> float:
    """Return the expected character count of `recognitions`. Complete words count twice, to penalize truncation."""
    complete = (word for word in recognitions.values() if not word.is_truncated)
    return count_expected_characters(recognitions.values()) + count_expected_characters(complete)
