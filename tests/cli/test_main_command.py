"""End-to-end tests of the referee's command."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from signscout.cli.main import COMMANDS
from signscout.delivery import bundle
from signscout.pipeline.vision.spotter import TextSpotter
from signscout.tests.support import (
    ROOMS,
    ROOT,
    encode_video,
    read_answer_file,
    render_sign_frames,
    run_command,
    run_process,
)

AUDIT_SCRIPT = """
import runpy, sys
def log_event(event, details):
    if event.startswith("socket.") or event == "import":
        print("event", event, details[0], file=sys.stderr)
sys.addaudithook(log_event)
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_run_writes_the_answers_without_unneeded_imports_or_sockets(inputs):
    result = run_process(*inputs, python=("-c", AUDIT_SCRIPT))
    assert (result.returncode, read_answer_file(), result.stdout) == (0, ROOMS, Path("answers.txt").read_text())
    assert os.listdir() == ["answers.txt"]
    imported = {line.split()[2] for line in result.stderr.splitlines() if line.startswith("event import")}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "signscout.power", "signscout.report", "pyvisa", "matplotlib", "sqlite3"}
    assert not imported & {"cli", "pipeline", "model", "formats", "api"}
    assert "event socket" not in result.stderr


def test_output_is_deterministic_with_one_summary_line_on_piped_stderr(inputs):
    first, second = (run_process(*inputs, PYTHONHASHSEED=seed) for seed in "12")
    assert first.stdout == second.stdout
    assert first.stderr.startswith("signscout: 3 of 4 questions found, 9 frames decoded, ")
    assert first.stderr.endswith(" s used of 45 s\n")


def test_an_ascii_locale_changes_no_answer(inputs):
    Path("accented.txt").write_text("Kítchen", "utf-8")
    assert run_process(inputs[0], "accented.txt", PYTHONIOENCODING="ascii").returncode == 0
    assert read_answer_file() == {"Kítchen": ["318"]}


@pytest.mark.parametrize(
    ("entry", "expects_bar"), [([ROOT], True), (["a.pyz"], False), (["a.pyz", "--progress"], True)]
)
def test_a_terminal_shows_a_progress_bar_but_the_bundle_requires_the_flag(inputs, entry, expects_bar):
    bundle.build_bundle(Path("a.pyz"))
    controller, terminal = pty.openpty()
    subprocess.run([sys.executable, *entry, *inputs], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert (b"\r[###" in os.read(controller, 65536)) == expects_bar


def test_questions_come_from_exactly_one_of_ask_and_a_file(inputs):
    assert run_command("--ask", "LIBRARY; KITCHEN", inputs[0], "--ask", "WORKSHOP; AQUARIUM") == 0
    assert read_answer_file() == ROOMS
    assert run_command(inputs[0], "--end", "1", inputs[1]) == 0
    for arguments in ([inputs[0]], [*inputs, "--ask", "LIBRARY"]):
        with pytest.raises(SystemExit, match="2"):
            run_command(*arguments)


def test_quiet_silences_stderr_and_verbose_and_stats_add_details(inputs, capsys):
    run_command(*inputs, "--quiet", "-o", "elsewhere.txt")
    assert (capsys.readouterr().err, read_answer_file("elsewhere.txt")) == ("", ROOMS)
    run_command(*inputs, "--verbose", "--stats")
    stderr = capsys.readouterr().err
    assert all(part in stderr for part in ("KITCHEN (", "start-up", "frames gated", "lines read", "multiply-adds"))


def test_the_effort_comes_from_the_environment_unless_a_flag_gives_it(inputs, capsys, monkeypatch):
    monkeypatch.setenv("SIGNSCOUT_EFFORT", "high")
    run_command(*inputs)
    assert " 9 frames decoded" not in capsys.readouterr().err
    run_command(*inputs, "--effort", "medium")
    assert " 9 frames decoded" in capsys.readouterr().err


def test_start_end_and_crop_limit_what_is_read(inputs):
    run_command(*inputs, "--start", "2.5", "--end", "0:05")
    assert read_answer_file() == {**dict.fromkeys(ROOMS), "KITCHEN": ["318"]}
    run_command(*inputs, "--crop", "0,0,640,197")
    assert read_answer_file()["LIBRARY"] == ["204"]


def test_dump_saves_frames_line_crops_and_recognized_words(inputs):
    run_command(*inputs, "--dump", "seen", "--end", "0.5")
    assert {"0000.000.jpg", "0000.000-2.png"} < set(os.listdir("seen"))
    assert "\tLIBRARY\t" in Path("seen/readings.tsv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.mp4", "QUESTIONS"], "absent.mp4: No such file"),
        (["VIDEO", "absent.txt"], "absent.txt: No such file"),
        (["empty.mp4", "QUESTIONS"], "is empty"),
        (["noise.mp4", "QUESTIONS"], "not a video"),
        (["unfinished.mp4", "QUESTIONS"], "index is missing"),
        ([".", "QUESTIONS"], "Is a directory"),
        (["QUESTIONS", "VIDEO"], "swapped"),
        (["VIDEO", "QUESTIONS", "-o", "QUESTIONS"], "one of the inputs"),
        (["VIDEO", "QUESTIONS", "--report", "nowhere/page.html"], "cannot write nowhere/page.html"),
        (["absent.mp4", "QUESTIONS", "-o", "nowhere/answers.txt"], "cannot write"),
        (["VIDEO", "QUESTIONS", "--crop", "0,0,700,100"], "640 x 360"),
        (["VIDEO", "QUESTIONS", "--start", "60"], "ends at 9.0 s"),
    ],
)
def test_invalid_input_gives_one_error_line_and_preserves_earlier_answers(inputs, arguments, message, capsys):
    Path("answers.txt").write_text("earlier")
    Path("empty.mp4").touch()
    Path("noise.mp4").write_bytes(bytes(range(256)) * 20)
    Path("unfinished.mp4").write_bytes(inputs[0].read_bytes()[:3000])
    assert run_command(*({"VIDEO": inputs[0], "QUESTIONS": inputs[1]}.get(word, word) for word in arguments)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert Path("answers.txt").read_text() == "earlier"


def test_a_run_that_finds_no_question_logs_a_warning(inputs, capsys):
    assert run_command(encode_video("bare.mp4", render_sign_frames(1)), inputs[1]) == 0
    assert "none of the questions was found" in capsys.readouterr().err


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_writes_partial_answers_and_stops_the_meter(inputs, signal_number, monkeypatch, capsys):
    process_frame = TextSpotter.process_frame

    def process_and_signal(spotter, frame):
        frame_result = process_frame(spotter, frame)
        if frame.time_s == 0:
            signal.raise_signal(signal_number)
        return frame_result

    monkeypatch.setattr(TextSpotter, "process_frame", process_and_signal)
    assert run_command(*inputs, "--meter", "commands:true ; cp answers.txt at-stop.txt") == 0
    assert read_answer_file("at-stop.txt") == {**dict.fromkeys(ROOMS), "LIBRARY": ROOMS["LIBRARY"]}
    assert f"{signal_number.name} came" in capsys.readouterr().err


def test_a_timeout_exits_0_with_a_warning_and_every_question(inputs, capsys):
    assert run_command(*inputs, "--time-limit", "0.001") == 0
    assert read_answer_file().keys() == ROOMS.keys()
    assert "ran out" in capsys.readouterr().err


@pytest.mark.parametrize("name", [[], *([name] for name in COMMANDS)], ids=str)
def test_each_commands_help_has_an_example(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        run_command(*name, "--help")
    assert f"  signscout {''.join(name)}" in capsys.readouterr().out.partition("example")[2]
