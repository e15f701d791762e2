"""Workers under both start methods, cgroup quotas, closed streams and wildcards."""

import json
import os
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import cv2
import pytest

from signscout.cli.main import expand_wildcards
from signscout.pipeline import workers
from signscout.tests.support import ROOMS, ROOT, read_answer_file, render_sign, run_command

GIB = 2**30


@pytest.mark.parametrize(
    ("cgroup", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 16),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/system.slice/a.service", {"system.slice/cpu.max": "300000 100000"}, 3),
        ("0::/system.slice/a.service", {"system.slice/a.service/memory.high": 2 * GIB}, 4),
        ("0::/", {"memory.max": GIB // 4}, 1),
        ("4:cpu,cpuacct:/docker/a", {"cpu,cpuacct/cpu.cfs_quota_us": 500, "cpu,cpuacct/cpu.cfs_period_us": 100}, 5),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 16),
        ("5:memory:/a", {"memory/a/memory.limit_in_bytes": 3 * GIB}, 6),
    ],
)
def test_default_job_count_respects_cgroup_quotas(cgroup, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    contents = {"proc/self/cgroup": cgroup, "proc/meminfo": f"MemAvailable: {64 * GIB // 1024} kB"}
    for name, value in (contents | {f"sys/fs/cgroup/{name}": value for name, value in files.items()}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{value}\n")
    assert workers.compute_default_jobs(tmp_path) == expected


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_stop_signal_to_a_worker_loses_no_task(signal_number):
    def signal_worker(task, on_progress):
        os.kill(os.getpid(), signal_number)
        return task.upper()

    assert dict(workers.run_tasks(signal_worker, "abc", 2, print)) == {"a": "A", "b": "B", "c": "C"}


def test_stop_request_reaches_a_busy_worker():
    reasons, is_stopped = [], threading.Event()

    def record_stop(reason):
        reasons.append(reason)
        is_stopped.set()

    def wait_for_stop(task, on_progress):
        on_progress(0.5)
        is_stopped.wait(30)
        return reasons

    results = workers.run_tasks(wait_for_stop, "a", 1, lambda *_: workers.stop_workers("SIGTERM"), on_stop=record_stop)
    assert dict(results) == {"a": ["SIGTERM"]}


def test_spawned_workers_read_and_index(monkeypatch, capsys):
    monkeypatch.setattr(workers, "START_METHOD", "spawn")
    for room in ("401", "402"):
        cv2.imwrite(f"{room}.png", render_sign(room))
    assert run_command("read", "401.png", "402.png", "--jobs", 2, "--json") == 0
    assert [sign["text"] for sign in json.loads(capsys.readouterr().out)["signs"]] == ["401", "402"]
    assert run_command("index", "401.png", "402.png", "--jobs", 2) == 0
    assert run_command("find", "402") == 0


@pytest.mark.parametrize("descriptor", [1, 2])
def test_closed_stream_changes_no_exit_status(inputs, descriptor):
    command_line, close_stream = [sys.executable, ROOT, "--progress", "--stats"], partial(os.close, descriptor)
    assert subprocess.run([*command_line, *inputs], preexec_fn=close_stream).returncode == 0
    assert read_answer_file() == ROOMS
    assert subprocess.run([*command_line, "absent.mp4", inputs[1]], preexec_fn=close_stream).returncode == 2


def test_stderr_without_a_reader_changes_no_exit_status(inputs):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as stderr:
        command_line = [sys.executable, ROOT, "read", inputs[0], "--end", "1", "--json", "--progress", "--stats"]
        result = subprocess.run(command_line, stdout=subprocess.PIPE, stderr=stderr)
    assert (result.returncode, len(json.loads(result.stdout)["signs"])) == (0, 1)


def test_wildcards_expand_in_paths_but_not_in_patterns():
    for name in ("b [1].mp4", "a.mp4"):
        Path(name).touch()
    arguments = ["read", "*.mp4", "b [1].mp?", "*.avi", "--pattern", "a.*"]
    assert expand_wildcards(arguments) == ["read", "a.mp4", "b [1].mp4", "b [1].mp4", "*.avi", "--pattern", "a.*"]
