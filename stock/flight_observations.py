"""Converts the signs of an indexed flight to tracks of location labels and items, and finds their co-occurrences."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from statistics import median
from typing import NamedTuple, Protocol

from signscout.catalog.records import Flight, parse_timestamp
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import enclose_boxes
from signscout.pipeline.tracking.signs import TrackedWord
from signscout.pipeline.tracking.trajectory import TrajectoryPoint, interpolate_box
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import MISREAD, REGISTERED, UNREGISTERED, CodeMatch, CodeMatcher
from signscout.query.question_matching import list_all_words
from signscout.stock.code_observations import CodeObservation, FlightSet, IndexedFlight
from signscout.stock.cooccurrence import (
    MAX_SHARED_LABEL_GAP,
    CodeTrack,
    Cooccurrence,
    find_cooccurrences,
    find_nearest_offsets,
    trim_tracks,
)
from signscout.stock.rack_layout import OffsetMeasurements

_MIN_UNREGISTERED_CONFIDENCE = 0.3  # from this, an unregistered code prevents a location from counting as empty
_MIN_GAP_RATIO = 1.3  # of the gaps from two copies of a location to its item
_MAX_PHOTO_DURATION_S = 0.1  # a photo lasts one frame
_MAX_PHOTO_INTERVAL_S = 300  # between consecutive photos of one series


class CodeClassifier(Protocol):
    """Matches a rack's codes, and classifies them as locations or items."""

    matcher: CodeMatcher
    # A sign with no code and a confidence below this may be an item's label. 0 if no location should be empty.
    max_fallback_confidence: float

    def is_location(self, match: CodeMatch) -> bool: ...

    def get_locations(self, item: Code) -> Collection[str]:
        """Return the keys of the locations in which `item` is expected."""


class FlightObservations(NamedTuple):
    """The labels and co-occurrences of one video or photo."""

    labels: list[CodeTrack]
    items: list[CodeTrack]
    pairs: list[Cooccurrence]  # of labels with items
    fallback_pairs: list[Cooccurrence]  # of labels with signs that show no code
    measurements: OffsetMeasurements


def group_into_series(flights: FlightSet) -> list[list[IndexedFlight]]:
    """Return `flights` as series, latest first. A series is one video, or consecutive photos in one directory.

    Flights without a date come last, so they never override a dated one. Their stored mtimes order them.
    """
    series: list[list[IndexedFlight]] = []
    next_s, next_group = math.inf, None
    timed = ((*_get_flight_timestamp(indexed), indexed) for indexed in flights.indexed_flights)
    ordered = sorted(timed, key=lambda entry: (*entry[:2], entry[2].video, entry[2].flight_id), reverse=True)
    for is_dated, time_s, indexed in ordered:
        group = (is_dated, indexed.flight.path.parent) if is_photo(indexed.flight) else None
        if not group or group != next_group or next_s - time_s > _MAX_PHOTO_INTERVAL_S:
            series.append([])
        series[-1].append(indexed)
        next_s, next_group = time_s, group
    return series


def is_photo(flight: Flight) -> bool:
    return flight.duration_s <= _MAX_PHOTO_DURATION_S


def observe_flight(flights: FlightSet, indexed: IndexedFlight, classifier: CodeClassifier) -> FlightObservations:
    observations = [
        seen
        for seen in flights.iter_observations(indexed, classifier.matcher)
        if seen.match.match_type != UNREGISTERED or seen.match.confidence >= _MIN_UNREGISTERED_CONFIDENCE
    ]
    matched_numbers = {seen.sign_number for seen in observations}
    sign_numbers = None if observations and classifier.max_fallback_confidence else matched_numbers
    signs = indexed.store.load_signs(indexed.flight_id, sign_numbers, with_trajectories=True)
    labels: list[CodeTrack] = []
    items: list[CodeTrack] = []
    for track in trim_tracks([_build_track(seen, signs[seen.sign_number]) for seen in observations]):
        (labels if classifier.is_location(track.match) else items).append(track)
    labels = _normalize_barcode_widths(labels)
    pairs = find_cooccurrences(labels, items)

    def is_expected(pair: Cooccurrence) -> bool:
        are_registered = pair.label.match.match_type == pair.neighbour.match.match_type == REGISTERED
        return are_registered and pair.label.code.key in classifier.get_locations(pair.neighbour.code)

    if destinations := _find_printed_destinations(labels, pairs, is_expected):
        labels = [track for track in labels if id(track) not in destinations]
        pairs = [pair for pair in pairs if id(pair.label) not in destinations]

    # An item's code on the label of its own location is not an item in an adjacent location.
    captions = {id(pair.neighbour) for pair in pairs if pair.is_same_label and is_expected(pair)}
    pairs = [pair for pair in pairs if pair.is_same_label or id(pair.neighbour) not in captions]
    expected_pairs = (pair for pair in pairs if is_expected(pair) and not pair.is_same_label)

    exact_labels = [track for track in labels if track.match.match_type != MISREAD]
    neighbours = find_nearest_offsets(filter(_are_distinct_labels, find_cooccurrences(exact_labels, exact_labels)))
    neighbours = {track.code: neighbours.get(track.code, {}) for track in labels}
    measurements = OffsetMeasurements(find_nearest_offsets(expected_pairs), neighbours)
    fallbacks = [
        _build_fallback_track(indexed, sign_number, entry)
        for sign_number, entry in signs.items()
        if sign_number not in matched_numbers
        and entry.sign.confidence < classifier.max_fallback_confidence
        and not flights.is_too_early(entry.seen_at)
    ]
    fallback_pairs = find_cooccurrences(labels, fallbacks)
    # What is this near to a location's label belongs to that label, as an undecoded barcode does.
    on_labels = {id(pair.neighbour) for pair in fallback_pairs if pair.gap < MAX_SHARED_LABEL_GAP}
    fallback_pairs = [pair for pair in fallback_pairs if id(pair.neighbour) not in on_labels]
    return FlightObservations(labels, items, pairs, fallback_pairs, measurements)


def _find_printed_destinations(
    labels: list[CodeTrack], pairs: list[Cooccurrence], is_expected: Callable[[Cooccurrence], bool]
) -> set[int]:
    """Return the ids of those `labels` that are printed on an item's label, as its put-away location.

    Where a location is visible twice, the copy that is nearer to its item is on that item's label. Such copies give the
    distance within which a location that is visible only once is on an item's label too.
    """
    gaps: dict[int, float] = defaultdict(lambda: math.inf)  # to its item, by label id
    for pair in pairs:
        if pair.is_same_label or (is_expected(pair) and (pair.is_same_sign or pair.gap < MAX_SHARED_LABEL_GAP)):
            gaps[id(pair.label)] = min(gaps[id(pair.label)], max(1.0, pair.gap))
    counts = Counter(track.code for track in labels)
    repeated = [track for track in labels if counts[track.code] > 1]
    copies = [
        (id(pair.label), id(pair.neighbour))
        for pair in find_cooccurrences(repeated, repeated)
        if (pair.label.code, pair.label.is_barcode) == (pair.neighbour.code, pair.neighbour.is_barcode)
        and pair.gap > 0
        and _MIN_GAP_RATIO * gaps[id(pair.label)] < gaps[id(pair.neighbour)]
    ]
    if not copies:
        return set()
    on_items, on_beams = map(set, zip(*copies))
    max_gap = _MIN_GAP_RATIO * median(map(gaps.__getitem__, on_items))
    return on_items | ({label_id for label_id, gap in gaps.items() if gap < max_gap} - on_beams)


def _build_fallback_track(indexed: IndexedFlight, sign_number: int, entry: GeotaggedSign) -> CodeTrack:
    """Return the track of the longest word of `entry`, a sign that shows no code."""
    index, word = max(enumerate(list_all_words(entry.sign)), key=lambda pair: len(pair[1].text))
    text = word.text if word in entry.sign.words else ""  # the reading of a low-confidence word is only a guess
    reason = f"It should be empty, but has {f'the text {text}' if text else 'an illegible label'}."
    match = CodeMatch(Code.from_text(text), UNREGISTERED, reason, word.confidence, text, range(index, index + 1))
    return _build_track(CodeObservation(match, indexed, sign_number, None), entry)


def _are_distinct_labels(pair: Cooccurrence) -> bool:
    """Return whether `pair` is two physical labels, and not two recognitions of the same one."""
    return pair.label.code != pair.neighbour.code and pair.label_box.measure_overlap(pair.neighbour_box) < 0.5


def _get_flight_timestamp(indexed: IndexedFlight) -> tuple[bool, float]:
    """Return whether `indexed` has a recorded date, and that date or else the mtime that was stored with it."""
    if first_date := indexed.store.load_date_range(indexed.flight_id)[0]:
        return True, parse_timestamp(first_date).timestamp()
    return (
        False,
        indexed.flight.modified_s or 0.0,
    )


def _build_track(observation: CodeObservation, entry: GeotaggedSign) -> CodeTrack:
    sign = entry.sign
    words = [list_all_words(sign)[index] for index in observation.match.words]
    # Adjacent labels share words, whose tracks may run across labels, so the shortest track is the most reliable.
    anchor = min(reversed(words), key=lambda word: word.read_s[1] - word.read_s[0] if word.read_s else 0)
    bounds = enclose_boxes([word.box for word in words])
    trajectory = [(time_s, bounds.apply_motion(anchor.box, box)) for time_s, box in _trim_to_recognized_span(anchor)]
    widest = max(words, key=lambda word: word.box.width)
    width_chars = len(widest.text) * bounds.width / widest.box.width
    return CodeTrack(
        observation.match,
        trajectory or [(sign.best_s, bounds)],
        sign.area,
        width_chars,
        observation,
        bool(entry.symbology),
    )


def _trim_to_recognized_span(word: TrackedWord) -> list[TrajectoryPoint]:
    """Return the trajectory of `word` while it was recognized. Predicted points may belong to a similar sign."""
    first_s, last_s = word.read_s or (-math.inf, math.inf)
    times_s = sorted({first_s, last_s, *(time_s for time_s, _ in word.trajectory if first_s < time_s < last_s)})
    return [(time_s, box) for time_s in times_s if (box := interpolate_box(word.trajectory, time_s))]


def _normalize_barcode_widths(labels: list[CodeTrack]) -> list[CodeTrack]:
    """Return `labels`, with each barcode's width expressed in the median character width of the printed labels."""
    char_widths = [label.trajectory[0][1].width / label.width_chars for label in labels if not label.is_barcode]
    if not char_widths:
        return labels
    unit = median(char_widths)
    return [
        track._replace(width_chars=track.trajectory[0][1].width / unit) if track.is_barcode else track
        for track in labels
    ]
