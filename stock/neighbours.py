"""Estimates which frames should contain an unobserved code, by interpolating between its neighbours in the register."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from signscout.catalog.records import Flight
from signscout.catalog.store import Store
from signscout.pipeline.box import Box
from signscout.stock.code_observations import ImageReference
from signscout.stock.flight_observations import is_photo
from signscout.stock.results import MISSING, NOT_SEEN, Check

UNOBSERVED = (MISSING, NOT_SEEN)
_STEP_S = 0.5  # estimates are quantized to this, so that consecutive missing codes share frames
_SEARCH_RADIUS_S = 1.5  # on both sides of a single neighbour, since the flight's direction is unknown
_MAX_FRAME_GAP_S = 3.0  # between a segment's frames, until the frame limit is reached
_MAX_INNER_FRAMES = 3


class FrameReference(NamedTuple):
    """A frame of a video, or a photo."""

    store: Store
    flight: Flight
    time_s: float


class EstimatedSegment(NamedTuple):
    frames: dict[FrameReference, dict[str, Sequence[Box]]]  # in order, with the neighbours' boxes by code
    best_frame: FrameReference
    neighbours: list[str]


class _Neighbour(NamedTuple):
    code: str
    frame: FrameReference
    boxes: Sequence[Box]


class SegmentEstimator:
    def __init__(
        self,
        check: Check,
        references: Sequence[ImageReference | None],
        get_flights: Callable[[Store], Mapping[int, Flight]],
    ) -> None:
        self._check, self._references, self._get_flights = check, references, get_flights
        self._observed = [row for row, status in enumerate(check.list_statuses()) if status not in UNOBSERVED]
        self._neighbours: dict[int, _Neighbour | None] = {}
        # Consecutive missing codes share their endpoints.
        self._get_frames_between = lru_cache(maxsize=1)(self._list_frames_between)

    def estimate_segment(self, row_index: int) -> EstimatedSegment | None:
        """Return the segment that should contain row `row_index`, or None if no registered code was observed."""
        after = bisect_left(self._observed, row_index)
        endpoints = [end for end in (self._load_neighbour(after - 1), self._load_neighbour(after)) if end]
        if not endpoints:
            return None
        if between := endpoints[1:] and self._get_frames_between(endpoints[0].frame, endpoints[1].frame):
            fraction = (row_index - self._observed[after - 1]) / (self._observed[after] - self._observed[after - 1])
            last = len(between) - 1
            count = last if is_photo(between[0].flight) else int(last * _STEP_S / _MAX_FRAME_GAP_S)
            count, best = min(count, _MAX_INNER_FRAMES), round(fraction * last)
            steps = {0, last, best, *(round(last * (step + 1) / (count + 1)) for step in range(count))}
            frames, best_frame = [between[step] for step in sorted(steps)], between[best]
        else:
            frames = [frame for end in endpoints for frame in _list_frames_around(end.frame)]
            best_frame = endpoints[0].frame
        boxes_by_frame = {frame: {end.code: end.boxes for end in endpoints if end.frame == frame} for frame in frames}
        return EstimatedSegment(boxes_by_frame, best_frame, [end.code for end in endpoints])

    def _list_frames_between(self, first: FrameReference, last: FrameReference) -> list[FrameReference]:
        """Return the frames from `first` to `last`, or [] unless they share a video or a directory of photos."""
        if first.store is not last.store:
            return []
        if is_photo(first.flight):
            if not is_photo(last.flight) or last.flight.path.parent != first.flight.path.parent:
                return []
            photos = list(self._get_flights(first.store).values())  # by name
            start, end = photos.index(first.flight), photos.index(last.flight)
            direction = 1 if start <= end else -1
            return [first._replace(flight=photos[index]) for index in range(start, end + direction, direction)]
        if first.flight != last.flight:
            return []
        step_s = _STEP_S if first.time_s <= last.time_s else -_STEP_S
        steps = max(1, round((last.time_s - first.time_s) / step_s))
        return [*(first._replace(time_s=first.time_s + step * step_s) for step in range(steps)), last]

    def _load_neighbour(self, index: int) -> _Neighbour | None:
        if 0 <= index < len(self._observed) and index not in self._neighbours:
            row, reference = self._check.codes[self._observed[index]], self._references[self._observed[index]]
            self._neighbours[index] = None
            if reference and row.in_register:
                flight = self._get_flights(reference.store)[reference.sign_id.flight_id]
                frame = FrameReference(reference.store, flight, reference.time_s)
                self._neighbours[index] = _Neighbour(row.code, frame, reference.boxes)
        return self._neighbours.get(index)


def _list_frames_around(frame: FrameReference) -> list[FrameReference]:
    before, after = (
        frame._replace(time_s=max(0.0, frame.time_s + delta_s)) for delta_s in (-_SEARCH_RADIUS_S, _SEARCH_RADIUS_S)
    )
    return [before, frame, after] if after.time_s < frame.flight.duration_s else [before, frame]
