"""A word's position over time, as a piecewise-linear path with a bounded number of points."""

from __future__ import annotations

from bisect import bisect_left
from typing import Sequence, Tuple

from signscout.pipeline.box import Box

TrajectoryPoint = Tuple[float, Box]  # a frame's time in seconds, and the word's box in it
_MAX_POINTS = 8  # more points approximate a curved path better, and enlarge the index


def extend_trajectory(trajectory: Sequence[TrajectoryPoint], time_s: float, box: Box) -> list[TrajectoryPoint]:
    """Return `trajectory` plus (`time_s`, `box`). Above _MAX_POINTS, the best-interpolated point is dropped."""
    points = [*trajectory, (time_s, box)]

    def measure_error(index: int) -> float:
        return _interpolate_box(points[index - 1], points[index + 1], points[index][0]).measure_distance(
            points[index][1]
        )

    if len(points) > _MAX_POINTS:
        del points[min(range(1, _MAX_POINTS), key=measure_error)]
    return points


def interpolate_box(trajectory: Sequence[TrajectoryPoint], time_s: float) -> Box | None:
    """Return the box interpolated at `time_s`, or None if that is outside the time range of `trajectory`."""
    after = bisect_left(trajectory, (time_s,))
    if after == len(trajectory):
        return None
    if trajectory[after][0] == time_s:
        return trajectory[after][1]
    return _interpolate_box(trajectory[after - 1], trajectory[after], time_s) if after else None


def _interpolate_box(before: TrajectoryPoint, after: TrajectoryPoint, time_s: float) -> Box:
    (start_s, first), (end_s, last) = before, after
    fraction = (time_s - start_s) / (end_s - start_s or 1.0)
    return first.translate_by(fraction * (last.x - first.x), fraction * (last.y - first.y))
