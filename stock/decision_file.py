"""Reads a reviewer's verdicts: the CSV file that a check's page downloads, which a spreadsheet may have saved again."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from signscout.formats.header import normalize_column_name
from signscout.formats.tables import read_sheets
from signscout.formats.tables.cells import InvalidCell
from signscout.pipeline.errors import InputError

FORMAT = 2  # adds the columns occurrence and flights, and writes EMPTY_LOCATION where format 1 left a blank
CONFIRM, REJECT, CORRECT = VERDICTS = ("confirm", "reject", "correct")
EMPTY_LOCATION = "-"  # the correction for a location that holds no item
_MAX_SIZE_MB = 128
_ESCAPE_PREFIX = re.compile("^'")  # the page escapes cells that a spreadsheet would evaluate or convert


class Decision(NamedTuple):
    """A row of the file. A field is None if the file lacks its column, and then matches any value in the check."""

    code: str
    verdict: str
    correction: str = ""  # the label's true text, or the item that is in the location
    expected: str | None = None
    # The machine's result at the time of the review.
    machine_status: str | None = None
    found: str | None = None
    occurrence: int | None = None  # numbers the rows that have this code and expected item, from 1
    flights: str | None = None  # the result of compute_flights_id for the reviewed flights


def compute_flights_id(fingerprints: Iterable[str]) -> str:
    """Return an id for the set of flights with `fingerprints`. Verdict files store it, so it must never change."""
    return "id-" + hashlib.sha256(" ".join(sorted(set(fingerprints))).encode()).hexdigest()[:16]


def read_decisions(path: Path) -> list[Decision]:
    source = f"the verdict file {path}"
    sheets = read_sheets(path, "decisions", _MAX_SIZE_MB)
    rows = sheets[0].rows if sheets else iter(())
    column_names = next(
        (names for row in rows if {"code", "verdict"} <= set(names := list(map(normalize_column_name, row)))), None
    )
    if not column_names:
        raise InputError(f"{source} lacks the columns code and verdict; download it from the page of `check --report`")
    decisions = []
    for row in rows:
        cells = dict(zip(column_names, [*row, *[""] * len(column_names)]))
        if cells.get("format", "") not in ("", "1", str(FORMAT)):
            raise InputError(f"{source} has format {cells['format']}, above the supported {FORMAT}; upgrade signscout")
        if not cells["verdict"]:
            continue
        fields = {name: cells[name] for name in Decision._fields if name in cells}
        for cell in fields.values():
            if isinstance(cell, InvalidCell):
                raise InputError(f"{source} has {str(cell)!r}, and {cell.reason}; use the file as it was downloaded")
            if sheets[0].is_encoding_guessed and not cell.isascii():
                raise InputError(f"{source} is not Unicode, so {cell!r} is ambiguous; save it as UTF-8")
        if cells.get("format") == "1" and fields.get("correction") == "" and fields["verdict"] == CORRECT:
            fields["correction"] = EMPTY_LOCATION
        decisions.append(_parse_decision({name: _ESCAPE_PREFIX.sub("", cell) for name, cell in fields.items()}, source))
    return decisions


def _parse_decision(fields: Mapping[str, str], source: str) -> Decision:
    code, verdict, correction = fields["code"], fields["verdict"].lower(), fields.get("correction", "")
    if verdict not in VERDICTS:
        raise InputError(f"{source} gives {code!r} the verdict {verdict!r}, not {', '.join(VERDICTS)}")
    if verdict == CORRECT and not correction:
        raise InputError(
            f"{source} gives {code!r} the verdict 'correct' without a correction; put the label's text, or"
            f" {EMPTY_LOCATION!r} for an empty location, in the column correction. To agree with a row, use 'confirm'"
        )
    if (occurrence := fields.get("occurrence")) and not occurrence.isdecimal():
        raise InputError(f"{source} gives {code!r} the occurrence {occurrence!r}, which is not an integer")
    return Decision(
        code=code,
        verdict=verdict,
        correction=correction,
        expected=fields.get("expected"),
        machine_status=fields.get("machine_status"),
        found=fields.get("found"),
        occurrence=int(occurrence) if occurrence else None,
        flights=fields.get("flights") or None,
    )
