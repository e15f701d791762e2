"""Indexing real files: incremental updates, moved files, failures and worker processes."""

import gc
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
import weakref
from pathlib import Path

import cv2
import pytest

import signscout
from signscout.catalog.connection import open_index
from signscout.catalog.records import FlightContents
from signscout.pipeline.workers import run_tasks
from signscout.tests.catalog.flights import make_flight
from signscout.tests.support import (
    ROOMS,
    ROOT,
    encode_video,
    read_answer_file,
    render_sign,
    render_sign_frames,
    run_command,
    run_process,
)

CUES = "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},999\n[latitude: 10.5] [longitude: -20.25]\n\n" for n in range(9))


@pytest.fixture
def sd_card(inputs):
    Path("card/more").mkdir(parents=True)
    shutil.copy(inputs[0], "card/a.mp4")
    cv2.imwrite("card/more/b.png", render_sign("EXIT", "12"))


def run_index(capsys, *arguments, status=0):
    assert run_command("index", *arguments) == status
    return capsys.readouterr().err


def search_hits(capsys, *words):
    run_command("find", *words, "--json")
    return json.loads(capsys.readouterr().out)["hits"]


def test_indexing_skips_a_bad_file_and_the_index_answers_like_the_video(sd_card, case, inputs, capsys):
    Path("card/bad.mp4").write_text("no video")
    stderr = run_index(capsys, "card", "--jobs", "2", "--progress", status=1)
    assert all(part in stderr for part in ("skipping card/bad.mp4", "100%", "2 files read"))
    assert run_command("find", "KITCHEN", "EXIT", "--report", "found.html") == 0
    assert [command_line.split()[0] for command_line in capsys.readouterr().out.splitlines()[1:]] == [
        "card/a.mp4",
        "card/more/b.png",
    ]
    assert Path("found.html").read_text().count("data:image/jpeg") == 2
    shutil.rmtree("card")
    assert run_command("flights.db", inputs[1], "--truth", case / "truth.txt") == 0
    assert read_answer_file() == ROOMS
    assert "correctness 1.000" in capsys.readouterr().err


def test_moving_copying_or_adding_telemetry_decodes_nothing(sd_card, capsys):
    run_index(capsys, "card")
    assert "0 files read, 2 known already, 0 skipped, 0 frames" in run_index(capsys, "card")
    os.rename("card", "archive")
    shutil.copy("archive/a.mp4", "archive/copy.mp4")
    assert "0 files read, 3 known" in run_index(capsys, "archive")
    Path("archive/a.SRT").write_text(CUES)
    assert "0 files read" in run_index(capsys, "archive")
    (hit,) = search_hits(capsys, "KITCHEN")
    assert (hit["video"], hit["latitude"], hit["longitude"]) == (os.path.abspath("archive/a.mp4"), 10.5, -20.25)


def test_a_reused_name_keeps_the_earlier_flight_until_replace_is_given(sd_card, capsys):
    run_index(capsys, "card/more")
    os.rename("card/more/b.png", "card/more/old.png")
    cv2.imwrite("card/more/b.png", render_sign("STAIR"))
    assert "1 file read" in run_index(capsys, "card/more")
    cv2.imwrite("card/more/b.png", render_sign("OFFICE"))
    assert "--replace" in run_index(capsys, "card/more")
    assert [hit["text"] for hit in search_hits(capsys, "EXIT", "STAIR", "OFFICE")] == ["STAIR", "OFFICE", "EXIT 12"]
    assert "0 files read" in run_index(capsys, "card/more", "--replace")
    assert [hit["text"] for hit in search_hits(capsys, "EXIT", "STAIR", "OFFICE")] == ["OFFICE", "EXIT 12"]


def test_a_copy_adds_its_telemetry_and_retains_the_signs_when_the_original_is_overwritten(inputs, capsys):
    os.mkdir("card")
    shutil.copy(inputs[0], "card/a.mp4")
    run_index(capsys, "card")
    shutil.copytree("card", "archive")
    Path("archive/a.SRT").write_text(CUES)
    run_index(capsys, "archive")
    encode_video("card/a.mp4", render_sign_frames(1, "OFFICE"))
    assert "warning" not in run_index(capsys, "card")
    locations = [(os.path.relpath(hit["video"]), hit["latitude"]) for hit in search_hits(capsys, "KITCHEN", "OFFICE")]
    assert locations == [("archive/a.mp4", 10.5), ("card/a.mp4", None)]


def test_a_rescan_preserves_positions_and_a_report_needs_no_video(capsys):
    encode_video("a.mp4", render_sign_frames(2, "VALVE"))
    Path("a.SRT").write_text(CUES)
    run_index(capsys, "a.mp4")
    os.remove("a.SRT")
    assert "1 file read" in run_index(capsys, "a.mp4", "--again", "--pattern", "V-[0-9]{3}")
    os.remove("a.mp4")
    assert [hit["latitude"] for hit in search_hits(capsys, "VALVE", "--report", "found.html")] == [10.5]
    assert Path("found.html").read_text().count("data:image/jpeg") == 1


def test_changed_settings_rescan_a_file_only_with_again(sd_card, capsys):
    run_index(capsys, "card/more")
    crop_arguments = ["card/more", "--crop", "0,0,20%,20%", "--pattern", "[0-9]+"]
    assert "--again" in run_index(capsys, *crop_arguments)
    assert search_hits(capsys, "EXIT")
    assert "1 file read" in run_index(capsys, *crop_arguments, "--again")
    assert "0 files read" in run_index(capsys, *crop_arguments, "--again")
    assert not search_hits(capsys, "EXIT")


# Runs the command with one scan that never ends, so that the process is still running when the signal arrives.
BLOCKING_SCRIPT = """
import time, main
from signscout.catalog import update

def read(session, settings_hash, thumbnails, task, on_progress, read=update._scan_flight):
    while task.video.name == "9.png":
        on_progress(0.5)
        time.sleep(0.01)
    return read(session, settings_hash, thumbnails, task, on_progress)

update._scan_flight = read
main.main()
"""


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_find_works_during_a_run_and_a_kill_leaves_an_index_that_completes(capsys, signal_number, status):
    Path("card").mkdir()
    for room in range(12):
        cv2.imwrite(f"card/{room}.png", render_sign("OFFICE", str(400 + room)))
    command_line = [sys.executable, "-c", BLOCKING_SCRIPT, "index", "card", "-j", "2"]
    with subprocess.Popen(command_line, stderr=subprocess.PIPE, env={**os.environ, "PYTHONPATH": str(ROOT)}) as run:
        while run.poll() is None and run_command("find", "OFFICE"):
            time.sleep(0.005)
        run.send_signal(signal_number)
        assert (run.stderr.read(), run.wait()) == (b"", status)  # the pipe closes only after the workers exit
    assert " 0 known" not in run_index(capsys, "card")
    assert len(search_hits(capsys, "OFFICE")) == 12


def test_a_worker_crash_fails_only_its_task():
    def run_task(task, on_progress):
        return task.upper() if task != "b" else os.kill(os.getpid(), signal.SIGKILL)

    results = dict(run_tasks(run_task, "abc", 2, print))
    assert (results["a"], "died" in str(results["b"]), results["c"]) == ("A", True, "C")


def test_a_worker_does_not_collect_its_parents_garbage(request):
    def create_scaler():
        """Simulates an FFmpeg object in a reference cycle."""

    def is_alive(task, on_progress):
        gc.collect()
        return garbage() is not None

    gc.disable()
    request.addfinalizer(gc.enable)
    create_scaler.cycle, garbage = create_scaler, weakref.ref(create_scaler)
    del create_scaler
    assert dict(run_tasks(is_alive, "a", 1, print)) == {"a": True}
    assert not is_alive("the parent", print)


def test_ctrl_c_is_not_lost_while_a_worker_is_forked(request):
    pending_signals = [signal.SIGINT]  # a fork hook cannot be unregistered
    os.register_at_fork(after_in_parent=lambda: pending_signals and signal.raise_signal(pending_signals.pop()))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(lambda task, on_progress: task, "ab", 1, print))


def test_the_main_command_imports_no_index_modules(inputs):
    imported = run_process(*inputs, python=["-X", "importtime"]).stderr
    assert "signscout.pipeline.scan" in imported
    assert not any(name in imported for name in ("sqlite3", "catalog", "multiprocessing", "vocabulary"))


def test_a_failure_is_stored_until_its_file_is_scanned_or_deleted(sd_card, capsys):
    def list_incomplete():
        Path("register.txt").write_text("204\n318\n")
        run_command("check", "register.txt", "merged.db" if os.path.exists("merged.db") else "flights.db", "--json")
        return [Path(path).name for path in json.loads(capsys.readouterr().out)["incomplete"]]

    for name in ("card/bad.png", "card/worse.png"):
        Path(name).write_text("no picture")
    run_index(capsys, "card", status=1)
    run_index(capsys, "flights.db", "--db", "merged.db")
    assert list_incomplete() == ["bad.png", "worse.png"]
    os.remove("merged.db")
    os.remove("card/worse.png")
    cv2.imwrite("card/bad.png", render_sign("STAIR"))
    run_index(capsys, "card")
    assert list_incomplete() == []


def test_a_failure_record_moves_with_its_directory(sd_card, capsys):
    Path("card/more/bad.mp4").write_text("no video")
    run_index(capsys, "card/more", status=1)
    os.rename("card", "archive")
    run_index(capsys, "archive/more", status=1)
    with pytest.warns(signscout.PartialResultWarning):
        assert list(signscout.Index().check(["EXIT"]).incomplete) == [os.path.realpath("archive/more/bad.mp4")]


@pytest.mark.filterwarnings("ignore::signscout.PartialResultWarning")
def test_a_file_modified_during_its_scan_is_not_stored(sd_card):
    video, index = Path("card/a.mp4"), signscout.Index()
    content = video.read_bytes()
    assert index.add(video, progress=lambda progress: os.truncate(video, len(content) // 3)).held == 0
    video.write_bytes(content)
    assert (index.add(video).read, len(index.find("WORKSHOP"))) == (1, 1)


def test_again_rescans_after_the_shipped_weights_change(sd_card, capsys, monkeypatch):
    run_index(capsys, "card/more")
    monkeypatch.setattr(
        "signscout.model.weights.sources.load_model_card",
        lambda name, directory=None: {"checksums": {f"{name}.onnx": "new"}},
    )
    assert "1 file read" in run_index(capsys, "card/more", "--again")


def test_find_searches_a_video_or_directory_without_creating_an_index(sd_card, capsys):
    assert [hit["text"] for hit in search_hits(capsys, "KITCHEN", "card/a.mp4", "EXIT")] == ["318 KITCHEN"]
    assert [hit["text"] for hit in search_hits(capsys, "EXIT", "card")] == ["EXIT 12"]
    assert not Path("flights.db").exists()


def test_a_worker_serves_many_tasks_and_their_outcomes_and_warnings_keep_their_order(caplog):
    def run_task(task, on_progress):
        time.sleep(0.1 if task == "a" else 0)
        logging.getLogger("signscout").warning("%s", task)
        return os.getpid()

    tasks, processes = zip(*run_tasks(run_task, "abcdef", 2, print, in_order=True))
    assert ("".join(tasks), "".join(caplog.messages), len(set(processes))) == ("abcdef", "abcdef", 2)


def test_a_task_whose_worker_crashed_is_retried_alone():
    def run_task(task, on_progress):
        if task == "b" and not Path("died").exists():
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return task

    assert [outcome for _, outcome in run_tasks(run_task, "abc", 2, print, in_order=True)] == list("abc")


@pytest.mark.parametrize("flag", ["--json", "--jsonl"])
def test_read_output_is_independent_of_the_worker_count(sd_card, capsys, flag):
    Path("card/bad.mp4").write_text("no video")
    results = []
    for jobs in (1, 3):
        assert run_command("read", "card", flag, "--crops", "crops", "-j", jobs) == 1
        results.append((*capsys.readouterr(), sorted(os.listdir("crops"))))
    assert results[0] == results[1]


def test_a_completed_copy_replaces_the_flight_of_its_first_part(capsys):
    encode_video("a.ts", render_sign_frames(2, "VALVE") + render_sign_frames(2, "OFFICE"))
    content = Path("a.ts").read_bytes()
    for size in (len(content) // 2, len(content)):
        Path("a.ts").write_bytes(content[:size])
        assert "holds 1" in run_index(capsys, "a.ts")
    assert [hit["text"] for hit in search_hits(capsys)] == ["VALVE", "OFFICE"]


def test_a_raw_photo_is_unread_until_its_export_is_indexed(sd_card, capsys):
    Path("register.txt").write_text("Code\n12\n")
    for name in ("b.DNG", "c.DNG"):  # b.png is beside the first
        Path("card/more", name).touch()
    run_index(capsys, "card/more", status=1)
    for source in ("flights.db", "card/more"):
        assert run_command("check", "register.txt", source, "--json") == 1
        assert [Path(path).name for path in json.loads(capsys.readouterr().out)["incomplete"]] == ["c.DNG"]
    cv2.imwrite("card/more/c.jpg", render_sign("STAIR"))
    run_index(capsys, "card/more")
    assert run_command("check", "register.txt", "flights.db") == 0


def test_a_flights_mtime_is_stored_once_and_survives_a_rescan_and_a_merge(sd_card, capsys):
    os.utime("card/more/b.png", (1e9, 1e9))
    run_index(capsys, "card/more")
    os.utime("card/more/b.png")
    assert "1 file read" in run_index(capsys, "card/more", "--again", "--pattern", "X")
    run_index(capsys, "card/more", "--db", "later.db")
    for target in ("later.db", "merged.db"):
        run_index(capsys, "flights.db", "--db", target)
        with open_index(Path(target)) as store:
            assert [(flight.modified_s, bool(flight.networks)) for flight in store.load_flights().values()] == [
                (1e9, True)
            ]


def test_a_concurrent_writer_commits_during_a_read_and_leaves_one_file():
    path = Path("flights.db")
    with open_index(path, writing=True, concurrent=True) as writer:
        with open_index(path) as reader, reader.begin_read():
            assert reader.count_flights() == 0
            with writer.begin_write():
                writer.insert_flight(make_flight("a"), FlightContents([]))
            assert (reader.count_flights(), writer.count_flights()) == (0, 1)
        assert len(os.listdir()) > 1
    assert os.listdir() == ["flights.db"]
