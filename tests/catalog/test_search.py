"""Index storage and search, with scripted signs."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, strategies

from signscout.catalog import search
from signscout.catalog.connection import open_temporary_index
from signscout.catalog.identity import compute_fingerprint
from signscout.catalog.records import FlightContents
from signscout.catalog.schema import VERSION
from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import Region
from signscout.pipeline.tracking.signs import TrackedSign
from signscout.query import aggregator
from signscout.query.question_matching import list_all_words
from signscout.tests.catalog.flights import fill_index, find_hits, make_flight, make_text_sign
from signscout.tests.scripted import make_tracked_sign, make_tracked_word
from signscout.tests.support import read_answer_file, run_command, run_process

PRINTED = ["V-204", "V", "204", "B056", "ELEVATOR", "ELEVATQR", "ELE", "VATOR", "PUMPS", "PUMP5", "PUMPROOM", "ROOM"]
QUESTIONS = [*PRINTED, "056", "V204", "PUMP", "PUMP ROOM", "ELEVATORS", "ELAVATAR", "ROAM"]


@strategies.composite
def generate_sign(draw):
    def generate_words(time_s, count):
        for word_index in range(count):
            text, confidence = draw(strategies.sampled_from(PRINTED)), draw(strategies.sampled_from([0.1, 1 / 3, 0.9]))
            alternatives = draw(strategies.sampled_from([{}, {}, {"ROAM": 0.003}, {"V204": 0.5}]))
            yield make_tracked_word(
                text, 100.0 + 90 * word_index, 50.0, time_s, confidence, alternatives, (4,) if len(text) > 4 else ()
            )

    time_s, reported_count = draw(strategies.sampled_from([1.0, 1.5, 30.0])), draw(strategies.integers(0, 3))
    all_words = list(generate_words(time_s, 3))
    return TrackedSign(
        [all_words[:reported_count]] if reported_count else [],
        all_words[reported_count:],
        time_s,
        Region(0, 0, 400, 100),
    )


@given(strategies.lists(generate_sign(), max_size=4))
def test_an_index_round_trips_signs_and_matches_like_the_main_command(signs):
    with open_temporary_index() as index:
        entries = [
            GeotaggedSign(tracked_sign, Position(1 / 3, -2.5, None, None), "2031-05-17T14:26:00")
            for tracked_sign in signs
        ]
        index.insert_flight(make_flight("a"), FlightContents(entries))
        assert list(index.load_signs(1).values()) == entries
        for question in QUESTIONS:
            expected = aggregator.answer_questions([question], signs)[question]
            assert search.answer_questions(index, [question])[question][:2] == expected[:2]
            matched = [list_all_words(signs[sign_index])[word] for sign_index, word in expected.matches]
            hits = list(search.load_hits(index, search.find_signs(index, [question])))
            assert bool(hits) == bool(matched)
            for hit in hits:
                # `find` always matches V 204 to V-204; the main command does so only if V-204 is otherwise unmatched.
                is_split_code = "".join(word.alphanumeric_text for word in hit.words) == question.replace("-", "")
                assert all(word in matched for word in hit.words) or (is_split_code and len(hit.words) > 1)


def test_a_misread_word_is_found_and_marked_and_a_near_miss_is_not(capsys):
    fill_index(
        a=[make_text_sign("V-2O4", alternatives={"V204": 0.4})],
        b=[make_text_sign("VALVE V-204")],
        c=[make_text_sign("V-205")],
    )
    assert find_hits(capsys, "v-204") == [("b", "VALVE V-204", True), ("a", "V-2O4", False)]
    assert find_hits(capsys, "V-206") == []
    assert run_command("find", "V-204") == 0
    assert capsys.readouterr().out.splitlines()[2].split() == ["a.mp4", "0:01.0", "0.90", "V-204?", "V-2O4"]


def test_a_search_imports_no_image_libraries():
    fill_index(a=[make_text_sign("EXIT")])
    result = run_process("find", "EXIT", python=["-X", "importtime"])
    assert "a.mp4" in result.stdout
    assert not {"numpy", "cv2", "av", "onnxruntime"} & set(result.stderr.split())


def test_separate_terms_match_any_word_and_a_phrase_needs_all(capsys):
    fill_index(
        a=[make_text_sign("FIRE"), make_text_sign("EXIT", 30)],
        b=[make_text_sign("FIRE EXIT"), make_text_sign("FIRE EXIT", 5)],
    )
    assert find_hits(capsys, "FIRE", "EXIT") == [("b", "FIRE EXIT", True), ("a", "FIRE", True), ("a", "EXIT", True)]
    assert find_hits(capsys, "FIRE EXIT") == [("b", "FIRE EXIT", True)]


def test_answers_merge_all_flights_without_mixing_their_frames():
    near_miss = make_text_sign("STAIN REMOVER", alternatives={"STAIR": 0.003})
    fill_index(
        a=[make_text_sign("STAIR 1"), make_text_sign("MEN", 30)],
        b=[make_text_sign("STAIR 1"), make_text_sign("STAIR 2", 30)],
        c=[make_text_sign("WOMEN", 30), near_miss],
    )
    assert run_command("flights.db", "--ask", "STAIR; MEN; HANGAR") == 0
    assert read_answer_file() == {"STAIR": ["1", "2"], "MEN": [], "HANGAR": None}


def test_merging_takes_each_video_once_and_keeps_another_of_the_same_name(capsys):
    fill_index(a=[make_text_sign("EXIT 1")], b=[make_text_sign("EXIT 2")])
    fill_index("other.db", b=[make_text_sign("EXIT 2")])
    fill_index("other.db", flight_fields={"path": Path("a.mp4").absolute()}, c=[make_text_sign("EXIT 3")])
    assert [run_command("index", "other.db", "flights.db") for _ in range(2)] == [0, 0]
    assert [text for _, text, _ in find_hits(capsys, "EXIT")] == ["EXIT 1", "EXIT 3", "EXIT 2"]


def test_a_report_escapes_text_and_tolerates_a_missing_video(capsys):
    fill_index(**{"<b>": [make_text_sign("EXIT <I>")]})
    assert run_command("find", "<EXIT>", "--report", "found.html") == 0
    assert "missing or modified" in capsys.readouterr().err
    assert not any(markup in Path("found.html").read_text() for markup in ("<b>", "<I>", "<EXIT>"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (f"PRAGMA user_version = {VERSION + 1}", "upgrade"),
        ("PRAGMA application_id = 0", "another program's"),
        ("", "malformed"),
    ],
)
def test_a_newer_foreign_or_corrupt_database_is_rejected_unmodified(inputs, capsys, change, message):
    fill_index(a=[make_text_sign("EXIT")])
    with closing(sqlite3.connect("flights.db")) as database:
        database.execute(change)
    before = Path("flights.db").read_bytes()[: None if change else 5000]
    Path("flights.db").write_bytes(before)
    for arguments in (["find", "EXIT"], ["index", inputs[0]], ["flights.db", inputs[1]]):
        assert run_command(*arguments) == 2
        assert message in capsys.readouterr().err
    assert Path("flights.db").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["find", "EXIT", "--db", "absent.db"], "create it with"),
        (["find", "EXIT", "absent.mp4"], "absent.mp4 does not exist"),
        (["find", "?"], "no letters"),
        (["find", "--pattern", "["], "not a regular expression"),
        (["find", "EXIT", "--report", "flights.db"], "one of the inputs"),
        (["flights.db", "--ask", "EXIT", "-o", "flights.db"], "one of the inputs"),
        (["flights.db", "--ask", "EXIT", "--end", "5"], "--end needs a video"),
        (["index", "flights.db", "--db", "notes.txt"], "not an index"),
        (["index", "absent", "--db", "absent.db"], "absent does not exist"),
    ],
)
def test_bad_usage_reports_its_reason_and_creates_no_file(capsys, arguments, message):
    fill_index(a=[make_text_sign("EXIT")])
    Path("notes.txt").write_text("mine")
    assert run_command(*arguments) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["flights.db", "notes.txt"]


def test_a_zero_length_file_is_an_empty_index(capsys):
    Path("flights.db").touch()
    assert find_hits(capsys, "EXIT") == []


def test_fingerprints_equal_those_of_version_1():
    Path("large").write_bytes(bytes(range(251)) * 70_000)
    assert compute_fingerprint(Path("large")) == "17570000-cea91d88908a35eb8f97ada6202d447f"


def test_a_code_is_one_word_and_its_parts_do_not_match_across_a_frame(capsys):
    fill_index(a=[make_text_sign("P-309 V-204 A-01-03", alternatives={"P204": 0.01})])
    for code in ("V-204", "v204", "204", "A-01-03", "A0103", "A-01", "P-309 V-204"):
        assert [exact for _, _, exact in find_hits(capsys, code)] == [True], code
    for code in ("P-204", "A-03-01", "V-309", "20"):
        assert find_hits(capsys, code) == [], code
    assert run_command("flights.db", "--ask", "P-204") == 0
    assert read_answer_file() == {"P-204": None}


@pytest.mark.parametrize(
    ("recognized", "query", "exact"),
    [
        ("105", "10.5", False),
        ("10.5", "105", False),
        ("10,5KG", "10.5", True),
        ("1-11", "11-1", False),
        ("A 03 01", "A-03-01", True),
        ("A1B2C3D4E5F6", "a1b2c3d4e5f6", True),
        ("XA-1B2C3D4E5F6G", "1B2C3D4E5F6", True),
        ("TUR", "Tür", True),
        ("STRASSE", "Straße", True),
        ("ВЫХОД", "выход", True),
        ("安全出口请勿堵塞", "出口", True),
        ("本通道为消防安全专用通道禁止停车", "消防安全专用通道禁止", True),
        ("非常口はガラスの扉", "ガラス", True),
    ],
)
def test_a_hit_is_exact_only_if_the_recognized_code_is_compatible(capsys, recognized, query, exact):
    fill_index(a=[make_text_sign(recognized)])
    assert find_hits(capsys, query) == [("a", recognized, exact)]


@pytest.mark.parametrize(
    ("recognized", "query"), [("WAREHOUSE-13", "WAREHOUSE-12"), ("ガラス", "カラス"), ("МОЙ", "МОИ")]
)
def test_a_high_confidence_near_duplicate_is_not_a_hit(capsys, recognized, query):
    fill_index(a=[make_text_sign(recognized)])
    assert find_hits(capsys, query) == []


def test_a_pattern_matches_complete_words_an_empty_query_lists_all_and_unmatched_terms_are_reported(capsys):
    fill_index(
        a=[make_text_sign("MAX 105"), make_text_sign("VALVE V-204", 30), make_text_sign("SMUDGE", 40, confidence=0.2)],
        b=[make_text_sign("P311")],
    )
    assert [text for _, text, _ in find_hits(capsys, "--pattern", "[A-Z]+-[0-9]{3}")] == ["VALVE V-204", "P311"]
    assert [text for _, text, _ in find_hits(capsys)] == ["MAX 105", "VALVE V-204", "P311"]
    assert run_command("find", "MAX", "V-999", "--pattern", "Q.*", "--json") == 0
    out, errors = capsys.readouterr()
    assert (json.loads(out)["not_found"], "not found: V-999; Q.*" in errors) == (["V-999", "Q.*"], True)


def test_printed_text_appears_in_find_and_in_sign_list(capsys):
    fill_index(
        a=[
            make_tracked_sign(make_tracked_word("TUR")._replace(printed="Tür")),
            make_text_sign("SMUDGE", 40, confidence=0.2),
        ]
    )
    assert run_command("find", "tur") == 0
    assert capsys.readouterr().out.split()[-1] == "Tür"
    with closing(sqlite3.connect("flights.db")) as database:
        rows = database.execute("SELECT video, text, printed, best_s, confidence, latitude FROM sign_list").fetchall()
    assert rows == [(str(Path("a.mp4").absolute()), "TUR", "Tür", 1.0, 0.9, None)]


def test_a_corrupt_schema_gives_a_single_line_error(capsys):
    fill_index(a=[make_text_sign("EXIT")])
    data = bytearray(Path("flights.db").read_bytes())
    data[data.index(b"CREATE TABLE signs") + 6] ^= 128
    Path("flights.db").write_bytes(data)
    assert run_command("find", "EXIT") == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("order", [("part.db", "whole.db"), ("whole.db", "part.db")])
def test_a_merge_retains_the_more_complete_scan_inherits_positions_and_reports_dropped_words(capsys, order):
    entry = GeotaggedSign(make_text_sign("V-204 GATE"), Position(10.5, -20.25, None, None))
    fill_index("part.db", flight_fields={"read_to_s": 2.0}, a=[entry])
    fill_index("whole.db", a=[make_text_sign("V-204"), make_text_sign("FIRE EXIT", 30)])
    assert run_command("index", *order) == 0
    assert "such as GATE" in capsys.readouterr().err
    assert run_command("find", "--json") == 0
    hits = json.loads(capsys.readouterr().out)["hits"]
    assert [(hit["text"], hit["latitude"]) for hit in hits] == [("V-204", 10.5), ("FIRE EXIT", None)]


def test_a_missing_sign_row_is_reported_as_corruption(capsys):
    fill_index(a=[make_text_sign("V-204")])
    with closing(sqlite3.connect("flights.db")) as database, database:
        database.execute("DELETE FROM signs")
    assert run_command("check", "flights.db", "flights.db") == 2
    assert "the table signs is corrupt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("recognized", "query"),
    [('ValueError("amount")', "ValueError"), ("TCLU 158 264 5 X", "TCLU1582645"), ("0036000291452", "036000291452")],
)
def test_a_search_ignores_punctuation_grouping_and_zero_padding(capsys, recognized, query):
    fill_index(a=[make_text_sign(recognized)])
    assert find_hits(capsys, query) == [("a", recognized, True)]


@pytest.mark.parametrize("pattern", ["A [0-9]{2} [0-9]{2}", "A-[0-9]{2}-[0-9]{2}"])
def test_a_pattern_finds_a_code_in_groups(capsys, pattern):
    fill_index(a=[make_text_sign("A 03 01"), make_text_sign("B 03 01", 30)])
    assert find_hits(capsys, "--pattern", pattern) == [("a", "A 03 01", True)]


def test_a_hit_has_the_times_of_its_matched_words(capsys):
    helmet = make_tracked_word("HELMET")._replace(spans_s=[(0.0, 11.0)])
    spills = make_tracked_word("SPILLS")._replace(spans_s=[(0.0, 11.0)], read_s=(6.0, 7.0))
    fill_index(a=[GeotaggedSign(make_tracked_sign(helmet, spills), seen_at="2031-05-17T14:26:00")])
    run_command("find", "SPILLS", "--json")
    (hit,) = json.loads(capsys.readouterr().out)["hits"]
    assert (hit["first_s"], hit["best_s"], hit["last_s"], hit["seen_at"]) == (6, 6, 7, "2031-05-17T14:26:06")


@pytest.mark.parametrize("name", ["march.sqlite", "march"])
def test_an_index_is_searched_whatever_its_name(capsys, name):
    fill_index(name, a=[make_text_sign("V-204")])
    assert find_hits(capsys, "V-204", name) == [("a", "V-204", True)]
