"""The API reads directories, checks and searches videos directly, and writes what the commands write."""

import json
from pathlib import Path

import cv2
import pytest

import signscout
from signscout.report import thumbnails
from signscout.tests.catalog.flights import fill_index, make_text_sign
from signscout.tests.support import (
    encode_video,
    render_duplicate_sign_flight,
    render_sign,
    run_command,
)


@pytest.fixture
def photos():
    Path("card").mkdir()
    for room in ("204", "318"):
        cv2.imwrite(f"card/{room}.png", render_sign("OFFICE", room))
    return "card"


@pytest.mark.parametrize("jobs", [1, 2])
def test_read_files_lists_a_directory_and_writes_the_same_file_as_the_command(photos, jobs):
    Path("card/bad.png").write_text("not an image")
    with pytest.warns(signscout.PartialResultWarning, match="bad.png"):
        sign_lists = signscout.read_files(photos, output="api.csv", jobs=jobs)
    texts = {video: [sign.text for sign in sign_list.signs] for video, sign_list in sign_lists.items()}
    assert texts == {"card/204.png": ["OFFICE 204"], "card/318.png": ["OFFICE 318"], "card/bad.png": []}
    assert run_command("read", photos, "-o", "cli.csv", "-j", "1") == 1
    assert Path("api.csv").read_text() == Path("cli.csv").read_text()


def test_crops_labels_and_page_use_one_decoding_pass_and_the_page_merges_duplicates(monkeypatch):
    video = encode_video("back.mp4", render_duplicate_sign_flight())
    calls, open_reader = [], thumbnails.open_reader
    monkeypatch.setattr(thumbnails, "open_reader", lambda *a, **k: calls.append(a) or open_reader(*a, **k))
    sign_list = signscout.read_all(video, output="signs.jsonl", crops="crops", labels="labels", report="page.html")
    assert len(calls) == len(sign_list.signs) == len(list(Path("crops").iterdir())) == 1
    assert Path("page.html").read_text().count('id="sign-') == 1
    assert len(list(Path("labels").glob("*.json"))) == 2
    assert json.loads(Path("signs.jsonl").read_text())["text"] == "318 KITCHEN QUIET"


def test_check_takes_a_directory_and_several_indexes_and_writes_the_same_file_as_the_command(photos):
    fill_index("a.db", a=[make_text_sign("527")])
    fill_index("b.db", b=[make_text_sign("640")])
    Path("rooms.csv").write_text("Room\n204\n318\n527\n640\n999\n")
    check = signscout.check("rooms.csv", photos, "a.db", signscout.Index("b.db"), output="api.csv", report="page.html")
    assert [row.status for row in check.codes] == 4 * ["seen"] + ["missing"]
    assert run_command("check", "rooms.csv", photos, "a.db", "b.db", "-o", "cli.csv", "-j", "1") == 1
    assert Path("api.csv").read_text() == Path("cli.csv").read_text()
    assert "Check of rooms.csv" in Path("page.html").read_text()


def test_open_check_builds_rows_on_access():
    fill_index(a=[make_text_sign("527")])
    with signscout.open_check(["527", "999"], "flights.db") as check:
        assert not isinstance(check.codes, list)
        assert list(check.codes) == signscout.Index().check(["527", "999"]).codes


def test_find_searches_a_directory_and_an_index_and_writes_a_page(photos):
    fill_index(a=[make_text_sign("OFFICE 527"), make_text_sign("EXIT", 20.0)])
    hits = signscout.find("office", photos, "flights.db", report="hits.html")
    assert sorted(hit.sign.text for hit in hits) == ["OFFICE 204", "OFFICE 318", "OFFICE 527"]
    assert "OFFICE 318" in Path("hits.html").read_text()
    assert [hit.sign.text for hit in signscout.find(None, "flights.db", pattern="[0-9]{3}")] == ["OFFICE 527"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signscout.find("A", "absent.db"), "absent.db"),
        (lambda: signscout.find("A", "flights.db", report="flights.db", force=True), "one of the inputs"),
        (lambda: signscout.check(["A"], "flights.db", start=5), "start needs a video"),
        (lambda: signscout.check(["A"], "flights.db", output="rows.txt"), "output must end in"),
        (lambda: signscout.read_files("card", output="signs.srt"), "output must end in"),
        (lambda: signscout.read_files("card", jobs=0), "jobs must be"),
        (lambda: signscout.read_files(), "sources"),
    ],
)
def test_bad_arguments_raise_at_the_call(photos, call, message):
    fill_index(a=[make_text_sign("A")])
    with pytest.raises(signscout.InputError, match=message):
        call()


def test_spawned_workers_list_and_index_files(photos, monkeypatch, capsys):
    monkeypatch.setattr("signscout.pipeline.workers.START_METHOD", "spawn")
    Path("words.txt").write_text("OFFICE")
    assert (
        run_command("read", photos, "-j", "2", "--jsonl", "--vocabulary", "words.txt", "--only", "--labels", "out") == 0
    )
    assert [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()] == ["OFFICE", "OFFICE"]
    assert signscout.Index().add(photos, jobs=2).read == 2
