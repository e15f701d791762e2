"""Reads a photo's position and capture time from its EXIF tags and from the XMP that drones add."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Mapping

from PIL.ExifTags import GPS, IFD, Base

from signscout.formats.position import Position, build_position, parse_timestamp
from signscout.pipeline.video.image_reader import DECODE_ERRORS, open_image, suppress_warnings

_RELATIVE_ALTITUDE = re.compile(rb'RelativeAltitude(?:="|>)([-+]?\d+(?:\.\d+)?)["<]')
_XMP_TIFF_TAG = 700
# Each timestamp has its own UTC offset tag. DateTime is excluded, because it is the modification time.
_TIME_TAGS = (Base.DateTimeOriginal, Base.OffsetTimeOriginal), (Base.DateTimeDigitized, Base.OffsetTimeDigitized)
_NEGATIVE_ALTITUDE_REFS = (1, b"\1", 3, b"\3")  # GPSAltitudeRef values; Exif 3.0 added 3


def read_exif(path: Path, image_format: str) -> tuple[Position | None, datetime | None]:
    """Return the position and capture time of the image `path`, each None if it is missing or corrupt."""
    position, timestamp = None, None
    with suppress(*DECODE_ERRORS), path.open("rb") as file, suppress_warnings():
        if (image := open_image(file, image_format, path)) is not None:
            exif = image.getexif()
            details = exif.get_ifd(IFD.Exif)
            times = ("".join(str(details.get(tag, "")).strip("\0 ") for tag in tags) for tags in _TIME_TAGS)
            timestamp = next(filter(None, map(parse_timestamp, times)), None)
            xmp = image.info.get("xmp") or exif.get(_XMP_TIFF_TAG) or b""
            position = _parse_gps_tags(exif.get_ifd(IFD.GPSInfo), xmp if isinstance(xmp, bytes) else str(xmp).encode())
    return position, timestamp


def _parse_gps_tags(gps: Mapping[int, Any], xmp: bytes) -> Position | None:
    def decode_tag(tag: int, reference_tag: int, negative_refs: tuple[object, ...]) -> float:
        """Return `tag` as a decimal, from degrees, minutes and seconds. Some cameras write 0/0 (NaN) for zero."""
        parts = map(float, gps[tag] if isinstance(gps[tag], tuple) else [gps[tag]])
        value = sum(part / 60**index for index, part in enumerate(parts) if not math.isnan(part))
        reference = gps.get(reference_tag)
        return round(
            -value if (reference[:1] if isinstance(reference, (str, bytes)) else reference) in negative_refs else value,
            7,
        )

    if GPS.GPSLatitude not in gps or GPS.GPSLongitude not in gps:
        return None
    has_altitude = getattr(gps.get(GPS.GPSAltitude), "denominator", 0) != 0  # 0/0 means unknown
    return build_position(
        decode_tag(GPS.GPSLatitude, GPS.GPSLatitudeRef, ("S", b"S")),
        decode_tag(GPS.GPSLongitude, GPS.GPSLongitudeRef, ("W", b"W")),
        decode_tag(GPS.GPSAltitude, GPS.GPSAltitudeRef, _NEGATIVE_ALTITUDE_REFS) if has_altitude else None,
        float(match[1]) if (match := _RELATIVE_ALTITUDE.search(xmp)) else None,
    )
