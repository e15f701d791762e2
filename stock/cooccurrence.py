"""Measures the offset between two codes in the frames that contain both.

An offset is the complex number x + iy, with y down. Its unit is the width of one character of the location's label,
which makes it independent of the camera's distance.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from signscout.pipeline.box import Box, Region
from signscout.pipeline.tracking.trajectory import TrajectoryPoint, interpolate_box
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import CodeMatch
from signscout.stock.code_observations import CodeObservation

_MAX_GAP_S = 2.0  # tracks that share no frame are motion-compensated across a gap of up to this
_BUCKET_S = 2.0
MAX_SHARED_LABEL_GAP = 3.0  # in text heights, between two codes on one label. A sign may span adjacent labels


class CodeTrack(NamedTuple):
    """The trajectory of a location's label or an item's code while it was visible."""

    match: CodeMatch
    trajectory: Sequence[TrajectoryPoint]
    area: Region | None  # the frame's extent. None before index version 3, which stored one point per track
    width_chars: float  # the track's width, in characters
    observation: CodeObservation
    is_barcode: bool

    @property
    def code(self) -> Code:
        return self.match.code

    def project_box(self, box: Box, offset: complex, size: complex = 0j) -> Box:
        """Return the box of `size` at `offset` from this track, in a frame in which the track is at `box`."""
        unit = box.width / self.width_chars
        return Box(box.x + unit * offset.real, box.y + unit * offset.imag, unit * size.real, unit * size.imag)

    def is_region_visible(self, offset: complex, size: complex) -> bool:
        """Return whether any frame of this track fully contains a region of `size` at `offset`."""
        if not (area := self.area):
            return False
        boxes = (self.project_box(box, offset, size) for _, box in self.trajectory)
        return any(box.translate_by(-area.left, -area.top).is_inside(area[2:]) for box in boxes)

    def find_best_point(self, offset: complex) -> TrajectoryPoint:
        """Return the trajectory point at which `offset` is nearest to the frame's center."""
        return min(
            self.trajectory, key=lambda point: abs(_subtract_center(self.area, self.project_box(point[1], offset)))
        )


class Cooccurrence(NamedTuple):
    """A label and a neighbouring track, in the frame where the neighbour is most central and parallax is smallest."""

    label: CodeTrack
    neighbour: CodeTrack
    time_s: float
    label_box: Box
    neighbour_box: Box

    @property
    def is_extrapolated(self) -> bool:
        """Whether `neighbour_box` was motion-compensated from another frame."""
        return interpolate_box(self.neighbour.trajectory, self.time_s) is None

    @property
    def gap(self) -> float:
        """The distance between the two boxes' edges, in the height of the lower box."""
        return self.label_box.measure_gap(self.neighbour_box) / min(self.label_box.height, self.neighbour_box.height)

    @property
    def is_same_sign(self) -> bool:
        return self.label.observation.sign_number == self.neighbour.observation.sign_number

    @property
    def is_same_label(self) -> bool:
        """Whether both codes are printed on one physical label, which says nothing about where an item is."""
        return self.is_same_sign and self.gap < MAX_SHARED_LABEL_GAP

    @property
    def offset(self) -> complex:
        return complex(self.neighbour_box.x - self.label_box.x, self.neighbour_box.y - self.label_box.y) / self._unit

    @property
    def size(self) -> complex:
        """The neighbour's width and height, in offset units."""
        return complex(self.neighbour_box.width, self.neighbour_box.height) / self._unit

    def correct_parallax(self, depth_ratio: float) -> complex:
        """Return the true offset if the neighbour is `depth_ratio` times as far from the camera as the label."""
        return self.offset + (depth_ratio - 1) * _subtract_center(self.label.area, self.neighbour_box).real / self._unit

    @property
    def _unit(self) -> float:
        return self.label_box.width / self.label.width_chars


class _Timeline:
    """Tracks, bucketed by time so that a query's cost is independent of the flight's length."""

    def __init__(self, tracks: Sequence[CodeTrack]) -> None:
        self._tracks = tracks
        self._buckets: dict[int, list[int]] = defaultdict(list)
        for index, track in enumerate(tracks):
            for bucket in _list_buckets(track.trajectory[0][0], track.trajectory[-1][0]):
                self._buckets[bucket].append(index)
        self.estimate_motion = cache(self._estimate_motion)

    def find_overlapping(self, first_s: float, last_s: float) -> list[int]:
        """Return the indices of the tracks that are visible at some time from `first_s` to `last_s`."""
        indices = {index for bucket in _list_buckets(first_s, last_s) for index in self._buckets.get(bucket, ())}
        trajectories = ((index, self._tracks[index].trajectory) for index in sorted(indices))
        return [index for index, points in trajectories if points[0][0] <= last_s and first_s <= points[-1][0]]

    def _estimate_motion(self, from_s: float, to_s: float) -> complex | None:
        """Return the median displacement of the tracks that span `from_s` to `to_s`, or None if there are none."""
        trajectories = (self._tracks[index].trajectory for index in self.find_overlapping(from_s, from_s))
        pairs = ((interpolate_box(points, from_s), interpolate_box(points, to_s)) for points in trajectories)
        shifts = [complex(after.x - before.x, after.y - before.y) for before, after in pairs if before and after]
        return compute_median_offset(shifts) if shifts else None


def find_cooccurrences(labels: Sequence[CodeTrack], neighbours: Sequence[CodeTrack]) -> list[Cooccurrence]:
    """Return a co-occurrence for each of `labels` with each of `neighbours` that was visible at about the same time."""
    cooccurrences, timeline = [], _Timeline(neighbours)
    estimate_motion = _Timeline([*labels, *neighbours]).estimate_motion
    gap_s = 0.0 if labels is neighbours else _MAX_GAP_S
    best_times_s = [track.find_best_point(0j)[0] for track in neighbours]
    for label in labels:
        first_s, last_s = label.trajectory[0][0], label.trajectory[-1][0]
        for index in timeline.find_overlapping(first_s - gap_s, last_s + gap_s):
            if (neighbour := neighbours[index]) is label:
                continue
            points, time_s = neighbour.trajectory, max(first_s, min(best_times_s[index], last_s))
            neighbour_s = max(points[0][0], min(time_s, points[-1][0]))  # equal to time_s, unless they share no frame
            if (motion := estimate_motion(neighbour_s, time_s) if neighbour_s != time_s else 0j) is None:
                continue
            box, neighbour_box = interpolate_box(label.trajectory, time_s), interpolate_box(points, neighbour_s)
            if box and neighbour_box:
                neighbour_box = neighbour_box.translate_by(motion.real, motion.imag)
                cooccurrences.append(Cooccurrence(label, neighbour, time_s, box, neighbour_box))
    return cooccurrences


def trim_tracks(tracks: Sequence[CodeTrack]) -> list[CodeTrack]:
    """Return `tracks`, each trimmed to the segment that contains its best point.

    This removes identity switches, where the tracker continues a track with a similar code at the opposite edge.
    """

    def is_switch(before: TrajectoryPoint, after: TrajectoryPoint, area: Region) -> bool:
        step, threshold = complex(after[1].x - before[1].x, after[1].y - before[1].y), max(area.width, area.height) / 2
        motion = estimate_motion(before[0], after[0]) if abs(step) > threshold else None
        return motion is not None and abs(step - motion) > threshold

    trimmed, estimate_motion = [], _Timeline(tracks).estimate_motion
    for track in tracks:
        points = track.trajectory
        steps = enumerate(pairwise(points), 1)
        if switches := [index for index, step in steps if track.area and is_switch(*step, track.area)]:
            segments = (points[start:end] for start, end in zip([0, *switches], [*switches, None]))
            best = track.find_best_point(0j)
            track = track._replace(trajectory=next(segment for segment in segments if best in segment))
        trimmed.append(track)
    return trimmed


def find_nearest_offsets(cooccurrences: Iterable[Cooccurrence]) -> dict[Code, dict[Code, complex]]:
    """Return the shortest offset by label code, then by neighbour code. An item code may be in several locations."""
    offsets: dict[Code, dict[Code, complex]] = {}
    for pair in sorted(cooccurrences, key=lambda pair: -abs(pair.offset)):
        offsets.setdefault(pair.label.code, {})[pair.neighbour.code] = pair.offset
    return offsets


def compute_median_offset(offsets: Sequence[complex]) -> complex:
    return complex(median(offset.real for offset in offsets), median(offset.imag for offset in offsets))


def _list_buckets(first_s: float, last_s: float) -> range:
    return range(int(first_s // _BUCKET_S), int(last_s // _BUCKET_S) + 1)


def _subtract_center(area: Region | None, box: Box) -> complex:
    return complex(box.x - area.left - area.width / 2, box.y - area.top - area.height / 2) if area else 0j
