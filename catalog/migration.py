"""Migrates an index of version 1, 2 or 3."""

from __future__ import annotations

import hashlib
import math
import sqlite3

from signscout.catalog.identity import parse_mtime_s
from signscout.catalog.records import deserialize_sign
from signscout.catalog.schema import SCHEMA, VERSION
from signscout.catalog.store import Store

# Release 1.1 stored only a hash of its settings. These are the hashes of a full scan at each effort.
_FULL_SCAN_HASHES_1_1 = [
    "1.1.0 " + hashlib.sha256(ascii([effort, 0.0, math.inf, None]).encode()).hexdigest()[:16]
    for effort in ("low", "normal", "high")
]
_UNKNOWN_SETTINGS_REASON = (
    "release 1.1 read it with options that it did not record, such as --start or --crop; see --again"
)


def create_schema(database: sqlite3.Connection) -> None:
    for statement in SCHEMA.split(";"):  # `executescript` would end the transaction
        database.execute(statement)


def migrate_schema(database: sqlite3.Connection, version: int) -> None:
    execute, store = database.execute, Store(database)
    if version == 2:
        execute("ALTER TABLE flights ADD COLUMN signs INTEGER NOT NULL DEFAULT 0")
    execute("ALTER TABLE flights ADD COLUMN modified_s REAL")
    execute("ALTER TABLE flights ADD COLUMN networks TEXT NOT NULL DEFAULT ''")
    if version < 3:
        _rebuild_tables(database, version)
    execute("CREATE INDEX IF NOT EXISTS flights_by_path ON flights (path)")
    for flight_id, flight in store.load_flights().items():
        for file in store.list_copies(flight.fingerprint):
            store.record_earliest_mtime(flight_id, parse_mtime_s(file.stat_signature))
    execute(f"PRAGMA user_version = {VERSION}")


def _rebuild_tables(database: sqlite3.Connection, version: int) -> None:
    """Derive the current tables from each sign's record, which versions 1 and 2 both store."""
    execute, store = database.execute, Store(database)
    execute("DROP VIEW IF EXISTS sign_list")
    for table in ("terms", "readings", "evidence"):
        execute(f"DROP TABLE IF EXISTS {table}")
    execute("ALTER TABLE signs RENAME TO old_signs")
    if version == 1:
        execute("ALTER TABLE flights RENAME TO old_flights")
    create_schema(database)
    if version == 1:
        columns = "recipe, duration_s, read_to_s, shortfall"
        execute(f"INSERT INTO flights SELECT id, fingerprint, path, {columns}, '', 0, NULL, '' FROM old_flights")
        execute("INSERT OR REPLACE INTO files SELECT path, fingerprint, stamp FROM old_flights WHERE stamp NOT NULL")
        execute("DROP TABLE old_flights")
    execute(
        "UPDATE flights SET left_out = ? WHERE recipe LIKE '1.1.%' AND recipe NOT IN (?, ?, ?)",
        (_UNKNOWN_SETTINGS_REASON, *_FULL_SCAN_HASHES_1_1),
    )
    for flight_id in store.load_flights():
        records = execute("SELECT record FROM old_signs WHERE flight = ? ORDER BY number", (flight_id,))
        signs = [deserialize_sign(record) for (record,) in records]
        execute("DELETE FROM old_signs WHERE flight = ?", (flight_id,))  # frees pages for reuse
        store.add_signs(flight_id, signs)
    execute("DROP TABLE old_signs")
