"""Parses a drone's position and timestamp from DJI and Autel subtitles."""

from __future__ import annotations

import math
import re
from datetime import datetime, timedelta, timezone
from numbers import Real
from typing import Any, NamedTuple

from signscout.pipeline.errors import InputError

SEA_LEVEL, TAKE_OFF = "sea level", "take-off"
_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
# A coordinate must be followed by its delimiter, so that a truncated number is not parsed as a different position.
_LATITUDE, _LONGITUDE = (re.compile(rf"\[{name} *: *{_NUMBER}[] ,]") for name in ("latitude", "longt?itude"))  # sic
# The third number of DJI's GPS(...) is not an altitude: it counts satellites, or gives the fix's precision.
_DJI_TRIPLE = re.compile(rf"\b(?:GPS|RTK) *\( *{_NUMBER}, *{_NUMBER} *(, *[-\d.]+M)?(?:,[^()]*)? *\)")
_AUTEL_TRIPLE = re.compile(rf"\bGPS *\( *([EW]): *{_NUMBER}, *([NS]): *{_NUMBER}(?:, *{_NUMBER} *m?)? *\)")
_REPEATED_MINUS = re.compile(r"(?<=\d\.)-(?=\d)")  # the Autel EVO writes -20.25 as -20.-2500
_ABOVE_SEA = re.compile(rf"\babs_alt *: *{_NUMBER}")
_ABOVE_TAKE_OFF = re.compile(rf"\b(?:rel_alt *:|BAROMETER *:|Hb *:|ReH *:|H ) *{_NUMBER}")
_UNNAMED_ALTITUDE = re.compile(rf"\baltitude *: *{_NUMBER}")
_TIMESTAMP = re.compile(
    r"\b(\d{4})[-.:/](\d\d?)[-.:/](\d\d?)[ T](\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(Z|[-+][01]\d:?[0-5]\d)?"
)
_VALID_YEARS = range(1990, 2200)  # a camera whose clock was never set writes 1904 or 1970


class Position(NamedTuple):
    latitude: float
    longitude: float
    altitude_m: float | None
    altitude_above: str | None
    relative_altitude_m: float | None = None  # above take-off


def build_position(
    latitude: float, longitude: float, above_sea_m: float | None, above_take_off_m: float | None
) -> Position | None:
    """Return the Position, or None without a GPS fix, when drones write zeros or out-of-range coordinates."""
    if not ((latitude or longitude) and abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    if above_sea_m is not None:
        return Position(latitude, longitude, above_sea_m, SEA_LEVEL, above_take_off_m)
    return Position(
        latitude, longitude, above_take_off_m, None if above_take_off_m is None else TAKE_OFF, above_take_off_m
    )


def validate_position(position: Any) -> Position | None:
    """Return the API's `position`: latitude, longitude, and optionally metres above sea level and above take-off."""
    values: list[Any] = list(position) if hasattr(position, "__len__") and 2 <= len(position) <= 4 else [None, None]
    numbers = [*values[:2], *(altitude_m for altitude_m in values[2:] if altitude_m is not None)]
    is_finite = all(isinstance(number, Real) and math.isfinite(number) for number in numbers)
    if not is_finite or abs(values[0]) > 90 or abs(values[1]) > 180:
        expected = "(latitude, longitude) in degrees, then optionally altitude_m and relative_altitude_m"
        raise InputError(f"position must be {expected}, got {position!r}")
    above_sea_m, above_take_off_m = (value if value is None else float(value) for value in [*values, None, None][2:4])
    return build_position(float(values[0]), float(values[1]), above_sea_m, above_take_off_m)


def parse_position(cue: str) -> Position | None:
    """Return the position in the subtitle text `cue`, or None."""
    above_sea, above_take_off, unnamed = (
        float(match[1]) if (match := pattern.search(cue)) else None
        for pattern in (_ABOVE_SEA, _ABOVE_TAKE_OFF, _UNNAMED_ALTITUDE)
    )
    if (north := _LATITUDE.search(cue)) and (east := _LONGITUDE.search(cue)):
        latitude, longitude = float(north[1]), float(east[1])
        # [altitude:] is above take-off on the Air 2 family, and above sea level on the Mavic 2 ("longtitude").
        if "longtitude" not in cue and above_take_off is None:
            above_take_off, unnamed = unnamed, None
    elif triple := _DJI_TRIPLE.search(cue):
        # Longitude is first, except on the Matrice 300, the only model with an M after the third number.
        latitude, longitude = map(float, triple.group(1, 2) if triple[3] else triple.group(2, 1))
    elif triple := _AUTEL_TRIPLE.search(_REPEATED_MINUS.sub("", cue)):
        longitude = -abs(float(triple[2])) if triple[1] == "W" else float(triple[2])
        latitude = -abs(float(triple[4])) if triple[3] == "S" else float(triple[4])
        above_sea = float(triple[5]) if triple[5] else None
    else:
        return None
    return build_position(latitude, longitude, unnamed if above_sea is None else above_sea, above_take_off)


def parse_timestamp(text: str) -> datetime | None:
    """Return the first timestamp in `text` (a subtitle, an EXIF tag or a container tag), or None."""
    if not (match := _TIMESTAMP.search(text)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    zone: timezone | None = timezone.utc if match[8] else None
    if match[8] and match[8] != "Z":
        offset = timedelta(hours=int(match[8][1:3]), minutes=int(match[8][-2:]))
        zone = timezone(-offset if match[8][0] == "-" else offset)
    try:
        timestamp = datetime(year, month, day, hour, minute, second, int((match[7] or "").ljust(6, "0")[:6]), zone)
    except ValueError:
        return None
    return timestamp if year in _VALID_YEARS else None
