"""Delivery to mosquitto, to a webhook and to an index."""

import base64
import itertools
import json
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

import signscout
from signscout.evaluate.live.servers import Broker, Subscriber, wait_until
from signscout.live.delivery import DeliveryError
from signscout.live.events import Event
from signscout.live.sinks.mqtt import MqttSink
from signscout.live.sinks.webhook import WebhookSink
from signscout.tests.live.support import RATE, needs_mosquitto, receive_webhooks, serve_http
from signscout.tests.support import run_command


def watch_video(video, **keywords):
    return list(signscout.watch(video, fps=RATE, name="gate", **keywords))


@needs_mosquitto
def test_events_stored_while_the_broker_is_down_arrive_in_order_in_the_next_run(gate_video, monkeypatch, caplog):
    with Broker(Path()) as broker, closing(Subscriber(broker.port)) as subscriber:
        broker.stop()
        with monkeypatch.context() as patch:
            patch.setattr("signscout.live.watch._DRAIN_TIMEOUT_S", 0.0)
            events = watch_video(gate_video, mqtt=broker.url)
        assert "6 events for mqtt stay in the outbox" in caplog.text
        broker.start()
        events += watch_video(gate_video, mqtt=broker.url, end=2)
        wait_until(lambda: len(subscriber.list_events()) >= len(events))
        assert [json.loads(m.payload) for m in subscriber.messages if m.topic == "signscout/gate/events"] == events
        with closing(Subscriber(broker.port, "late")) as late_subscriber:
            (message,) = wait_until(lambda: late_subscriber.messages)
    assert message[1:] == ("signscout/gate/available", "offline", True)


@needs_mosquitto
def test_availability_follows_the_source_and_a_lost_connection_publishes_the_will():
    online = threading.Event()
    with Broker(Path()) as broker, closing(Subscriber(broker.port)) as subscriber:
        sink = MqttSink(broker.url, "gate", None, online)
        for change_state in (online.set, online.clear, online.set):
            change_state()
            sink.keep_alive()
        sink._client.socket().close()  # as the kernel does when the process is killed
        wait_until(lambda: len(subscriber.messages) == 4)
    assert subscriber.list_availability() == ["online", "offline"] * 2


@needs_mosquitto
def test_tls_a_password_and_access_rules_are_each_enforced(monkeypatch):
    directory, event = Path().absolute(), Event({"sequence": 1})
    certificate = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem -subj /CN=test"
    subprocess.run(["openssl", "req", *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", "passwords", "pi", "secret"], check=True)
    Path("rules").write_text("user pi\ntopic write signscout/gate/#\ntopic write signscout/yard/available\n")
    files = {"certfile": "ca.pem", "keyfile": "key.pem", "password_file": "passwords", "acl_file": "rules"}
    with Broker(directory, "\n".join(f"{name} {directory / file}" for name, file in files.items())) as broker:

        def send_event(password, camera="gate", ca_file=Path("ca.pem")):
            monkeypatch.setenv("SIGNSCOUT_MQTT_PASSWORD", password)
            with closing(MqttSink(f"mqtts://pi@127.0.0.1:{broker.port}", camera, ca_file, threading.Event())) as sink:
                sink.send_event(event)

        send_event("secret")
        with pytest.raises(DeliveryError, match="Not authorized"):
            send_event("wrong")
        with pytest.raises(DeliveryError, match="Not authorized"):
            send_event("secret", camera="yard")
        with pytest.raises(DeliveryError, match="certificate verify failed"):
            send_event("secret", ca_file=None)


def test_a_webhook_is_retried_in_order_and_a_rejected_event_is_skipped_and_reported(gate_video):
    statuses = itertools.chain([503, 429, 302, 200, 400], itertools.repeat(204))
    with receive_webhooks(lambda event: next(statuses)) as (url, accepted):
        watch_video(gate_video, webhook=url)
    assert [event["sequence"] for event in accepted] == [1, 3, 4, 5, 6, 7]
    (notice,) = [event for event in accepted if event["event"] == "dropped"]
    assert (notice["sink"], notice["count"], notice["reason"][-8:]) == ("webhook", 1, "HTTP 400")


def test_a_webhook_that_rejects_everything_does_not_keep_the_run_alive(gate_video):
    with receive_webhooks(lambda event: 404) as (url, _):
        watch_video(gate_video, webhook=url, output="log.jsonl")
    assert Path("log.jsonl").read_text().count('"dropped"') == 6


def test_a_blocked_webhook_and_a_blocked_caller_delay_neither_the_scan_nor_another_sink(gate_video):
    released = threading.Event()
    with receive_webhooks(lambda event: released.wait() and 200) as (url, accepted):
        events = signscout.watch(gate_video, fps=RATE, webhook=url, output="log.jsonl")
        try:
            wait_until(lambda: Path("log.jsonl").exists() and '"offline"' in Path("log.jsonl").read_text())
            assert accepted == []
        finally:
            released.set()
        assert list(events) == list({event["sequence"]: event for event in accepted}.values())


def test_a_webhook_sends_the_credentials_of_its_url():
    requests = []

    def store_request(request):
        requests.append((request.path, request.headers["Authorization"]))
        request.rfile.read(2)
        request.send_response(200)
        request.end_headers()

    with serve_http(store_request) as url:
        WebhookSink(url.replace("//", "//pi:se%2Fcret@") + "/a b?key=1").send_event(Event({}))
    assert requests == [("/a%20b?key=1", f"Basic {base64.b64encode(b'pi:se/cret').decode()}")]


def test_the_index_gives_the_same_check_as_the_log_and_has_images(gate_video):
    events = watch_video(gate_video, db="gate.db", output="log.jsonl")
    rows = [signscout.check(["KTE-4172", "RUN-5550"], source).codes for source in ("gate.db", "log.jsonl")]
    assert [(row.code, row.status, row.seen_at) for row in rows[0]] == [
        ("KTE-4172", "seen", events[2]["seen_at"]),
        ("RUN-5550", "missing", None),
        ("MAX-8093", "unexpected", events[4]["seen_at"]),
    ]
    assert rows[0] == rows[1]
    assert run_command("find", "KTE-4172", "--db", "gate.db", "--report", "hits.html") == 0
    assert "data:image/jpeg" in Path("hits.html").read_text()
    assert signscout.Index("gate.db").add("log.jsonl").held == 1
