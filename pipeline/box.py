"""Rotated and axis-aligned bounding boxes of text."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

_CHARACTER_ADVANCE = 0.7  # in box heights: how far beyond a word's end another character would extend


class Box(NamedTuple):
    """A rotated rectangle, in pixels of the upright frame."""

    x: float  # the centre
    y: float
    width: float  # along the text
    height: float  # the cap height
    angle: float = 0.0  # the text direction, in radians clockwise from the x axis

    def transform_point(self, along: float, down: float) -> tuple[float, float]:
        """Return the frame coordinates of the point (`along`, `down`) from the centre, in the box's axes."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return self.x + along * cos - down * sin, self.y + along * sin + down * cos

    def measure_offset(self, box: Box) -> tuple[float, float]:
        """Return the centre of `box` in this box's axes: the inverse of `transform_point`."""
        cos, sin, dx, dy = math.cos(self.angle), math.sin(self.angle), box.x - self.x, box.y - self.y
        return dx * cos + dy * sin, dy * cos - dx * sin

    def measure_distance(self, box: Box) -> float:
        return math.hypot(box.x - self.x, box.y - self.y)

    def compute_corners(self) -> list[tuple[float, float]]:
        return [
            self.transform_point(x * self.width / 2, y * self.height / 2)
            for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))
        ]

    def compute_bounds(self) -> Region:
        xs, ys = zip(*self.compute_corners())
        left, top = math.floor(min(xs)), math.floor(min(ys))
        return Region(left, top, math.ceil(max(xs)) - left, math.ceil(max(ys)) - top)

    def slice_width(self, start: float, end: float) -> Box:
        """Return the segment from `start` to `end`, which are fractions of the width."""
        x, y = self.transform_point((start + end - 1) / 2 * self.width, 0)
        return Box(x, y, (end - start) * self.width, self.height, self.angle)

    def slice_arc(self, start: float, end: float, curvature: float) -> Box:
        """Return the chord from `start` to `end` of this box, bent with `curvature` about its centre."""
        if not curvature:
            return self.slice_width(start, end)
        arc_angle = (start + end - 1) / 2 * self.width * curvature
        half_angle = (end - start) / 2 * self.width * curvature
        x, y = self.transform_point(
            math.sin(arc_angle) * math.cos(half_angle) / curvature,
            (1 - math.cos(arc_angle) * math.cos(half_angle)) / curvature,
        )
        return Box(x, y, 2 * math.sin(half_angle) / curvature, self.height, self.angle + arc_angle)

    def scale_by(self, factor: float) -> Box:
        return Box(self.x * factor, self.y * factor, self.width * factor, self.height * factor, self.angle)

    def add_margin(self, margin: float) -> Box:
        return self._replace(width=self.width + 2 * margin, height=self.height + 2 * margin)

    def translate_by(self, dx: float, dy: float) -> Box:
        return self._replace(x=self.x + dx, y=self.y + dy)

    def apply_motion(self, before: Box, after: Box) -> Box:
        """Return this box, moved as a neighbouring box moved from `before` to `after`."""
        scale_x = after.width / before.width
        # Heights are noisier than widths, so the vertical scale is the geometric mean of both ratios.
        scale_y = math.sqrt(scale_x * after.height / before.height)
        along, down = before.measure_offset(self)
        x, y = after.transform_point(along * scale_x, down * scale_y)
        return Box(x, y, self.width * scale_x, self.height * scale_y, self.angle + after.angle - before.angle)

    def measure_overlap(self, box: Box) -> float:
        """Return the fraction of the shorter box that overlaps the longer, treating both as parallel text lines."""
        longer, shorter = (self, box) if self.width >= box.width else (box, self)
        along, down = longer.measure_offset(shorter)
        if abs(down) > max(self.height, box.height) / 2:
            return 0.0
        return min(1.0, max(0.0, (longer.width + shorter.width) / 2 - abs(along)) / shorter.width)

    def measure_gap(self, box: Box) -> float:
        """Return the larger of the gaps to the parallel `box`: along the text, and across it."""
        along, down = self.measure_offset(box)
        return max(abs(along) - (self.width + box.width) / 2, abs(down) - (self.height + box.height) / 2)

    def reverse_direction(self) -> Box:
        return self._replace(angle=self.angle - math.copysign(math.pi, self.angle))

    def is_inside(self, size: tuple[int, int], margin: float = 0.0) -> bool:
        """Return whether the box is at least `margin` pixels inside a frame of `size`."""
        cos, sin = abs(math.cos(self.angle)), abs(math.sin(self.angle))
        half_width, half_height = (self.width * cos + self.height * sin) / 2, (self.width * sin + self.height * cos) / 2
        return (
            min(self.x, size[0] - self.x) >= half_width + margin
            and min(self.y, size[1] - self.y) >= half_height + margin
        )

    def find_edge_ends(self, size: tuple[int, int], character_count: int = 1) -> tuple[bool, bool]:
        """Return, for each end, whether `character_count` more characters would extend outside a frame of `size`."""
        margin = character_count * _CHARACTER_ADVANCE * self.height
        if self.is_inside(size, margin):
            return False, False
        head, tail = self.slice_width(-margin / self.width, 0.1), self.slice_width(0.9, 1 + margin / self.width)
        return not head.is_inside(size), not tail.is_inside(size)


class Region(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def enclose_boxes(boxes: Sequence[Box]) -> Box:
    """Return the box that encloses `boxes`, at the angle of the widest."""
    widest = max(boxes, key=lambda box: box.width)
    alongs, downs = zip(*(widest.measure_offset(Box(x, y, 0, 0)) for box in boxes for x, y in box.compute_corners()))
    x, y = widest.transform_point((min(alongs) + max(alongs)) / 2, (min(downs) + max(downs)) / 2)
    return Box(x, y, max(alongs) - min(alongs), max(downs) - min(downs), widest.angle)
