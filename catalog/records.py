"""The records that an index stores for a flight and a sign. Signs are stored in full, so queries match a scan's."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from signscout.formats.position import Position
from signscout.formats.sign import GeotaggedSign, Sign
from signscout.pipeline.box import Box, Region
from signscout.pipeline.settings import Settings
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.query.codes.candidates import build_match_words
from signscout.query.question_matching import list_all_words
from signscout.report.figures import Thumbnail

_END_TOLERANCE_S = 0.5
_MAX_TRUNCATED_CONFIDENCE = 0.7  # before index version 3, this cap was the only record of a word's truncation
_WORD_DEFAULTS: tuple[Any, ...] = "", None, False  # the trailing fields that an older index lacks


class Flight(NamedTuple):
    """One indexed video or image."""

    fingerprint: str  # a content hash, independent of file name and machine
    path: Path  # of one of its copies
    settings_hash: str  # identifies the release and the scan settings
    duration_s: float
    read_to_s: float
    shortfall: str  # why signs may be missing, or empty
    exclusion_reason: str = ""  # the times or regions that the settings excluded, or empty
    modified_s: float | None = None  # its file's mtime when it was first indexed, which orders flights without a date
    networks: str = ""  # the names of the networks that read it. Empty before index version 4

    @property
    def why_incomplete(self) -> str:
        """The reasons why signs may be missing, or an empty string after a full scan."""
        ended_early = self.read_to_s < self.duration_s - _END_TOLERANCE_S and not self.shortfall
        end_reason = f"it was read only to {self.read_to_s:.0f} s of {self.duration_s:.0f} s" if ended_early else ""
        return "; ".join(filter(None, (self.shortfall, end_reason, self.exclusion_reason)))


class Waypoint(NamedTuple):
    time_s: float
    latitude: float
    longitude: float


class FlightContents(NamedTuple):
    """The scan results of a flight."""

    signs: Sequence[GeotaggedSign]
    thumbnails: Mapping[int, Thumbnail] = {}  # by sign index
    route: Sequence[Waypoint] = ()


class SignTimes(NamedTuple):
    first_s: float
    last_s: float
    best_s: float
    seen_at: str | None


class SignJson(NamedTuple):
    """A sign's JSON, cached because building it from the record takes most of the time of `find --json`."""

    members: str  # from `format_sign_json`
    best_s: float
    seen_at: str | None
    serialized_words: list[list[Any]]  # the reported words only

    def get_word(self, index: int) -> TrackedWord:
        return _deserialize_word(self.serialized_words[index], ())


class Sources(NamedTuple):
    """The inputs of a command, with directories expanded."""

    videos: Sequence[Path] = ()  # and images
    indexes: Sequence[Path] = ()
    unconverted: Sequence[Path] = ()  # raw files and the like, which cannot be read


class ReadOptions(NamedTuple):
    """How to scan the videos that an index lacks."""

    settings: Settings
    # Entered only if there are videos to scan. It yields the worker count (None for in-process) and a callback.
    start_scanning: Callable[[], AbstractContextManager[tuple[int | None, Callable[[float], object]]]]


def parse_timestamp(seen_at: str) -> datetime:
    return datetime.fromisoformat(seen_at)


def shift_timestamp(seen_at: str | None, offset_s: float) -> str | None:
    if not seen_at or not offset_s:
        return seen_at
    return (parse_timestamp(seen_at) + timedelta(seconds=offset_s)).isoformat(timespec="seconds")


def serialize_sign(entry: GeotaggedSign) -> bytes:
    """Return `entry` as compressed JSON. This is a stored format: fields may only be appended to its lists."""
    sign = entry.sign
    *lines, low_confidence = (list(map(_serialize_word, line)) for line in (*sign.lines, sign.low_confidence_words))
    sign_json = format_sign_json(Sign.from_geotagged_sign(entry)) if sign.lines else ""
    fields = [lines, low_confidence, sign.best_s, sign.box, *entry[1:], sign.area, sign_json]
    return zlib.compress(encode_json(fields).encode())


def format_sign_json(sign: Sign) -> str:
    """Return the members of the JSON object of `sign`, except for the times, which depend on the matched words."""
    members = {name: value for name, value in sign.to_dict().items() if name not in SignTimes._fields}
    return json.dumps(members, default=lambda number: number.item())[1:-1]


def deserialize_sign_json(record: bytes) -> SignJson | None:
    """Return the JSON that is cached in `record`, or None if it has none, as before index version 4."""
    lines, _, best_s, _, _, *optional_fields = json.loads(zlib.decompress(record).decode())
    seen_at, _, _, members = [*optional_fields, None, None, None, None][:4]
    return SignJson(members, best_s, seen_at, [word for line in lines for word in line]) if members else None


def serialize_trajectories(sign: TrackedSign) -> bytes:
    """Return the word trajectories of `sign`, rounded to pixels. Few queries need them, so they are stored apart."""

    def round_point(time_s: float, box: Box) -> list[float]:
        x, y, width, height = map(round, box[:4])
        return [time_s, x, y, max(1, width), max(1, height), round(box.angle, 2)]

    points = [[round_point(*point) for point in word.trajectory] for word in (*sign.words, *sign.low_confidence_words)]
    return zlib.compress(encode_json(points).encode()) if any(points) else b""


def serialize_match_words(sign: TrackedSign) -> str:
    """Return the JSON of `signs.words`. A word from before version 3 has no `read_s`, and gets `is_partial` here."""
    flags = (not word.read_s and word.confidence <= _MAX_TRUNCATED_CONFIDENCE for word in list_all_words(sign))
    pairs = zip(build_match_words(sign), flags)
    return encode_json([word._replace(is_partial=True) if flag and word.text else word for word, flag in pairs])


def deserialize_sign(record: bytes, trajectories: bytes = b"") -> GeotaggedSign:
    lines, low_confidence, best_s, box, position, *optional_fields = json.loads(zlib.decompress(record))
    seen_at, symbology, area = [*optional_fields, None, None, None][:3]
    word_points = iter(json.loads(zlib.decompress(trajectories)) if trajectories else ())
    words = [[_deserialize_word(word, next(word_points, ())) for word in line] for line in (*lines, low_confidence)]
    sign = TrackedSign(words[:-1], words[-1], best_s, Region(*box), area and Region(*area))
    return GeotaggedSign(sign, position and Position(*position[: len(Position._fields)]), seen_at, symbology)


encode_json = json.JSONEncoder(separators=(",", ":"), default=lambda number: number.item()).encode  # numpy scalars too


def _serialize_word(word: TrackedWord) -> list[Any]:
    required_fields = (
        word.text,
        word.alphanumeric_text,
        word.confidence,
        word.box,
        word.spans_s,
        word.alternatives,
        word.gaps,
    )
    return [*required_fields, word.printed, word.read_s, word.partial]


def _deserialize_word(fields: list[Any], points: Sequence[Any]) -> TrackedWord:
    text, alphanumeric, confidence, box, spans_s, alternatives, gaps, *optional_fields = fields
    printed, read_s, partial = [*optional_fields, *_WORD_DEFAULTS[len(optional_fields) :]][:3]
    spans_s, trajectory = list(map(tuple, spans_s)), [(time_s, Box(*box)) for time_s, *box in points] or ()
    history = trajectory, read_s and tuple(read_s), partial
    return TrackedWord(text, alphanumeric, confidence, Box(*box), spans_s, alternatives, tuple(gaps), printed, *history)
