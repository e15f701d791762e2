"""Merges indexes, and preserves data that only an earlier scan of a video has."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from signscout.catalog.records import Flight, FlightContents
from signscout.catalog.store import Store
from signscout.formats.event_log import FINGERPRINT_PREFIX
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.tracking.signs import get_sign_sort_key
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD

_MAX_GEOTAG_GAP_S = 2.0  # how long a position stays valid in a video's telemetry
log = logging.getLogger("signscout")


def merge_index(store: Store, source_store: Store) -> int:
    """Merge `source_store` into `store`, and return the number of flights copied."""
    merged_count = 0
    for flight_id, flight in source_store.load_flights().items():
        contents = source_store.load_contents(flight_id)
        with store.begin_write():
            if stored := store.find_flight(flight.fingerprint):
                if flight.modified_s is not None:
                    store.record_earliest_mtime(stored[0], flight.modified_s)
                merged_count += _merge_flight(store, *stored, flight, contents)
            else:
                store.insert_flight(flight, contents)
                merged_count += 1
    with store.begin_write():
        for path, reason in source_store.load_failures().items():
            if not store.find_file(path):
                store.record_failure(path, reason)
    return merged_count


def inherit_barcodes(earlier: FlightContents, contents: FlightContents) -> FlightContents:
    """Return `contents`, with the barcodes of the `earlier` scan added if it has none."""
    if any(entry.symbology for entry in contents.signs) or not any(entry.symbology for entry in earlier.signs):
        return contents
    pairs = [(entry, contents.thumbnails.get(index)) for index, entry in enumerate(contents.signs)]
    pairs += [(entry, earlier.thumbnails.get(index)) for index, entry in enumerate(earlier.signs) if entry.symbology]
    pairs.sort(key=lambda pair: get_sign_sort_key(pair[0].sign))
    thumbnails = {index: thumbnail for index, (_, thumbnail) in enumerate(pairs) if thumbnail}
    return contents._replace(signs=[entry for entry, _ in pairs], thumbnails=thumbnails)


def inherit_geotags(earlier: FlightContents, contents: FlightContents) -> FlightContents:
    """Return `contents`, with missing positions and timestamps copied from the `earlier` sign nearest in time."""
    geotagged = [entry for entry in earlier.signs if entry.position or entry.seen_at]

    def fill_geotag(target: GeotaggedSign) -> GeotaggedSign:
        def measure_gap_s(entry: GeotaggedSign) -> float:
            return abs(entry.sign.best_s - target.sign.best_s)

        if target.position and target.seen_at:
            return target
        nearby = sorted((entry for entry in geotagged if measure_gap_s(entry) <= _MAX_GEOTAG_GAP_S), key=measure_gap_s)
        if not target.position and (source := next((entry for entry in nearby if entry.position), None)):
            # The telemetry's timestamp is more accurate than the container's.
            return target._replace(position=source.position, seen_at=source.seen_at or target.seen_at)
        timestamps = (entry.seen_at for entry in nearby if entry.seen_at)
        return target._replace(seen_at=target.seen_at or next(timestamps, None))

    return contents._replace(signs=list(map(fill_geotag, contents.signs)), route=contents.route or earlier.route)


def _merge_flight(
    store: Store, flight_id: int, stored_flight: Flight, new_flight: Flight, incoming: FlightContents
) -> bool:
    """Store the more complete of two scans of one video, and return whether that is `incoming`."""
    stored = store.load_contents(flight_id)
    should_replace = _measure_completeness(new_flight, incoming) > _measure_completeness(stored_flight, stored)
    retained, dropped = (incoming, stored) if should_replace else (stored, incoming)
    retained = inherit_barcodes(dropped, retained)
    if lost := sorted(_collect_high_confidence_words(dropped.signs) - _collect_high_confidence_words(retained.signs)):
        log.warning(
            "two scans of %s differ; keeping the more complete scan, which lacks %d of the other's words, such as %s",
            *(stored_flight.path, len(lost), lost[0]),
        )
    merged = inherit_geotags(dropped, retained)
    if should_replace:
        path = stored_flight.path if store.list_copies(stored_flight.fingerprint) else new_flight.path
        store.insert_flight(new_flight._replace(path=path), merged)
    elif len(merged.signs) > len(stored.signs):
        store.insert_flight(stored_flight, merged)
    elif merged != stored:
        store.update_geotags(flight_id, merged.signs, merged.route)
    return should_replace


def _measure_completeness(flight: Flight, contents: FlightContents) -> tuple[float, ...]:
    if flight.fingerprint.startswith(FINGERPRINT_PREFIX):  # a log of `watch` only grows, and its gaps with it
        return len(contents.signs), flight.read_to_s, bool(flight.shortfall), bool(contents.thumbnails)
    word_count = len(_collect_high_confidence_words(contents.signs))
    return word_count, not flight.why_incomplete, flight.read_to_s, bool(contents.thumbnails)


def _collect_high_confidence_words(signs: Sequence[GeotaggedSign]) -> set[str]:
    return {word.text for entry in signs for word in entry.sign.words if word.confidence >= HIGH_CONFIDENCE_THRESHOLD}
