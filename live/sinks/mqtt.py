"""Publishes events to an MQTT broker, and the camera's availability as a retained message."""

from __future__ import annotations

import json
import os
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from paho.mqtt import client as mqtt

from signscout.formats.event_log import OFFLINE, ONLINE
from signscout.live.address import parse_url, redact_url
from signscout.live.delivery import DeliveryError, Sink
from signscout.live.events import Event
from signscout.pipeline.errors import InputError

PASSWORD_VARIABLE = "SIGNSCOUT_MQTT_PASSWORD"
_PORT_BY_SCHEME = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_S = 15  # after 1.5 times this without a packet, the broker publishes the last will
_TIMEOUT_S = 10.0


class MqttSink(Sink):
    """Each connection has a new client and one message in flight, so the outbox is the only queue."""

    name = "mqtt"

    def __init__(self, url: str, camera: str, ca_file: Path | None, source_online: threading.Event) -> None:
        self._url, self._label = parse_url(url, "--mqtt", _PORT_BY_SCHEME), f"the broker {redact_url(url)}"
        self._topic_prefix, self._source_online = f"signscout/{camera}", source_online
        self._password = os.environ.get(PASSWORD_VARIABLE) or (self._url.password and unquote(self._url.password))
        if self._password and not self._url.username:
            raise InputError(f"{PASSWORD_VARIABLE} needs a user name in --mqtt, as in mqtts://USER@broker")
        if ca_file and self._url.scheme != "mqtts":
            raise InputError(f"--mqtt-ca needs an mqtts:// URL, got {redact_url(url)}")
        try:
            self._tls = ssl.create_default_context(cafile=ca_file) if self._url.scheme == "mqtts" else None
        except OSError as error:
            raise InputError(f"cannot read the certificates {ca_file}: {error.strerror}") from error
        # MQTT 5 is tried first: a 3.1.1 broker acknowledges a message that its access rules discard.
        self._protocol = mqtt.MQTTv5
        self._client: mqtt.Client | None = None
        self._availability: str | None = None  # as published on this connection
        self._reason_code: Any = None  # of the broker's last CONNACK or PUBACK

    def send_event(self, event: Event) -> None:
        with self._use_client() as client:
            self._publish_message(client, "events", json.dumps(event.fields), retain=False)

    def keep_alive(self) -> None:
        with self._use_client() as client:
            self._process_packets(client, 0.0)
            self._publish_availability(client, ONLINE if self._source_online.is_set() else OFFLINE)

    def close(self) -> None:
        if self._client:
            with suppress(DeliveryError), self._use_client() as client:
                self._publish_availability(client, OFFLINE)
                client.disconnect()

    @contextmanager
    def _use_client(self) -> Iterator[mqtt.Client]:
        """Yield a connected client. After an error its socket is closed, so that the broker publishes the will."""
        try:
            yield self._client or self._connect_client()
        except (OSError, UnicodeError) as error:
            if self._client and (socket := self._client.socket()):
                socket.close()
            self._client = None
            raise DeliveryError(f"cannot publish to {self._label}: {error}") from error

    def _connect_client(self) -> mqtt.Client:
        def store_reason_code(_client: object, _userdata: object, _flags_or_id: object, code: Any, _: object) -> None:
            self._reason_code = code

        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=self._protocol, reconnect_on_failure=False)
        self._client, self._availability = client, None
        client.on_connect = client.on_publish = store_reason_code
        client.will_set(f"{self._topic_prefix}/available", OFFLINE, qos=1, retain=True)
        if self._url.username:
            client.username_pw_set(unquote(self._url.username), self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        host, port = self._url.hostname or "", self._url.port or _PORT_BY_SCHEME[self._url.scheme]
        self._await_reply(client, lambda: client.connect(host, port, _KEEPALIVE_S))
        return client

    def _publish_availability(self, client: mqtt.Client, availability: str) -> None:
        if availability != self._availability:
            self._publish_message(client, "available", availability, retain=True)
            self._availability = availability

    def _publish_message(self, client: mqtt.Client, subtopic: str, payload: str, retain: bool) -> None:
        self._await_reply(client, lambda: client.publish(f"{self._topic_prefix}/{subtopic}", payload, 1, retain))

    def _await_reply(self, client: mqtt.Client, send_request: Callable[[], object]) -> None:
        """Call `send_request`, and raise OSError unless the broker accepts it within the timeout."""
        self._reason_code, deadline_s = None, time.monotonic() + _TIMEOUT_S
        send_request()
        while self._reason_code is None:
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"no reply in {_TIMEOUT_S:g} s")
            self._process_packets(client, 1.0)
        if self._reason_code == "Unsupported protocol version":
            self._protocol = mqtt.MQTTv311
        if self._reason_code.is_failure:
            raise ConnectionError(str(self._reason_code))

    def _process_packets(self, client: mqtt.Client, timeout_s: float) -> None:
        status = client.loop(timeout_s)
        if status != mqtt.MQTT_ERR_SUCCESS and not (self._reason_code is not None and self._reason_code.is_failure):
            raise ConnectionError(mqtt.error_string(status).rstrip("."))
