"""Appends events to a JSON Lines file."""

from __future__ import annotations

import json
from pathlib import Path

from signscout.formats.files import append_text
from signscout.live.delivery import DeliveryError, Sink
from signscout.live.events import Event
from signscout.pipeline.errors import OutputError


class JsonLinesSink(Sink):
    """The file is opened for each event, so that logrotate can move it."""

    name = "output"

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    def send_event(self, event: Event) -> None:
        try:
            append_text(self._path, json.dumps(event.fields) + "\n", sync=True)
        except OutputError as error:
            raise DeliveryError(str(error)) from error
