"""Posts each event to a URL. It follows no redirect and uses no proxy, so it contacts only that host."""

from __future__ import annotations

import base64
import json
import string
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, unquote

from signscout.live.address import parse_url, redact_url
from signscout.live.delivery import DeliveryError, EventRejectedError, Sink
from signscout.live.events import Event

_TIMEOUT_S = 10.0
_TRANSIENT_CLIENT_ERRORS = (408, 425, 429)  # Request Timeout, Too Early and Too Many Requests


class WebhookSink(Sink):
    name = "webhook"

    def __init__(self, url: str) -> None:
        self._url, self._label = parse_url(url, "--webhook", ("http", "https")), f"the webhook {redact_url(url)}"
        target = (self._url.path or "/") + (f"?{self._url.query}" if self._url.query else "")
        self._target, self._headers = quote(target, safe=string.punctuation), {"Content-Type": "application/json"}
        if self._url.username:
            credentials = f"{unquote(self._url.username)}:{unquote(self._url.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials.encode()).decode()}"

    def send_event(self, event: Event) -> None:
        connection_class = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        try:
            with closing(connection_class(self._url.netloc.rpartition("@")[2], timeout=_TIMEOUT_S)) as connection:
                connection.request("POST", self._target, json.dumps(event.fields).encode(), self._headers)
                status = connection.getresponse().status
        except (OSError, HTTPException, UnicodeError) as error:
            raise DeliveryError(f"cannot reach {self._label}: {error}") from error
        if status // 100 != 2:
            is_permanent = status // 100 == 4 and status not in _TRANSIENT_CLIENT_ERRORS
            raise (EventRejectedError if is_permanent else DeliveryError)(f"{self._label} answered with HTTP {status}")
