"""Indexes written by each release open without data loss."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import signscout
from signscout.catalog.connection import open_index
from signscout.catalog.identity import parse_mtime_s
from signscout.catalog.records import deserialize_sign
from signscout.catalog.store import Store
from signscout.pipeline.workers import run_tasks
from signscout.tests.support import STORED, contains_fields, read_answer_file, run_command


def query_rows(query, path="flights.db"):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


@pytest.fixture
def version_1_index():
    return Path(shutil.copyfile(STORED / "flights-1.db", "flights.db"))


def test_version_1_migrates_without_loss_and_supports_find_and_check(version_1_index, capsys):
    records = [deserialize_sign(record) for (record,) in query_rows("SELECT record FROM signs ORDER BY flight, number")]
    files = query_rows("SELECT path, fingerprint, stamp FROM flights WHERE stamp NOT NULL ORDER BY path")
    assert run_command("find", "LIBRARY", "318", "--json") == 0
    assert contains_fields(json.loads(capsys.readouterr().out), json.loads((STORED / "hits-1.json").read_text()))
    assert (query_rows("PRAGMA user_version"), query_rows("SELECT * FROM files")) == ([(4,)], files)
    with open_index(version_1_index) as index:
        assert [
            entry for flight_id in sorted(index.load_flights()) for entry in index.load_signs(flight_id).values()
        ] == records
    Path("register.txt").write_text("204\n318\n527\n")
    assert run_command("check", "register.txt", version_1_index) == 0


def test_merging_from_version_1_does_not_modify_the_source(version_1_index):
    assert run_command("index", version_1_index, "--db", "merged.db") == 0
    assert run_command("merged.db", "--ask", "LIBRARY; 527") == 0
    assert read_answer_file() == {"LIBRARY": ["204", "QUIET"], "527": ["DANGER", "WORKSHOP"]}
    assert version_1_index.read_bytes() == (STORED / "flights-1.db").read_bytes()


def test_a_read_only_version_1_is_searched_through_a_copy(version_1_index, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to anything
    assert run_command("find", "LIBRARY") == 0
    assert version_1_index.read_bytes() == (STORED / "flights-1.db").read_bytes()


def test_a_kill_in_the_middle_of_a_migration_loses_nothing(version_1_index):
    def migrate_and_die(task, on_progress):
        def spill_cache_and_kill_process(store, *_):
            store._execute("PRAGMA cache_size = 1")  # forces the uncommitted tables into the file
            store._execute("CREATE TABLE filler AS SELECT zeroblob(200000)")
            os.kill(os.getpid(), signal.SIGKILL)

        Store.add_signs = spill_cache_and_kill_process
        run_command("find", "LIBRARY")

    assert "died" in str(dict(run_tasks(migrate_and_die, "a", 1, print))["a"])
    assert version_1_index.read_bytes() != (STORED / "flights-1.db").read_bytes()
    assert query_rows("SELECT * FROM signs") == query_rows(
        "SELECT * FROM signs", shutil.copyfile(STORED / "flights-1.db", "b.db")
    )
    assert run_command("find", "LIBRARY") == 0


def test_version_2_reproduces_its_stored_check(capsys):
    shutil.copyfile(STORED / "flights-2.db", "flights.db")
    stored = json.loads((STORED / "check-1.json").read_text())
    register_rows = (
        f"{code['code']},{code['columns']['Contents']}\n" for code in stored["codes"] if code["in_register"]
    )
    Path("register.csv").write_text("Location,Contents\n" + "".join(register_rows))
    assert run_command("check", "register.csv", "flights.db", "--json", "--report", "stock.html") == 1
    assert contains_fields(json.loads(capsys.readouterr().out), stored)
    assert (
        Path("stock.html").read_text().count("data:image/jpeg") == len(query_rows("SELECT jpeg FROM sign_list")) == 14
    )


def test_version_2_migrates_without_loss():
    shutil.copyfile(STORED / "flights-2.db", "flights.db")
    queries = [f"SELECT * FROM {table}" for table in ("sign_list", "files", "route", "thumbnails")]
    before, records = (
        list(map(query_rows, queries)),
        [deserialize_sign(record) for (record,) in query_rows("SELECT record FROM signs")],
    )
    with open_index(Path("flights.db")) as index:
        assert [
            entry for flight_id in index.load_flights() for entry in index.load_signs(flight_id).values()
        ] == records
    assert (query_rows("PRAGMA user_version"), list(map(query_rows, queries))) == ([(4,)], before)


@pytest.mark.parametrize(("settings_hash", "is_complete"), [(None, True), ("1.1.0 0123456789abcdef", False)])
def test_a_flight_that_release_1_1_read_with_other_options_may_be_partial(version_1_index, settings_hash, is_complete):
    with closing(sqlite3.connect(version_1_index)) as database, database:
        database.execute("UPDATE flights SET recipe = coalesce(?, recipe)", (settings_hash,))
    with open_index(version_1_index) as index:
        assert {not flight.exclusion_reason for flight in index.load_flights().values()} == {is_complete}


def test_version_3_assigns_items_to_locations():
    """The index has the first 3 s of the demo rack video, and one unreadable file."""
    shutil.copyfile(STORED / "flights-3.db", "flights.db")
    Path("stock.csv").write_text("Location,Pallet\nA-01-01,PL4810\nA-01-02,PL4817\n")
    with pytest.warns(signscout.PartialResultWarning):
        check = signscout.Index().check("stock.csv", column="Location", item="Pallet")
    assert [(row.status, row.found) for row in check.codes[:2]] == [("match", "PL4810"), ("mismatch", "PL4824")]
    assert sorted(check.incomplete) == ["/flights/bad.mp4", "/flights/rack.mp4"]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_each_version_opens_with_the_current_schema_and_its_files_mtimes(version):
    def list_columns(path):
        tables = "sqlite_master AS entry LEFT JOIN pragma_table_info(entry.name) AS info"
        return query_rows(f"SELECT entry.name, info.name, info.type FROM {tables} ORDER BY 1, 2", path)

    with open_index(Path("new.db"), writing=True):
        pass
    with open_index(Path(shutil.copyfile(STORED / f"flights-{version}.db", "flights.db"))) as index:
        pairs = [
            (flight, file) for flight in index.load_flights().values() for file in index.list_copies(flight.fingerprint)
        ]
    assert pairs
    assert all(flight.modified_s == parse_mtime_s(file.stat_signature) for flight, file in pairs)
    assert list_columns("flights.db") == list_columns("new.db")


def test_version_3_migrates_without_loss():
    shutil.copyfile(STORED / "flights-3.db", "flights.db")
    tables = "sign_list", "signs", "files", "failures", "route", "terms"
    before = [query_rows(f"SELECT * FROM {table}") for table in tables]
    with open_index(Path("flights.db")):
        assert [query_rows(f"SELECT * FROM {table}") for table in tables] == before


def test_version_4_keeps_both_flights_of_a_reused_name():
    """The index has two undated photos that were both /flights/DJI_0001.png."""
    index = signscout.Index(shutil.copyfile(STORED / "flights-4.db", "flights.db"))
    assert [(hit.video, hit.sign.text) for hit in index.find()] == [
        ("/flights/DJI_0001.png", text) for text in ("V-204", "V-205")
    ]


@pytest.mark.parametrize("words", [[], ["V-204", "PL4810"]])
@pytest.mark.parametrize("version", [3, 4])
def test_the_json_of_a_hit_equals_that_of_the_apis_sign(version, words, capsys, recwarn):
    """Version 4 caches each sign's JSON, so a change to that format needs a migration."""
    hits = signscout.Index(shutil.copyfile(STORED / f"flights-{version}.db", "flights.db")).find(*words)
    assert run_command("find", *words, "--json") == 0
    assert json.loads(capsys.readouterr().out)["hits"] == [
        {"video": hit.video, **hit.sign.to_dict(), "matched": hit.matched, "exact": hit.exact} for hit in hits
    ]
