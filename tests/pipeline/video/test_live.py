"""Reading video from a pipe."""

import fcntl
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
import pytest

import signscout
from signscout.pipeline.video import live, pipe
from signscout.pipeline.vision.spotter import TextSpotter
from signscout.tests.support import (
    FRAME_RATE,
    ROOMS,
    ROOT,
    encode_video,
    render_rooms_flight,
    render_sign_frames,
    run_command,
    scan_for_answers,
    scan_video,
)

STREAMS = {
    "a.ts": {"params": "bframes=2"},
    "a.mkv": {"params": "keyint=25:bframes=2"},
    "a.h264": {},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "faststart.mp4": {"muxer": {"movflags": "faststart"}},
    "refresh.ts": {"params": "intra-refresh=1"},
}


def create_fifo(data, name="pipe"):
    path = Path(name).absolute()  # the writer may outlive the test and its working directory

    def write_data():
        with suppress(BrokenPipeError):
            path.write_bytes(data)

    os.mkfifo(name)
    threading.Thread(target=write_data, daemon=True).start()
    return name


@pytest.fixture(autouse=True)
def fake_clock(monkeypatch):
    """The clock that schedules a live scan. It is frozen, because a loaded machine would otherwise drop frames."""
    clock = type("Clock", (), {"s": 0.0, "monotonic": lambda self: self.s})()
    for module in (live, pipe):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture(scope="module")
def images():
    return render_rooms_flight()


@pytest.mark.parametrize("name", STREAMS)
def test_named_pipe_yields_the_same_answers_as_the_file(networks, images, name, caplog):
    assert scan_for_answers(networks, create_fifo(encode_video(name, images, **STREAMS[name]).read_bytes())) == ROOMS
    assert all("keyframes so far apart" in message for message in caplog.messages)


def test_mjpeg_without_timestamps_defaults_to_25_fps():
    video = encode_video(
        "a.mjpeg",
        render_sign_frames(3, "318") + render_sign_frames(3, "204", "LIBRARY"),
        codec="mjpeg",
        pix_fmt="yuvj420p",
    )
    signs = [(sign.text, sign.first_s) for sign in signscout.read(create_fifo(video.read_bytes()))]
    assert signs == [("318", 0), ("204 LIBRARY", pytest.approx(2, abs=0.7))]


def test_joining_a_stream_mid_gop_is_not_reported_as_corruption(networks, images, caplog):
    with av.open(str(encode_video("a.ts", images))) as file:
        start = [packet.pos for packet in file.demux()][23]
    assert scan_for_answers(networks, create_fifo(Path("a.ts").read_bytes()[start:])) == {**ROOMS, "LIBRARY": None}
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        ("VIDEO", [], "index at its end"),
        (b"", [], "is empty"),
        (bytes(range(256)) * 20, [], "not a video"),
        (b"", ["--crops", "cut"], "second time"),
        (b"", ["--report", "a.html"], "second time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_pipe_reports_the_reason_and_preserves_existing_output(inputs, content, options, reason, capsys):
    Path("signs.jsonl").write_text("earlier")
    source = create_fifo(inputs[0].read_bytes() if content == "VIDEO" else content)
    assert run_command("read", source, "-o", "signs.jsonl", *options) == 2
    assert reason in capsys.readouterr().err
    assert Path("signs.jsonl").read_text() == "earlier"


@pytest.mark.parametrize("params", ["", "keyint=25:bframes=2"])
def test_sign_is_output_within_five_video_seconds_and_a_signal_ends_an_idle_pipe(params):
    flight = render_sign_frames(2, "318", "KITCHEN") + render_sign_frames(2) + render_sign_frames(6, "204", "LIBRARY")
    with av.open(str(encode_video("a.ts", flight, params=params))) as file:
        end_offset = [packet.pos for packet in file.demux()][(2 + 5) * FRAME_RATE]
    arguments = [sys.executable, ROOT, "read", "-", "--jsonl"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdin.write(Path("a.ts").read_bytes()[:end_offset])
        child.stdin.flush()
        assert select.select([child.stdout], [], [], 60)[0]
        assert json.loads(child.stdout.readline())["text"] == "318 KITCHEN"
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 0
        assert json.loads(child.stdout.read())["text"] == "204 LIBRARY"
        assert b"SIGINT came" in child.stderr.read()


@pytest.mark.parametrize("options", [[], ["--time-limit", "4"]], ids=["SIGTERM", "time limit"])
def test_run_exits_when_its_stdout_is_blocked(images, options):
    read_end, write_end = os.pipe()
    os.write(write_end, bytes(fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)))
    arguments = [sys.executable, ROOT, "read", encode_video("a.ts", images[:10]), "--jsonl", "-v", *options]
    with subprocess.Popen(arguments, stdout=write_end, stderr=subprocess.PIPE) as child:
        try:
            if not options:
                child.stderr.readline()  # the first frame's words, so the signal handler is installed
                child.terminate()
            assert child.wait(60) in ((0, 141) if options else (141,))  # 0 if the limit came before any sign
        finally:
            child.kill()
    os.close(read_end), os.close(write_end)


def test_stdin_redirected_from_a_file_is_read_as_a_file(inputs):
    with inputs[0].open("rb") as video:  # its index is at its end
        completed = subprocess.run(
            [sys.executable, ROOT, "-", "--ask", "318"], stdin=video, capture_output=True, text=True
        )
    assert completed.stdout == "318: KITCHEN;\n"


def test_time_limit_ends_an_idle_pipe(images, caplog):
    os.mkfifo("pipe")
    with open("pipe", "r+b", buffering=0) as writer:
        writer.write(encode_video("a.ts", images[:25]).read_bytes())
        start_s = time.monotonic()
        pytest.warns(signscout.PartialResultWarning, list, signscout.read("pipe", time_limit=1.5))
    assert time.monotonic() - start_s < 30
    assert "time limit of 1.5 s ran out" in caplog.text


@pytest.mark.parametrize("params", ["", "intra-refresh=1", "keyint=infinite"])
@pytest.mark.parametrize(("seconds_per_frame", "drops"), [(0.45, False), (3, True)])
def test_slow_machine_drops_frames_to_bound_its_lag(
    networks, fake_clock, monkeypatch, params, seconds_per_frame, drops, caplog
):
    process_frame, lags_s = TextSpotter.process_frame, []

    def process_frame_slowly(spotter, frame):
        lags_s.append(fake_clock.s - frame.time_s)
        fake_clock.s += seconds_per_frame
        return process_frame(spotter, frame)

    monkeypatch.setattr(TextSpotter, "process_frame", process_frame_slowly)
    video = encode_video("a.ts", render_sign_frames(60, size=(64, 64)), params=params)
    sample_times_s = scan_video(networks, create_fifo(video.read_bytes())).sample_times_s
    assert max(lags_s) < 3.5
    assert max(np.diff([0, *sample_times_s, 60])) < (8 if drops else 0.52)
    assert caplog.text.count("fell behind the stream") == drops
