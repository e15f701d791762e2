"""The WT310 driver, the hook and profiles, through real PyVISA against the simulated meter."""

import json
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from signscout.power import hook
from signscout.power.logs import read_energy_log
from signscout.power.meter import MeterError
from signscout.power.spec import create_meter
from signscout.tests.power.meter_transports import Serial, Socket
from signscout.tests.power.simulated_meter import BAD_STATE, SimulatedMeter
from signscout.tests.support import ROOMS, read_answer_file, run_command, run_process


@pytest.fixture
def simulate():
    devices = []

    def connect_device(baud=None, **options):
        device = SimulatedMeter(**options)
        device.transport = Serial(device, baud) if baud else Socket(device)
        device.resource = device.transport.resource
        devices.append(device)
        return device

    yield connect_device
    for device in devices:
        device.closed = True
        device.transport.close()


def open_driver(device, options=""):
    return closing(create_meter(f"wt310:{device.resource}{options}"))


@pytest.mark.parametrize(
    ("message", "codes"),
    [
        (":INTEG:STOP;STAR;:INTEGRATE:START;RES;STOP;:RATE 1S", [844, 842, 845, 813]),
        (":NONSENSE;:INPUT:NONSENSE 1;:IN:MODE DC;:STATUS:EESR 1;:INTEG:STAR?", [113] * 5),
        (":INPUT:MODE BANANA;MODE;:HOLD MAYBE;:INTEG:RES 1;:RATE 1V;:RATE 0.3", [141, 109, 141, 108, 131, 222]),
        (":INP:VOLT:RANG 7.5V;:INP:CFAC 6;VOLT:RANG 7.5V;:INP:CURR:RANG 2A", [222, 222]),
    ],
)
def test_the_simulator_refuses_what_a_real_meter_refuses(simulate, message, codes):
    device = simulate()
    assert (device.handle_message(message), device.raised) == (None, codes)


def test_the_simulator_answers_in_exponent_form_and_applies_leftover_settings(simulate):
    device = simulate(state="STOP", settings={"INPut:SCALing:STATe": True, "RATE": 0.1})
    assert device.handle_message(":RATE?;:COMM:HEAD OFF;:INP:CURR:RANG?") == ":RATE 100.0E-03;20.0E+00"
    query = ":NUM:NORM:ITEM1 P;ITEM2 WH;NUM 2;:STAT:FILT1 FALL;EESR?;:COMM:WAIT 1;:NUM:NORM:VAL?"
    assert device.handle_message(query).endswith(";20.000E+00,70.0000E+00")  # ten times the truth
    device.handle_message(":HOLD ON")
    device.energy_wh = 8.0
    assert device.handle_message(query).endswith(",70.0000E+00")


@pytest.mark.parametrize(
    ("state", "verbose", "baud"),
    [("RESet", True, None), ("STARt", False, None), ("STOP", False, 57600), ("TIMeup", True, 19200)],
)
def test_the_driver_resets_from_any_state_and_records_it(simulate, state, verbose, baud):
    device = simulate(baud, state=state, settings={**BAD_STATE, "COMMunicate:VERBose": verbose})
    with open_driver(device, f",amps=0.5,mode=vmean,baud={baud or 9600}") as meter:
        meter.start()
        assert meter.stop() == pytest.approx(device.energy_wh, rel=1e-4)
        recorded = {"mode": "VMEAN", "amps": "500.0E-03", "rate": "100.0E-03", "crest_factor": "3"}
        recorded.update(dict.fromkeys(["scaling", "averaging", "hold", "max_hold"], "0"))
        assert meter.get_settings().items() >= recorded.items()
    assert 0 < device.energy_wh < 0.01
    assert (device.state, device.raised) == ("STOP", [113] if baud else [])  # the line's half command


def test_at_9600_baud_a_sample_fits_between_two_updates(simulate):
    device = simulate(9600)
    with open_driver(device) as meter:
        meter.start()
        before = device.transport.transferred_bytes
        meter.read_sample()
        assert (device.transport.transferred_bytes - before) * 10 / 9600 < 0.5 * device.settings["RATE"]


@pytest.mark.parametrize(
    ("baud", "options", "expected_message"),
    [(None, ",amps=3", "did not take 3A for amps"), (9600, ",baud=57600", "did not answer"), (9600, ",baud=9", "baud")],
)
def test_a_range_or_a_speed_that_the_meter_lacks_is_an_error(simulate, baud, options, expected_message):
    with pytest.raises(MeterError, match=expected_message), open_driver(simulate(baud), options) as meter:
        meter.start()


def test_the_hook_waits_for_a_slow_rates_last_updates(simulate, monkeypatch, caplog):
    monkeypatch.setattr(hook, "METER_TIMEOUT_S", 60.0)  # the start is not under test
    caplog.set_level("INFO", "signscout")
    with hook.meter_run(f"wt310:{simulate(speed=3).resource},rate=10"):  # so two updates take over six seconds
        monkeypatch.setattr(hook, "METER_TIMEOUT_S", 1.0)
    assert caplog.messages[-1].startswith("energy ")


def test_a_known_power_curve_is_measured_within_one_percent(simulate):
    device = simulate(watts=lambda: 0.0)
    with open_driver(device) as meter:
        meter.start()
        start_s = time.monotonic()
        device.watts = lambda: max(0.0, 4 - 4 * abs(time.monotonic() - start_s - 1))  # a triangle of 4 J
        time.sleep(2)
        assert meter.stop() * 3600 == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(
    ("attribute", "value", "expected_message"),
    [
        ("watts", lambda: 50.0, "over its range"),
        ("no_data", True, "NAN"),
        ("errors", [813], "reports 813"),
        ("silent", True, "did not answer"),
        ("dropped", True, "did not (answer|take)"),
    ],
)
def test_a_failure_during_a_run_raises_and_returns_no_value(simulate, attribute, value, expected_message):
    device = simulate()
    with open_driver(device) as meter:
        meter.start()
        setattr(device.transport if attribute in ("silent", "dropped") else device, attribute, value)
        with pytest.raises(MeterError, match=expected_message):
            meter.stop()


def test_a_current_too_small_for_its_range_gets_a_warning(simulate, caplog):
    with open_driver(simulate(watts=lambda: 0.5), ",amps=20") as meter:
        meter.start()
        meter.stop()
    assert caplog.text.count("too small") == 1


def test_the_hook_takes_its_meter_from_the_environment(simulate, inputs):
    device = simulate(state="STARt")
    result = run_process(*inputs, SIGNSCOUT_METER=f"wt310:{device.resource}")
    assert (result.returncode, read_answer_file(), device.state) == (0, ROOMS, "STOP")
    assert "source: WT310E at" in result.stderr


def test_the_meter_starts_before_the_heavy_imports(inputs):
    started = "commands:sh -c 'cat /proc/$PPID/maps > loaded.txt' ; true"
    assert run_process(*inputs, "--meter", started).returncode == 0
    assert "python" in Path("loaded.txt").read_text()
    assert not any(name in Path("loaded.txt").read_text() for name in ("numpy", "cv2", "onnxruntime", "libavcodec"))


def test_the_meter_is_stopped_on_an_error_and_its_commands_run_without_a_shell(inputs):
    assert run_command("absent.mp4", inputs[1], "--meter", "commands:touch $HOME ; touch stopped") == 2
    assert Path("$HOME").exists()
    assert Path("stopped").exists()


@pytest.mark.parametrize("spec", ["nonsense", "commands:absent-program ; true", "estimate:lots", "SILENT", "CLOSED"])
def test_a_missing_or_hanging_meter_logs_a_warning_and_the_answers_are_written(
    simulate, inputs, spec, capsys, monkeypatch
):
    monkeypatch.setattr(hook, "METER_TIMEOUT_S", 0.2)
    device = simulate()
    device.transport.silent = True
    if spec == "CLOSED":
        device.transport.close()
    assert run_command(*inputs, "--meter", f"wt310:{device.resource}" if spec.isupper() else spec) == 0
    assert read_answer_file() == ROOMS
    assert "warning" in capsys.readouterr().err


SOLUTION_SCRIPT = """
import os, pathlib, sys, time
assert "SIGNSCOUT_METER" not in os.environ and not os.listdir()
pathlib.Path(sys.argv[1]).write_text(str(time.monotonic()))
time.sleep(0.35)
pathlib.Path("answers.txt").write_text("LIBRARY: 204 QUIET; KITCHEN: 318; WORKSHOP: 527 DANGER; AQUARIUM: -;")
"""


def test_a_profile_repeats_short_runs_and_divides(simulate, case, inputs, tmp_path, monkeypatch):
    began_s = [0.0]

    def compute_watts():  # 2 W idle, and a triangle of 0.9 J after each start of the solution
        began_s[0] = float((tmp_path / "began").read_text() or began_s[0])
        return 2 + max(0.0, 6 - 40 * abs(time.monotonic() - began_s[0] - 0.18))

    Path("began").write_text("0")
    Path("busy.py").write_text(SOLUTION_SCRIPT)
    monkeypatch.setenv("SIGNSCOUT_METER", f"wt310:{simulate(watts=compute_watts).resource}")
    options = "--runs", 2, "--idle-seconds", 1, "--min-seconds", 1.2, "--command", f"{sys.executable} busy.py began"
    assert run_command("profile", *inputs, "--truth", case / "truth.txt", *options) == 0
    document = json.loads(Path("profile/profile.json").read_text())
    figures = {name: figure["value"] for name, figure in document["figures"].items()}
    assert figures["idle_watts"] == pytest.approx(2, rel=0.05)
    assert figures["net_joules"] == pytest.approx(0.9, rel=0.15)
    assert figures["score_at_this_idle"] == pytest.approx(3600 / figures["net_joules"])
    assert [run["repeats"] > 1 for run in document["runs"]] == [True, True]
    assert read_energy_log(Path("profile/power.csv")).gross_wh == pytest.approx(figures["gross_watt_hours"])
    assert "run 2," in Path("profile/trace.csv").read_text()
    assert Path("profile/power.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("baud", [None, 9600], ids=["socket", "serial"])
def test_a_profile_from_a_bad_state_gives_the_true_energy_within_one_percent(simulate, inputs, tmp_path, baud):
    # No idle power, or a busy machine's delays in timing it would count too.
    device = simulate(baud, watts=lambda: 6.0 * (tmp_path / "busy").exists(), state="STARt", settings=BAD_STATE)
    solution = f"sh -c 'touch {tmp_path}/busy; sleep 0.5; echo A: B > answers.txt; rm {tmp_path}/busy'"
    options = "--runs", 1, "--idle-watts", 0, "--min-seconds", 1, "--command", solution
    assert run_command("profile", *inputs, "--meter", f"wt310:{device.resource}", *options) == 0
    (run,) = json.loads(Path("profile/profile.json").read_text())["runs"]
    assert 2 < run["net_j"] == pytest.approx(device.energy_wh * 3600 / run["repeats"], rel=0.01)


def test_an_estimate_is_labelled_in_every_output(case, inputs, capsys):
    assert run_command("profile", *inputs, "--truth", case / "truth.txt", "--meter", "estimate", "--runs", 1) == 0
    figures = json.loads(Path("profile/profile.json").read_text())["figures"]
    assert figures["net_joules"]["value"] == pytest.approx(0.8 * figures["cpu_seconds"]["value"])
    assert all("estimate" in figures[name]["source"] for name in ("net_joules", "gross_joules", "referee_score"))
    assert read_energy_log(Path("profile/power.csv")).source.startswith("estimate")
    assert "estimate, not a measurement" in capsys.readouterr().out


def test_a_remote_command_gets_no_estimate(inputs, capsys):
    assert run_command("profile", *inputs, "--meter", "estimate:0.8", "--command", "true", "--remote") == 2
    assert "no estimate" in capsys.readouterr().err


def test_stale_answers_are_never_scored(case, inputs):
    Path("answers.txt").write_text((case / "truth.txt").read_text())
    assert (
        run_command("profile", *inputs, "--truth", case / "truth.txt", "--meter", "estimate:1", "--command", "true")
        == 1
    )
    assert read_energy_log(Path("profile/power.csv")).error == "WOF"


def test_efforts_are_compared_and_each_gets_its_own_directory(case, inputs, capsys):
    Path("solution.sh").write_text(
        '[ "$2" = high ] && echo "KITCHEN: 318;" > answers.txt || echo "A: B;" > answers.txt'
    )
    options = "--truth", case / "truth.txt", "--meter", "estimate", "--runs", 1, "--effort", "low", "--effort", "high"
    for solution in ("sh solution.sh", "sh solution.sh {video} {effort}"):
        assert run_command("profile", *inputs, *options, "--command", solution) == 0
        documents = (json.loads(Path(f"profile/{effort}/profile.json").read_text()) for effort in ("low", "high"))
        assert [document["figures"]["correctness"]["value"] for document in documents] == [0, pytest.approx(1 / 6)]
        lines = capsys.readouterr().out.splitlines()
        assert ([line.split()[0] for line in lines[:3]], "estimate" in lines[3]) == (["effort", "low", "high"], True)
    assert run_command("profile", *inputs, *options, "--command", "sh solution.sh {video}") == 2


def test_a_benchmark_takes_its_joules_from_the_meter(simulate, case, tmp_path, capsys, monkeypatch):
    device = simulate(watts=lambda: 6.0 * (tmp_path / "busy").exists())
    script = f"touch {tmp_path}/busy; sleep 0.3; echo A: B > answers.txt; rm {tmp_path}/busy"
    monkeypatch.setattr("signscout.power.process.OURS", ["sh", "-c", script])
    options = "--meter", f"wt310:{device.resource}", "--idle-watts", 0, "--min-seconds", 0
    assert run_command("bench", case, *options, "--json") == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert 1 < result["net_joules"] == pytest.approx(device.energy_wh * 3600, rel=0.01)
    assert run_command("bench", case, "--meter", "estimate") == 0
    assert "estimated J" in capsys.readouterr().out
