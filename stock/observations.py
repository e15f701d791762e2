"""Determines the items in each location, from the latest flight in which it was visible."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import MISREAD
from signscout.stock import pairing
from signscout.stock.code_observations import FlightSet
from signscout.stock.cooccurrence import CodeTrack, Cooccurrence
from signscout.stock.flight_observations import CodeClassifier, FlightObservations, group_into_series, observe_flight
from signscout.stock.pairing import ItemAssignment, LocationGeometry
from signscout.stock.rack_layout import Layout, OffsetMeasurements, merge_measurements

_POOLED_LAYOUT_PAIRS = 200  # the sample size for the layout used by racks with too few pairs
_MAX_ABSENCE_S = 5.0  # a label that reappears after longer starts a new observation
_MIN_RACK_LAYOUT_PAIRS = 6  # with this many pairs, a rack uses the layout fitted to it alone
_ABSENT_LATER = "The item was read here, but not in a later view of this location."
_ELSEWHERE_LATER = "The item was read here, but a later flight shows it in another location."
log = logging.getLogger("signscout")


class LocationObservation(NamedTuple):
    """A location's labels and items, as last observed."""

    labels: list[CodeTrack]  # every track of its label, best first
    geometry: LocationGeometry
    items: list[ItemAssignment]  # one per code, most confident first
    fallback_code: ItemAssignment | None  # a sign that shows no code, in an item's position

    @property
    def label(self) -> CodeTrack:
        return self.labels[0]

    @property
    def is_misread(self) -> bool:
        return self.label.match.match_type == MISREAD

    @property
    def is_fully_visible(self) -> bool:
        return self.geometry.is_visible_in(self.labels)

    def covers_item(self, item: ItemAssignment) -> bool:
        """Return whether these frames contain the position of `item`, which is from another observation."""
        return any(label.is_region_visible(item.pair.offset, item.pair.size) for label in self.labels)

    def has_new_item(self, baseline: LocationObservation) -> bool:
        """Return whether this has a confirmed item in a position that was visible and lacked it in `baseline`."""
        return any(
            item.is_confirmed and baseline.is_item_absent(item) and baseline.covers_item(item) for item in self.items
        )

    def is_item_absent(self, item: ItemAssignment) -> bool:
        return all(present.key != item.key for present in self.items)


class RackObservations(NamedTuple):
    by_location: dict[Code, LocationObservation]
    unassigned_items: dict[str, CodeTrack]  # by key: the confirmed items that no flight shows in any location
    description: str  # of the fitted layouts


def observe_locations(flights: FlightSet, classifier: CodeClassifier, has_register: bool = True) -> RackObservations:
    """Return what `flights` show in each location.

    Unless `has_register`, the layout is fitted to the items' apparent locations.
    """
    all_series = (
        [observe_flight(flights, indexed, classifier) for indexed in group] for group in group_into_series(flights)
    )
    sample = _take_layout_sample(all_series)
    measurements = merge_measurements(flight.measurements for flight in chain(*sample))
    pairs = [pair for flight in chain(*sample) for pair in flight.pairs]
    pooled_layout = (pairing.select_layout if has_register else pairing.infer_layout)(measurements, pairs)
    by_location: dict[Code, LocationObservation] = {}
    last_seen: dict[str, Code] = {}  # each item's location in the later flights
    layouts: dict[str, Layout] = {}
    confirmed_items: dict[str, CodeTrack] = {}
    assigned_keys: set[str] = set()
    for series in chain(sample, all_series):
        geometries = {}
        for rack, layout in _iter_rack_layouts(series, pooled_layout):
            direction = layout.direction
            layouts.setdefault(direction, pooled_layout if direction == pooled_layout.direction else layout)
            geometries.update({code: pairing.compute_geometry(code, layout, rack) for code in rack.neighbours})
        observations: dict[Code, LocationObservation] = {}
        for flight in series:
            flight_observations = list(_iter_observations(flight, geometries))
            _merge_earlier(observations, flight_observations, _merge_within_series)
            assigned_keys.update(item.key for _, observation in flight_observations for item in observation.items)
            for track in flight.items:
                if track.match.is_confirmed and track.code.key not in assigned_keys:
                    confirmed_items.setdefault(track.code.key, track)
        _merge_earlier(by_location, _resolve_duplicate_items(observations, last_seen, classifier), _merge_across_series)
    if legacy := [observation for observation in by_location.values() if not observation.label.area]:
        video = legacy[0].label.observation.indexed.video
        log.warning(
            "%s is from a sign list or an old index, which lacks item trajectories; rescan it with `index --again`",
            video,
        )
    unassigned_items = {key: track for key, track in confirmed_items.items() if key not in assigned_keys}
    description = " ".join(layout.description for layout in layouts.values() or [pooled_layout])
    return RackObservations(by_location, unassigned_items, description)


def _take_layout_sample(all_series: Iterator[list[FlightObservations]]) -> list[list[FlightObservations]]:
    sample, pair_count = [], 0.0
    for series in all_series:
        sample.append(series)
        pair_count += sum(len(flight.measurements.pairs) + len(flight.labels) / 10 for flight in series)
        if pair_count >= _POOLED_LAYOUT_PAIRS:
            break
    return sample


def _iter_rack_layouts(
    series: Sequence[FlightObservations], pooled_layout: Layout
) -> Iterator[tuple[OffsetMeasurements, Layout]]:
    pairs: dict[Code, list[Cooccurrence]] = defaultdict(list)
    for pair in chain.from_iterable(entry.pairs for entry in series):
        pairs[pair.label.code].append(pair)
    for rack in merge_measurements(entry.measurements for entry in series).split_into_racks():
        rack_layout = pairing.select_layout(rack, [entry for code in rack.neighbours for entry in pairs[code]])
        yield rack, rack_layout if rack_layout.pair_count >= _MIN_RACK_LAYOUT_PAIRS else pooled_layout


def _iter_observations(
    flight: FlightObservations, geometries: Mapping[Code, LocationGeometry]
) -> Iterator[tuple[Code, LocationObservation]]:
    """Yield each location's code and observations in `flight`, latest first. A video may pass a location twice."""
    items = _group_by_label(pairing.assign_items(geometries, flight.pairs))
    fallbacks = _group_by_label(pairing.assign_items(geometries, flight.fallback_pairs))
    for code, label_tracks in _group_by_appearance(flight.labels):
        geometry = geometries[code]
        tracks = _rank_labels(label_tracks, geometry)
        # Text on the beam, such as its load limit, is not an item.
        candidates = (fallback for track in tracks for fallback in fallbacks[id(track)])
        fallback_code = next(
            (item for item in candidates if item.is_unambiguous and geometry.is_item_position(item.pair.offset)),
            None,
        )
        assigned = _deduplicate_items(item for track in tracks for item in items[id(track)])
        yield code, LocationObservation(tracks, geometry, assigned, fallback_code)


def _group_by_appearance(labels: Sequence[CodeTrack]) -> Iterator[tuple[Code, list[CodeTrack]]]:
    appearances: dict[Code, list[list[CodeTrack]]] = defaultdict(list)
    for track in sorted(labels, key=lambda track: track.trajectory[0][0]):
        groups, start_s = appearances[track.code], track.trajectory[0][0]
        if not groups or all(start_s - last.trajectory[-1][0] > _MAX_ABSENCE_S for last in groups[-1]):
            groups.append([])
        groups[-1].append(track)
    return ((code, tracks) for code, groups in appearances.items() for tracks in reversed(groups))


def _merge_earlier(
    by_location: dict[Code, LocationObservation],
    earlier: Iterable[tuple[Code, LocationObservation]],
    merge: Callable[[LocationObservation, LocationObservation], LocationObservation],
) -> None:
    """Merge `earlier` into `by_location`. An exact match of a label supersedes a possible misrecognition of it."""
    for code, observation in earlier:
        if code not in by_location or (by_location[code].is_misread and not observation.is_misread):
            by_location[code] = observation
        elif not observation.is_misread:
            by_location[code] = merge(by_location[code], observation)


def _merge_within_series(later: LocationObservation, earlier: LocationObservation) -> LocationObservation:
    """Return the merge of two observations from one series.

    An item that `later` covers but lacks was either removed or missed. It counts as removed if another item has
    appeared, and is otherwise ambiguous until a second observation confirms it.
    """
    if later.has_new_item(earlier) and earlier.has_new_item(later):
        return _merge_across_series(later, earlier)
    earlier_items = [
        item._replace(unconfirmed_reason=_ABSENT_LATER)
        if later.is_item_absent(item) and later.covers_item(item)
        else item
        for item in earlier.items
    ]
    labels = _rank_labels(later.labels + earlier.labels, later.geometry)
    items = _deduplicate_items(later.items + earlier_items)
    return LocationObservation(labels, later.geometry, items, later.fallback_code or earlier.fallback_code)


def _merge_across_series(later: LocationObservation, earlier: LocationObservation) -> LocationObservation:
    """Return `later`, plus the items of `earlier` whose positions `later` does not cover."""
    unseen = [item for item in earlier.items if later.is_item_absent(item) and not later.covers_item(item)]
    if not later.items and not later.is_fully_visible and len(unseen) == len(earlier.items):
        return earlier
    if later.is_fully_visible or later.has_new_item(earlier):
        unseen = [item._replace(unconfirmed_reason=_ABSENT_LATER) for item in unseen]  # possibly removed or replaced
    return later._replace(labels=later.labels + earlier.labels, items=later.items + unseen)


def _resolve_duplicate_items(
    observations: Mapping[Code, LocationObservation], last_seen: dict[str, Code], classifier: CodeClassifier
) -> Iterator[tuple[Code, LocationObservation]]:
    """Yield `observations` with each item in one location, and update `last_seen`. Multi-location items are exempt."""
    locations = {
        item.key: code
        for code, observation in observations.items()
        for item in observation.items
        if item.is_confirmed
        and observation.label.match.is_confirmed
        and len(classifier.get_locations(item.match.code)) <= 1
    }
    for code, observation in observations.items():
        items = [item for item in observation.items if item.is_unambiguous or locations.get(item.key, code) == code]
        items = [
            item if last_seen.get(item.key, code) == code else item._replace(unconfirmed_reason=_ELSEWHERE_LATER)
            for item in items
        ]
        yield code, observation._replace(items=items)
    for key, code in locations.items():
        last_seen.setdefault(key, code)


def _rank_labels(labels: Sequence[CodeTrack], geometry: LocationGeometry) -> list[CodeTrack]:
    confirmed = [track for track in labels if track.match.is_confirmed]
    return sorted(
        confirmed or labels, key=lambda track: (geometry.is_visible_in([track]), track.match.confidence), reverse=True
    )


def _group_by_label(assignments: Iterable[ItemAssignment]) -> dict[int, list[ItemAssignment]]:
    by_label = defaultdict(list)
    for assignment in assignments:
        by_label[id(assignment.pair.label)].append(assignment)
    return by_label


def _deduplicate_items(items: Iterable[ItemAssignment]) -> list[ItemAssignment]:
    def compute_rank(item: ItemAssignment) -> tuple[bool, bool, bool, float]:
        match = item.match
        return match.match_type != MISREAD, item.is_unambiguous, match.is_confirmed, match.confidence

    best_by_key: dict[str, ItemAssignment] = {}
    for item in sorted(items, key=compute_rank, reverse=True):
        best_by_key.setdefault(item.key, item)
    return list(best_by_key.values())
