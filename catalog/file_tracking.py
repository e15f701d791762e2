"""Tracks the files that contain each flight, so that its signs stay indexed while any copy exists."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from signscout.catalog.identity import is_prefix_of, read_stat_signature
from signscout.catalog.store import IndexedFile, Store
from signscout.formats.media_discovery import needs_conversion

log = logging.getLogger("signscout")


def register_copy(store: Store, file: IndexedFile) -> None:
    """Record `file` as a copy of an indexed flight. The path's previous flight stays, since it may have been moved."""
    for copy in store.list_copies(file.fingerprint):
        if is_deleted(copy.path):
            store.delete_file(copy.path)
    previous = store.find_file(file.path)
    store.record_file(*file)
    for fingerprint in {file.fingerprint, previous.fingerprint if previous else file.fingerprint}:
        _update_display_path(store, fingerprint)


def register_scanned_file(store: Store, file: IndexedFile) -> None:
    """Record the newly scanned `file`. Its path's previous flight stays, unless that was a partial copy of it."""
    previous = store.find_file(file.path)
    store.record_file(*file)
    earlier = previous and previous.fingerprint != file.fingerprint and store.find_flight(previous.fingerprint)
    if not previous or not earlier:
        return
    if store.list_copies(previous.fingerprint):
        _update_display_path(store, previous.fingerprint)
    elif os.path.isfile(file.path) and is_prefix_of(previous.fingerprint, file.path):
        store.delete_flight(earlier[0])
    else:
        log.info("%s has changed; the index keeps its earlier flight too, unless you give --replace", file.path)


def delete_overwritten_flights(store: Store, path: Path) -> None:
    """Delete the flights that `path` held before its current content, unless they have another copy."""
    for flight_id, flight in store.find_flights_at(path).items():
        if not store.list_copies(flight.fingerprint):
            log.warning("%s has changed; its new signs replace the indexed ones", path)
            store.delete_flight(flight_id)


def _update_display_path(store: Store, fingerprint: str) -> None:
    stored, files = store.find_flight(fingerprint), store.list_copies(fingerprint)
    if stored and files:
        flight_id, flight = stored
        store.set_display_path(
            flight_id, max(files, key=lambda file: (is_unchanged(file), file.path == flight.path)).path
        )


def is_deleted(path: Path) -> bool:
    """Return whether `path` is missing from an existing directory. A missing directory may be on an unmounted disk."""
    return not os.path.lexists(path) and os.path.isdir(path.parent)


def has_moved(store: Store, path: Path) -> bool:
    """Return whether the unreadable file `path` is now recorded in a directory to which its sibling files moved."""
    if os.path.lexists(path):
        return False
    failures = store.load_failures()
    copies = (copy for file in store.list_directory_files(path.parent) for copy in store.list_copies(file.fingerprint))
    candidates = {copy.path.with_name(path.name) for copy in copies} - {path}
    return any(candidate in failures or store.find_file(candidate) for candidate in candidates)


def is_converted(store: Store, path: Path) -> bool:
    """Return whether `path` needs conversion, and an indexed file beside it has the same stem."""
    return needs_conversion(path) and any(
        file.path.stem == path.stem for file in store.list_directory_files(path.parent)
    )


def is_unchanged(file: IndexedFile) -> bool:
    """Return whether the video `file` exists with its recorded size and mtime. Its telemetry is not compared."""
    try:
        return read_stat_signature(file.path).split()[0] == file.stat_signature.split()[0]
    except OSError:
        return False
