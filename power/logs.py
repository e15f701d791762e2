"""Reads energy logs recorded elsewhere: the referee's power.csv and wt310.csv, and Yokogawa's own export."""

from __future__ import annotations

import csv
import math
from pathlib import Path
from typing import NamedTuple

from signscout.formats.files import read_text
from signscout.pipeline.errors import InputError

MAX_MB = 64
_EXPORT_ENERGY = "accumulated energy(wh)"
_MISSING = ("---", "", "nan", "inf")


class EnergyLog(NamedTuple):
    gross_wh: float
    seconds: float
    error: str  # the referee's code, or empty
    source: str


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_energy_log(path: Path) -> EnergyLog:
    text = read_text(path, "power log", MAX_MB)
    # A spreadsheet may have changed the delimiter. wt310.csv has a tab after each comma, so a tie goes to the comma.
    reader = csv.reader(text.splitlines(), delimiter=max(",;\t", key=text.count), skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader if "".join(cells).strip()]
    except csv.Error as error:
        raise InputError(f"the power log {path} is not CSV: {error}") from error
    for header_index, header in enumerate(rows):
        names, body = [cell.lower() for cell in header.cells], rows[header_index + 1 :]
        if {"power", "time", "error"} <= set(names):
            return _parse_referee_log(path, names, body)
        if {"time", _EXPORT_ENERGY} <= set(names):
            end = next((index for index, row in enumerate(body) if row.cells[0] == "**DATA_END**"), len(body))
            return _parse_trace(path, body[:end], names.index(_EXPORT_ENERGY), names.index("time"), "Yokogawa export")
        if len(list(filter(None, names))) == 5 and names[0].startswith(("v", "u")) and "time" in names[4]:
            return _parse_trace(path, body, 3, 4, "wt310.csv")
    raise InputError(f"{path} lacks the header of the referee's power.csv or wt310.csv, or of a Yokogawa export")


def _parse_referee_log(path: Path, names: list[str], body: list[_Row]) -> EnergyLog:
    if not body:
        raise InputError(f"the power log {path} has a header and no row")
    row = body[-1]  # the referee also uses the last row
    cells_by_name = dict(zip(names, row.cells))
    gross_wh, seconds = (_parse_number(path, row, names.index(name)) for name in ("power", "time"))
    error = cells_by_name.get("error", "")
    if error and not (error.isalpha() or error == "???"):
        raise InputError(f"{path}, line {row.line}: {error!r} is no error code; do the numbers have decimal commas?")
    if not error and (gross_wh < 0 or seconds < 0):
        raise InputError(
            f"{path}, line {row.line}: a negative figure, which the referee writes if it cannot read the meter"
        )
    source = "estimate, not a measurement" if cells_by_name.get("source") == "estimate" else "power.csv"
    return EnergyLog(gross_wh, seconds, error, source)


def _parse_trace(path: Path, body: list[_Row], energy_column: int, time_column: int, source: str) -> EnergyLog:
    """Return the totals of a trace: `energy_column` and `time_column` are cumulative, so the last row has them."""
    rows = [
        row
        for row in body
        if len(row.cells) > max(energy_column, time_column) and row.cells[energy_column].lower() not in _MISSING
    ]
    points = [
        (_parse_number(path, row, time_column), _parse_number(path, row, energy_column), row.line) for row in rows
    ]
    if not points:
        raise InputError(f"the power log {path} has no reading of energy")
    for (earlier_s, earlier_wh, _), (later_s, later_wh, line) in zip(points, points[1:]):
        if later_s < earlier_s or later_wh < earlier_wh:
            raise InputError(f"{path}, line {line}: time or energy goes down; give one run, in the order it was logged")
    return EnergyLog(points[-1][1], points[-1][0], "", source)


def _parse_number(path: Path, row: _Row, column: int) -> float:
    text = row.cells[column] if column < len(row.cells) else ""
    try:
        if math.isfinite(value := float(text)) and abs(value) < 9e37:  # the meter's sentinel values for NAN and INF
            return value
    except ValueError:
        pass
    raise InputError(f"{path}, line {row.line}: {text!r} is not a reading; write numbers as in 1234.5")
