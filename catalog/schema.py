"""The tables of an index. docs/flights.md describes `sign_list`, which is the part that users may query."""

VERSION = 4
APPLICATION_ID = int.from_bytes(b"SgnS", "big")

# The journal is SQLite's default and not its write-ahead log, so the index is one file that can be copied or read-only.
# A path is a BLOB, since a file's name need not be text. A migration keeps the tables that have not changed.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE IF NOT EXISTS flights (
    id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint TEXT NOT NULL UNIQUE, path BLOB NOT NULL, recipe TEXT NOT NULL,
    duration_s REAL NOT NULL, read_to_s REAL NOT NULL, shortfall TEXT NOT NULL, left_out TEXT NOT NULL,
    signs INTEGER NOT NULL DEFAULT 0, modified_s REAL, networks TEXT NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS flights_by_path ON flights (path);
-- Each copy of a flight that was found on this machine.
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, fingerprint TEXT NOT NULL, stamp TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_fingerprint ON files (fingerprint);
-- Each file that could not be read.
CREATE TABLE failures (path BLOB PRIMARY KEY, cause TEXT NOT NULL) WITHOUT ROWID;
-- `listed` is 0 for a false positive and for a duplicate, whose `fullest` is the `number` of its canonical sign.
-- `words` has the fields for matching, `record` the full sign, and `trajectories` each word's box in each frame.
CREATE TABLE signs (
    flight INTEGER, number INTEGER, listed INTEGER NOT NULL, fullest INTEGER NOT NULL, symbology TEXT,
    words TEXT NOT NULL, text TEXT NOT NULL, printed TEXT NOT NULL, first_s REAL, last_s REAL, best_s REAL,
    confidence REAL, seen_at TEXT, latitude REAL, longitude REAL, altitude_m REAL, altitude_above TEXT,
    relative_altitude_m REAL, record BLOB NOT NULL, trajectories BLOB NOT NULL, PRIMARY KEY (flight, number)
);
CREATE TABLE IF NOT EXISTS thumbnails (
    flight INTEGER, number INTEGER, x INTEGER, y INTEGER, width INTEGER, height INTEGER, jpeg BLOB NOT NULL,
    PRIMARY KEY (flight, number)
);
CREATE TABLE IF NOT EXISTS route (
    flight INTEGER, time_s REAL, latitude REAL, longitude REAL, PRIMARY KEY (flight, time_s)
) WITHOUT ROWID;
-- For `find`: the inverted index, the alphanumeric text of each recognized word, and each phrase that a pattern
-- may match.
CREATE TABLE terms (term TEXT, flight INTEGER, number INTEGER, PRIMARY KEY (term, flight, number)) WITHOUT ROWID;
CREATE TABLE readings (length INTEGER, letters TEXT, PRIMARY KEY (length, letters)) WITHOUT ROWID;
CREATE TABLE phrases (phrase TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE VIEW sign_list AS
SELECT CAST(path AS TEXT) AS video, CASE WHEN symbology IS NULL THEN 'text' ELSE 'barcode' END AS kind, text, printed,
    first_s, last_s, best_s, confidence, seen_at, latitude, longitude, altitude_m, altitude_above, relative_altitude_m,
    jpeg
FROM signs JOIN flights ON flights.id = signs.flight LEFT JOIN thumbnails USING (flight, number) WHERE listed
"""
