"""The interface of a power meter."""

from __future__ import annotations

from typing import NamedTuple


class MeterError(Exception):
    """The meter is absent, unresponsive or misconfigured."""


class Sample(NamedTuple):
    time_s: float  # time.monotonic() on receipt
    watts: float
    energy_wh: float  # since the start


class Meter:
    """The constructor does not access the hardware. A meter may be started and stopped many times, then closed."""

    source: str  # reported with every measurement
    samples_while_running = False
    resolution_s = 1.0  # the maximum lag of the energy value
    start_latency_s = stop_latency_s = 0.0  # the normal delays of a slow line and of updates

    def start(self) -> None:
        raise NotImplementedError

    def read_sample(self) -> Sample:
        """Wait for the next update, and return it."""
        raise NotImplementedError

    def stop(self) -> float | None:
        """Return the watt-hours since the start, or None if this meter does not report them."""
        raise NotImplementedError

    def close(self) -> None:
        pass

    def get_settings(self) -> dict[str, str]:
        return {}


def parse_positive(text: str, description: str) -> float:
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise MeterError(f"{description} must be a number above zero, not {text!r}")
