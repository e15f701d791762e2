"""Pipes, RTSP, HTTP, TCP and UDP sources, with real servers on loopback."""

import json
import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import cv2
import pytest

import signscout
from signscout.evaluate.live.servers import CAMERA_PASSWORD, RtspCamera, find_free_port, wait_until
from signscout.live.address import redact_url
from signscout.tests.live.support import (
    RATE,
    BackgroundWatch,
    encode_scene,
    needs_rtsp_server,
    repeat_in_background,
    serve_http,
    summarize_events,
)
from signscout.tests.support import ROOT, encode_video, render_sign, render_sign_frames, run_command


def test_a_stalled_pipe_ends_its_signs_reports_offline_and_exits_with_1(plate_frames, capsys):
    os.mkfifo("camera")
    with open("camera", "r+b", buffering=0) as pipe:
        threading.Thread(target=pipe.write, args=[b"".join(plate_frames * 3)], daemon=True).start()
        assert run_command("watch", "camera", "--fps", RATE, "--stall-timeout", 1.5) == 1
    output, errors = capsys.readouterr()
    events = list(map(json.loads, output.splitlines()))
    assert summarize_events(events, "expected") == [("online", None), ("new", None), ("end", None), ("offline", False)]
    assert "camera has sent no frame for 1.5 s" in errors


def start_watch(*arguments):
    command = [sys.executable, str(ROOT), "watch", "-", "--stall-timeout=100", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)


def read_log():
    lines = Path("log.jsonl").read_text().splitlines(keepends=True) if Path("log.jsonl").exists() else []
    return list({event["sequence"]: event for line in lines if "\n" in line for event in [json.loads(line)]}.values())


@pytest.mark.filterwarnings("ignore::signscout.PartialResultWarning")
def test_after_a_kill_the_next_run_ends_the_open_sign_and_sigterm_exits_with_0(plate_frames):
    for run_count, signal_number, exit_status in ((1, signal.SIGKILL, -9), (2, signal.SIGTERM, 0)):
        with start_watch("-o", "log.jsonl", "--db", "gate.db") as process:
            process.stdin.write(b"".join(plate_frames * 3))
            wait_until(lambda count=run_count: sum(event["event"] == "new" for event in read_log()) == count)
            wait_until(lambda count=run_count: len(list(signscout.find("KTE-4172", "gate.db"))) == count)
            process.send_signal(signal_number)
            assert process.wait(60) == exit_status
    events = [event for event in read_log() if event["event"] != "dropped"]  # a loaded machine may lag
    assert [event["event"] for event in events] == ["online", "new", "end", "offline"] * 2
    assert (events[2]["id"], events[3]["reason"]) == (events[1]["id"], "the process was killed")
    assert len(list(signscout.find("KTE-4172", "gate.db"))) == 2


@needs_rtsp_server
def test_rtsp_reconnects_after_a_crash_and_a_hang_and_leaks_no_password(plate_frames, caplog):
    caplog.set_level("INFO")
    with (
        RtspCamera() as camera,
        repeat_in_background(lambda stop: camera.play_frames(plate_frames, RATE, stop)),
        BackgroundWatch(camera.url, stall_timeout=3, db="gate.db", output="log.jsonl") as watch,
    ):
        watch.wait_for_event("new")
        camera.stop()
        wait_until(lambda: "Connection refused" in caplog.text)
        camera.start()
        watch.wait_for_event("new", count=2)
        camera.is_frozen = True
        wait_until(lambda: sum(event["event"] == "offline" for event in watch.events) >= 2)
    events = [event for event in watch.events if event["event"] in ("online", "new", "end")]
    assert [event["event"] for event in events[:6]] == ["online", "new", "end"] * 2
    assert events[3]["gap_s"] > 0
    assert "rtsp://127.0.0.1" in caplog.text
    assert CAMERA_PASSWORD not in caplog.text
    assert [path for path in Path().iterdir() if CAMERA_PASSWORD.encode() in path.read_bytes()] == []


def test_an_http_stream_is_read_again_after_it_ends(plate_frames):
    def send_video(request):
        request.send_response(200)
        request.end_headers()
        request.wfile.write(b"".join(plate_frames))

    with serve_http(send_video) as url, BackgroundWatch(url, fps=RATE) as watch:
        watch.wait_for_event("new", count=2, text="KTE-4172")
    assert [event["event"] for event in watch.events[:6]] == ["online", "new", "end", "offline", "online", "new"]


@pytest.mark.parametrize("is_redirect", [True, False])
def test_neither_a_redirect_nor_a_playlist_opens_another_address(is_redirect):
    requests = []
    with serve_http(lambda request: requests.append(request.path)) as second_url:

        def send_reference(request):
            request.send_response(302 if is_redirect else 200)
            request.send_header("Location" if is_redirect else "Server", f"{second_url}/a.ts")
            request.end_headers()
            request.wfile.write(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{second_url}/a.ts\n".encode())

        with serve_http(send_reference) as url, BackgroundWatch(f"{url}/live.m3u8") as watch:
            assert "cannot open" in watch.wait_for_event("offline")["reason"]
    assert requests == []


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_socket_stream_is_read(plate_frames, scheme):
    port = find_free_port(socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM)

    def send_frames(stop):
        with (
            socket.socket(type=socket.SOCK_DGRAM if scheme == "udp" else socket.SOCK_STREAM) as peer,
            suppress(OSError),
        ):  # `watch` is not listening yet
            peer.connect(("127.0.0.1", port))
            for frame in plate_frames:
                peer.sendall(frame)
        stop.wait(0.05)

    url = f"{scheme}://127.0.0.1:{port}{'?listen=1' if scheme == 'tcp' else ''}"
    with BackgroundWatch(url) as watch, repeat_in_background(send_frames):
        assert watch.wait_for_event("new")["text"] == "KTE-4172"


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:secret@camera:554/stream",
        "rtsp://admin:se@cret@camera:554",
        "rtsp://admin:se/cret#@camera:554/stream",
        "rtsp://camera:554/user=admin_password=secret_channel=1",
        "http://camera:554?user=admin&password=secret",
        "http://camera:554/video?password=se@cret",
        "rtsp://camera:554/user=admin_password=se@cret",
    ],
)
def test_a_redacted_url_has_no_part_of_the_password(url):
    assert redact_url(url).partition("://")[2] in ("camera:554", "...")


def test_a_lag_is_reported_as_dropped_and_makes_the_flight_incomplete(gate_video, monkeypatch):
    monkeypatch.setattr("signscout.live.capture._MAX_LAG_S", -math.inf)  # every packet is late
    os.mkfifo("camera")
    threading.Thread(target=Path("camera").write_bytes, args=[gate_video.read_bytes()], daemon=True).start()
    events = list(signscout.watch("camera", fps=RATE, db="gate.db", stall_timeout=60))
    (gap,) = [event for event in events if event["event"] == "dropped"]
    assert (gap["first_s"], gap["gap_s"] > 8, gap["reason"]) == (0, True, "processing fell behind the source")
    with pytest.warns(signscout.PartialResultWarning, match="fell behind"):
        list(signscout.find(None, "gate.db"))


def test_packets_that_give_no_frames_count_as_a_stall(monkeypatch):
    monkeypatch.setattr("signscout.live.capture._MAX_LAG_S", -math.inf)  # it waits for a keyframe, and none follows
    first_frame, *frames = encode_scene((None, 2), gop_length=100)

    def send_video(request):
        request.send_response(200)
        request.end_headers()
        with suppress(OSError):
            request.wfile.write(first_frame)
            while True:
                request.wfile.write(b"".join(frames))
                time.sleep(0.02)

    with serve_http(send_video) as url, BackgroundWatch(url, fps=RATE, stall_timeout=0.5) as watch:
        assert "has sent no frame for 0.5 s" in watch.wait_for_event("offline")["reason"]


def test_a_truncated_file_is_reported_as_dropped():
    video = encode_video("clip.ts", render_sign_frames(2, "KITCHEN"))
    video.write_bytes(video.read_bytes()[:-100])
    assert "some frames are corrupt" in [event.get("reason") for event in signscout.watch(video)]


def test_corrupt_frames_are_reported_and_the_rest_is_read():
    frames = encode_scene((None, 4), ("KTE-4172", 1))
    for index in (5, 10, 15):
        frames[index] = frames[index][: len(frames[index]) // 2]
    Path("corrupt.h264").write_bytes(b"".join(frames))
    events = list(signscout.watch("corrupt.h264", fps=RATE))
    gaps = [(event["first_s"], event["last_s"]) for event in events if event["event"] == "dropped"]
    assert (gaps, [event["text"] for event in events if event["event"] == "end"]) == (
        [(0, 0.5), (0.5, 1.5)],
        ["KTE-4172"],
    )


def test_an_mjpeg_camera_without_timestamps_is_timed_by_the_arrival_of_its_frames():
    jpeg = cv2.imencode(".jpg", render_sign("KITCHEN", size=(320, 180)))[1].tobytes()

    def send_images(request):
        request.send_response(200)
        request.end_headers()
        with suppress(OSError):
            while True:  # at 5 fps, where FFmpeg assumes 25
                request.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg))
                request.wfile.write(jpeg + b"\r\n")
                time.sleep(0.2)

    with serve_http(send_images) as url, BackgroundWatch(url, stall_timeout=60, end=1) as watch:
        online, offline = watch.wait_for_event("online"), watch.wait_for_event("offline")
    online_s, offline_s = (datetime.fromisoformat(event["seen_at"]).timestamp() for event in (online, offline))
    assert watch.wait_for_event("end")["text"] == "KITCHEN"
    assert offline_s - online_s <= offline["last_s"] + 0.1
