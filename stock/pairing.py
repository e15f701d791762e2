"""Assigns items to rack locations.

The nearest label is often the wrong one, since the beam above is as close as the beam below. So each location's
boundaries are derived from the rack's layout and the adjacent labels. Lengths are offsets, as in cooccurrence.py.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from signscout.pipeline.box import Box
from signscout.pipeline.tracking.trajectory import interpolate_box
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import CodeMatch
from signscout.stock import rack_layout
from signscout.stock.cooccurrence import CodeTrack, Cooccurrence, find_nearest_offsets
from signscout.stock.rack_layout import ABOVE, BELOW, BESIDE, LABEL_WIDTH, MIN_PAIRS, Layout, OffsetMeasurements

_MAX_DEPTH_RATIO = 1.2  # an item's distance from the camera, relative to its label's
_MARGIN, _MARGIN_IF_ASSUMED = 0.02, 0.08  # a boundary's error, as a fraction of the location's width
_MISSING_LABEL_GAP_RATIO = 1.7  # a gap this many times the typical one implies a missing label
_DEFAULT_HALF_WIDTH = 4 * LABEL_WIDTH  # for a location with no visible neighbour
_MAX_BEAM_SLOPE = 0.1  # between two labels on the same beam
_MIN_INLIER_FRACTION = 0.7  # of the expected pairs that co-occur
_ITEM_CODE_SIZE = complex(LABEL_WIDTH, LABEL_WIDTH / 4)
_SHARED_LABEL = "The item and the location are printed on one label, which does not show where the item is."
_ON_BOUNDARY = "The item is at the boundary of this location."


class Extent(NamedTuple):
    left: float
    right: float
    top: float
    bottom: float

    def contains_point(self, offset: complex) -> bool:
        return self.left <= offset.real <= self.right and self.top <= offset.imag <= self.bottom


class LocationGeometry(NamedTuple):
    """The boundaries of a location, as offsets from its label."""

    inner: Extent  # an item within this is in the location
    outer: Extent  # an item within this may be in the location
    item_offset: complex  # an item's typical offset
    spread: complex

    def project_outline(self, label: CodeTrack, box: Box) -> Box:
        """Return the location's box, clipped to the frame, in a frame in which `label` is at `box`."""
        start, end = (label.project_box(box, complex(*corner)) for corner in (self.inner[::2], self.inner[1::2]))
        left, top, width, height = label.area or (start.x, start.y, end.x - start.x, end.y - start.y)
        right, bottom = min(left + width, end.x), min(top + height, end.y)
        left, top = max(left, start.x), max(top, start.y)
        return Box((left + right) / 2, (top + bottom) / 2, max(1, right - left), max(1, bottom - top))

    def is_item_position(self, offset: complex) -> bool:
        """Return whether `offset` is in the location, and nearer to the items' height than to the label's."""
        min_height = (abs(self.item_offset.imag) - self.spread.imag) / 2
        return self.inner.contains_point(offset) and abs(offset.imag) >= min_height

    def is_visible_in(self, labels: Sequence[CodeTrack]) -> bool:
        """Return whether the frames of `labels` cover the entire range of typical item positions."""
        corners = (self.spread, -self.spread, self.spread.conjugate(), -self.spread.conjugate())
        offsets = (self.item_offset + corner for corner in corners)
        return all(any(label.is_region_visible(offset, _ITEM_CODE_SIZE) for label in labels) for offset in offsets)


class ItemAssignment(NamedTuple):
    """An item assigned to a location."""

    pair: Cooccurrence
    unconfirmed_reason: str  # why the item may be elsewhere, regardless of OCR confidence, or empty

    @property
    def is_unambiguous(self) -> bool:
        return not self.unconfirmed_reason

    @property
    def match(self) -> CodeMatch:
        return self.pair.neighbour.match

    @property
    def key(self) -> str:
        return self.match.code.key

    @property
    def is_confirmed(self) -> bool:
        """Whether both the item's code and its location are certain."""
        return self.is_unambiguous and self.match.is_confirmed


def compute_geometry(code: Code, layout: Layout, measurements: OffsetMeasurements) -> LocationGeometry:
    anchor, neighbours = layout.get_anchor(code), layout.list_neighbour_offsets(code, measurements)
    item_offset = anchor + layout.item_offset
    left, right = (_compute_half_gap(direction, neighbours, layout.width) for direction in (-1, 1))
    if layout.side == BESIDE:
        up, down = (_compute_half_gap(direction, neighbours, layout.height) for direction in (-1j, 1j))
        top, bottom = item_offset.imag - (up or 2 * LABEL_WIDTH), item_offset.imag + (down or 2 * LABEL_WIDTH)
    else:
        top, bottom = sorted((anchor.imag, anchor.imag + layout.side * _estimate_level_height(layout, neighbours)))
    if layout.width:
        margin = layout.width * (_MARGIN if layout.pair_count else _MARGIN_IF_ASSUMED)
    else:  # no horizontally adjacent labels, so the width is estimated from the items' spread
        half_width = max(1.5 * layout.spread.real, 2 * LABEL_WIDTH) if layout.pair_count else 0.85 * _DEFAULT_HALF_WIDTH
        margin = max(_DEFAULT_HALF_WIDTH - half_width, 2 * LABEL_WIDTH) / 2
        left = right = half_width + margin
    inner, outer = (
        Extent(item_offset.real - left - padding, item_offset.real + right + padding, top, bottom)
        for padding in (-margin, margin)
    )
    return LocationGeometry(inner, outer, item_offset, layout.spread)


def assign_items(geometries: Mapping[Code, LocationGeometry], pairs: Sequence[Cooccurrence]) -> list[ItemAssignment]:
    """Return each item's assignment to its unambiguous location, or else to each of its candidate locations."""
    by_item: dict[int, list[ItemAssignment]] = defaultdict(list)
    for pair in pairs:
        geometry, offsets = geometries[pair.label.code], (pair.offset, pair.correct_parallax(_MAX_DEPTH_RATIO))
        if pair.is_same_label:
            by_item[id(pair.neighbour)].append(ItemAssignment(pair, _SHARED_LABEL))
        elif any(map(geometry.outer.contains_point, offsets)):
            is_inside = all(map(geometry.inner.contains_point, offsets))
            by_item[id(pair.neighbour)].append(ItemAssignment(pair, "" if is_inside else _ON_BOUNDARY))

    def compute_cost(pair: Cooccurrence) -> tuple[bool, float]:
        return pair.is_extrapolated, abs(pair.offset - geometries[pair.label.code].item_offset)

    assignments = []
    for candidates in by_item.values():
        best = min((item.pair for item in candidates if item.is_unambiguous), key=compute_cost, default=None)
        assignments += [item for item in candidates if best is None or _has_same_label(item.pair, best)]
    return assignments


def select_layout(measurements: OffsetMeasurements, pairs: Sequence[Cooccurrence]) -> Layout:
    """Return the layout fitted to `measurements`, or the opposite side's if that assigns clearly more items.

    A register with two levels swapped fits the wrong side, and then many of its pairs are outliers.
    """
    layout = rack_layout.fit_layout(measurements)
    pair_count = len(measurements.list_item_offsets())
    if layout.side == BESIDE or not 0 < layout.pair_count < _MIN_INLIER_FRACTION * pair_count:
        return layout
    opposite = rack_layout.build_default_layout(measurements, -layout.side)
    opposite_count, fitted_count = (len(_assign_pairs(choice, measurements, pairs)) for choice in (opposite, layout))
    return opposite if opposite_count >= fitted_count + MIN_PAIRS else layout


def infer_layout(measurements: OffsetMeasurements, pairs: Sequence[Cooccurrence]) -> Layout:
    """Return a layout without a register, fitted to the pairs on the side on which more items get a location."""
    layouts = (rack_layout.build_default_layout(measurements, side) for side in (ABOVE, BELOW))
    above, below = (_assign_pairs(layout, measurements, pairs) for layout in layouts)
    assigned = below if len(below) >= len(above) + MIN_PAIRS else above
    return rack_layout.fit_layout(measurements._replace(pairs=find_nearest_offsets(assigned)))


def _assign_pairs(
    layout: Layout, measurements: OffsetMeasurements, pairs: Sequence[Cooccurrence]
) -> list[Cooccurrence]:
    geometries = {code: compute_geometry(code, layout, measurements) for code in measurements.neighbours}
    farthest_first = sorted(
        (item.pair for item in assign_items(geometries, pairs)), key=lambda pair: -abs(pair.offset.real)
    )
    return list({id(pair.neighbour): pair for pair in farthest_first}.values())


def _has_same_label(pair: Cooccurrence, best: Cooccurrence) -> bool:
    """Return whether `pair` and `best` share a physical label. A low-confidence label has a track per hypothesis."""
    box = interpolate_box(pair.label.trajectory, best.time_s)
    return pair.label.code == best.label.code or (box is not None and box.measure_overlap(best.label_box) > 0.5)


def _compute_half_gap(direction: complex, neighbours: Sequence[complex], typical_gap: float) -> float:
    gap = rack_layout.measure_gap(direction, neighbours)
    return (gap if 0 < gap < _MISSING_LABEL_GAP_RATIO * typical_gap else typical_gap) / 2


def _estimate_level_height(layout: Layout, neighbours: Sequence[complex]) -> float:
    """Return the distance to the next beam. Levels vary, so adjacent bays are used if the aligned label is missing."""
    sloped = [offset for offset in neighbours if abs(offset.imag) > _MAX_BEAM_SLOPE * abs(offset.real)]
    rises = sorted(offset.imag * layout.side for offset in sloped)
    rises = [rise for rise in rises if rise > max(LABEL_WIDTH / 2, 0.6 * layout.height)]
    if not rises:
        if layout.height and len(sloped) == len(neighbours):  # no neighbour is on the same beam
            return layout.height
        # This is the outermost level.
        return 2.5 * layout.height or max(3 * abs(layout.item_offset.imag), layout.width, _DEFAULT_HALF_WIDTH)
    beam_rises = [rise for rise in rises if rise < 1.4 * rises[0]]
    rise = aligned if (aligned := rack_layout.measure_gap(layout.side * 1j, neighbours)) in beam_rises else rises[0]
    is_certain = len(beam_rises) > 1 or not layout.height or rise < _MISSING_LABEL_GAP_RATIO * layout.height
    return rise if is_certain else layout.height
