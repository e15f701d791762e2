"""Serializes a sign list as JSON, JSON Lines, CSV, subtitles or GeoJSON."""

from __future__ import annotations

import csv
import io
import json
import logging
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, Protocol, Sequence

from signscout.formats.sign import DETAIL_FIELDS, NUMERIC_FIELDS, POSITION_FIELDS, Sign
from signscout.formats.subtitles import Cue, format_srt, format_vtt

if TYPE_CHECKING:
    from signscout.pipeline.video_scan import Coverage

FORMAT = 1
_FORMULA_STARTS = frozenset("=+-@\t\r")
_MIN_CUE_S, _NOTICE_S = 1.0, 5.0
# Programs read these by position, so new columns go at the end.
_COLUMNS = (
    "text",
    *NUMERIC_FIELDS,
    "left",
    "top",
    "width",
    "height",
    *POSITION_FIELDS,
    "complete",
    "read_to_s",
    *DETAIL_FIELDS,
    "crop",
)
log = logging.getLogger("signscout")


class Located(Protocol):
    """A record with the drone's position."""

    @property
    def latitude(self) -> float | None: ...
    @property
    def longitude(self) -> float | None: ...
    @property
    def altitude_m(self) -> float | None: ...
    @property
    def altitude_above(self) -> str | None: ...


class SignRow(NamedTuple):
    sign: Sign
    crop: str = ""  # the path of its crop, if one was saved


class VideoSigns(NamedTuple):
    """The signs and the coverage of one video."""

    video: str
    signs: Sequence[SignRow]
    coverage: Coverage


class Listing(NamedTuple):
    flights: Sequence[VideoSigns]
    is_batch: bool  # several files or a directory were requested, so each row names its video
    networks: Sequence[str] = ()  # the names of those that read the files


def format_time(time_s: float) -> str:
    minutes, tenths = divmod(round(max(0.0, time_s) * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def format_json(listing: Listing) -> str:
    entries = [_serialize_row(sign, flight.video if listing.is_batch else None) for flight, sign in _list_rows(listing)]
    return json.dumps({**_build_header(listing), "signs": entries}, indent=2) + "\n"


def format_json_line(video: str, sign: Sign) -> str:
    return json.dumps({"format": FORMAT, **_serialize_row(SignRow(sign), video)}) + "\n"


def format_incomplete_line(flight: VideoSigns) -> str:
    """Return the JSON line that ends the signs of `flight` if its scan is incomplete, or else an empty string."""
    return json.dumps({"format": FORMAT, **_describe_coverage(flight)}) + "\n" if flight.coverage.shortfall else ""


def format_json_lines(listing: Listing) -> str:
    lines = [format_json_line(flight.video, row.sign) for flight, row in _list_rows(listing)]
    return "".join([*lines, *map(format_incomplete_line, listing.flights)])


def format_geojson(listing: Listing) -> str:
    """Return `listing` as GeoJSON. Points are 2D, because GeoJSON's heights are ellipsoidal and ours are not."""

    def build_feature(flight: VideoSigns, sign_row: SignRow) -> dict[str, Any]:
        sign = sign_row.sign
        point = None if sign.latitude is None else {"type": "Point", "coordinates": [sign.longitude, sign.latitude]}
        properties = {"video": flight.video, **_flatten_row(flight, sign_row), "position_of": "drone"}
        return {"type": "Feature", "geometry": point, "properties": properties}

    if count := sum(row.sign.latitude is None for _, row in _list_rows(listing)):
        log.warning("%d of the signs have no geometry: no .SRT, subtitle track or EXIF has their position", count)
    features = [build_feature(flight, sign) for flight, sign in _list_rows(listing)]
    return json.dumps({**_build_header(listing), "type": "FeatureCollection", "features": features}, indent=2) + "\n"


def escape_cell(value: object) -> object:
    """Return `value` for a CSV cell, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str):
        return f"'{value}" if value[:1] in _FORMULA_STARTS else value
    return "true" if value is True else "false" if value is False else value


def replace_control_characters(text: str) -> str:
    """Return `text` with line breaks and control characters, which barcodes and cells may hold, as spaces."""
    return text if text.isprintable() else "".join(character if character.isprintable() else " " for character in text)


def format_csv(listing: Listing) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, ["video", *_COLUMNS] if listing.is_batch else _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for flight in listing.flights:
        rows = [{"video": flight.video, **_flatten_row(flight, sign)} for sign in flight.signs]
        if flight.coverage.shortfall and not rows:  # distinguishes an incomplete scan from a video without signs
            rows = [_describe_coverage(flight)]
        writer.writerows({name: escape_cell(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _build_cues(listing: Listing) -> list[Cue]:
    """Return a cue for each sign of the one video in `listing`, and one that says why the list is incomplete."""
    ((_, signs, (_, read_to_s, reason)),), cues = listing.flights, []
    for sign, _ in signs:
        position = "" if sign.latitude is None else f"\n(drone at {format_position(sign)})"
        end_s = max(sign.last_s, sign.first_s + _MIN_CUE_S)
        cues.append(Cue(sign.first_s, end_s, replace_control_characters(sign.text) + position))
    if reason:
        notice = f"(incomplete, read to {format_time(read_to_s)}: {replace_control_characters(reason)})"
        cues.append(Cue(read_to_s, read_to_s + _NOTICE_S, notice))
    return cues


def format_position(sign: Located) -> str:
    if sign.latitude is None:
        return ""
    height = "" if sign.altitude_m is None else f", {sign.altitude_m:.1f} m above {sign.altitude_above}"
    return f"{sign.latitude:.6f}, {sign.longitude:.6f}{height}"


def _list_rows(listing: Listing) -> list[tuple[VideoSigns, SignRow]]:
    return [(flight, sign) for flight in listing.flights for sign in flight.signs]


def _build_header(listing: Listing) -> dict[str, Any]:
    coverages = [_describe_coverage(flight) for flight in listing.flights]
    if not listing.is_batch:
        return {"format": FORMAT, **coverages[0], "networks": list(listing.networks)}
    is_complete = all(coverage["complete"] for coverage in coverages)
    return {"format": FORMAT, "videos": coverages, "complete": is_complete, "networks": list(listing.networks)}


def _describe_coverage(flight: VideoSigns) -> dict[str, Any]:
    duration_s, read_to_s, reason = flight.coverage
    extent = {"duration_s": round(duration_s, 3), "complete": not reason, "read_to_s": round(read_to_s, 3)}
    return {"video": flight.video, **extent, **({"shortfall": reason} if reason else {})}


def _serialize_row(sign_row: SignRow, video: str | None) -> dict[str, Any]:
    crop = {"crop": sign_row.crop} if sign_row.crop else {}
    return {**({"video": video} if video else {}), **sign_row.sign.to_dict(), **crop}


def _flatten_row(flight: VideoSigns, sign_row: SignRow) -> dict[str, Any]:
    """Return `sign_row` as a flat dict, for a CSV row or a GeoJSON feature's properties."""
    entry, coverage = _serialize_row(sign_row, None), _describe_coverage(flight)
    box, _ = entry.pop("box"), entry.pop("lines")
    return {**entry, **box, "complete": coverage["complete"], "read_to_s": coverage["read_to_s"]}


FORMATTER_BY_SUFFIX: dict[str, Callable[[Listing], str]] = {
    ".json": format_json,
    ".jsonl": format_json_lines,
    ".csv": format_csv,
    ".srt": lambda listing: format_srt(_build_cues(listing)),
    ".vtt": lambda listing: format_vtt(_build_cues(listing)),
    ".geojson": format_geojson,
}
