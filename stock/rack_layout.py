"""Fits a rack's layout: the position of items relative to their labels, and the size of a location.

The register's expected (location, item) pairs give the former, and adjacent labels the latter. Lengths are offsets, as
in cooccurrence.py.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from signscout.query.codes.code import Code
from signscout.stock.cooccurrence import compute_median_offset

MIN_PAIRS = 3  # to fit a layout
LABEL_WIDTH = 8.0  # of a typical label, in characters
ABOVE, BESIDE, BELOW = -1, 0, 1  # an item's side of its label's beam
_MAX_ALIGNED_SLOPE = 0.35  # between labels in the same row or column
_MAX_LATERAL_FRACTION = 0.75  # of a location's width; an item further from its label is an outlier
_CLUSTER_EXTENT = complex(2.5 * LABEL_WIDTH, LABEL_WIDTH / 2)  # labels this close may form a cluster
_MIN_SEPARATION_GAIN = 1.2  # the ratio of anchor distance to label distance that confirms clustering
_MIN_ANCHOR_DISTANCE_RATIO = 0.3  # below this ratio, two locations would coincide


class OffsetMeasurements(NamedTuple):
    """The offsets measured in one or more flights."""

    pairs: dict[Code, dict[Code, complex]]  # by location, the offsets of its expected items
    neighbours: dict[Code, dict[Code, complex]]  # by location, the offsets of co-occurring labels

    def list_item_offsets(self) -> list[tuple[Code, complex]]:
        return [(code, offset) for code, items in self.pairs.items() for offset in items.values()]

    def split_into_racks(self) -> Iterator[OffsetMeasurements]:
        """Yield each connected component of neighbouring labels as a rack, since racks may differ in layout."""
        unvisited = dict.fromkeys(self.neighbours)
        while unvisited:
            codes = [unvisited.popitem()[0]]
            for code in codes:
                linked = [neighbour for neighbour in self.neighbours[code] if neighbour in unvisited]
                codes += linked
                for neighbour in linked:
                    del unvisited[neighbour]
            yield OffsetMeasurements(*({code: table[code] for code in codes if code in table} for table in self))


class Layout(NamedTuple):
    side: int
    item_offset: complex  # an item's offset from its label's anchor
    spread: complex  # most items are within this of the typical offset, along each axis
    width: float  # horizontal distance between adjacent anchors, or 0 if unknown
    height: float  # the same, vertically
    pair_count: int = 0  # inliers of the fit
    # If labels are clustered, such as two levels' on one beam, each label class has an anchor in its location.
    # Otherwise the anchor is the label itself.
    anchors: dict[Hashable, complex] = {}
    classify_label: Callable[[Code], Hashable] = lambda code: None

    def get_anchor(self, location: Code) -> complex:
        return self.anchors.get(self.classify_label(location), 0j)

    def list_neighbour_offsets(self, location: Code, measurements: OffsetMeasurements) -> list[complex]:
        """Return the offsets from the anchor of `location` to those of its neighbours in `measurements`."""
        anchor = self.get_anchor(location)
        return [offset + self.get_anchor(code) - anchor for code, offset in measurements.neighbours[location].items()]

    @property
    def direction(self) -> str:
        return " or ".join(
            dict.fromkeys(_describe_direction(self.item_offset + offset) for offset in self.anchors.values() or [0j])
        )

    @property
    def description(self) -> str:
        if not self.pair_count:
            return f"With too few expected pairs to learn from, an item is taken to stand {self.direction} its label."
        subject = "label, by the location's code" if self.anchors else "label"
        pairs = f"{self.pair_count} expected pairs"
        return f"An item stands {self.direction} its location's {subject}, as learnt from {pairs}."


def merge_measurements(measurement_sets: Iterable[OffsetMeasurements]) -> OffsetMeasurements:
    merged = OffsetMeasurements({}, {})
    for measurements in measurement_sets:
        for merged_table, table in zip(merged, measurements):
            for code, offsets in table.items():
                merged_table[code] = {**offsets, **merged_table.get(code, {})}
    return merged


def build_default_layout(measurements: OffsetMeasurements, side: int = ABOVE) -> Layout:
    layout = _measure_spacing(Layout(side, 0j, 0j, 0.0, 0.0), measurements)
    return layout._replace(item_offset=side * 1j * (layout.height / 2 or LABEL_WIDTH))


def fit_layout(measurements: OffsetMeasurements) -> Layout:
    """Return the layout fitted to `measurements`. With too few inliers, items are assumed to be above their labels."""
    default = build_default_layout(measurements)
    layout = _fit_clustered_layout(default, measurements) or default
    offsets = [offset - layout.get_anchor(code) for code, offset in measurements.list_item_offsets()]
    width, height = layout.width or float("inf"), layout.height or float("inf")
    offsets = [offset for offset in offsets if abs(offset.real) < width and abs(offset.imag) < height]
    if len(offsets) < MIN_PAIRS:
        return default
    center = compute_median_offset(offsets)
    is_level = abs(center.imag) <= max(1, min(LABEL_WIDTH, abs(center.real)) / 4)
    side = BESIDE if is_level or layout.anchors else BELOW if center.imag > 0 else ABOVE
    same_side = [offset for offset in offsets if (offset.imag * side > 0 if side else abs(offset.imag) < height / 2)]
    inliers = [offset for offset in same_side if abs(offset.real - center.real) < _MAX_LATERAL_FRACTION * width]
    if len(inliers) < MIN_PAIRS or abs(center.real) > _MAX_LATERAL_FRACTION * width:
        return default
    # A location's items form a row, so its center is the midpoint of the outer ones, not their median.
    xs, ys = [offset.real for offset in inliers], [offset.imag for offset in inliers]
    low, high = (complex(_compute_quantile(xs, fraction), _compute_quantile(ys, fraction)) for fraction in (0.15, 0.85))
    typical, spread = (low + high) / 2, (high - low) / 2
    if abs(typical.real) < 2 * spread.real / len(inliers) ** 0.5:  # not significantly off-center
        typical = 1j * typical.imag
    return layout._replace(side=side, item_offset=typical, spread=spread, pair_count=len(inliers))


def measure_gap(direction: complex, offsets: Iterable[complex]) -> float:
    """Return the distance to the nearest of `offsets` aligned with `direction` (1, -1, 1j or -1j), or 0 if none is."""
    rotated = (offset / direction for offset in offsets)
    return min((offset.real for offset in rotated if abs(offset.imag) < _MAX_ALIGNED_SLOPE * offset.real), default=0.0)


def _measure_spacing(layout: Layout, measurements: OffsetMeasurements) -> Layout:
    """Return `layout` with its width and height: the lower quartile of the gaps, which missing labels only widen."""
    offset_lists = [layout.list_neighbour_offsets(code, measurements) for code in measurements.neighbours]
    widths, heights = (
        [measure_gap(direction, offsets) for offsets in offset_lists for direction in (axis, -axis)] for axis in (1, 1j)
    )
    width, height = (_compute_quantile([gap for gap in gaps if gap], 0.25) for gaps in (widths, heights))
    return layout._replace(width=width, height=height)


def _fit_clustered_layout(default: Layout, measurements: OffsetMeasurements) -> Layout | None:
    """Return a layout with an anchor per label class, such as a level or the odd bays, or None if none fits.

    Items moved in bulk must not create a class, so classes apply only if labels are clustered and their anchors are
    much further apart than the labels.
    """
    adjacent = [
        (code, neighbour, offset)
        for code, neighbours in measurements.neighbours.items()
        for neighbour, offset in neighbours.items()
        if abs(offset.real) < _CLUSTER_EXTENT.real and abs(offset.imag) < _CLUSTER_EXTENT.imag
    ]
    pairs, fits = measurements.list_item_offsets(), []
    for classify_label in _iter_label_classifiers(measurements.neighbours) if len(adjacent) >= MIN_PAIRS else ():
        by_class: dict[Hashable, list[complex]] = {classify_label(code): [] for code in measurements.neighbours}
        for code, offset in pairs:
            by_class[classify_label(code)].append(offset)
        anchors = {
            class_id: compute_median_offset(offsets) for class_id, offsets in by_class.items() if len(offsets) > 1
        }
        all_anchors = dict.fromkeys(by_class, default.item_offset) | anchors
        layout = default._replace(anchors=all_anchors, classify_label=classify_label)
        gains = [
            abs(1 + (layout.get_anchor(end) - layout.get_anchor(start)) / offset) for start, end, offset in adjacent
        ]
        if (
            anchors
            and _compute_quantile(gains, 0.25) > _MIN_SEPARATION_GAIN
            and not _has_collisions(layout, measurements)
        ):
            residual = sum(abs(offset - layout.get_anchor(code)) for code, offset in pairs)
            fits.append((residual / (len(pairs) - len(anchors)), layout))  # penalizes additional classes
    return _measure_spacing(min(fits, key=lambda fit: fit[0])[1], measurements) if fits else None


def _has_collisions(layout: Layout, measurements: OffsetMeasurements) -> bool:
    """Return whether `layout` moves locations onto their neighbours, as a fit to swapped items does."""
    ratios = [
        min(map(abs, layout.list_neighbour_offsets(code, measurements))) / min(map(abs, neighbours.values()))
        for code, neighbours in measurements.neighbours.items()
        if neighbours
    ]
    return _compute_quantile(ratios, 0.1) < _MIN_ANCHOR_DISTANCE_RATIO


def _iter_label_classifiers(codes: Collection[Code]) -> Iterator[Callable[[Code], Hashable]]:
    """Yield candidate classifiers for `codes`: each group of letters or digits, and that group's parity."""
    groups = {code: code.groups for code in codes}
    for index in range(-max(map(len, groups.values()), default=0), 0):

        def get_group(code: Code, index: int = index) -> str:
            return (groups.get(code) or code.groups)[index:][0]

        yield get_group
        yield lambda code, get_group=get_group: ord(get_group(code)[-1]) % 2  # type: ignore[misc]


def _compute_quantile(values: Sequence[float], fraction: float) -> float:
    return sorted(values)[int(fraction * len(values))] if values else 0.0


def _describe_direction(offset: complex) -> str:
    x, y = offset.real, offset.imag
    vertical = ("above", "below")[y > 0] if abs(y) > abs(x) / 4 else ""
    horizontal = ("to the left of", "to the right of")[x > 0] if abs(x) >= max(abs(y) / 2, 1) else ""
    return " and ".join(filter(None, (vertical, horizontal))) or "at"
