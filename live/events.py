"""Builds events: the JSON objects that every sink receives."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from signscout.formats.sign import GeotaggedSign, Sign
from signscout.live.register import CodeStatus
from signscout.report.figures import Thumbnail


class Event(NamedTuple):
    fields: dict[str, Any]  # the outbox adds `format`, `sequence`, `camera` and `stored_at`
    # Only the index stores these two.
    sign: GeotaggedSign | None = None
    thumbnail: Thumbnail | None = None


def format_timestamp(unix_s: float) -> str:
    """Return `unix_s` in ISO 8601, to the millisecond, with the local zone."""
    return datetime.fromtimestamp(unix_s).astimezone().isoformat(timespec="milliseconds")


def build_sign_fields(
    event_type: str, sign_id: str, sign: GeotaggedSign, codes: Sequence[CodeStatus], crop: str | None
) -> dict[str, Any]:
    code, status = codes[0] if codes else (None, None)
    header = {"event": event_type, "id": sign_id, "seen_at": sign.seen_at, "code": code, "status": status}
    return {
        **header,
        **Sign.from_geotagged_sign(sign).to_dict(),
        "codes": [row._asdict() for row in codes],
        "crop": crop,
    }


def build_notice(event_type: str, unix_s: float, **details: Any) -> Event:
    """Return an event that has no sign: `online`, `offline` or `dropped`."""
    header = {"event": event_type, "id": None, "seen_at": format_timestamp(unix_s), "code": None, "status": None}
    return Event({**header, **details})
