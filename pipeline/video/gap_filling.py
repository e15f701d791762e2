"""Adds samples, at a shorter fixed interval, on both sides of a sample whose neighbours do not confirm its text."""

from __future__ import annotations

import math
from collections import deque
from itertools import islice
from typing import TYPE_CHECKING, Callable, Generic, Iterable, Iterator, Protocol, TypeVar

from signscout.pipeline.effort import Effort
from signscout.pipeline.errors import StopRequested
from signscout.pipeline.video.frame import Frame
from signscout.pipeline.video.sequential_decoder import EPSILON_S

if TYPE_CHECKING:
    from signscout.pipeline.video.reader import VideoReader

_SUBDIVISIONS = 3  # intervals per sampling step
_MAX_GAP_STEPS = 2.5  # a longer gap is a skip to meet the deadline, which filling it would undo
# After two unconfirmed keyframes within this time, a sign may also pass between two keyframes that have no text.
_FAST_FLIGHT_WINDOW_S = 15.0
T = TypeVar("T")
ResultT = TypeVar("ResultT", bound="OverlapResult")


class OverlapResult(Protocol):
    """The part of a frame result that gap filling uses."""

    @property
    def time_s(self) -> float: ...
    def has_transient_text(self: ResultT, neighbours: list[ResultT]) -> bool: ...
    def has_unconfirmed_code(self: ResultT, neighbours: list[ResultT]) -> bool: ...
    def is_motion_blurred(self: ResultT, neighbours: list[ResultT]) -> bool: ...
    def has_scene_overlap(self: ResultT, neighbour: ResultT) -> bool: ...


class GapFiller(Generic[ResultT]):
    """For a file only. It opens a second reader when it first fills a gap, and reads that forwards."""

    def __init__(
        self, open_reader: Callable[[], VideoReader], process_frame: Callable[[Frame], ResultT], effort: Effort
    ) -> None:
        self._open_reader, self._process_frame, self._effort = open_reader, process_frame, effort
        self._reader: VideoReader | None = None
        self.gap_s: float | None = None  # the first time at which even the added samples did not overlap

    def fill_gaps(self, results: Iterable[ResultT], end_s: float) -> Iterator[ResultT]:
        """Yield `results` and the samples added between them, up to `end_s`.

        The output lags by two results, because a result is compared with the next, and that with its own next.
        """
        pending: deque[ResultT] = deque()
        last: ResultT | None = None
        was_unconfirmed, filled_s = False, -math.inf  # the end of the last gap that was filled
        unconfirmed_s = deque([-math.inf] * 2, maxlen=2)  # the times of the last two unconfirmed keyframes

        def record_pending(result: ResultT) -> ResultT:
            pending.append(result)
            return result

        try:
            for result, is_unconfirmed in self._flag_unconfirmed(map(record_pending, results)):
                if is_unconfirmed and not self._effort.fixed_interval:
                    unconfirmed_s.append(result.time_s)
                is_fast_flight = result.time_s - unconfirmed_s[0] < _FAST_FLIGHT_WINDOW_S
                may_hide_sign = is_fast_flight and last is not None and not result.has_scene_overlap(last)
                if last is not None and (was_unconfirmed or is_unconfirmed or may_hide_sign):
                    filled_s = result.time_s
                    yield from self._fill_gap(last, result)
                last, was_unconfirmed = pending.popleft(), is_unconfirmed
                yield result
            # No later sample can show that the rest has text, so it is filled if a gap shortly before it was.
            if last is not None and self._is_fillable(end_s - filled_s):
                yield from self._sample_between(last.time_s, end_s)
        except StopRequested:
            yield from pending  # already processed, so do not discard them
            raise
        finally:
            if self._reader:
                self._reader.close()

    def _flag_unconfirmed(self, results: Iterable[ResultT]) -> Iterator[tuple[ResultT, bool]]:
        """Yield each of `results`, and whether the frames next to it probably have text that no result has."""
        flagged = (
            (result, neighbours, result.has_transient_text(neighbours))
            for result, neighbours in _pair_with_neighbours(results)
        )
        for (result, neighbours, is_transient), adjacent in _pair_with_neighbours(flagged):
            if self._effort.fixed_interval:
                # One transient label is expected. Two in consecutive samples may have others between them.
                is_fast_pan = is_transient and any(is_also_transient for _, _, is_also_transient in adjacent)
                yield result, is_fast_pan or result.has_unconfirmed_code(neighbours)
            else:
                yield result, is_transient or result.is_motion_blurred(neighbours)

    def _is_fillable(self, duration_s: float) -> bool:
        return duration_s <= _MAX_GAP_STEPS * self._effort.step_s

    def _fill_gap(self, before: ResultT, after: ResultT) -> list[ResultT]:
        if not self._is_fillable(after.time_s - before.time_s):
            return []
        added = list(self._sample_between(before.time_s, after.time_s - 2 * EPSILON_S))
        if self.gap_s is None and added and _are_disjoint([before, *added, after]):
            self.gap_s = before.time_s
        return added

    def _sample_between(self, after_s: float, end_s: float) -> Iterator[ResultT]:
        self._reader = self._reader or self._open_reader()
        step_s = self._effort.step_s / _SUBDIVISIONS
        while (frame := self._reader.read_next_sample(after_s, step_s, end_s)) and frame.time_s <= end_s:
            after_s = frame.time_s
            yield self._process_frame(frame)


def _pair_with_neighbours(items: Iterable[T]) -> Iterator[tuple[T, list[T]]]:
    """Yield each of `items` with a list of the previous and the next, as far as they exist."""
    iterator = iter(items)
    before: list[T] = []
    current = list(islice(iterator, 1))
    while current:
        after = list(islice(iterator, 1))
        yield current[0], before + after
        before, current = current, after


def _are_disjoint(results: list[ResultT]) -> bool:
    """Return whether each of `results` has text, and none overlaps the next. Across a scene cut, some overlap."""
    triples = zip(results, results[1:], results[2:])
    return all(result.has_transient_text([left, right]) for left, result, right in triples) and not any(
        left.has_scene_overlap(right) for left, right in zip(results, results[1:])
    )
