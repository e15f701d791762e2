"""The location check: compares the items observed in each rack location with those in the register."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from signscout.formats.register import Register
from signscout.pipeline.settings import MIN_CONFIDENCE
from signscout.pipeline.tracking.trajectory import TrajectoryPoint
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD
from signscout.query.codes.code import Code, compute_mask, list_zero_paddings
from signscout.query.codes.code_index import CodeIndex
from signscout.query.codes.code_matching import MISREAD, REGISTERED, UNREGISTERED, CodeMatch, CodeMatcher
from signscout.query.codes.code_patterns import FormatUnion, Pattern, matches_format
from signscout.stock import results
from signscout.stock.code_observations import FlightSet, ImageReference, build_image_reference, build_row
from signscout.stock.cooccurrence import CodeTrack
from signscout.stock.observations import LocationObservation, observe_locations
from signscout.stock.pairing import ItemAssignment
from signscout.stock.results import (
    DOUBTFUL,
    MATCH,
    MISMATCH,
    NO_ITEM,
    NOT_SEEN,
    UNEXPECTED,
    Check,
    CheckedCode,
    LazyRows,
)

_MIN_ABSENT_FOR_UNREADABLE = 5  # if this many items are absent and none was recognized, items are deemed unreadable
UNCONFIRMED_EARLIER = "The earlier index is inconclusive about it."
_NO_LOCATION = "This item is not in the register, and its location's label was not read."
_NO_ITEM_READ = "No item was read anywhere, so this location may not be empty."
_OUT_OF_FRAME = "Part of this location was outside the frame, so it may not be empty."
log = logging.getLogger("signscout")


class _Finding(NamedTuple):
    location: str
    status: str
    expected: str
    observation: LocationObservation | None = None
    item: ItemAssignment | None = None
    row_index: int | None = None  # index in the register
    reason: str = ""


class _RegisterIndex:
    """A register of locations and items, indexed by code."""

    def __init__(self, register: Register, pattern: Pattern | None, item_pattern: Pattern | None) -> None:
        self.rows: dict[Code, list[int]] = defaultdict(list)
        self.items = register.items or []
        self._locations_by_item: dict[str, dict[str, str]] = defaultdict(dict)  # by item key, then location key
        self._item_texts: dict[str, str] = {}  # item text by key, and an example by key mask
        for row, (location, item) in enumerate(zip(register.codes, self.items)):
            code = Code.from_text(location)
            self.rows[code].append(row)
            if key := Code.from_text(item).key:
                self._locations_by_item[key].setdefault(code.key, location)
                self._item_texts.setdefault(key, item)
                self._item_texts.setdefault(f" {compute_mask(key)}", item)
        items = list(filter(None, self.items))
        self._item_pattern = item_pattern or CodeIndex(items).code_format
        self.matcher = CodeMatcher(
            [*register.codes, *items], FormatUnion(pattern or CodeIndex(register.codes).code_format, self._item_pattern)
        )
        has_empty_locations = "" in self.items or not self.items
        threshold = HIGH_CONFIDENCE_THRESHOLD if item_pattern else math.inf  # the pattern rules out legible text
        self.max_fallback_confidence = threshold if has_empty_locations else 0.0

    def is_location(self, match: CodeMatch) -> bool:
        """Return whether `match` is a location. If ambiguous it is an item: a false location would capture items."""
        return (
            match.code in self.rows
            if match.match_type != UNREGISTERED
            else not matches_format(match.printed_text, self._item_pattern)
        )

    def get_locations(self, item: Code) -> Mapping[str, str]:
        return self._locations_by_item.get(item.key, {})

    def format_item(self, match: CodeMatch) -> str:
        """Return the code of `match` as the register writes it, or in the format of a similar registered item."""
        key = match.code.key
        if match.match_type != UNREGISTERED:
            return self._item_texts[key]
        example = self._item_texts.get(f" {compute_mask(key)}") if key else None
        return match.code.format_like(example) if example and example.isascii() else match.printed_text


def check_locations(
    register: Register,
    pattern: Pattern | None,
    item_pattern: Pattern | None,
    unconfirmed_keys: Collection[str],
    flights: FlightSet,
) -> tuple[Check, Sequence[ImageReference | None]]:
    """Return the check of `register` against `flights`, and each row's image reference.

    `unconfirmed_keys` are the locations whose contents are uncertain, in a register that was built from an index.
    """
    lookup = _RegisterIndex(register, pattern, item_pattern)
    by_location, unassigned_items, description = observe_locations(flights, lookup)
    log.info("%s", description)
    findings = _collect_findings(register, lookup, by_location, unconfirmed_keys)
    # A registered item that is in no location already fails its own row.
    unexpected = [
        track
        for key, track in sorted(unassigned_items.items())
        if track.match.match_type == UNREGISTERED and key not in unconfirmed_keys
    ]
    locations_by_item: dict[str, list[str]] = defaultdict(list)
    for code, seen in by_location.items():
        name = register.codes[lookup.rows[code][0]] if code in lookup.rows else seen.label.match.printed_text
        for assigned in seen.items:
            if assigned.match.match_type == REGISTERED:
                locations_by_item[assigned.key].append(name)

    def build_finding_row(finding: _Finding) -> CheckedCode:
        location, status, expected, observation, item, row, reason = finding
        columns = None if row is None else register.get_extra_fields(row)
        checked_row = CheckedCode(location, status, columns=columns)
        if observation:
            label, (time_s, _) = _select_frame(observation, item)
            checked_row = build_row(location, status, columns, label.observation, time_s)
        key = Code.from_text(expected).key if status != MATCH else ""
        found_at = results.format_locations(name for name in locations_by_item.get(key, ()) if name != location)
        if status == NO_ITEM:
            reason = _explain_absence(expected, found_at, unassigned_items.get(key))
        checked_row = checked_row._replace(
            expected=expected, found="", belongs_at="", status_reason=reason, found_at=found_at
        )
        if not item:
            return checked_row
        is_expected = _matches_item(item, expected)
        return checked_row._replace(
            found=expected if is_expected else lookup.format_item(item.match),
            belongs_at="" if is_expected else results.format_locations(lookup.get_locations(item.match.code).values()),
            confidence=round(min(checked_row.confidence or 0.0, item.match.confidence), 3),
            read_as=item.match.printed_text,
        )

    def build_any_row(row_index: int) -> CheckedCode:
        if row_index < len(findings):
            return build_finding_row(findings[row_index])
        track = unexpected[row_index - len(findings)]
        item = lookup.format_item(track.match)
        row = build_row(item, UNEXPECTED, None, track.observation, reason=_NO_LOCATION)
        return row._replace(expected="", found=item, belongs_at="", found_at="")

    def build_reference(row_index: int) -> ImageReference | None:
        if row_index < len(findings):
            return _build_location_reference(findings[row_index])
        return build_image_reference(unexpected[row_index - len(findings)].observation)

    statuses = [finding.status for finding in findings] + [UNEXPECTED] * len(unexpected)
    result = Check(LazyRows(len(statuses), build_any_row), register.column_names, {}, True, description, statuses)
    return result, LazyRows(len(statuses), build_reference)


def build_register(flights: FlightSet, pattern: Pattern, item_pattern: Pattern) -> tuple[Register, set[str]]:
    """Return a register of the confirmed items in `flights`, and the keys of the inconclusive locations and items."""
    lookup = _RegisterIndex(Register([], []), pattern, item_pattern)
    by_location, unassigned_items, _ = observe_locations(flights, lookup, has_register=False)
    rows, unconfirmed_keys = [], set(unassigned_items)
    for code, observation in sorted(by_location.items()):
        confirmed_items = [item.match.printed_text for item in observation.items if item.is_confirmed]
        is_empty = observation.is_fully_visible and not observation.fallback_code
        if len(confirmed_items) < len(observation.items) or not (confirmed_items or is_empty):
            unconfirmed_keys.add(code.key)
        if observation.label.match.is_confirmed:
            rows += [(observation.label.match.printed_text, item) for item in confirmed_items or [""]]
    return Register([location for location, _ in rows], [item for _, item in rows]), unconfirmed_keys


def _collect_findings(
    register: Register,
    lookup: _RegisterIndex,
    by_location: Mapping[Code, LocationObservation],
    unconfirmed_keys: Collection[str],
) -> list[_Finding]:
    """Return all findings in the order of `register`, followed by those of unregistered locations."""
    findings = []
    for code, rows in lookup.rows.items():
        expected = {row: lookup.items[row] for row in rows}
        for finding in _iter_findings(register.codes[rows[0]], expected, by_location.get(code)):
            needs_all_rows = finding.status == MISMATCH or (finding.status == MATCH and not finding.expected)
            is_doubtful = needs_all_rows and code.key in unconfirmed_keys
            findings.append(finding._replace(status=DOUBTFUL, reason=UNCONFIRMED_EARLIER) if is_doubtful else finding)
    for code, observation in sorted(by_location.items()):
        if code not in lookup.rows:
            findings += _iter_findings(observation.label.match.printed_text, {}, observation)
    absent_count = sum(finding.status == NO_ITEM for finding in findings)
    if absent_count >= _MIN_ABSENT_FOR_UNREADABLE and not any(seen.items for seen in by_location.values()):
        log.warning("no item was read at all; if the items are barcodes, read the flights with --barcodes")
        findings = [
            finding._replace(status=DOUBTFUL, reason=_NO_ITEM_READ) if finding.status == MATCH else finding
            for finding in findings
        ]
    return sorted(findings, key=lambda finding: len(register.codes) if finding.row_index is None else finding.row_index)


def _iter_findings(
    location: str, expected: dict[int, str], observation: LocationObservation | None
) -> Iterator[_Finding]:
    """Yield a finding for each row of `expected`, and for each additional item in `observation`."""
    if not observation:
        yield from (_Finding(location, NOT_SEEN, item, row_index=row) for row, item in expected.items())
        return
    label = observation.label.match
    items = observation.items
    matched = {row: next((item for item in items if _matches_item(item, code)), None) for row, code in expected.items()}
    extra_items = _find_extra_items(observation.items, [assigned for assigned in matched.values() if assigned])

    label_reason = label.unconfirmed_reason and f"The location's label is unconfirmed. {label.unconfirmed_reason}"

    def explain_unconfirmed_pair(item: ItemAssignment) -> str:
        return (
            label_reason
            or item.unconfirmed_reason
            or (item.match.unconfirmed_reason and f"The item is unconfirmed. {item.match.unconfirmed_reason}")
        )

    def build_finding(
        status: str, reason: str, item_text: str, item: ItemAssignment | None, row: int | None
    ) -> _Finding:
        return _Finding(location, DOUBTFUL if reason else status, item_text, observation, item, row, reason)

    for row, expected_item in sorted(expected.items(), key=lambda pair: not pair[1]):
        if item := matched[row]:
            status, reason = (
                MATCH,
                item.unconfirmed_reason if _is_pair_confirmed(label, item.match) else explain_unconfirmed_pair(item),
            )
        elif extra_items:
            status, reason = MISMATCH, explain_unconfirmed_pair(item := extra_items.pop(0))
        elif not observation.label.area:
            status, reason = DOUBTFUL, "This sign list or old index lacks the positions of items."
        elif expected_item:
            status, reason = NO_ITEM, label_reason and f"No item was read. {label_reason}"
        elif item := observation.fallback_code:
            status, reason = DOUBTFUL, item.match.unconfirmed_reason
        else:
            status, reason = MATCH, label_reason or ("" if observation.is_fully_visible else _OUT_OF_FRAME)
        yield build_finding(status, reason, expected_item, item, row)
    for item in extra_items:
        yield build_finding(MISMATCH, explain_unconfirmed_pair(item), "", item, max(expected, default=None))


def _explain_absence(expected_item: str, found_at: str, unassigned: CodeTrack | None) -> str:
    if found_at:
        return f"{expected_item} was read at {found_at}."
    if unassigned:
        file_name = unassigned.observation.indexed.flight.path.name
        return f"{expected_item} was read in {file_name}, outside any labelled location."
    return f"{expected_item} was not read in any location."


def _matches_item(item: ItemAssignment, expected: str) -> bool:
    return item.match.match_type != UNREGISTERED and Code.from_text(expected).key in list_zero_paddings(item.key)


def _find_extra_items(items: Sequence[ItemAssignment], matched: list[ItemAssignment]) -> list[ItemAssignment]:
    """Return the `items` not in `matched`. A low-confidence one that overlaps another is a misrecognition of it."""
    distinct = list(matched)
    for item in (item for item in items if item not in matched):
        is_new = item.match.is_confirmed and not any(_matches_item(item, previous.key) for previous in distinct)
        if is_new or all(abs(item.pair.offset - previous.pair.offset) > item.pair.size.real for previous in distinct):
            distinct.append(item)
    return distinct[len(matched) :]


def _is_pair_confirmed(label: CodeMatch, item: CodeMatch) -> bool:
    """Return whether `label` and `item` confirm their pairing: an OCR error rarely yields exactly the expected code."""
    if label.may_be_fragment or item.may_be_fragment:
        return False
    are_exact = (
        MISREAD not in (label.match_type, item.match_type) and min(label.confidence, item.confidence) >= MIN_CONFIDENCE
    )
    return (label.is_confirmed and item.is_confirmed) or (are_exact and (label.is_confirmed or item.is_confirmed))


def _select_frame(observation: LocationObservation, item: ItemAssignment | None) -> tuple[CodeTrack, TrajectoryPoint]:
    """Return the label's track, and its point in the frame that best shows `item`, or else the location."""
    if item:
        return item.pair.label, (item.pair.time_s, item.pair.label_box)
    return observation.label, observation.label.find_best_point(observation.geometry.item_offset)


def _build_location_reference(finding: _Finding) -> ImageReference | None:
    observation, item = finding.observation, finding.item
    if not observation:
        return None
    label, (time_s, box) = _select_frame(observation, item)
    seen, outline = label.observation, observation.geometry.project_outline(label, box)
    reference = ImageReference(seen.indexed.store, seen.sign_id, time_s, (box,), location_box=outline)
    if not item:
        return reference
    return reference._replace(
        item_boxes=(item.pair.neighbour_box,), item_sign_id=item.pair.neighbour.observation.sign_id
    )
