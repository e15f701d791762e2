"""Finds the observations of codes in indexed flights, and builds a check's row from an observation."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from typing import NamedTuple

from signscout.catalog.records import Flight, parse_timestamp, shift_timestamp
from signscout.catalog.store import SignId, Store
from signscout.formats.position import Position
from signscout.pipeline.box import Box
from signscout.pipeline.errors import InputError
from signscout.pipeline.tracking.trajectory import interpolate_box
from signscout.query.codes.code_matching import CodeMatch, CodeMatcher
from signscout.query.question_matching import list_all_words
from signscout.stock.results import CheckedCode

_ALPHANUMERIC = re.compile(r"[^\W_]")
_MAX_WARNINGS = 5  # incomplete flights that get a warning each
log = logging.getLogger("signscout")


class IndexedFlight(NamedTuple):
    """A flight, with the index that stores it."""

    store: Store
    flight_id: int
    flight: Flight
    video: str


class CodeObservation(NamedTuple):
    """A code matched on one sign of a flight."""

    match: CodeMatch
    indexed: IndexedFlight
    sign_number: int  # within its flight
    time_s: float | None  # when the code was visible, if it is absent from its sign's best frame

    @property
    def sign_id(self) -> SignId:
        return SignId(self.indexed.flight_id, self.sign_number)


class ImageReference(NamedTuple):
    """The frame and the boxes that illustrate a row of a check."""

    store: Store
    sign_id: SignId  # the sign with the code, or with the location's label
    time_s: float
    boxes: Sequence[Box]  # the code's words in the frame at time_s, to which the other boxes also refer
    item_boxes: Sequence[Box] = ()
    item_sign_id: SignId | None = None
    location_box: Box | None = None  # the extent of the location


class FlightSet:
    """The flights of `indexes`. With `since`, earlier observations are ignored, and undated ones are unconfirmed."""

    def __init__(self, indexes: Sequence[Store], since: float | None = None) -> None:
        self._since = since
        self.indexed_flights = [
            IndexedFlight(index, flight_id, flight, str(flight.path))
            for index in indexes
            for flight_id, flight in index.load_flights().items()
            if since is None or not self.is_too_early(index.load_date_range(flight_id)[1])
        ]
        self.failures = {str(path): reason for index in indexes for path, reason in index.load_failures().items()}
        self._undated_videos: set[str] = set()

    def iter_observations(self, indexed: IndexedFlight, matcher: CodeMatcher) -> Iterator[CodeObservation]:
        for sign_number, _, symbology, seen_at, words in indexed.store.load_sign_tokens(indexed.flight_id):
            if self._since is not None and self.is_too_early(seen_at):
                continue
            for match in matcher.match_codes(words, symbology):
                if self._since is not None and not seen_at:
                    self._undated_videos.add(indexed.video)
                    match = match._replace(
                        unconfirmed_reason="Its flight has no date, so it may be from before --since."
                    )
                yield CodeObservation(match, indexed, sign_number, words[match.words.start].time_s)

    @property
    def has_failed_files(self) -> bool:
        return bool(self.failures) or any(indexed.flight.shortfall for indexed in self.indexed_flights)

    def report_incomplete(self) -> dict[str, str]:
        """Return the reason for each incomplete flight, by path. Log a warning for those, and for undated flights."""
        reasons = {entry.video: reason for entry in self.indexed_flights if (reason := entry.flight.why_incomplete)}
        reasons.update(self.failures)
        for video, reason in list(reasons.items())[:_MAX_WARNINGS]:
            log.warning("%s was read only in part, so the statuses of its codes may be wrong: %s", video, reason)
        if len(reasons) > _MAX_WARNINGS:
            log.warning("%d more flights were read only in part", len(reasons) - _MAX_WARNINGS)
        if self._undated_videos:
            log.warning(
                "%d of the flights have no date, such as %s, so with --since their codes are doubtful",
                *(len(self._undated_videos), min(self._undated_videos)),
            )
        if not self.indexed_flights:
            log.warning("the index contains no flights%s", "" if self._since is None else " on or after --since")
        return reasons

    def is_too_early(self, seen_at: str | None) -> bool:
        return self._since is not None and seen_at is not None and parse_timestamp(seen_at).timestamp() < self._since


def parse_since(since: date | str | None) -> float | None:
    """Return `since` as a POSIX timestamp. A naive value is in local time, as a flight's naive date is."""
    if since is None:
        return None
    try:
        parsed = parse_timestamp(since) if isinstance(since, str) else since
        return (parsed if isinstance(parsed, datetime) else datetime.combine(parsed, time())).timestamp()
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"since must be a date such as 2031-05-17 or 2031-05-17T14:00, got {since!r}") from error


def build_row(
    code: str,
    status: str,
    columns: dict[str, str] | None,
    observation: CodeObservation,
    time_s: float | None = None,
    reason: str = "",
) -> CheckedCode:
    """Return the row of `code` for `observation` at `time_s`. `columns` is None for an unregistered code."""
    match, sign = observation.match, observation.indexed.store.load_summary(observation.sign_id)
    words = [] if sign.symbology else sign.printed.split(" ")
    indexes = [index for index, word in enumerate(words) if _ALPHANUMERIC.search(word)]  # € alone is no token
    for index in reversed(indexes[match.words.start : match.words.stop]):
        del words[index]
    if time_s is None:
        time_s = sign.best_s if observation.time_s is None else observation.time_s
    return CheckedCode(
        code=code,
        status=status,
        video=observation.indexed.video,
        time_s=round(time_s, 3),
        seen_at=shift_timestamp(sign.seen_at, time_s - sign.best_s),
        **{name: getattr(sign, name) for name in Position._fields},
        confidence=round(match.confidence, 3),
        read_as=match.printed_text,
        other_words=" ".join(words),
        in_register=columns is not None,
        columns=columns or {},
        status_reason=reason,
    )


def build_image_reference(observation: CodeObservation) -> ImageReference:
    store, sign_id = observation.indexed.store, observation.sign_id
    sign = store.load_signs(sign_id.flight_id, [sign_id.sign_index], with_trajectories=True)[sign_id.sign_index].sign
    time_s = sign.best_s if observation.time_s is None else observation.time_s
    words = [list_all_words(sign)[index] for index in observation.match.words]
    boxes = tuple(
        word.box if time_s == sign.best_s else interpolate_box(word.trajectory, time_s) or word.box for word in words
    )
    return ImageReference(store, sign_id, time_s, boxes)
