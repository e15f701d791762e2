"""The public Sign and Word records, which the API returns and the sign lists serialize."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from signscout.pipeline.box import Region

if TYPE_CHECKING:
    from signscout.formats.position import Position
    from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord

NUMERIC_FIELDS = ("first_s", "last_s", "best_s", "confidence")
POSITION_FIELDS = ("latitude", "longitude", "altitude_m", "altitude_above")
DETAIL_FIELDS = ("printed", "kind", "symbology", "seen_at", "relative_altitude_m")


class GeotaggedSign(NamedTuple):
    """The internal record of a sign: its tracked words, and the drone's position and time when it was seen."""

    sign: TrackedSign
    position: Position | None = None
    seen_at: str | None = None
    symbology: str | None = None  # of a barcode, such as "QRCode"


@dataclass(frozen=True)
class Word:
    text: str
    confidence: float  # the probability that `text` is correct
    box: Region  # axis-aligned bounds, in its sign's best frame
    angle: float  # the text direction, in degrees clockwise from the x axis
    printed: str = ""
    corners: tuple[tuple[float, float], ...] = ()  # clockwise from the top left of the first character

    @classmethod
    def from_tracked_word(cls, word: TrackedWord) -> Word:
        box, printed = word.box, word.printed or word.text
        corners = tuple(
            [(round(x * 10) / 10, round(y * 10) / 10) for x, y in box.compute_corners()]
        )  # round(x, 1) is slow
        return cls(word.text, word.confidence, box.compute_bounds(), math.degrees(box.angle), printed, corners)

    def to_dict(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "printed": self.printed,
            "confidence": round(float(self.confidence), 3),
            "angle": round(self.angle, 1),
            "box": self.box._asdict(),
            "corners": list(map(list, self.corners)),
        }


@dataclass(frozen=True)
class Sign:
    text: str
    first_s: float
    last_s: float
    confidence: float
    best_s: float  # the time of the frame in which most of its text was recognized
    box: Region  # in that frame
    lines: tuple[tuple[Word, ...], ...] = ()  # in reading order
    # The drone's position at `best_s`, not the sign's. None if the video has no telemetry.
    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = None
    altitude_above: str | None = None  # "sea level" or "take-off"
    relative_altitude_m: float | None = None
    printed: str = ""
    kind: str = "text"  # or "barcode"
    symbology: str | None = None
    seen_at: str | None = None

    @classmethod
    def from_geotagged_sign(cls, geotagged: GeotaggedSign) -> Sign:
        tracked = geotagged.sign
        return cls(
            text=tracked.text,
            first_s=tracked.first_s,
            last_s=tracked.last_s,
            confidence=tracked.confidence,
            best_s=tracked.best_s,
            box=tracked.box,
            lines=tuple(tuple(map(Word.from_tracked_word, line)) for line in tracked.lines),
            printed=tracked.printed,
            kind="barcode" if geotagged.symbology else "text",
            symbology=geotagged.symbology,
            seen_at=geotagged.seen_at,
            **(geotagged.position._asdict() if geotagged.position else {}),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the sign as `read --json` serializes it."""
        numbers = {name: round(float(getattr(self, name)), 3) for name in NUMERIC_FIELDS}
        details = {name: getattr(self, name) for name in (*POSITION_FIELDS, *DETAIL_FIELDS)}
        lines = [[word.to_dict() for word in line] for line in self.lines]
        return {"text": self.text, **numbers, **details, "box": self.box._asdict(), "lines": lines}
