"""Checks a register against the flights of one or more indexes: each code is seen, doubtful, missing or unexpected."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from signscout.catalog.connection import open_index
from signscout.formats.files import is_database
from signscout.formats.register import Register, read_register
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import MIN_CONFIDENCE, validate_strings
from signscout.query.codes.code import Code
from signscout.query.codes.code_index import CodeIndex
from signscout.query.codes.code_matching import REGISTERED, UNREGISTERED, CodeMatcher
from signscout.query.codes.code_patterns import GenericFormat, Pattern
from signscout.stock import code_observations, locations
from signscout.stock.code_observations import CodeObservation, FlightSet, ImageReference, build_row
from signscout.stock.results import DOUBTFUL, MISSING, SEEN, UNEXPECTED, Check, CheckedCode, LazyRows

Codes = str | os.PathLike[str] | Iterable[str]  # a register's file, an earlier index, or the codes themselves
log = logging.getLogger("signscout")


class ExpectedCodes(NamedTuple):
    """A loaded register, with its patterns."""

    register: Register
    pattern: Pattern | None = None  # matches unregistered codes or locations
    item_pattern: Pattern | None = None
    # For a register built from an index: its low-confidence keys, and its incomplete flights' reasons.
    unconfirmed_keys: Collection[str] = ()
    incomplete: dict[str, str] = {}
    has_failed_files: bool = False


def load_expected_codes(
    codes: Codes,
    column: str | None = None,
    pattern: str | None = None,
    item: str | None = None,
    item_pattern: str | None = None,
    encoding: str | None = None,
) -> ExpectedCodes:
    code_regex, item_regex = (None if text is None else Pattern(text) for text in (pattern, item_pattern))
    path = Path(codes) if isinstance(codes, (str, os.PathLike)) else None
    is_index = path is not None and is_database(path)
    if (column, item) != (None, None) and (not path or is_index):
        hint = "; for the locations and items of an index, give --pattern and --item-pattern" if item else ""
        raise InputError(f"--column and --item need a register that is a spreadsheet or a CSV file{hint}")
    if item_regex and not (code_regex if is_index else item):
        raise InputError(f"--item-pattern needs {'--pattern, for the locations' if is_index else '--item'}")
    if path and is_index:
        return _load_from_index(path, code_regex, item_regex)
    register = read_register(path, column, item=item, encoding=encoding) if path else _build_register(codes)
    return ExpectedCodes(register, code_regex, item_regex)


def check_flights(expected: ExpectedCodes, flights: FlightSet) -> tuple[Check, Sequence[ImageReference | None]]:
    """Return the check of `expected` against `flights`, and each row's image reference. Both are built lazily."""
    if expected.register.items is None:
        result, references = _check_codes(expected, flights)
    else:
        result, references = locations.check_locations(
            expected.register, expected.pattern, expected.item_pattern, expected.unconfirmed_keys, flights
        )
    incomplete = {**expected.incomplete, **flights.report_incomplete()}
    has_failed_files = expected.has_failed_files or flights.has_failed_files
    return result._replace(incomplete=incomplete, has_failed_files=has_failed_files), references


def _check_codes(expected: ExpectedCodes, flights: FlightSet) -> tuple[Check, Sequence[ImageReference | None]]:
    register = expected.register
    texts, matcher = register.codes, CodeMatcher(register.codes, expected.pattern)
    registered, unexpected = _find_best_observations(flights, matcher)
    _warn_of_variants(texts, matcher.code_index)
    keys, variant_keys = matcher.code_index.keys, matcher.code_index.ambiguous_shapes
    best = list(map({code.key: seen for code, seen in registered.items()}.get, keys))
    for row in (row for row, key in enumerate(keys) if key in variant_keys) if variant_keys else ():
        best[row] = registered.get(Code.from_text(texts[row]))
    statuses = [MISSING if seen is None else SEEN if seen.match.is_confirmed else DOUBTFUL for seen in best]
    # A recognition that is a candidate for a registered code is not also unexpected.
    used_texts = {seen.match.printed_text for seen in registered.values() if seen.match.match_type != REGISTERED}
    for seen in _deduplicate_codes(unexpected):
        if seen.match.printed_text not in used_texts:
            best.append(seen)
            is_confirmed = seen.match.is_confirmed and seen.match.code.key not in expected.unconfirmed_keys
            statuses.append(UNEXPECTED if is_confirmed else DOUBTFUL)

    def build_code_row(row: int) -> CheckedCode:
        if (seen := best[row]) is None:
            return CheckedCode(texts[row], MISSING, columns=register.get_extra_fields(row))
        reason = seen.match.unconfirmed_reason or (locations.UNCONFIRMED_EARLIER if statuses[row] == DOUBTFUL else "")
        if row < len(texts):
            return build_row(texts[row], statuses[row], register.get_extra_fields(row), seen, reason=reason)
        return build_row(seen.match.printed_text, statuses[row], None, seen, reason=reason)

    references = LazyRows(
        len(best), lambda row: code_observations.build_image_reference(seen) if (seen := best[row]) else None
    )
    rows = LazyRows(len(best), build_code_row)
    return Check(rows, register.column_names, {}, statuses=statuses, register=register), references


def _find_best_observations(
    flights: FlightSet, matcher: CodeMatcher
) -> tuple[dict[Code, CodeObservation], dict[Code, CodeObservation]]:
    """Return the best observation of each code in `flights`, as two dicts by code: registered, then unregistered."""
    registered: dict[Code, CodeObservation] = {}
    unexpected: dict[Code, CodeObservation] = {}
    for indexed in flights.indexed_flights:
        for seen in flights.iter_observations(indexed, matcher):
            match = seen.match
            if match.match_type != UNREGISTERED or match.confidence >= MIN_CONFIDENCE:
                best = unexpected if match.match_type == UNREGISTERED else registered
                if (previous := best.get(match.code)) is None or _compute_rank(seen) > _compute_rank(previous):
                    best[match.code] = seen
    return registered, unexpected


def _compute_rank(seen: CodeObservation) -> tuple[bool, bool, float]:
    return seen.match.is_confirmed, seen.match.match_type == REGISTERED, seen.match.confidence


def _deduplicate_codes(unexpected: dict[Code, CodeObservation]) -> list[CodeObservation]:
    """Return the best of `unexpected` for each distinct code, in key order. V-20-4 and V204 are the same code."""
    distinct: list[CodeObservation] = []
    for _, codes in groupby(sorted(unexpected), lambda code: code.key):
        start = len(distinct)
        for seen in sorted(map(unexpected.__getitem__, codes), key=_compute_rank, reverse=True):
            if not any(seen.match.code.is_compatible_with(previous.match.code) for previous in distinct[start:]):
                distinct.append(seen)
    return distinct


def _warn_of_variants(texts: Sequence[str], code_index: CodeIndex) -> None:
    first_texts: dict[str, str] = {}
    for text, key in zip(texts, code_index.keys) if code_index.has_duplicates else ():
        if (first := first_texts.setdefault(key, text)) != text and code_index.are_equivalent(
            Code.from_text(text), Code.from_text(first)
        ):
            log.warning("the register's codes %r and %r are equivalent, so one label matches both", first, text)
            return


def _build_register(values: object) -> Register:
    codes = validate_strings(values, "register")
    if empty := [code for code in codes if not Code.from_text(code).key]:
        raise InputError(f"the register's code {empty[0]!r} has no letters or digits")
    if not codes:
        raise InputError("the register is empty")
    return Register([" ".join(code.split()) for code in codes])


def _load_from_index(path: Path, pattern: Pattern | None, item_pattern: Pattern | None) -> ExpectedCodes:
    """Return the high-confidence codes in the index at `path` as the expected codes."""
    with open_index(path) as index, index.begin_read():
        flights = FlightSet([index])
        if pattern and item_pattern:
            register, unconfirmed_keys = locations.build_register(flights, pattern, item_pattern)
        else:
            _, observations = _find_best_observations(flights, CodeMatcher((), pattern or GenericFormat()))
            matches = [seen.match for seen in _deduplicate_codes(observations)]
            register = Register([entry.printed_text for entry in matches if entry.is_confirmed])
            unconfirmed_keys = {entry.code.key for entry in matches if not entry.is_confirmed}
    if not register.codes:
        condition = "fits the pattern" if pattern else "has a digit"
        raise InputError(f"the index {path} has no high-confidence word that {condition}")
    return ExpectedCodes(
        register, pattern, item_pattern, unconfirmed_keys, flights.report_incomplete(), flights.has_failed_files
    )
