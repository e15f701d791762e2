"""Real servers on loopback: mosquitto with a subscriber, and GStreamer's RTSP server."""

from __future__ import annotations

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from paho.mqtt import client as mqtt

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")
HAS_RTSP_SERVER = any(Path("/usr/lib").glob("*/girepository-1.0/GstRtspServer-1.0.typelib"))
CAMERA_USER, CAMERA_PASSWORD = "viewer", "camera-secret"


def wait_until(condition: Callable[[], Any], timeout_s: float = 90.0) -> Any:
    """Return the first true result of `condition`. Raise TimeoutError after `timeout_s`."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"{condition} was still false after {timeout_s:g} s")
        time.sleep(0.02)
    return result


def find_free_port(kind: int = socket.SOCK_STREAM) -> int:
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class _Server:
    """A child process that listens on `port`, and can be stopped and started again."""

    command: list[str]
    process: subprocess.Popen[bytes]

    def __init__(self) -> None:
        self.port = find_free_port()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        wait_until(self._is_listening)

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            self.stop()

    def _is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise ChildProcessError(f"{self.command} exited with status {self.process.returncode}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Broker(_Server):
    def __init__(self, directory: Path, extra_settings: str = "") -> None:
        """It saves its sessions in `directory`, so a subscriber loses nothing across a restart."""
        super().__init__()
        path, self.url = directory.absolute() / "mosquitto.conf", f"mqtt://127.0.0.1:{self.port}"
        path.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {path.parent}/\nmax_queued_messages 0\n"
            f"set_tcp_nodelay true\nallow_anonymous true\nlistener {self.port} 127.0.0.1\n{extra_settings}\n"
        )
        self.command = [MOSQUITTO or "mosquitto", "-c", str(path)]


class Message(NamedTuple):
    unix_s: float  # its arrival
    topic: str
    payload: str
    is_retained: bool


class Subscriber:
    """Collects every message under signscout/, in a persistent session."""

    def __init__(self, port: int, client_id: str = "subscriber") -> None:
        self.messages: list[Message] = []
        subscribed = threading.Event()
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, clean_session=False)

        def subscribe_to_topics(*_: object) -> None:
            client.subscribe("signscout/#", qos=1)

        client.on_connect = subscribe_to_topics
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _userdata, message: self.messages.append(
            Message(time.time(), message.topic, message.payload.decode(), message.retain)
        )
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_until(subscribed.is_set)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def list_events(self) -> list[dict[str, Any]]:
        """Return the events so far, each with its arrival time as `received_s`."""
        messages = (message for message in list(self.messages) if message.topic.endswith("/events"))
        return [{**json.loads(message.payload), "received_s": message.unix_s} for message in messages]

    def list_availability(self) -> list[str]:
        return [message.payload for message in list(self.messages) if message.topic.endswith("/available")]


class RtspCamera(_Server):
    def __init__(self) -> None:
        super().__init__()
        script = Path(__file__).with_name("rtsp_server.py")
        self.command = ["/usr/bin/python3", "-I", str(script), str(self.port), CAMERA_USER, CAMERA_PASSWORD]
        self.url = f"rtsp://{CAMERA_USER}:{CAMERA_PASSWORD}@127.0.0.1:{self.port}/stream"
        self.is_frozen = False  # it keeps its connections open, and sends nothing

    def play_frames(self, frames: Sequence[bytes], rate: float, stop: threading.Event | None = None) -> list[float]:
        """Send `frames` in real time, or until `stop` is set. Return the Unix time at which each was due."""
        stop, start_s = stop or threading.Event(), time.time()
        times_s = [start_s + index / rate for index in range(len(frames))]
        for frame, time_s in zip(frames, times_s):
            if stop.wait(time_s - time.time()):
                break
            with suppress(OSError, ValueError):  # the server is stopped, and the scene goes on
                if self.process.stdin and not self.is_frozen:
                    self.process.stdin.write(len(frame).to_bytes(4, "big") + frame)
        return times_s
