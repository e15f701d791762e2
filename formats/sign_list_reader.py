"""Reads back the .json and .jsonl files that `read` and `watch` write, as flights."""

from __future__ import annotations

import hashlib
import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Mapping

from signscout.formats import event_log, sign_list
from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.box import Box, Region
from signscout.pipeline.errors import InputError
from signscout.pipeline.text import extract_alphanumeric, fold_text
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord

# Lines are written as signs end, so one that ends this long before another began belongs to a later, appended run.
_MAX_REORDERING_S = 5.0
_FORMAT_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass
class SignListFlight:
    name: str
    fingerprint: str = ""
    signs: dict[int, GeotaggedSign] = field(default_factory=dict)  # by index
    duration_s: float = 0.0
    read_to_s: float = 0.0
    incomplete_reason: str = ""
    latest_start_s: float = 0.0  # of its signs

    def extend_to(self, time_s: float) -> None:
        self.duration_s = self.read_to_s = max(self.duration_s, time_s)


def read_sign_list(path: Path) -> list[SignListFlight]:
    """Return the flights in `path`: one for each video of `read`, and one for each connection of `watch`."""
    builder = _FlightBuilder(path)
    try:
        for location, entry in _read_entries(path):
            try:
                builder.add_entry(entry, location)
            except _FORMAT_ERRORS as error:
                raise InputError(f"{path}{location} is not a sign list of `signscout read` or `watch`") from error
    except OSError as error:
        raise InputError(f"cannot read the sign list {path}: {error.strerror}") from error
    return builder.finish_flights()


def _read_entries(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each JSON value of `path` with its location for messages. A line that is not valid JSON yields None."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))  # PowerShell redirects output as UTF-16
    with path.open(encoding=encoding, errors="replace") as file:
        if file.readline().strip() in ("{", "["):
            file.seek(0)
            yield "", _parse_json(file.read()) or []
            return
        file.seek(0)
        yield from ((f", line {number},", _parse_json(line)) for number, line in enumerate(file, 1) if line.strip())


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text.lstrip("\0"))  # a power failure can leave zeros before the next line
    except (ValueError, RecursionError):
        return None


class _FlightBuilder:
    def __init__(self, path: Path) -> None:
        self._path, self._corrupt_location = path, ""
        self._flights: list[SignListFlight] = []
        self._current: dict[str, SignListFlight] = {}  # by video name or by connection

    def add_entry(self, entry: Any, location: str) -> None:
        if entry is None:
            self._corrupt_location = self._corrupt_location or location
        elif entry["format"] > (event_log.FORMAT if "event" in entry else sign_list.FORMAT):
            raise InputError(f"{self._path} has format {entry['format']}, which is too new; upgrade signscout")
        elif "event" in entry:
            self._add_event(entry)
        elif "signs" in entry:
            for sign in entry["signs"]:
                self._add_sign(sign.get("video") or entry["video"], sign)
            for coverage in entry.get("videos", [entry]):
                self._close_flight(coverage)
        elif "text" in entry:
            self._add_sign(entry["video"], entry)
        else:
            self._close_flight(entry)

    def finish_flights(self) -> list[SignListFlight]:
        if self._corrupt_location and not self._flights:
            raise InputError(f"{self._path}{self._corrupt_location} is not valid JSON")
        for flight in self._flights:
            content = ascii((flight.name, flight.signs)).encode()
            flight.fingerprint = flight.fingerprint or f"list-{hashlib.sha256(content).hexdigest()[:32]}"
        if self._corrupt_location:
            flight = self._flights[-1]
            flight.incomplete_reason = f"{self._path.name}{self._corrupt_location} is not valid JSON"
        return self._flights

    def _add_event(self, event: Mapping[str, Any]) -> None:
        if update := event_log.parse_flight_update(event):
            flight = self._get_flight(update.name)
            # A rotated log begins within a connection, and must not replace the earlier part in an index.
            suffix = "" if event["event"] == event_log.ONLINE else f"-{event['sequence']}"
            flight.fingerprint = flight.fingerprint or update.fingerprint + suffix
            flight.incomplete_reason = flight.incomplete_reason or update.incomplete_reason
            flight.extend_to(update.time_s)
            if update.sign_index is not None:
                flight.signs[update.sign_index] = _parse_sign(event)

    def _add_sign(self, video: str, entry: Mapping[str, Any]) -> None:
        if entry["last_s"] < self._get_flight(video).latest_start_s - _MAX_REORDERING_S:
            del self._current[video]
        flight = self._get_flight(video)
        flight.signs[len(flight.signs)] = _parse_sign(entry)
        flight.latest_start_s = max(flight.latest_start_s, entry["first_s"])
        flight.extend_to(entry["last_s"])

    def _close_flight(self, coverage: Mapping[str, Any]) -> None:
        flight = self._get_flight(coverage["video"])
        flight.duration_s = float(coverage["duration_s"])
        flight.read_to_s = float(coverage.get("read_to_s", flight.duration_s))
        flight.incomplete_reason = str(coverage.get("shortfall", ""))
        del self._current[flight.name]

    def _get_flight(self, name: str) -> SignListFlight:
        if name not in self._current:
            self._current[name] = SignListFlight(os.fspath(name))
            self._flights.append(self._current[name])
        return self._current[name]


def _parse_sign(entry: Mapping[str, Any]) -> GeotaggedSign:
    bounds, span_s = _parse_region(entry["box"]), (float(entry["first_s"]), float(entry["last_s"]))
    # The first release wrote no `lines`, so each word gets the sign's confidence and box.
    lines = entry.get("lines") or [[{**entry, "text": text, "printed": text} for text in entry["text"].split()]]
    words = [[_parse_word(word, span_s) for word in line] for line in lines]
    position = None if entry.get("latitude") is None else Position._make(map(entry.get, Position._fields))
    sign = TrackedSign(words, [], float(entry["best_s"]), bounds)
    return GeotaggedSign(sign, position, entry.get("seen_at"), entry.get("symbology"))


def _parse_word(word: Mapping[str, Any], span_s: tuple[float, float]) -> TrackedWord:
    if corners := word.get("corners"):
        top_left, top_right, bottom_right, _ = (complex(*corner) for corner in corners)
        centre, width, height = (top_left + bottom_right) / 2, abs(top_right - top_left), abs(bottom_right - top_right)
        box = Box(centre.real, centre.imag, width, height, math.radians(word["angle"]))
    else:
        left, top, width, height = _parse_region(word["box"])
        box = Box(left + width / 2, top + height / 2, width, height)
    text, confidence = word["text"], float(word["confidence"])
    alphanumeric_text = extract_alphanumeric(fold_text(text))
    return TrackedWord(text, alphanumeric_text, confidence, box, [span_s], {}, printed=word.get("printed", ""))


def _parse_region(box: Mapping[str, Any]) -> Region:
    return Region(*(int(box[name]) for name in Region._fields))
