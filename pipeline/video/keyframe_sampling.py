"""Keyframe sampling: one frame per step, or fewer when two results cover the keyframes between them."""

from __future__ import annotations

from typing import Callable, Generic, Iterator, Protocol, TypeVar

from signscout.pipeline.effort import Effort
from signscout.pipeline.stats import Stats
from signscout.pipeline.video.container import Packet
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.reader import VideoReader
from signscout.pipeline.video.scheduler import DeadlineScheduler

_MIN_STEP_S = 0.02
# The maximum camera displacement, as a fraction of the frame, at which two results cover the keyframe between them.
# A higher value skips more of a pan, so each label is recognized fewer times.
_MAX_DISPLACEMENT = 0.4
# In the better of two results; above it, the keyframe between them may be more legible.
_MAX_LOW_CONFIDENCE_FRACTION = 0.25
_MAX_LEGIBLE_FRACTION = 0.5  # of low-confidence text, in a sign that needs no further sample
_MIN_DWELL_S = 1.9  # a sign that is recognized for this long spans three keyframes
# The dwell score rises by the first value for each such sign, falls by 1 for each new one, and stays within the limits.
# So two long dwells in eight signs start the skipping. A higher maximum ends it later when the flight speeds up.
_DWELL_GAIN, _MIN_DWELL_SCORE, _MAX_DWELL_SCORE = 9, -9, 20
_INITIAL_DWELL_SCORE = -6  # a long dwell at the first sign skips for two more, which may then confirm it
# In keyframes: after a new legible sign, after one that was seen before, and otherwise.
_NEW_SIGN_STRIDE, _KNOWN_SIGN_STRIDE, _SEARCH_STRIDE = 4, 3, 2

ResultT = TypeVar("ResultT", bound="SampledResult")


class SampledResult(Protocol):
    """The part of a frame result that frame selection uses."""

    @property
    def time_s(self) -> float: ...
    @property
    def has_high_confidence_sign(self) -> bool: ...
    @property
    def has_truncated_word(self) -> bool: ...
    @property
    def low_confidence_fraction(self) -> float: ...
    def estimate_displacement(self: ResultT, later: ResultT) -> float | None: ...
    def has_scene_overlap(self: ResultT, neighbour: ResultT) -> bool: ...


class DwellStrideSelector(Generic[ResultT]):
    """For `skip_keyframes`. It skips keyframes only while the flight's recent signs have stayed visible for seconds."""

    def __init__(self) -> None:
        self._previous: ResultT | None = None
        self._score, self._sign_start_s = _INITIAL_DWELL_SCORE, 0.0

    def select_stride(self, result: ResultT) -> int:
        """Record `result`, and return how many keyframes to advance from it."""
        previous, self._previous = self._previous, result
        is_known = previous is not None and previous.has_scene_overlap(result)
        if not is_known:
            self._sign_start_s = result.time_s
            self._score = max(_MIN_DWELL_SCORE, self._score - result.has_high_confidence_sign)
        elif previous and previous.time_s < self._sign_start_s + _MIN_DWELL_S <= result.time_s:
            self._score = min(_MAX_DWELL_SCORE, self._score + _DWELL_GAIN)
        if self._score <= 0:
            return 1
        is_legible = result.has_high_confidence_sign and result.low_confidence_fraction <= _MAX_LEGIBLE_FRACTION
        is_complete = not result.has_truncated_word
        return _KNOWN_SIGN_STRIDE if is_known else _NEW_SIGN_STRIDE if is_legible and is_complete else _SEARCH_STRIDE


class KeyframeSampler(Generic[ResultT]):
    def __init__(
        self,
        reader: VideoReader,
        process_frame: Callable[[Frame], ResultT],
        effort: Effort,
        scheduler: DeadlineScheduler,
        stats: Stats,
    ) -> None:
        self._reader, self._process_frame, self._effort = reader, process_frame, effort
        self._scheduler, self._stats = scheduler, stats
        self._dwell_strides: DwellStrideSelector[ResultT] = DwellStrideSelector()

    def sample_frames(self, start_s: float, end_s: float) -> Iterator[ResultT]:
        """Yield frame results from `start_s` to `end_s` in time order."""
        results = self._process_if_any(self._reader.read_frame(start_s))
        while results:
            yield from (result for result in results if result.time_s <= end_s)
            self._scheduler.check_deadline()
            step_s = min(self._effort.step_s, end_s - results[-1].time_s)
            results = self._sample_step(results[-1], step_s) if step_s > _MIN_STEP_S else []

    def _sample_step(self, last: ResultT, step_s: float) -> list[ResultT]:
        if target_s := self._scheduler.compute_skip_target_s(last.time_s):
            return self._process_if_any(self._scheduler.skip_ahead(last.time_s, target_s))
        keyframe = self._reader.find_keyframe(last.time_s, step_s)
        results = self._sample_stride(last, keyframe, step_s) if keyframe else []
        return results or self._process_if_any(self._reader.read_next_sample(last.time_s, step_s))

    def _sample_stride(self, last: ResultT, first_keyframe: Packet, step_s: float) -> list[ResultT]:
        """Return the result a stride of keyframes after `last`, preceded by any skipped one that is needed after all.

        Going back needs no seek, because a keyframe decodes independently.
        """
        keyframes, stride = [first_keyframe], self._select_stride(last)
        while len(keyframes) < stride and (keyframe := self._reader.find_keyframe(keyframes[-1].time_s, step_s)):
            if keyframe.time_s > self._scheduler.end_s:
                break
            keyframes.append(keyframe)
        results: list[ResultT] = []
        while keyframes and not (results and self._can_skip_between(last, results[0])):
            results = self._process_if_any(self._reader.decode_keyframe(keyframes.pop())) + results
        if keyframes:
            self._stats.counts["keyframes skipped"] += len(keyframes)
        return results

    def _select_stride(self, last: ResultT) -> int:
        """Return how many keyframes to advance from `last`."""
        if not self._scheduler.can_read_ahead:
            return 1
        if self._effort.skip_keyframes:
            return self._dwell_strides.select_stride(last)
        return 2 if last.has_high_confidence_sign else 1  # only such a sign can show that the camera is near-static

    def _can_skip_between(self, before: ResultT, after: ResultT) -> bool:
        """Return whether the keyframes between `before` and `after` need not be processed."""
        if self._effort.skip_keyframes:
            return True
        displacement = before.estimate_displacement(after)
        is_legible = min(before.low_confidence_fraction, after.low_confidence_fraction) <= _MAX_LOW_CONFIDENCE_FRACTION
        return is_legible and displacement is not None and displacement < _MAX_DISPLACEMENT

    def _process_if_any(self, frame: Frame | None) -> list[ResultT]:
        return [self._process_frame(frame)] if frame else []
