"""Events and time windows: their validation, and the splitting of an event stream into windows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, pairwise
from typing import NamedTuple, Self

import numpy as np

from signscout.pipeline.errors import InputError
from signscout.sensors.rotation.camera import Camera


class Events(NamedTuple):
    """Parallel arrays. After validation, x and y are int32, t_us is int64, and p is True for a positive event."""

    x: np.ndarray
    y: np.ndarray
    t_us: np.ndarray
    p: np.ndarray

    def select_subset(self, indices: slice | np.ndarray) -> Self:
        return type(self)(*(column[indices] for column in self))


class Window(NamedTuple):
    id: int
    start_us: int
    end_us: int  # exclusive

    def compute_time_offsets(self, t_us: np.ndarray) -> np.ndarray:
        """Return the time from each of `t_us` to the midpoint, in window lengths: 0.5 at the start, -0.5 at the end."""
        return (0.5 - (t_us - self.start_us) / (self.end_us - self.start_us)).astype(np.float32)

    def __str__(self) -> str:
        return f"window {self.id} ({self.start_us} to {self.end_us} us)"


def validate_events(chunks: Iterable[Events], camera: Camera) -> Iterator[Events]:
    event_count, last_us = 0, np.iinfo(np.int64).min

    def reject_invalid(invalid: np.ndarray, values: np.ndarray, template: str) -> None:
        if invalid.any():
            index = invalid.argmax()
            raise InputError(f"event {event_count + index + 1:,} has {template.format(values[index])}")

    for chunk in chunks:
        if any(column.dtype.kind not in "biuf" or column.shape != (chunk.x.size,) for column in chunk):
            raise InputError("x, y, t_us and p must be one-dimensional arrays of numbers, all of one length")
        for name, column in zip(chunk._fields, chunk):
            if column.dtype.kind == "f":
                reject_invalid(np.isinf(column) | (column != column.round()), column, name + " = {}, not an integer")
        sensor = f"outside the {camera.width} x {camera.height} sensor"
        reject_invalid((chunk.x < 0) | (chunk.x >= camera.width), chunk.x, "x = {:g}, " + sensor)
        reject_invalid((chunk.y < 0) | (chunk.y >= camera.height), chunk.y, "y = {:g}, " + sensor)
        reject_invalid((chunk.p < -1) | (chunk.p > 1), chunk.p, "the polarity {:g}, which is not -1, 0 or 1")
        t_us = chunk.t_us.astype(np.int64)
        if len(t_us):
            reject_invalid(t_us < np.r_[last_us, t_us[:-1]], t_us, "t_us = {}, earlier than the previous event")
            event_count, last_us = event_count + len(t_us), t_us[-1]
            yield Events(chunk.x.astype(np.int32), chunk.y.astype(np.int32), t_us, chunk.p > 0)
    if not event_count:
        raise InputError("the recording contains no events")


def _sort_windows(windows: Sequence[Window]) -> list[Window]:
    if not windows:
        raise InputError("there are no windows")
    if len({window.id for window in windows}) < len(windows):
        raise InputError("two windows have the same window_id")
    for window in windows:
        if window.end_us <= window.start_us:
            raise InputError(f"{window} is empty: it must end after it starts")
    ordered = sorted(windows, key=lambda window: window.start_us)
    for earlier, later in pairwise(ordered):
        if later.start_us < earlier.end_us:
            raise InputError(f"{earlier} and {later} overlap")
    return ordered


def split_into_windows(chunks: Iterator[Events], windows: Sequence[Window] | float) -> Iterator[tuple[Window, Events]]:
    """Yield each of `windows` with its events, in time order. A number means consecutive windows of that many ms."""
    remainder = next(chunks)
    for window in (
        _sort_windows(windows) if isinstance(windows, Sequence) else _generate_windows(windows, int(remainder.t_us[0]))
    ):
        parts, is_exhausted = [], True
        for chunk in chain([remainder], chunks):
            first, last = np.searchsorted(chunk.t_us, [window.start_us, window.end_us])
            if last > first:
                parts.append(chunk.select_subset(slice(first, last)))
            remainder = chunk.select_subset(slice(last, None))
            if len(remainder.x):
                is_exhausted = False
                break
        if not parts:
            detail = f"the next is at {remainder.t_us[0]} us" if len(remainder.x) else "the recording ends before it"
            raise InputError(f"{window} is empty: no event has a time within it, and {detail}")
        events = Events(*map(np.concatenate, zip(*parts)))
        if is_exhausted and not isinstance(windows, Sequence):
            yield window._replace(end_us=int(events.t_us[-1]) + 1), events
            return
        yield window, events
    for _ in chunks:  # validate the remaining chunks: an error there invalidates the file
        pass


def _generate_windows(window_ms: float, start_us: int) -> Iterator[Window]:
    if not 0.001 <= window_ms <= 60_000:
        raise InputError(f"window_ms must be from 0.001 to 60,000, got {window_ms:g}")
    length_us = round(window_ms * 1000)
    return (Window(index, start_us + index * length_us, start_us + (index + 1) * length_us) for index in count())
