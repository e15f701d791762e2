"""Parses the GPS fixes in a payload of GoPro's metadata track (GPMF), which covers about one second."""

from __future__ import annotations

import struct
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Iterator, NamedTuple

from signscout.formats.position import Position, build_position

_HEADER = struct.Struct(">4scBH")  # the key, the type, the size of one sample and the sample count
_MIN_FIX = 2  # 0 is no fix, 2 a 2D fix and 3 a 3D fix
_GPS9_EPOCH = datetime(2000, 1, 1, tzinfo=timezone.utc)


class GpmfFix(NamedTuple):
    position: Position | None
    timestamp: datetime | None  # by the GPS clock


def parse_gpmf_fixes(payload: bytes) -> list[GpmfFix]:
    """Return the samples of `payload`, which are evenly spaced over its duration. A corrupt payload has none."""
    with suppress(struct.error, LookupError, ValueError, ArithmeticError):
        streams = [dict(_iter_items(stream)) for _, device in _iter_items(payload) for stream in _list_streams(device)]
        parsers = {b"GLPI": _parse_glpi, b"GPS9": _parse_gps9, b"GPS5": _parse_gps5}  # a HERO11 writes the last two
        for key, parse_stream in parsers.items():
            for stream in (stream for stream in streams if key in stream):
                return list(parse_stream(stream))
    return []


def _iter_items(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the key and the value of each item in `data`. Values are padded to 32 bits."""
    offset = 0
    while offset + _HEADER.size <= len(data):
        key, _, sample_size, sample_count = _HEADER.unpack_from(data, offset)
        start, size = offset + _HEADER.size, sample_size * sample_count
        yield key, data[start : start + size]
        offset = start + size + -size % 4


def _list_streams(device: bytes) -> list[bytes]:
    return [value for key, value in _iter_items(device) if key == b"STRM"]


def _scale_samples(stream: dict[bytes, bytes], key: bytes, layout: str) -> list[list[float]]:
    divisors = [divisor for (divisor,) in struct.iter_unpack(">i", stream[b"SCAL"])]
    samples = struct.iter_unpack(layout, stream[key])
    return [[value / divisors[index % len(divisors)] for index, value in enumerate(sample)] for sample in samples]


def _parse_gps5(stream: dict[bytes, bytes]) -> Iterator[GpmfFix]:
    (fix,), samples = struct.unpack(">I", stream[b"GPSF"]), _scale_samples(stream, b"GPS5", ">5i")
    start = datetime.strptime(stream[b"GPSU"].decode(), "%y%m%d%H%M%S.%f").replace(tzinfo=timezone.utc)
    for index, (latitude, longitude, altitude_m, *_) in enumerate(samples):
        position = _build_position(stream, fix, latitude, longitude, altitude_m)
        yield GpmfFix(position, start + timedelta(seconds=index / len(samples)))


def _parse_gps9(stream: dict[bytes, bytes]) -> Iterator[GpmfFix]:
    for latitude, longitude, altitude_m, _, _, days, seconds, _, fix in _scale_samples(stream, b"GPS9", ">7i2H"):
        position = _build_position(stream, fix, latitude, longitude, altitude_m)
        yield GpmfFix(position, _GPS9_EPOCH + timedelta(days, seconds))


def _parse_glpi(stream: dict[bytes, bytes]) -> Iterator[GpmfFix]:
    """The Karma drone records its autopilot's GLOBAL_POSITION_INT messages."""
    for _, latitude, longitude, above_sea_m, above_take_off_m, *_ in _scale_samples(stream, b"GLPI", ">I4i3hH"):
        yield GpmfFix(build_position(latitude, longitude, above_sea_m, above_take_off_m), None)


def _build_position(
    stream: dict[bytes, bytes], fix: float, latitude: float, longitude: float, altitude_m: float
) -> Position | None:
    """Without the tag MSLV, the altitude is above the ellipsoid, and is left out. Without a fix, the rest is stale."""
    above_sea_m = altitude_m if stream.get(b"GPSA") == b"MSLV" and fix > _MIN_FIX else None
    return build_position(latitude, longitude, above_sea_m, None) if fix >= _MIN_FIX else None
