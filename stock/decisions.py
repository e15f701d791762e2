"""Applies a reviewer's verdicts to the exceptions of a check, and retains the machine's status of each row."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from signscout.pipeline.errors import InputError
from signscout.query.codes.code import Code
from signscout.stock import results
from signscout.stock.code_observations import FlightSet
from signscout.stock.decision_file import CONFIRM, CORRECT, Decision, compute_flights_id
from signscout.stock.decision_matching import CorrectionMatch, match_corrections
from signscout.stock.results import DISMISSED, DOUBTFUL, MATCH, MISMATCH, MISSING, NO_ITEM, SEEN, Check, CheckedCode

_MAX_EXAMPLES = 5
log = logging.getLogger("signscout")


def resolve_status(row: CheckedCode, is_confirmed: bool) -> str:
    """Return the status of `row` once confirmed or rejected. For a doubtful row, the verdict is on the recognition."""
    if row.status != DOUBTFUL:
        return row.status if is_confirmed else _get_success_status(row)
    if row.expected is None:
        if row.in_register:
            return SEEN if is_confirmed else MISSING
        return results.UNEXPECTED if is_confirmed else DISMISSED
    recognized_status = _classify_location(row.expected, row.found or "")
    if is_confirmed:
        return recognized_status
    return _get_success_status(row) if recognized_status != MATCH else NO_ITEM if row.expected else MISMATCH


def apply_decisions(check: Check, decisions: Sequence[Decision], flights: FlightSet | None = None) -> Check:
    """Return `check` of `flights` with `decisions` applied. One whose row has changed is skipped with a warning."""
    if flights:
        _verify_flights(decisions, flights)
    reviewed = list(_assign_decisions(check, decisions))
    matches = match_corrections(
        check, {decision.correction for *_, decision in reviewed if decision.verdict == CORRECT}
    )
    changes: dict[int, dict[str, Any]] = {}
    implied_changes: dict[int, dict[str, Any]] = {}
    for row_index, row, decision in reviewed:
        if decision.verdict == CORRECT:
            resolve = _resolve_item_correction if check.is_location_check else _resolve_code_correction
            change = resolve(check, row_index, decision.correction, matches[decision.correction])
            change["correction"] = decision.correction
            implied_changes.update(_iter_implied_changes(check, row, matches[decision.correction]))
        elif decision.verdict == CONFIRM:
            change = {"status": resolve_status(row, True)}
        else:
            change = _override_status(resolve_status(row, False), row)
        changes[row_index] = {**change, "verdict": decision.verdict}
    changes, statuses = {**implied_changes, **changes}, list(check.list_statuses())
    for row_index, change in changes.items():
        if statuses[row_index] != change["status"]:
            statuses[row_index], change["status_reason"] = change["status"], ""
        if change["status"] == MATCH:
            change["found_at"] = ""

    def build_row(row_index: int) -> CheckedCode:
        row = check.codes[row_index]
        return row._replace(machine_status=row.status, **changes.get(row_index, {}))

    return check._replace(
        codes=results.LazyRows(len(statuses), build_row), statuses=statuses, has_verdicts=True, register=None
    )


def _verify_flights(decisions: Sequence[Decision], flights: FlightSet) -> None:
    flights_id = compute_flights_id(indexed.flight.fingerprint for indexed in flights.indexed_flights)
    if foreign := next((decision for decision in decisions if decision.flights not in (None, flights_id)), None):
        raise InputError(
            f"the verdict on {foreign.code!r} was made for other flights ({foreign.flights}, not {flights_id});"
            " check the flights that were reviewed, or review these with --report"
        )


def _assign_decisions(check: Check, decisions: Sequence[Decision]) -> Iterator[tuple[int, CheckedCode, Decision]]:
    """Yield the index, the row and the decision of each row of `check` to which one of `decisions` applies."""
    by_code: dict[str, list[Decision]] = defaultdict(list)
    for decision in decisions:
        by_code[decision.code].append(decision)
    occurrences: Counter[tuple[str, str | None]] = Counter()
    used_decisions = set()
    for row_index, row in enumerate(check.codes):
        if row.code not in by_code:
            continue
        occurrences[key := (row.code, row.expected)] += 1
        if applicable := [entry for entry in by_code[row.code] if _is_applicable(entry, row, occurrences[key])]:
            if len({(entry.verdict, entry.correction) for entry in applicable}) > 1:
                raise InputError(f"the verdict file has different verdicts for {row.code!r}; keep one")
            used_decisions.update(applicable)
            yield row_index, row, applicable[0]
    _warn_of_unused([decision.code for decision in decisions if decision not in used_decisions])


def _is_applicable(decision: Decision, row: CheckedCode, occurrence: int) -> bool:
    reviewed_values = decision.expected, decision.found, decision.machine_status, decision.occurrence
    pairs = zip(reviewed_values, (row.expected, row.found, row.status, occurrence))
    return row.status in results.EXCEPTIONS and all(reviewed in (None, current or "") for reviewed, current in pairs)


def _override_status(status: str, row: CheckedCode) -> dict[str, Any]:
    """Return the fields of `row` that change when a reviewer overrides the machine's result with `status`."""
    if row.expected is None:
        return {"status": status}
    return {"status": status, "found": row.expected if status == MATCH else "", "belongs_at": ""}


def _resolve_code_correction(
    check: Check, row_index: int, correction: str, matches: Sequence[CorrectionMatch]
) -> dict[str, Any]:
    """Return the changed fields of the row at `row_index`, whose label reads `correction`."""
    row, registered = check.codes[row_index], [match for match in matches if match.row_indexes]
    if not Code.from_text(correction).key:
        raise InputError(f"the verdict 'correct' on {row.code!r} needs the label's text as its correction")
    relevant = [match for match in registered if row_index in match.row_indexes or not row.in_register]
    if not relevant:
        return {"status": MISSING if row.in_register else results.UNEXPECTED}
    return {"status": _get_success_status(row) if any(match.is_confirmed for match in relevant) else DOUBTFUL}


def _resolve_item_correction(
    check: Check, row_index: int, correction: str, matches: Sequence[CorrectionMatch]
) -> dict[str, Any]:
    """Return the changed fields of the row at `row_index`, whose location holds `correction`."""
    row = check.codes[row_index]
    if not (is_registered := any(match.row_indexes for match in matches)):
        matches = [CorrectionMatch(correction, True, [])] if Code.from_text(correction).key else []
    if row.status == results.UNEXPECTED:  # an item in no location; a registered one fails its own row
        return {"status": row.status if matches and not is_registered else DISMISSED, "found": correction}
    for match in matches:
        locations = [check.codes[index].code for index in match.row_indexes]
        if row.code not in locations:
            return {"status": MISMATCH, "found": match.text, "belongs_at": results.format_locations(locations)}
    # Any item that is registered here but not in this row has a row of its own.
    match_states = [match.is_confirmed for match in matches if row_index in match.row_indexes]
    found = (row.expected or "") if match_states else ""
    status = DOUBTFUL if match_states and not any(match_states) else _classify_location(row.expected or "", found)
    return {"status": status, "found": found, "belongs_at": ""}


def _iter_implied_changes(
    check: Check, row: CheckedCode, matches: Sequence[CorrectionMatch]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the exceptions that a correction of `row` resolves: the codes in `matches`, or this location's items."""
    for index in (index for match in matches if match.is_confirmed for index in match.row_indexes):
        target = check.codes[index]
        if target.status in results.EXCEPTIONS and (target.code == row.code or not check.is_location_check):
            yield index, {**_override_status(_get_success_status(target), target), "verdict": CORRECT}


def _get_success_status(row: CheckedCode) -> str:
    return DISMISSED if not row.in_register else SEEN if row.expected is None else MATCH


def _classify_location(expected_item: str, observed_item: str) -> str:
    return MATCH if observed_item == expected_item else MISMATCH if observed_item else NO_ITEM


def _warn_of_unused(codes: Sequence[str]) -> None:
    if codes:
        examples = ", ".join(map(repr, codes[:_MAX_EXAMPLES])) + (", ..." if codes[_MAX_EXAMPLES:] else "")
        log.warning("%d of the verdicts match no exception of this check, and are ignored: %s", len(codes), examples)
