"""Matches the text of a reviewer's correction to a check's rows, by the rules that apply to a recognized label."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from signscout.query.codes.candidates import MatchWord
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import UNREGISTERED, CodeMatcher
from signscout.stock.results import Check


class CorrectionMatch(NamedTuple):
    """A code in a correction. In a location check it is an item."""

    text: str  # as the register writes it, if it is registered
    is_confirmed: bool
    row_indexes: list[int]  # the rows that register it


def match_corrections(check: Check, corrections: Collection[str]) -> dict[str, list[CorrectionMatch]]:
    """Return the codes in each of `corrections`, as if it had been recognized with a confidence of 1."""
    if not corrections:
        return {}
    text_by_row = _list_registered_texts(check)
    matcher = CodeMatcher(list(text_by_row.values()))
    matches = {text: matcher.match_codes([MatchWord(part, 1.0, 0) for part in text.split()]) for text in corrections}
    matched_keys = {match.code.key for code_matches in matches.values() for match in code_matches}
    rows_by_code: dict[Code, list[int]] = defaultdict(list)
    for (row_index, text), key in zip(text_by_row.items(), matcher.code_index.keys):
        if key in matched_keys:
            rows_by_code[Code.from_text(text)].append(row_index)
    return {
        correction: [
            CorrectionMatch(match.printed_text, match.is_confirmed, [])
            if match.match_type == UNREGISTERED
            else CorrectionMatch(text_by_row[rows_by_code[match.code][0]], match.is_confirmed, rows_by_code[match.code])
            for match in code_matches
        ]
        for correction, code_matches in matches.items()
    }


def _list_registered_texts(check: Check) -> dict[int, str]:
    """Return each registered row's code or, in a location check, its expected item, by row index."""
    if check.register and not check.is_location_check:
        return dict(enumerate(check.register.codes))
    texts = (row.in_register and (row.code if row.expected is None else row.expected) for row in check.codes)
    return {row_index: text for row_index, text in enumerate(texts) if text}
