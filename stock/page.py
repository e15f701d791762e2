"""The HTML report of a check. Its rows are embedded as JSON, which the page's scripts render in batches."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import IO, Any, NamedTuple

from signscout.formats.files import ShortNames
from signscout.formats.sign_list import format_position
from signscout.report.page import render_template
from signscout.stock import decision_file
from signscout.stock.code_observations import FlightSet, ImageReference, IndexedFlight
from signscout.stock.decisions import resolve_status
from signscout.stock.flight_observations import is_photo
from signscout.stock.page_images import CheckImages
from signscout.stock.results import EXCEPTIONS, STATUSES, Check, CheckedCode

_MAX_WAYPOINTS = 50_000  # across all routes


class _Row(NamedTuple):
    """A row as rows.js receives it, which reads these field names."""

    row_index: int
    code: str
    status: str
    cells: list[str]  # the other columns of its register row
    flight: int | None  # index into the list of flights
    time_s: float | None  # an estimate, for an unobserved code
    recognition: dict[str, Any] | None
    items: dict[str, Any] | None
    exception: dict[str, Any] | None  # None unless the machine's status is an exception


class _Flight(NamedTuple):
    name: str
    duration_s: float | None  # 0 for a photo, and None if it could not be read at all
    incomplete_reason: str  # empty if the flight was read completely
    date: str | None = None
    route: Sequence[tuple[float, float, float]] = ()  # latitudes, longitudes and times


class StockPage:
    """The report of `check`, the machine's result. `final_check` is the same with any --decisions applied."""

    def __init__(
        self,
        register: str,
        check: Check,
        final_check: Check,
        references: Sequence[ImageReference | None],
        flights: FlightSet,
        names: ShortNames,
        fps: float | None = None,
    ) -> None:
        self._register, self._check, self._final_check = register, check, final_check
        self._images = CheckImages(check, references, flights, names, fps)
        self._references, self._flights = references, _describe_flights(check, flights.indexed_flights, names)
        self._indexes_by_video: dict[str, list[int]] = defaultdict(list)  # a camera may reuse a file name
        for index, indexed in enumerate(flights.indexed_flights):
            self._indexes_by_video[indexed.video].append(index)
        self._indexed_flights = flights.indexed_flights
        # The browser stores verdicts under this key, so they persist until the set of flights changes.
        fingerprints = sorted(indexed.flight.fingerprint for indexed in flights.indexed_flights)
        self._storage_id = hashlib.sha256(ascii([register, fingerprints]).encode()).hexdigest()[:16]
        self._flights_id = decision_file.compute_flights_id(fingerprints)

    def write(self, file: IO[str]) -> None:
        metadata = {
            "storage_id": self._storage_id,
            "flights_id": self._flights_id,
            "format": decision_file.FORMAT,
            "statuses": STATUSES,
            "exceptions": sorted(EXCEPTIONS),
            "column_names": self._check.column_names,
            "fields": _Row._fields,
            "flights": [flight._asdict() for flight in self._flights],
        }
        render_template(
            file,
            "stock.html",
            title=f"Check of {self._register}",
            date=f"{datetime.now():%Y-%m-%d %H:%M}",
            check=self._final_check,
            flights=sorted(self._flights, key=lambda flight: not flight.incomplete_reason),
            metadata=metadata,
            rows=self._iter_rows(),
            images=self._images,
            image_registry=self._images.registry,
        )

    def _iter_rows(self) -> Iterator[_Row]:
        for row_index, row in enumerate(self._final_check.codes):
            flight, time_s = self._locate_row(row_index, row)
            cells = [(row.columns or {}).get(column_name, "") for column_name in self._check.column_names]
            exception = self._describe_exception(row_index, row)
            item_fields = _drop_empty(
                expected=row.expected, found=row.found, belongs_at=row.belongs_at, found_at=row.found_at
            )
            items = None if row.expected is None else item_fields
            recognition = _describe_recognition(row)
            yield _Row(row_index, row.code, row.status, cells, flight, time_s, recognition, items, exception)

    def _locate_row(self, row_index: int, row: CheckedCode) -> tuple[int | None, float | None]:
        """Return the flight index and the time at which `row` was observed, or is estimated to be."""
        if (images := self._images.rows.get(row_index)) and images.segment:
            _, flight, time_s = images.segment.best_frame
            indexes = self._indexes_by_video[str(flight.path)]  # empty if --since excludes the flight
            return next((index for index in indexes if self._indexed_flights[index].flight == flight), None), time_s
        if row.video is None:
            return None, None
        indexes = self._indexes_by_video[row.video]
        if len(indexes) > 1 and (reference := self._references[row_index]):
            key = reference.store, reference.sign_id.flight_id
            indexes = [index for index in indexes if self._indexed_flights[index][:2] == key]
        return indexes[0], row.time_s

    def _describe_exception(self, row_index: int, row: CheckedCode) -> dict[str, Any] | None:
        if (row.machine_status or row.status) not in EXCEPTIONS:
            return None
        machine_row = self._check.codes[row_index] if row.verdict else row
        outcomes = [resolve_status(machine_row, True), resolve_status(machine_row, False)]
        fields = {"status": machine_row.status, "outcomes": outcomes, "found": machine_row.found}
        is_explicit = row.verdict and (row.verdict != decision_file.CORRECT or row.correction is not None)
        decision = {"verdict": row.verdict, "correction": row.correction or ""} if is_explicit else None
        flags = {"is_unregistered": not row.in_register, "is_resolved_indirectly": row.verdict and not is_explicit}
        return _drop_empty(**fields, **flags, applied_decision=decision, reason=row.status_reason)


def _describe_recognition(row: CheckedCode) -> dict[str, Any] | None:
    if row.video is None:
        return None
    position = {
        "position": format_position(row),
        "point": None if row.latitude is None else [row.latitude, row.longitude],
    }
    return _drop_empty(
        text=row.read_as, other_words=row.other_words, confidence=row.confidence, date=row.seen_at, **position
    )


def _drop_empty(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}


def _describe_flights(check: Check, indexed_flights: Sequence[IndexedFlight], names: ShortNames) -> list[_Flight]:
    """Return `indexed_flights` in order, followed by the unreadable flights of `check`."""
    reasons = {video: names.shorten_paths_in(reason, video) for video, reason in check.incomplete.items()}
    flights = []
    for index, flight_id, flight, video in indexed_flights:
        route, date = index.load_route(flight_id), index.load_date_range(flight_id)[0]
        step = 1 + len(route) * len(indexed_flights) // _MAX_WAYPOINTS
        waypoints = *route[::step], *route[-1:]
        points = [
            (round(latitude, 7), round(longitude, 7), round(time_s, 1)) for time_s, latitude, longitude in waypoints
        ]
        duration_s = 0.0 if is_photo(flight) else flight.duration_s
        flights.append(_Flight(names[video], duration_s, reasons.get(video, ""), date, points))
    indexed_videos = {indexed.video for indexed in indexed_flights}
    return flights + [_Flight(names[video], None, reasons[video]) for video in reasons if video not in indexed_videos]
