"""Opens an index: creates a new one, migrates an old one, and reports why one cannot be used."""

from __future__ import annotations

import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from signscout.catalog.migration import create_schema, migrate_schema
from signscout.catalog.schema import APPLICATION_ID, VERSION
from signscout.catalog.sign_lists import insert_sign_list, is_sign_list
from signscout.catalog.store import Store, begin_transaction
from signscout.formats.files import is_database
from signscout.pipeline.errors import InputError, OutputError

_BUSY_TIMEOUT_S = 60  # how long to wait for another process's transaction
log = logging.getLogger("signscout")


@contextmanager
def open_index(path: Path, writing: bool = False, preserve: bool = False, concurrent: bool = False) -> Iterator[Store]:
    """Yield the Store at `path`, creating it if `writing`. A sign list is read into a temporary one.

    An old index that is read-only, or opened with `preserve`, is migrated in a temporary copy. A `concurrent`
    writer, which runs for long, is never blocked by readers.
    """
    if not writing and is_sign_list(path) and not is_database(path):
        with open_temporary_index() as store:
            insert_sign_list(store, path)
            yield store
        return
    if not writing and not path.exists():
        raise InputError(f"index {path} does not exist; create it with `signscout index DIRECTORY --db {path}`")
    is_empty = not path.exists() or (path.is_file() and not path.stat().st_size)
    if not is_empty and not is_database(path):
        raise InputError(f"{path} is not an index of flights; use a file that `signscout index` created")
    is_writable = not preserve and all(os.access(target, os.W_OK) for target in (path, path.absolute().parent))
    try:
        with ExitStack() as stack:
            database = stack.enter_context(_connect_database(path.absolute()))
            with begin_transaction(database, "DEFERRED"):
                version = _read_version(database, path)
            if version < VERSION and not writing and not (version and is_writable):
                original, database = database, stack.enter_context(_connect_database(""))
                original.backup(database)
            elif 0 < version < VERSION:
                log.info("migrating %s to version %d of the index's format", path, VERSION)
            if version < VERSION:
                _upgrade_schema(database, path)
            if concurrent:
                database.execute("PRAGMA journal_mode = WAL")
                stack.callback(_restore_rollback_journal, database)
            yield Store(database)
    except (sqlite3.DatabaseError, zlib.error) as error:
        raise (OutputError if writing else InputError)(f"cannot use the index {path}: {error}") from error


@contextmanager
def open_temporary_index() -> Iterator[Store]:
    try:
        with _connect_database("") as database:
            _upgrade_schema(database, Path())
            yield Store(database)
    except sqlite3.OperationalError as error:
        raise OutputError(f"cannot write a temporary index: {error}") from error


def _connect_database(path: Path | str) -> closing[sqlite3.Connection]:
    """Return a connection to `path`. For an empty `path`, SQLite creates a file that it deletes on close."""
    return closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None))


def _restore_rollback_journal(database: sqlite3.Connection) -> None:
    """Make `database` a single file again. While a reader has it open this fails, and the index stays valid."""
    with suppress(sqlite3.OperationalError):
        database.execute("PRAGMA busy_timeout = 0")
        database.execute("PRAGMA journal_mode = DELETE")


def _read_version(database: sqlite3.Connection, path: Path) -> int:
    """Return the schema version of `database`, or 0 if it is new or its creation was interrupted."""
    try:
        tables = database.execute("SELECT name FROM sqlite_master").fetchall()
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged bytes, and Python cannot decode it
        raise sqlite3.DatabaseError("the schema in sqlite_master is corrupt") from error
    application, version = (
        database.execute(f"PRAGMA {pragma}").fetchone()[0] for pragma in ("application_id", "user_version")
    )
    if not application and not tables:
        return 0
    if application != APPLICATION_ID or version < 1:
        raise InputError(f"{path} is another program's database, not an index of flights")
    if version > VERSION:
        raise InputError(f"the index {path} has version {version}, above the supported {VERSION}; upgrade signscout")
    return int(version)


def _upgrade_schema(database: sqlite3.Connection, path: Path) -> None:
    """Create or migrate the schema in one transaction, so that a kill leaves the old index intact."""
    with begin_transaction(database, "IMMEDIATE"):
        version = _read_version(database, path)  # another process may have upgraded it before the lock was taken
        if version == 0:
            create_schema(database)
        elif version < VERSION:
            migrate_schema(database, version)
