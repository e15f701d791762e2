"""Users' files are not overwritten without --force, and incomplete sign lists are flagged."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from signscout.tests.support import ROOMS, ROOT, encode_video, read_answer_file, render_rooms_flight, run_command

TELEMETRY = "1\n00:00:00,000 --> 00:00:01,000\nF/2.8, SS 30, ISO 260, GPS (-21.7458, 48.0771, 17), H 20.70m\n\n"


@pytest.fixture
def video(inputs):
    return shutil.copy(inputs[0], "DJI_0001.MP4")


@pytest.mark.parametrize(
    ("name", "content", "flag"),
    [
        ("DJI_0001.SRT", TELEMETRY, "-o"),
        ("DJI_0002.SRT", TELEMETRY.upper(), "-o"),
        ("DJI_0001.SRT", TELEMETRY, "--report"),
        ("notes.srt", "1\n00:00:00,000 --> 00:00:01,000\nThe leak is here\n\n", "-o"),
        ("capitals.srt", "1\n00:00:00,000 --> 00:00:01,000\nLAT 10.5 LON -20.25\n\n", "-o"),
        ("russian.srt", "1\n00:00:00,000 --> 00:00:01,000\nНачало полёта\n\n", "-o"),
        ("DJI_0001.csv", "time,latitude,longitude\n", "-o"),
        ("dji_0001.json", '{"format": "log"}', "-o"),
    ],
)
def test_a_third_party_sidecar_is_not_overwritten(video, name, content, flag, capsys):
    Path(name).write_text(content)
    assert run_command("read", video, flag, name) == 2
    assert Path(name).read_text() == content
    assert "was not written by signscout" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["srt", "csv", "json", "jsonl", "geojson"])
def test_a_sidecar_written_by_signscout_is_overwritten(video, suffix):
    Path("DJI_0001.SRT").write_text(TELEMETRY)
    for options in (["--time-limit", "0.001"], ["--end", "1"], ["--end", "1"]):
        assert run_command("read", video, "-o", f"DJI_0001.{suffix}", *options) == 0
    assert "LIBRARY" in Path(f"DJI_0001.{suffix}").read_text()


def test_answers_and_reports_written_by_signscout_are_overwritten(video):
    for _ in range(2):
        assert (
            run_command(video, "--ask", "204; MEN", "-o", "DJI_0001.txt", "--report", "DJI_0001.html", "--end", "1")
            == 0
        )


def test_every_list_format_reports_completeness_and_the_time_reached(inputs):
    data = encode_video("cut.mp4", render_rooms_flight(), muxer={"movflags": "faststart"}).read_bytes()
    Path("cut.mp4").write_bytes(data[: len(data) * 6 // 10])
    for suffix in ("json", "jsonl", "csv", "srt", "geojson"):
        assert run_command("read", "cut.mp4", "-o", f"signs.{suffix}") == 0
    lines = Path("signs.jsonl").read_text().splitlines()
    for document in map(json.loads, (Path("signs.json").read_text(), Path("signs.geojson").read_text(), lines[-1])):
        assert (document["complete"], 2 < document["read_to_s"] < 7) == (False, True)
        assert "cut short" in document["shortfall"]
    assert {row["complete"] for row in csv.DictReader(Path("signs.csv").read_text().splitlines())} == {"false"}
    assert "(incomplete, read to 0:0" in Path("signs.srt").read_text()
    for options, expected in (([], (True, 9)), (["--end", "4"], (True, 4)), (["--time-limit", "0.001"], (False, 0))):
        run_command("read", inputs[0], "-o", "signs.json", *options)
        document = json.loads(Path("signs.json").read_text())
        assert (document["complete"], document["read_to_s"]) == expected


@pytest.mark.parametrize("name", ["score", "read"])
def test_a_full_disk_on_stdout_gives_a_single_error_line(case, name):
    arguments = {"score": [case / "truth.txt"] * 2, "read": [case / "video.mp4", "--end", "1"]}[name]
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [sys.executable, ROOT, name, *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (result.returncode, result.stderr) == (
        2,
        "signscout: error: cannot use the output: No space left on device\n",
    )


def test_a_full_disk_during_dump_warns_once_and_keeps_the_answers(inputs, capsys):
    os.mkdir("seen")
    os.symlink("/dev/full", "seen/0003.000.jpg")
    assert run_command(*inputs, "--dump", "seen", "-q") == 0
    assert read_answer_file() == ROOMS
    assert capsys.readouterr().err.count("No space left on device; continuing without --dump") == 1


def test_force_replaces_a_sidecar_and_never_an_input(video):
    Path("DJI_0001.srt").write_text(TELEMETRY)
    assert run_command("read", video, "-o", "DJI_0001.srt", "--end", "1", "--force") == 0
    assert "LIBRARY" in Path("DJI_0001.srt").read_text()
    assert run_command("read", video, "--report", video, "--force") == 2
