"""Clips, a webhook receiver and a background `watch` for the live tests."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import signscout
from signscout.evaluate.live.scenes import Label, draw_frames, encode_frames
from signscout.evaluate.live.servers import HAS_RTSP_SERVER, MOSQUITTO, wait_until

RATE = 10
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
needs_rtsp_server = pytest.mark.skipif(not HAS_RTSP_SERVER, reason="gir1.2-gst-rtsp-server-1.0 is not installed")


def encode_scene(*segments, gop_length=5):
    """Return raw H.264 frames for `segments`, each a code or None and its duration in seconds."""
    labels, start = [], 0
    for code, duration_s in segments:
        frames = range(start, start := start + round(duration_s * RATE))
        labels += [Label(code, frames, 0.5, 0.5)] if code else []
    return list(encode_frames(draw_frames(labels, start, (320, 180), 22), RATE, gop_length))


def summarize_events(events, *names):
    return [(event["event"], *(event.get(name) for name in names)) for event in events]


class BackgroundWatch:
    """Collects the events of `signscout.watch` on a thread."""

    def __init__(self, source, **keywords):
        self.events, self._stop = [], threading.Event()
        generator = signscout.watch(source, stop=self._stop, **keywords)
        self._thread = threading.Thread(target=lambda: [self.events.append(event) for event in generator])

    def wait_for_event(self, event_type, count=1, **fields):
        """Return the `count`th event of `event_type` that has `fields`."""
        expected = {"event": event_type, **fields}.items()
        return wait_until(lambda: [event for event in self.events if expected <= event.items()][count - 1 :])[0]

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()


@contextmanager
def serve_http(handle_request):
    """Yield the base URL of a server on loopback that calls `handle_request` with each request's handler."""

    class Handler(BaseHTTPRequestHandler):
        do_GET = do_POST = handle_request

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def receive_webhooks(choose_status=lambda event: 204):
    """Yield a webhook's URL and a list of the events that it accepted. `choose_status` gives each response."""
    accepted = []

    def handle_request(request):
        event = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        if (status := choose_status(event)) < 300:
            accepted.append(event)
        request.send_response(status)
        request.end_headers()

    with serve_http(handle_request) as url:
        yield f"{url}/hook", accepted


@contextmanager
def repeat_in_background(action):
    """Call `action` again and again until the block ends. It receives the event that is then set."""
    stop = threading.Event()

    def repeat_action():
        while not stop.is_set():
            action(stop)

    (thread := threading.Thread(target=repeat_action)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
