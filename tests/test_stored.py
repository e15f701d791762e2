"""Outputs keep the first release's fields. Its values came from other weights, so only types are compared."""

import json
from pathlib import Path

from signscout.tests.support import ROOT, STORED, run_command, run_process


def has_same_schema(actual, stored):
    if isinstance(stored, dict):
        return all(name in actual and has_same_schema(actual[name], value) for name, value in stored.items())
    if isinstance(stored, list):
        return bool(actual) == bool(stored) and all(map(has_same_schema, actual, stored))
    return type(actual) is type(stored) or {type(actual), type(stored)} == {int, float}


def assert_same_schema(text, name):
    actual, stored = json.loads(text), json.loads((STORED / name).read_text())
    assert actual["format"] == stored["format"] == 1
    assert has_same_schema(actual, stored)


def test_a_sign_list_keeps_its_fields(inputs):
    assert run_command("read", inputs[0], "-o", "signs.json") == 0
    assert_same_schema(Path("signs.json").read_text(), "signs-1.json")


def test_a_benchmark_keeps_its_fields(case, capsys):
    assert run_command("bench", case, "--json") == 0
    assert_same_schema(capsys.readouterr().out, "bench-1.json")


def test_a_profile_keeps_its_fields(case, inputs):
    assert run_command("profile", *inputs, "--truth", case / "truth.txt", "--meter", "estimate", "--runs", "2") == 0
    assert_same_schema(Path("profile/profile.json").read_text(), "profile-1.json")


def test_a_stored_benchmark_is_plotted():
    result = run_process(
        STORED / "bench-1.json", "chart.png", python=["-m"], entry="evaluate.chart", PYTHONPATH=str(ROOT)
    )
    assert result.returncode == 0, result.stderr
    assert Path("chart.png").read_bytes().startswith(b"\x89PNG")
