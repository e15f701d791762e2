"""Loads a .json or .jsonl sign list into an index, so that `check`, `index` and `find` treat it as one."""

from __future__ import annotations

from pathlib import Path

from signscout.catalog.records import Flight, FlightContents
from signscout.catalog.store import Store

SIGN_LIST_SUFFIXES = {".json", ".jsonl"}


def is_sign_list(path: Path) -> bool:
    return path.suffix.lower() in SIGN_LIST_SUFFIXES and not path.is_dir()


def insert_sign_list(store: Store, path: Path) -> None:
    from signscout.formats.sign_list_reader import read_sign_list

    flights, modified_s = read_sign_list(path), path.stat().st_mtime
    with store.begin_write():
        for parsed in flights:
            coverage = parsed.duration_s, parsed.read_to_s, parsed.incomplete_reason
            flight = Flight(parsed.fingerprint, Path(parsed.name), "", *coverage, modified_s=modified_s)
            store.insert_flight(flight, FlightContents(list(parsed.signs.values())))
