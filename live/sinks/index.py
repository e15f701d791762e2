"""Stores each live sign in an index, so that `find`, `check` and the pages work while `watch` runs."""

from __future__ import annotations

import sqlite3
from contextlib import ExitStack, suppress
from pathlib import Path

from signscout.catalog.connection import open_index
from signscout.catalog.records import Flight, FlightContents
from signscout.catalog.store import SignId, Store
from signscout.formats.event_log import parse_flight_update
from signscout.live.delivery import DeliveryError, Sink
from signscout.live.events import Event
from signscout.pipeline.errors import InputError


class IndexSink(Sink):
    """Each connection is one flight. An event replaces its sign's row, so a repeated event changes nothing."""

    name = "db"

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._resources = ExitStack()
        self._index: Store | None = None
        with open_index(path, writing=True):  # creates or migrates it, and refuses another program's file
            pass

    def send_event(self, event: Event) -> None:
        if not (update := parse_flight_update(event.fields)):
            return
        try:
            # It stays open, so that it keeps its write-ahead log and a long `check` does not block these writes.
            index = self._index or self._resources.enter_context(open_index(self._path, writing=True, concurrent=True))
            self._index = index
            with index.begin_write():
                while not (stored := index.find_flight(update.fingerprint)):
                    flight = Flight(update.fingerprint, Path(update.name), "", 0.0, 0.0, "")
                    index.insert_flight(flight, FlightContents([]))
                index.extend_flight(stored[0], update.time_s, update.incomplete_reason)
                if event.sign and update.sign_index is not None:
                    index.put_sign(SignId(stored[0], update.sign_index), event.sign, event.thumbnail)
        except (InputError, sqlite3.Error) as error:
            self.close()
            raise DeliveryError(f"cannot store an event in {self._path}: {error}") from error

    def close(self) -> None:
        self._index = None
        with suppress(InputError):
            self._resources.close()
