"""Delivers the outbox's events to one sink, in order and at least once, on a thread of its own."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator

from signscout.formats.event_log import DROPPED
from signscout.live.backoff import generate_retry_delays
from signscout.live.events import Event, build_notice
from signscout.live.outbox import Outbox

_POLL_INTERVAL_S = 0.25
log = logging.getLogger("signscout")


class DeliveryError(Exception):
    """The sink cannot take an event now, so it is sent again later."""


class EventRejectedError(Exception):
    """The sink will never take this event, so it is skipped and reported."""


class Sink:
    """A destination for events. After construction, only its delivery thread calls it."""

    name: str  # the key of its cursor in the outbox, and the flag that selects it

    def send_event(self, event: Event) -> None:
        """Return once the destination has `event`."""
        raise NotImplementedError

    def keep_alive(self) -> None:
        """Maintain the connection, if there is one. It is called before each event, and while there is none."""

    def close(self) -> None:
        pass


def deliver_events(sink: Sink, outbox: Outbox, stop: threading.Event) -> None:
    """Send the events of `outbox` to `sink` until `stop` is set, and retry with backoff while it fails."""
    retry_delays: Iterator[float] | None = None
    try:
        while not stop.is_set():
            try:
                sink.keep_alive()
                if event := outbox.peek_event(sink.name, _POLL_INTERVAL_S):
                    _deliver_event(sink, outbox, event)
            except DeliveryError as error:
                if not retry_delays:
                    log.warning("%s; retrying, while events wait in the outbox", error)
                    retry_delays = generate_retry_delays()
                stop.wait(next(retry_delays))
            else:
                if retry_delays:
                    log.info("delivery to %s has resumed", sink.name)
                retry_delays = None
    finally:
        sink.close()


def _deliver_event(sink: Sink, outbox: Outbox, event: Event) -> None:
    sequence = event.fields["sequence"]
    try:
        sink.send_event(event)
    except EventRejectedError as error:
        log.warning("event %d is dropped: %s", sequence, error)
        if event.fields["event"] != DROPPED:  # or a sink that rejects everything would generate events without end
            outbox.append_events([build_notice(DROPPED, time.time(), reason=str(error), sink=sink.name, count=1)])
    outbox.acknowledge_event(sink.name, sequence)
