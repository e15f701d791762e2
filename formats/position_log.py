"""Reads the file of `--telemetry`: a GPX track, a MAVLink .tlog or a CSV file of timed positions."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from contextlib import closing
from datetime import datetime, timezone
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

from signscout.formats.extras import require_extra
from signscout.formats.files import read_text
from signscout.formats.position import Position, build_position, parse_timestamp
from signscout.pipeline.errors import InputError

_LIMIT_MB = 512
# Between fixes this close, the position is interpolated. Otherwise a fix holds for the second time.
_MAX_INTERPOLATION_S, _MAX_FIX_AGE_S = 10.0, 2.0
_MIN_UNIX_S = 1e9  # a larger number of seconds is a date, and a smaller one counts from the log's start
_COLUMN_PATTERNS = {
    "time": r"(time|time_?stamp|date_?time)(_?(s|seconds?|utc))?|seconds",
    "latitude": r"lat(itude)?(_deg(rees)?)?",
    "longitude": r"(lon|lng|long|longitude)(_deg(rees)?)?",
    "altitude": r"(alt|altitude|ele|elevation)(_(m|meters|metres))?",
    "relative_altitude": r"(rel|relative)_alt(itude)?(_(m|meters|metres))?",
}


class Fix(NamedTuple):
    time_s: float  # Unix time, or seconds on the log's own clock
    position: Position


class PositionLog(NamedTuple):
    fixes: Sequence[Fix]  # in time order; never empty

    @property
    def is_dated(self) -> bool:
        return self.fixes[0].time_s > _MIN_UNIX_S

    def find_position(self, time_s: float) -> Position | None:
        """Return the position at `time_s` on the log's clock, or None if no fix is near that time."""
        index = bisect_left(self.fixes, (time_s,))
        neighbours = self.fixes[max(0, index - 1) : index + 1]
        if len(neighbours) == 2 and neighbours[1].time_s - neighbours[0].time_s <= _MAX_INTERPOLATION_S:
            return _interpolate_position(neighbours[0], neighbours[1], time_s)
        nearest = min(neighbours, key=lambda fix: abs(fix.time_s - time_s))
        return nearest.position if abs(nearest.time_s - time_s) <= _MAX_FIX_AGE_S else None


def read_position_log(path: Path) -> PositionLog:
    """Return the fixes in `path`, whose suffix gives its format. Raise InputError if it has none."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read the telemetry {path}: {error.strerror}") from error
    if status.st_size > _LIMIT_MB * 2**20:
        raise InputError(f"the telemetry {path} is larger than the limit of {_LIMIT_MB} MB")
    return _read_cached(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1)  # one log usually covers many videos
def _read_cached(path: Path, stat_signature: object) -> PositionLog:
    readers = {".gpx": _read_gpx, ".tlog": _read_tlog, ".csv": _read_csv}
    if path.suffix.lower() not in readers:
        raise InputError(f"telemetry must end in one of {', '.join(readers)}, got {str(path)!r}")
    positions = {time_s: position for time_s, position in readers[path.suffix.lower()](path) if position}
    if not positions:
        raise InputError(f"the telemetry {path} has no position with a time")
    return PositionLog([Fix(time_s, positions[time_s]) for time_s in sorted(positions)])


def convert_mavlink_position(message: Any) -> Position | None:
    """Return the position in the GLOBAL_POSITION_INT `message`, or None if the autopilot has no fix."""
    return build_position(message.lat / 1e7, message.lon / 1e7, message.alt / 1000, message.relative_alt / 1000)


def _read_gpx(path: Path) -> Iterator[tuple[float, Position | None]]:
    with require_extra("telemetry", "reading a GPX file"):
        import gpxpy.gpx
    try:
        document = gpxpy.parse(read_text(path, "telemetry", _LIMIT_MB))
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(f"the telemetry {path} is not valid GPX: {error}") from error
    for point in document.walk(only_points=True):
        if point.time:  # GPX times are in UTC, even without a zone
            time_s = point.time.replace(tzinfo=point.time.tzinfo or timezone.utc).timestamp()
            yield time_s, build_position(point.latitude, point.longitude, point.elevation, None)


def _read_tlog(path: Path) -> Iterator[tuple[float, Position | None]]:
    with require_extra("telemetry", "reading a MAVLink log"):
        from pymavlink import mavutil
    vehicle_id = None  # a log may hold several craft
    try:
        with closing(mavutil.mavlogfile(str(path))) as file:
            while message := file.recv_match(type="GLOBAL_POSITION_INT"):
                vehicle_id = vehicle_id or message.get_srcSystem()
                if message.get_srcSystem() == vehicle_id:
                    yield message._timestamp, convert_mavlink_position(message)
    except OSError as error:
        raise InputError(f"cannot read the telemetry {path}: {error.strerror}") from error


def _read_csv(path: Path) -> Iterator[tuple[float, Position | None]]:
    from signscout.formats.tables import read_sheets

    rows = (row for sheet in read_sheets(path, "telemetry", _LIMIT_MB)[:1] for row in sheet.numbered_rows)
    header = [re.sub(r"[\W_]+", "_", name.lower()).strip("_") for name in next(rows, (0, []))[1]]
    columns = {
        role: index
        for role, pattern in _COLUMN_PATTERNS.items()
        for index, name in reversed(list(enumerate(header)))
        if re.fullmatch(pattern, name)
    }
    if missing := [role for role in ("time", "latitude", "longitude") if role not in columns]:
        raise InputError(f"the telemetry {path} has no column named {missing[0]}")
    for row_number, row in rows:
        cells = {role: row[index] for role, index in columns.items() if index < len(row) and row[index]}
        if cells.keys() >= {"time", "latitude", "longitude"}:  # a logger leaves them empty without a fix
            try:
                time_s = _parse_time(cells.pop("time"))
                values = {role: _parse_number(text) for role, text in cells.items()}
            except ValueError as error:
                raise InputError(f"the telemetry {path}, row {row_number}: {error}") from error
            altitudes_m = values.get("altitude"), values.get("relative_altitude")
            yield time_s, build_position(values["latitude"], values["longitude"], *altitudes_m)


def _parse_time(text: str) -> float:
    """Return `text`, which is seconds or an ISO 8601 timestamp, in seconds. Without a zone it is local time."""
    timestamp: datetime | None = parse_timestamp(text)
    time_s = timestamp.timestamp() if timestamp else _parse_number(text)
    if time_s > 10 * _MIN_UNIX_S:
        raise ValueError(f"time must be in seconds or in ISO 8601, got {text!r}")
    return time_s


def _parse_number(text: str) -> float:
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", text):
        raise ValueError(f"{text!r} is not a number")
    return float(text.replace(",", "."))


def _interpolate_position(before: Fix, after: Fix, time_s: float) -> Position:
    fraction, start, end = (time_s - before.time_s) / (after.time_s - before.time_s), before.position, after.position

    def interpolate_altitude(first: float | None, last: float | None) -> float | None:
        return first if first is None or last is None else round(first + fraction * (last - first), 3)

    longitude = start.longitude + fraction * math.remainder(end.longitude - start.longitude, 360)
    return start._replace(
        latitude=round(start.latitude + fraction * (end.latitude - start.latitude), 7),
        longitude=round(math.remainder(longitude, 360), 7),
        altitude_m=interpolate_altitude(start.altitude_m, end.altitude_m),
        relative_altitude_m=interpolate_altitude(start.relative_altitude_m, end.relative_altitude_m),
    )
