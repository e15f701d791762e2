"""Loads or renders the thumbnails of an index's signs."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from signscout.catalog.identity import compute_fingerprint
from signscout.catalog.records import Flight, Thumbnail
from signscout.catalog.store import SignId, Store
from signscout.pipeline.errors import InputError
from signscout.pipeline.tracking.signs import TrackedSign

log = logging.getLogger("signscout")


def load_thumbnails(store: Store, signs: Mapping[SignId, TrackedSign]) -> dict[SignId, Thumbnail]:
    """Return the thumbnails of `signs`. Those that an earlier release did not store are rendered from the video."""
    thumbnails = {sign: thumbnail for sign in signs if (thumbnail := store.load_thumbnail(sign))}
    missing: dict[int, dict[int, TrackedSign]] = defaultdict(dict)
    for sign_id in signs.keys() - thumbnails.keys():
        missing[sign_id.flight_id][sign_id.sign_index] = signs[sign_id]
    flights = store.load_flights() if missing else {}
    for flight_id, flight_signs in missing.items():
        rendered = _render_from_video(store, flights[flight_id], flight_signs)
        thumbnails.update({SignId(flight_id, sign_index): thumbnail for sign_index, thumbnail in rendered.items()})
    return thumbnails


def locate_video(store: Store, flight: Flight) -> Path:
    """Return the path of an unmodified copy of `flight`, or raise InputError."""
    for path in dict.fromkeys([flight.path, *(file.path for file in store.list_copies(flight.fingerprint))]):
        if path.is_file() and compute_fingerprint(path) == flight.fingerprint:
            return path
    if not flight.settings_hash and not flight.path.is_absolute():
        raise InputError("the flight was indexed from `watch` or from a sign list, so it has no video file")
    raise InputError("the file is missing or modified; if it has moved, index its new directory")


def _render_from_video(store: Store, flight: Flight, signs: Mapping[int, TrackedSign]) -> dict[int, Thumbnail]:
    try:
        video = locate_video(store, flight)
        from signscout.report.thumbnails import render_index_thumbnails

        return render_index_thumbnails(video, signs, None)
    except (InputError, OSError) as error:
        log.warning("the report has no images from %s: %s", flight.path, error)
        return {}
