"""The delays between attempts to reach a camera, an autopilot or a sink."""

from __future__ import annotations

from collections.abc import Iterator

_FIRST_DELAY_S = 0.25
_MAX_DELAY_S = 5.0  # a higher value makes fewer attempts during an outage, and notices its end later


def generate_retry_delays() -> Iterator[float]:
    """Yield delays in seconds without end, doubling up to `_MAX_DELAY_S`."""
    delay_s = _FIRST_DELAY_S
    while True:
        yield delay_s
        delay_s = min(2 * delay_s, _MAX_DELAY_S)
