"""The .json and .jsonl files of `read` and `watch`, as inputs of `check`, `index` and `find`."""

import json
import os
import threading
from pathlib import Path

import pytest

import signscout
from signscout.formats.sign_list_reader import read_sign_list
from signscout.tests.support import STORED, encode_video, render_sign_frames, run_command

EVENT_LINES = (STORED / "events-1.jsonl").read_text().splitlines(keepends=True)


def find_texts(*sources):
    return sorted(hit.sign.text for hit in signscout.find(None, *sources))


def test_a_sign_list_gives_back_the_signs_that_were_written(inputs, capsys):
    signs = signscout.read_all(inputs[0], output="signs.json").signs
    assert run_command("read", inputs[0], "-o", "signs.jsonl") == 0
    Path("powershell.json").write_text(Path("signs.json").read_text(), "utf-16")
    for name in ("signs.json", "signs.jsonl", "powershell.json"):
        hits = list(signscout.find(None, name))
        assert [(hit.sign.printed, hit.sign.box, hit.sign.best_s) for hit in hits] == [
            (sign.printed, sign.box, sign.best_s) for sign in signs
        ]
        assert hits[0].sign.lines[0][0].box == pytest.approx(signs[0].lines[0][0].box, abs=1)
    Path("rooms.csv").write_text("Room\n204\n318\n527\n")
    assert run_command("check", "rooms.csv", "signs.jsonl") == run_command("find", "KITCHEN", "signs.json") == 0
    assert run_command("index", "signs.json", "signs.json") == 0
    assert len(find_texts("flights.db")) == 3


def test_the_stored_lists_open():
    assert find_texts(STORED / "signs-1.json") == ["204 LIBRARY QUIET", "318 KITCHEN", "527 WORKSHOP DANGER"]
    with pytest.warns(signscout.PartialResultWarning, match="SIGINT came"):
        (hit,) = signscout.find("LIBRARY", STORED / "signs-1.jsonl")
    assert (hit.sign.latitude, hit.sign.altitude_above) == (10.5, "sea level")
    assert find_texts(STORED / "events-1.jsonl") == ["KTE-4172", "MAX-8093"]


def test_a_log_that_grows_repeats_an_event_and_is_rotated_is_indexed_without_loss():
    index = signscout.Index()
    for lines in (EVENT_LINES[:2], EVENT_LINES[:2] + EVENT_LINES[1:3], EVENT_LINES[3:]):
        Path("log.jsonl").write_text("".join(lines))
        index.add("log.jsonl")
    assert [(hit.sign.text, hit.sign.last_s) for hit in index.find()] == [("KTE-4172", 2.5), ("MAX-8093", 8.5)]


def test_a_truncated_line_makes_the_list_incomplete_and_loses_no_other():
    Path("log.jsonl").write_text("".join([*EVENT_LINES[:2], EVENT_LINES[2][:50] + "\n", *EVENT_LINES[3:]]))
    (flight,) = read_sign_list(Path("log.jsonl"))
    assert (len(flight.signs), flight.incomplete_reason) == (2, "log.jsonl, line 3, is not valid JSON")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((STORED / "check-1.json").read_text(), "is not a sign list"),
        ((STORED / "signs-1.json").read_text()[:200], "is not a sign list"),
        ('{"name": "another program"}', "is not a sign list"),
        ("plain text", "is not valid JSON"),
        (EVENT_LINES[0].replace('"format": 1', '"format": 2'), "upgrade signscout"),
    ],
)
def test_another_json_file_is_refused(content, message, capsys):
    Path("input.json").write_text(content)
    assert run_command("find", "EXIT", "input.json") == 2
    assert message in capsys.readouterr().err


def test_reading_a_pipe_appends_to_its_log_even_after_an_incomplete_line():
    video = encode_video("clip.ts", render_sign_frames(1, "KITCHEN")).read_bytes()
    earlier = {**json.loads((STORED / "signs-1.jsonl").read_text().splitlines()[0]), "video": "camera"}
    Path("log.jsonl").write_text(json.dumps({**earlier, "first_s": 50, "last_s": 51}) + '\n{"format": 1, "vid')
    os.mkfifo("camera")
    threading.Thread(target=Path("camera").write_bytes, args=[video], daemon=True).start()
    assert run_command("read", "camera", "-o", "log.jsonl") == 0
    flights = read_sign_list(Path("log.jsonl"))
    assert [[entry.sign.text for entry in flight.signs.values()] for flight in flights] == [
        ["204 LIBRARY"],
        ["KITCHEN"],
    ]
