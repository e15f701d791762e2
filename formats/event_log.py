"""The vocabulary of `watch`'s events, and how they map to an index's flights: one flight for each connection."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

FORMAT = 1
NEW, UPDATE, END = "new", "update", "end"
ONLINE, OFFLINE, DROPPED = "online", "offline", "dropped"
FINGERPRINT_PREFIX = "watch-"


class FlightUpdate(NamedTuple):
    """What one event says about its connection's flight."""

    fingerprint: str
    name: str
    sign_index: int | None  # None for an event that has no sign
    time_s: float  # the connection lasted at least this long
    incomplete_reason: str


def parse_flight_update(event: Mapping[str, Any]) -> FlightUpdate | None:
    """Return what `event` says about a flight, or None if it belongs to no connection."""
    connection_id, _, sign_index = event["id"].rpartition("-") if event["id"] else (event.get("connection"), "", "")
    if not connection_id:
        return None
    time_s, reason = float(event.get("last_s", 0.0)), ""
    if event["event"] == DROPPED:
        reason = f"{event['reason']} at {event['first_s']:.0f} s"
    elif event["event"] == OFFLINE and not event["expected"]:
        reason = event["reason"]
    name = f"{event['camera']}/{connection_id}"
    return FlightUpdate(
        FINGERPRINT_PREFIX + connection_id, name, int(sign_index) if sign_index else None, time_s, reason
    )
