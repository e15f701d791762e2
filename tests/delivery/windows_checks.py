"""The commands and the API of an installed signscout on Windows. `make check-windows` runs this file under Wine."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import signscout

VIDEO = Path(signscout.__file__).parent / "cli/doctor.mp4"  # it shows ROOM 137 LIBRARY
CARD = Path("Küche 倉庫 [1]")  # a space, brackets, and characters outside every single-byte code page
CODES = ["A-03-01", "V-204", "P-17-03"]
# Starts Wine's desktop process now. If a child started it, it would inherit the child's pipes and keep them open.
ctypes.windll.user32.GetDesktopWindow()


@pytest.fixture(autouse=True)
def card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CARD.mkdir()
    shutil.copy(VIDEO, CARD / "flight.mp4")
    for index, code in enumerate(CODES):
        image = np.full((360, 640, 3), 230, np.uint8)
        cv2.putText(image, code, (180, 190), cv2.FONT_HERSHEY_SIMPLEX, 1.6, (0, 0, 0), 3)
        (CARD / f"{index}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())


def run_signscout(*arguments, expected_status=0, stdin=b""):
    command = [sys.executable, "-m", "signscout", *map(str, arguments)]
    command += ["--time-limit=250"] * (arguments[0] == "read")  # start-up alone can exceed the default under Wine
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    assert result.returncode == expected_status, result.stderr.decode() + result.stdout.decode()
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    return result.stdout.decode() + result.stderr.decode() * bool(expected_status)


def test_doctor_passes_on_windows():
    assert sys.platform == "win32"
    assert "FAIL" not in run_signscout("doctor")


def test_main_command_replaces_an_existing_answer_file():
    Path("answers.txt").write_text("stale")
    run_signscout((CARD / "flight.mp4").absolute(), "--ask", "137", "--time-limit", 200, "--meter", "estimate")
    assert sorted(Path("answers.txt").read_text().strip(";\n").split()) == ["137:", "LIBRARY", "ROOM"]
    assert sorted(os.listdir()) == sorted([CARD.name, "answers.txt"])


def test_read_expands_wildcards_uses_two_workers_and_prints_utf_8():
    signs = json.loads(run_signscout("read", CARD / "*.png", "--jobs", 2, "--json"))["signs"]
    assert [sign["printed"] for sign in signs] == CODES
    assert str(CARD / "0.png") in run_signscout("read", CARD / "?.png", "--jobs", 1)


def test_read_takes_a_video_from_standard_input():
    assert "V-204" in run_signscout("read", "-", stdin=(CARD / "1.png").read_bytes())


def test_read_writes_a_report_crops_and_csv_rows_without_blank_lines():
    run_signscout("read", CARD / "flight.mp4", "-o", CARD / "a.csv", "--report", CARD / "a.html", "--crops", CARD / "c")
    assert "LIBRARY" in (CARD / "a.html").read_text(encoding="utf-8").upper()
    assert b"\r\r" not in (CARD / "a.csv").read_bytes()
    assert list((CARD / "c").glob("*.jpg"))


def test_an_output_that_another_program_has_open_is_reported_and_unchanged():
    Path("signs.csv").write_text("earlier")
    with open("signs.csv"):  # as Excel keeps it
        message = run_signscout("read", CARD / "0.png", "-o", "signs.csv", "--force", expected_status=2)
    assert "cannot write signs.csv" in message
    assert Path("signs.csv").read_text() == "earlier"


def test_index_with_two_workers_then_find_and_check():
    run_signscout("index", CARD, "--jobs", 2, "--db", CARD / "flights.db")
    assert "1.png" in run_signscout("find", "V-204", "--db", CARD / "flights.db")
    Path("register.csv").write_text("\n".join(["Code", *CODES]))
    run_signscout(
        "check", "register.csv", CARD / "flights.db", "--column", "Code", "-o", "a.xlsx", "--report", "a.html"
    )
    Path("register.csv").write_text("\n".join(["Code", *CODES, "X-99-42"]))
    arguments = "check", "register.csv", CARD / "*.png", "--column", "Code", "--jobs", 2
    assert "X-99-42" in run_signscout(*arguments, expected_status=1)


def test_api_reads_and_indexes():
    assert [sign.printed for sign in signscout.read(CARD / "1.png", time_limit=250)] == ["V-204"]
    index = signscout.Index("flights.db")
    index.add(CARD, jobs=2)
    assert len(index.find("V-204")) == 1
