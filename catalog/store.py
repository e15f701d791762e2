"""Reads and writes an index's tables. Each flight is written atomically, so no reader sees a partial one."""

from __future__ import annotations

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from signscout.catalog.records import (
    Flight,
    FlightContents,
    SignJson,
    Thumbnail,
    Waypoint,
    deserialize_sign,
    deserialize_sign_json,
    serialize_match_words,
    serialize_sign,
    serialize_trajectories,
)
from signscout.catalog.terms import extract_terms
from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import Region
from signscout.pipeline.settings import Settings
from signscout.pipeline.tracking.duplicates import find_canonical_indices
from signscout.query.codes.candidates import MatchWord
from signscout.query.question_matching import list_all_words
from signscout.scanning import select_reported_signs

_GEOTAG_COLUMNS = "seen_at, latitude, longitude, altitude_m, altitude_above, relative_altitude_m"


class SignId(NamedTuple):
    flight_id: int
    sign_index: int


class IndexedFile(NamedTuple):
    """A copy of a flight on this machine."""

    path: Path
    fingerprint: str
    stat_signature: str


class Summary(NamedTuple):
    """The columns of a sign that are readable without deserializing its record."""

    printed: str
    symbology: str | None
    confidence: float
    best_s: float
    seen_at: str | None
    latitude: float | None
    longitude: float | None
    altitude_m: float | None
    altitude_above: str | None
    relative_altitude_m: float | None


class _SignRow(NamedTuple):
    """The columns of the table `signs` that `Summary` lacks."""

    flight: int
    number: int
    listed: bool
    fullest: int
    words: str
    text: str
    first_s: float
    last_s: float
    record: bytes
    trajectories: bytes


class SignTokens(NamedTuple):
    """The fields of a sign that code matching needs."""

    sign_index: int
    canonical_index: int  # equals `sign_index` unless this sign is a duplicate
    symbology: str | None
    seen_at: str | None
    words: list[MatchWord]


_FLIGHT_COLUMNS = "fingerprint, path, recipe, duration_s, read_to_s, shortfall, left_out, modified_s, networks"
_INSERT_FLIGHT = f"INSERT INTO flights ({_FLIGHT_COLUMNS}) VALUES ({', '.join('?' * len(Flight._fields))})"
_SELECT_SUMMARY = f"SELECT {', '.join(Summary._fields)} FROM signs WHERE flight = ? AND number = ?"
_SIGN_COLUMNS = (*_SignRow._fields, *Summary._fields)
_INSERT_SIGN = f"INSERT INTO signs ({', '.join(_SIGN_COLUMNS)}) VALUES ({', '.join('?' * len(_SIGN_COLUMNS))})"


@contextmanager
def begin_transaction(database: sqlite3.Connection, kind: str) -> Iterator[None]:
    with database:
        database.execute(f"BEGIN {kind}")
        yield


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._execute, self._execute_many = database, database.execute, database.executemany

    def begin_read(self) -> AbstractContextManager[None]:
        """Return a transaction in which other processes' changes are invisible."""
        return begin_transaction(self._database, "DEFERRED")

    def begin_write(self) -> AbstractContextManager[None]:
        """Return a transaction whose changes are committed atomically."""
        return begin_transaction(self._database, "IMMEDIATE")

    def load_flights(self) -> dict[int, Flight]:
        """Return all flights by id, sorted by path. Ids are never reused."""
        return self._select_flights("ORDER BY path, id")

    def load_flight(self, flight_id: int) -> Flight:
        return self._select_flights("WHERE id = ?", flight_id)[flight_id]

    def find_flight(self, fingerprint: str) -> tuple[int, Flight] | None:
        return next(iter(self._select_flights("WHERE fingerprint = ?", fingerprint).items()), None)

    def find_flights_at(self, path: Path) -> dict[int, Flight]:
        """Return the flights that are displayed as `path`. There are several if a camera reused the name."""
        return self._select_flights("WHERE path = ? ORDER BY id", os.fsencode(path))

    def find_file(self, path: Path) -> IndexedFile | None:
        return next(iter(self._select_files("path = ?", os.fsencode(path))), None)

    def list_copies(self, fingerprint: str) -> list[IndexedFile]:
        return self._select_files("fingerprint = ?", fingerprint)

    def list_directory_files(self, directory: Path) -> list[IndexedFile]:
        start = os.fsencode(os.path.join(directory, ""))
        descendants = self._select_files("path BETWEEN ? AND ?", start, start + b"\xff")
        return [file for file in descendants if file.path.parent == directory]

    def load_failures(self) -> dict[Path, str]:
        """Return the error message of each unreadable file, by path."""
        return {Path(os.fsdecode(path)): reason for path, reason in self._execute("SELECT path, cause FROM failures")}

    def count_flights(self) -> int:
        return int(self._execute("SELECT count(*) FROM flights").fetchone()[0])

    def load_date_range(self, flight_id: int) -> tuple[str | None, str | None]:
        """Return the earliest and latest `seen_at` of the signs of `flight_id`."""
        query = "SELECT min(seen_at), max(seen_at) FROM signs WHERE flight = ?"
        return tuple(self._execute(query, (flight_id,)).fetchone())

    def load_signs(
        self, flight_id: int, sign_indices: Iterable[int] | None = None, with_trajectories: bool = False
    ) -> dict[int, GeotaggedSign]:
        """Return the signs at `sign_indices` (default: all) of `flight_id`, by index in ascending order."""
        rows = self._select_signs(
            f"number, record{', trajectories' if with_trajectories else ''}", flight_id, sign_indices
        )
        return {sign_index: deserialize_sign(*blobs) for sign_index, *blobs in rows}

    def load_sign_json(self, flight_id: int, sign_indices: Iterable[int]) -> dict[int, SignJson | None]:
        rows = self._select_signs("number, record", flight_id, sign_indices)
        return {sign_index: deserialize_sign_json(record) for sign_index, record in rows}

    def load_sign_tokens(self, flight_id: int, sign_indices: Collection[int] | None = None) -> list[SignTokens]:
        rows = self._select_signs("number, fullest, symbology, seen_at, words", flight_id, sign_indices).fetchall()
        if len(rows) < len(self.list_sign_indices(flight_id) if sign_indices is None else sign_indices):
            raise sqlite3.DatabaseError(f"the table signs is corrupt: a row of flight {flight_id} is missing")
        try:
            words = json.loads(f"[{','.join([row[-1] for row in rows])}]")  # one call is much faster than one per row
            match_words = ([MatchWord(*word) for word in sign_words] for sign_words in words)
            return [SignTokens._make((*row[:-1], sign_words)) for row, sign_words in zip(rows, match_words)]
        except (ValueError, TypeError) as error:
            raise sqlite3.DatabaseError(f"signs.words is corrupt for flight {flight_id}: {error}") from error

    def list_sign_indices(self, flight_id: int) -> range:
        return range(self._execute("SELECT signs FROM flights WHERE id = ?", (flight_id,)).fetchone()[0])

    def list_reported_indices(self, flight_id: int) -> list[int]:
        """Return the indices of the signs of `flight_id` that `read` would report."""
        return [index for index, is_reported in self._select_signs("number, listed", flight_id, None) if is_reported]

    def load_reported_span(self, sign: SignId) -> tuple[float, float]:
        """Return the first and last time of `sign`, including its duplicates."""
        query = "SELECT first_s, last_s FROM signs WHERE flight = ? AND number = ?"
        return tuple(self._execute(query, sign).fetchone())

    def load_summary(self, sign: SignId) -> Summary:
        return Summary._make(self._execute(_SELECT_SUMMARY, sign).fetchone())

    def load_thumbnail(self, sign: SignId) -> Thumbnail | None:
        query = "SELECT x, y, width, height, jpeg FROM thumbnails WHERE flight = ? AND number = ?"
        row = self._execute(query, sign).fetchone()
        return row and Thumbnail(Region(*row[:4]), row[4])

    def load_route(self, flight_id: int) -> list[Waypoint]:
        """Return the waypoints of `flight_id`, including its signs' positions, which are all a migrated flight has."""
        query = """SELECT time_s, latitude, longitude FROM route WHERE flight = :flight UNION
            SELECT best_s, latitude, longitude FROM signs WHERE flight = :flight AND latitude NOT NULL ORDER BY 1"""
        return [Waypoint(*row) for row in self._execute(query, {"flight": flight_id})]

    def load_contents(self, flight_id: int) -> FlightContents:
        signs = self.load_signs(flight_id, with_trajectories=True)
        thumbnails = {index: image for index in signs if (image := self.load_thumbnail(SignId(flight_id, index)))}
        return FlightContents(list(signs.values()), thumbnails, self.load_route(flight_id))

    def lookup_terms(self, terms: Iterable[str]) -> dict[int, set[int]]:
        """Return the indices of the signs that have any of `terms`, by flight id."""
        postings = defaultdict(set)
        for term in terms:
            for flight_id, sign_index in self._execute("SELECT flight, number FROM terms WHERE term = ?", (term,)):
                postings[flight_id].add(sign_index)
        return postings

    def list_word_texts(self, min_length: int, max_length: int) -> list[str]:
        """Return the distinct alphanumeric word texts with a length from `min_length` to `max_length`."""
        rows = self._execute("SELECT letters FROM readings WHERE length BETWEEN ? AND ?", (min_length, max_length))
        return [text for (text,) in rows]

    def iter_phrases(self) -> Iterator[str]:
        """Yield each distinct word, line and barcode field."""
        return (phrase for (phrase,) in self._execute("SELECT phrase FROM phrases"))

    # The methods below modify the index, and must be called inside `begin_write`.

    def insert_flight(self, flight: Flight, contents: FlightContents) -> None:
        """Insert `flight` and its `contents`, replacing an earlier scan of it but keeping that one's `modified_s`."""
        if stored := self.find_flight(flight.fingerprint):
            self.delete_flight(stored[0])
            flight = flight._replace(modified_s=stored[1].modified_s or flight.modified_s)
        row = flight._replace(path=os.fsencode(flight.path))  # type: ignore[arg-type]
        flight_id = self._execute(_INSERT_FLIGHT, row).lastrowid or 0
        rows = ((flight_id, index, *map(int, image.region), image.jpeg) for index, image in contents.thumbnails.items())
        self._execute_many("INSERT INTO thumbnails VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        self._add_route(flight_id, contents.route)
        self.add_signs(flight_id, contents.signs)

    def add_signs(self, flight_id: int, signs: Sequence[GeotaggedSign], first_index: int = 0) -> None:
        """Insert the `signs` of `flight_id` from `first_index` on, and their rows in the search tables."""
        rows = _build_sign_rows(flight_id, signs, first_index)
        self._execute_many(_INSERT_SIGN, (row + summary for row, summary in rows))
        self._execute("UPDATE flights SET signs = max(signs, ?) WHERE id = ?", (first_index + len(signs), flight_id))
        sign_terms = list(map(extract_terms, signs))
        indexed_terms = enumerate(sign_terms, first_index)
        terms = sorted((term, flight_id, index) for index, (term_set, _) in indexed_terms for term in term_set)
        self._execute_many("INSERT INTO terms VALUES (?, ?, ?)", terms)
        phrases = {phrase for _, phrase_set in sign_terms for phrase in phrase_set}
        self._execute_many("INSERT OR IGNORE INTO phrases VALUES (?)", zip(phrases))
        word_texts = {
            (len(word.alphanumeric_text), word.alphanumeric_text)
            for entry in signs
            for word in list_all_words(entry.sign)
        }
        self._execute_many("INSERT OR IGNORE INTO readings VALUES (?, ?)", word_texts)

    def put_sign(self, sign_id: SignId, sign: GeotaggedSign, thumbnail: Thumbnail | None) -> None:
        """Insert or replace one sign of a live flight. Indices that were skipped get signs without words."""
        flight_id, index = sign_id
        self._delete_terms(flight_id, [index])
        self._execute("DELETE FROM signs WHERE flight = ? AND number = ?", sign_id)
        empty = GeotaggedSign(sign.sign._replace(lines=[], low_confidence_words=[]))
        padding = [empty] * (index - len(self.list_sign_indices(flight_id)))
        self.add_signs(flight_id, [*padding, sign], index - len(padding))
        if thumbnail:
            row = *sign_id, *map(int, thumbnail.region), thumbnail.jpeg
            self._execute("REPLACE INTO thumbnails VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def extend_flight(self, flight_id: int, time_s: float, incomplete_reason: str) -> None:
        """Record that a live flight has lasted until `time_s`, and `incomplete_reason` unless it already has one."""
        query = """UPDATE flights SET duration_s = max(duration_s, :time_s), read_to_s = max(duration_s, :time_s),
            shortfall = coalesce(nullif(shortfall, ''), :reason) WHERE id = :id"""
        self._execute(query, {"time_s": time_s, "reason": incomplete_reason, "id": flight_id})

    def delete_flight(self, flight_id: int) -> None:
        self._delete_terms(flight_id, None)
        for table in ("signs", "thumbnails", "route"):
            self._execute(f"DELETE FROM {table} WHERE flight = ?", (flight_id,))
        self._execute("DELETE FROM flights WHERE id = ?", (flight_id,))

    def update_geotags(self, flight_id: int, signs: Sequence[GeotaggedSign], route: Sequence[Waypoint]) -> None:
        """Update the positions and timestamps of the stored `signs`, and replace the route unless `route` is empty."""
        rows = (
            (*_get_geotag_values(entry), serialize_sign(entry), flight_id, index) for index, entry in enumerate(signs)
        )
        query = f"UPDATE signs SET ({_GEOTAG_COLUMNS}, record) = (?, ?, ?, ?, ?, ?, ?) WHERE flight = ? AND number = ?"
        self._execute_many(query, rows)
        if route:
            self._execute("DELETE FROM route WHERE flight = ?", (flight_id,))
            self._add_route(flight_id, route)

    def record_file(self, path: Path, fingerprint: str, stat_signature: str) -> None:
        self._execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", (os.fsencode(path), fingerprint, stat_signature))
        self.delete_failure(path)

    def record_failure(self, path: Path, reason: str) -> None:
        printable = reason.encode(errors="replace").decode()  # it may contain a file name that is not valid UTF-8
        self._execute("INSERT OR REPLACE INTO failures VALUES (?, ?)", (os.fsencode(path), printable))

    def delete_failure(self, path: Path) -> None:
        self._execute("DELETE FROM failures WHERE path = ?", (os.fsencode(path),))

    def delete_file(self, path: Path) -> None:
        self._execute("DELETE FROM files WHERE path = ?", (os.fsencode(path),))

    def set_display_path(self, flight_id: int, path: Path) -> None:
        self._execute("UPDATE flights SET path = ? WHERE id = ?", (os.fsencode(path), flight_id))

    def record_earliest_mtime(self, flight_id: int, modified_s: float) -> None:
        """Set the `modified_s` of `flight_id`, unless it has an earlier one. Copying only ever advances an mtime."""
        query = "UPDATE flights SET modified_s = min(coalesce(modified_s, :new), :new) WHERE id = :id"
        self._execute(query, {"new": modified_s, "id": flight_id})

    def _delete_terms(self, flight_id: int, sign_indices: Iterable[int] | None) -> None:
        """The terms are recomputed, since deleting them by flight needs a full table scan."""
        signs = self.load_signs(flight_id, sign_indices)
        terms = [(term, flight_id, index) for index, entry in signs.items() for term in extract_terms(entry)[0]]
        self._execute_many("DELETE FROM terms WHERE term = ? AND flight = ? AND number = ?", terms)

    def _add_route(self, flight_id: int, route: Sequence[Waypoint]) -> None:
        self._execute_many("INSERT OR REPLACE INTO route VALUES (?, ?, ?, ?)", ((flight_id, *point) for point in route))

    def _select_signs(self, columns: str, flight_id: int, sign_indices: Iterable[int] | None) -> sqlite3.Cursor:
        clause = "" if sign_indices is None else f"AND number IN ({','.join(map(str, sign_indices))})"
        return self._execute(f"SELECT {columns} FROM signs WHERE flight = ? {clause} ORDER BY number", (flight_id,))

    def _select_flights(self, clause: str, *values: object) -> dict[int, Flight]:
        rows = self._execute(f"SELECT id, {_FLIGHT_COLUMNS} FROM flights {clause}", values)
        return {row[0]: Flight(row[1], Path(os.fsdecode(row[2])), *row[3:]) for row in rows}

    def _select_files(self, condition: str, *values: object) -> list[IndexedFile]:
        rows = self._execute(f"SELECT path, fingerprint, stamp FROM files WHERE {condition}", values)
        return [IndexedFile(Path(os.fsdecode(path)), *rest) for path, *rest in rows]


def _build_sign_rows(
    flight_id: int, signs: Sequence[GeotaggedSign], first_index: int
) -> Iterator[tuple[_SignRow, Summary]]:
    reported = select_reported_signs(signs, Settings())
    # A search also finds signs below the reporting threshold, so each needs its canonical sign.
    text_ids = [sign_id for sign_id, entry in enumerate(signs) if entry.sign.lines and not entry.symbology]
    pairs = find_canonical_indices(signs[sign_id].sign.words for sign_id in text_ids)
    canonical_ids = {text_ids[index]: text_ids[canonical_index] for index, canonical_index in pairs}
    for sign_id, entry in enumerate(signs):
        merged, sign = reported.get(sign_id, entry).sign, entry.sign
        row = _SignRow(
            flight=flight_id,
            number=first_index + sign_id,
            listed=sign_id in reported,
            fullest=first_index + canonical_ids.get(sign_id, sign_id),
            words=serialize_match_words(sign),
            text=sign.text,
            first_s=float(merged.first_s if list_all_words(merged) else merged.best_s),
            last_s=float(merged.last_s if list_all_words(merged) else merged.best_s),
            record=serialize_sign(entry),
            trajectories=serialize_trajectories(sign),
        )
        confidence, best_s = float(merged.confidence), float(sign.best_s)
        yield row, Summary(sign.printed, entry.symbology, confidence, best_s, *_get_geotag_values(entry))


def _get_geotag_values(entry: GeotaggedSign) -> tuple[Any, ...]:
    return entry.seen_at, *(entry.position or [None] * len(Position._fields))
