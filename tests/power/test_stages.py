"""Joules by stage, and the options that `profile` passes to a solution."""

import json
from pathlib import Path

import pytest

from signscout.power import plot
from signscout.power.profiler import build_solution
from signscout.power.stages import STAGES, apportion_energy, parse_stage_times
from signscout.tests.support import ROOT, run_command

STATS = """signscout: warning: 3.000 CPU s is not a row
start-up   1.000 CPU s   10%
read       0.500 CPU s    5%
decode     3.500 CPU s   35%
gate       0.250 CPU s    2%
detect     1.750 CPU s   18%
recognize  1.500 CPU s   15%
track      0.500 CPU s    5%
answer     0.250 CPU s    2%
other      0.750 CPU s    8%
total     10.000 CPU s  100%
frames decoded      94
"""


def read_profile(directory="profile"):
    return json.loads(Path(directory, "profile.json").read_text())


def test_energy_is_apportioned_by_cpu_time():
    stages = apportion_energy([parse_stage_times(STATS)] * 2, 20.0)
    assert {stage: cost.net_joules for stage, cost in stages.items()} == dict(zip(STAGES, [2, 8, 4, 3, 1, 2]))
    assert apportion_energy([parse_stage_times(STATS), parse_stage_times("Traceback")], 20.0) == {}


def test_the_stages_of_a_real_run_add_up_to_its_net_joules_and_replace_the_flat_trace(inputs, capsys, monkeypatch):
    monkeypatch.setattr(plot, "_draw_trace", lambda *_: pytest.fail("an estimate's trace was plotted"))
    options = "--meter", "estimate", "--runs", 1, "--threads", 2, "--crop", "0,0,100%,90%"
    assert run_command("profile", *inputs, *options, "--weights", ROOT / "model/weights") == 0
    document = read_profile()
    joules = {stage: cost["net_joules"] for stage, cost in document["stages"].items()}
    assert sum(joules.values()) == pytest.approx(document["figures"]["net_joules"]["value"])
    assert list(joules) == list(STAGES)
    assert min(joules.values()) > 0
    assert joules["other"] < 0.3 * sum(joules.values())
    assert {"--threads=2", "--crop=0,0,100%,90%", f"--weights={ROOT / 'model/weights'}"} < set(document["command"])
    assert document["stages"]["decoding"]["source"].startswith("apportioned")
    assert "\napportioned by CPU time" in capsys.readouterr().out
    assert Path("profile/power.png").read_bytes().startswith(b"\x89PNG")


def test_a_remote_command_that_prints_its_statistics_gets_stages_for_each_effort(inputs, capsys):
    Path("solution.sh").write_text(f"echo '{STATS}' >&2; echo 'A: B;'")
    options = "--meter", "commands:true ; echo 0.01", "--idle-watts", 0, "--runs", 1, "--min-seconds", 0, "--remote"
    solution = "--command", f"sh {Path('solution.sh').absolute()}", "--effort", "low", "--effort", "high"
    assert run_command("profile", *inputs, *options, *solution) == 0
    assert read_profile("profile/low")["stages"]["decoding"]["net_joules"] == pytest.approx(0.4 * 36)
    assert ["decoding", "14.400", "40%", "14.400", "40%"] in map(str.split, capsys.readouterr().out.splitlines())


def test_a_command_without_statistics_gets_no_stages(inputs, capsys):
    solution = "sh -c 'echo A: B > answers.txt'"
    assert run_command("profile", *inputs, "--meter", "estimate", "--runs", 1, "--command", solution) == 0
    assert read_profile()["stages"] == {}
    assert "add --stats" in capsys.readouterr().err


def test_weights_are_made_absolute_for_a_local_run_and_quoted_for_a_remote_one(inputs):
    Path("my weights").mkdir()
    local, remote = (
        build_solution(command, None, *inputs, False, 9, {"--weights": "my weights"}).command
        for command in (None, "ssh pi python3 solution/")
    )
    assert f"--weights={Path('my weights').absolute()}" in local
    assert "--weights='my weights'" in remote


def test_options_are_refused_for_a_command_with_placeholders(inputs, capsys):
    assert run_command("profile", *inputs, "--meter", "estimate", "--command", "run {video}", "--threads", 2) == 2
    assert "cannot be given --threads" in capsys.readouterr().err
