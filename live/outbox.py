"""The outbox: an SQLite queue of events, with one cursor for each sink. An event is committed before it is sent."""

from __future__ import annotations

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from signscout.catalog.records import deserialize_sign, encode_json, serialize_sign, serialize_trajectories
from signscout.formats.event_log import DROPPED, END, FORMAT, OFFLINE, ONLINE
from signscout.live.events import Event, build_notice, format_timestamp
from signscout.pipeline.box import Region
from signscout.pipeline.errors import InputError, OutputError
from signscout.report.figures import Thumbnail

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SgnO", "big")
_EVENT_COLUMNS = "body TEXT NOT NULL, record BLOB, trajectories BLOB, region TEXT, jpeg BLOB"
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE events (sequence INTEGER PRIMARY KEY, {_EVENT_COLUMNS});
-- The last event of each sign that has had no `end`.
CREATE TABLE open_signs (id TEXT PRIMARY KEY, {_EVENT_COLUMNS});
-- `sequence` is the last event that the sink is finished with, and `dropped_count` its unreported losses.
CREATE TABLE cursors (sink TEXT PRIMARY KEY, sequence INTEGER NOT NULL, dropped_count INTEGER NOT NULL DEFAULT 0);
-- One row. `connection` is NULL while the source is offline, and `frame_unix_s` is the time of the last frame.
CREATE TABLE state (sequence INTEGER NOT NULL, connection TEXT, frame_unix_s REAL);
INSERT INTO state VALUES (0, NULL, NULL);
COMMIT;
"""
_SELECT_CURSOR = "SELECT sequence FROM cursors WHERE sink = ?"
_HEARTBEAT_INTERVAL_S = 10.0  # a lower value dates a kill more exactly, and writes to the SD card more often
_EVICTED_FRACTION = 0.1  # of the events, each time that the outbox is full
log = logging.getLogger("signscout")


class Outbox:
    """All methods are thread-safe. Without a `path`, the outbox is a temporary file."""

    frame_unix_s: float | None  # the time of the last frame, in this run or an earlier one
    _committed_s: float

    def __init__(self, path: Path | None, camera: str, sinks: Collection[str], limit_bytes: float) -> None:
        self._path, self._camera, self._limit_bytes = path, camera, limit_bytes
        self._changed, self._is_full = threading.Condition(), False
        try:
            self._database = sqlite3.connect(path.absolute() if path else "", timeout=0, check_same_thread=False)
        except sqlite3.Error as error:
            raise OutputError(f"cannot create the outbox {path}: {error}; choose another with --outbox") from error
        self._execute = self._database.execute
        try:
            self._prepare_schema()
            self._prepare_cursors(sinks)
            self._recover_from_kill()
        except BaseException:
            self._database.close()
            raise

    def close(self) -> None:
        with self._changed:
            self._database.close()

    def append_events(self, events: Iterable[Event], frame_unix_s: float | None = None) -> None:
        """Commit `events` together. `frame_unix_s` is the time of the frame that was just processed, if any."""
        events = list(events)
        with self._changed:
            self.frame_unix_s = frame_unix_s or self.frame_unix_s
            if not events and time.monotonic() < self._committed_s + _HEARTBEAT_INTERVAL_S:
                return
            with self._begin_transaction():
                for event in events:
                    self._insert_event(event)
                self._execute("UPDATE state SET frame_unix_s = ?", (self.frame_unix_s,))
                self._evict_oldest()
            self._committed_s = time.monotonic()

    def peek_event(self, sink: str, timeout_s: float) -> Event | None:
        """Return the first event that `sink` has not acknowledged, or None after `timeout_s`."""
        query = f"""SELECT body, record, trajectories, region, jpeg FROM events WHERE sequence > ({_SELECT_CURSOR})
            ORDER BY sequence LIMIT 1"""
        with self._begin_transaction(notify=False):
            row = self._changed.wait_for(lambda: self._execute(query, (sink,)).fetchone(), timeout_s)
        return row and _deserialize_event(*row)

    def acknowledge_event(self, sink: str, sequence: int) -> None:
        """Record that `sink` is finished with the event `sequence`, and report what it lost to a full outbox."""
        with self._begin_transaction():
            _, cursor, dropped_count = self._execute("SELECT * FROM cursors WHERE sink = ?", (sink,)).fetchone()
            dropped_count -= sequence <= cursor  # it was evicted while it was being sent, and did arrive
            self._execute("REPLACE INTO cursors VALUES (?, ?, 0)", (sink, max(sequence, cursor)))
            self._execute("DELETE FROM events WHERE sequence <= (SELECT min(sequence) FROM cursors)")
            if dropped_count:
                reason, self._is_full = "the outbox was full", False
                log.warning("%s lost %d events, because %s", sink, dropped_count, reason)
                self._insert_event(build_notice(DROPPED, time.time(), reason=reason, sink=sink, count=dropped_count))

    def count_pending(self, sink: str) -> int:
        with self._begin_transaction(notify=False):
            return self._read_value(f"SELECT sequence - ({_SELECT_CURSOR}) FROM state", sink)

    def remove_sink(self, sink: str) -> None:
        """Discard the cursor of `sink`, so that a later run does not send it this run's events."""
        with self._begin_transaction():
            self._execute("DELETE FROM cursors WHERE sink = ?", (sink,))

    @contextmanager
    def _begin_transaction(self, notify: bool = True) -> Iterator[None]:
        with self._changed:
            try:
                with self._database:
                    yield
            except sqlite3.Error as error:
                is_locked = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                reason = (
                    "another `watch` process is using it; give each process a unique --name" if is_locked else error
                )
                raise OutputError(f"cannot use the outbox {self._path or 'in a temporary file'}: {reason}") from error
            if notify:
                self._changed.notify_all()

    def _prepare_schema(self) -> None:
        with self._begin_transaction():
            self._execute("PRAGMA locking_mode = EXCLUSIVE")  # the lock lasts until the process ends
            is_new = not self._execute("SELECT 1 FROM sqlite_master").fetchall()
            if not is_new and self._read_pragma("application_id") != _APPLICATION_ID:
                raise InputError(f"{self._path} is not an outbox of `signscout watch`")
            if (version := self._read_pragma("user_version")) > VERSION:
                raise InputError(f"the outbox {self._path} has version {version}, above {VERSION}; upgrade signscout")
            self._execute("PRAGMA journal_mode = WAL")
            self._execute("PRAGMA synchronous = FULL")  # a committed event survives a power failure too
            if is_new:
                self._database.executescript(_SCHEMA)
            self.frame_unix_s = self._read_value("SELECT frame_unix_s FROM state")
            self._committed_s = time.monotonic()

    def _prepare_cursors(self, sinks: Collection[str]) -> None:
        """Start each new sink at the next event. A sink that is no longer used retains its undelivered events."""
        with self._begin_transaction():
            self._execute("DELETE FROM cursors WHERE sequence = (SELECT sequence FROM state) AND NOT dropped_count")
            for sink in sinks:
                self._execute("INSERT OR IGNORE INTO cursors SELECT ?, sequence, 0 FROM state", (sink,))
            unused_sinks = [sink for (sink,) in self._execute("SELECT sink FROM cursors") if sink not in sinks]
        for sink in unused_sinks:
            log.warning("%s retains %d events for %s, which is not in use", self._path, self.count_pending(sink), sink)

    def _recover_from_kill(self) -> None:
        """If the previous run did not stop normally, end its signs and report that its source went offline."""
        with self._begin_transaction():
            rows = self._execute("SELECT body, record, trajectories, region, jpeg FROM open_signs ORDER BY rowid")
            for event in [_deserialize_event(*row) for row in rows]:
                self._insert_event(event._replace(fields={**event.fields, "event": END}))
            if connection_id := self._read_value("SELECT connection FROM state"):
                details = {"connection": connection_id, "reason": "the process was killed", "expected": False}
                self._insert_event(build_notice(OFFLINE, self.frame_unix_s or time.time(), **details))

    def _insert_event(self, event: Event) -> None:
        sequence, event_type = self._read_value("SELECT sequence + 1 FROM state"), event.fields["event"]
        header = {"format": FORMAT, "event": event_type, "sequence": sequence, "camera": self._camera}
        header["stored_at"] = format_timestamp(time.time())
        columns = _serialize_event(event._replace(fields={**header, **event.fields, **header}))
        self._execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", (sequence, *columns))
        self._execute("UPDATE state SET sequence = ?", (sequence,))
        if event_type == END:
            self._execute("DELETE FROM open_signs WHERE id = ?", (event.fields["id"],))
        elif event.fields["id"]:
            self._execute("REPLACE INTO open_signs VALUES (?, ?, ?, ?, ?, ?)", (event.fields["id"], *columns))
        elif event_type in (ONLINE, OFFLINE):
            connection_id = event.fields["connection"] if event_type == ONLINE else None
            self._execute("UPDATE state SET connection = ?", (connection_id,))

    def _evict_oldest(self) -> None:
        """Delete the oldest events until the outbox is within its limit, and count them for each sink."""
        while self._measure_size() > self._limit_bytes:
            first, count = self._execute("SELECT min(sequence), count(*) FROM events").fetchone()
            if not count:
                return
            last = first + int(_EVICTED_FRACTION * count)
            assignments = "dropped_count = dropped_count + :last - sequence, sequence = :last"
            self._execute(f"UPDATE cursors SET {assignments} WHERE sequence < :last", {"last": last})
            self._execute("DELETE FROM events WHERE sequence <= ?", (last,))
            if not self._is_full:
                self._is_full = True
                log.warning("the outbox has reached --disk-limit, so its oldest undelivered events are dropped")

    def _measure_size(self) -> int:
        return (self._read_pragma("page_count") - self._read_pragma("freelist_count")) * self._read_pragma("page_size")

    def _read_pragma(self, name: str) -> int:
        return self._read_value(f"PRAGMA {name}")

    def _read_value(self, query: str, *parameters: object) -> Any:
        return self._execute(query, parameters).fetchone()[0]


def _serialize_event(event: Event) -> tuple[Any, ...]:
    fields, sign, thumbnail = event
    sign_columns = (serialize_sign(sign), serialize_trajectories(sign.sign)) if sign else (None, None)
    image_columns = (encode_json(thumbnail.region), thumbnail.jpeg) if thumbnail else (None, None)
    return encode_json(fields), *sign_columns, *image_columns


def _deserialize_event(body: str, record: bytes | None, trajectories: bytes, region: str | None, jpeg: bytes) -> Event:
    sign = deserialize_sign(record, trajectories) if record else None
    return Event(json.loads(body), sign, Thumbnail(Region(*json.loads(region)), jpeg) if region else None)
