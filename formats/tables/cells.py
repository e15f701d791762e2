"""The cells that every table reader returns: strings, with subclasses for invalid and merged cells."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, List, NamedTuple, Tuple

Row = List[str]
NumberedRow = Tuple[int, Row]  # the first row of a sheet is number 1


class InvalidCell(str):
    """A cell whose text is usable as a remark, but not as a code, for the given `reason`."""

    reason: str

    def __new__(cls, text: str, reason: str) -> InvalidCell:
        cell = super().__new__(cls, text)
        cell.reason = reason
        return cell


class MergedCell(str):
    """An empty cell below the first cell of a merged range, whose text is `anchor_text`."""

    anchor_text: str

    def __new__(cls, anchor_text: str) -> MergedCell:
        cell = super().__new__(cls)
        cell.anchor_text = anchor_text
        return cell


class MergedRange(NamedTuple):
    column_index: int
    first_row: int
    last_row: int


def mark_merged_cells(
    numbered_rows: Iterable[NumberedRow], merged_ranges: Iterable[MergedRange]
) -> Iterator[NumberedRow]:
    """Yield each of `numbered_rows`, with a MergedCell wherever one of `merged_ranges` extends down into it."""
    ranges_by_first_row: dict[int, list[MergedRange]] = {}
    for merged_range in merged_ranges:
        ranges_by_first_row.setdefault(merged_range.first_row, []).append(merged_range)
    active_ranges: list[tuple[MergedRange, MergedCell]] = []
    for row_number, row in numbered_rows:
        if active_ranges and row:
            active_ranges = [(span, cell) for span, cell in active_ranges if row_number <= span.last_row]
            row = row.copy()  # the repeated rows of an OpenDocument sheet are one list
            for (column_index, _, _), cell in active_ranges:
                row += [""] * (column_index + 1 - len(row))
                row[column_index] = cell
        for span in ranges_by_first_row.get(row_number, ()):
            if span.column_index < len(row):
                active_ranges.append((span, MergedCell(row[span.column_index])))
        yield row_number, row


def get_cell(row: Row, column_index: int) -> str:
    """Return the cell of `row` in column `column_index`, or "" if the row is shorter."""
    return row[column_index] if column_index < len(row) else ""


def format_column_letter(column_index: int) -> str:
    """Return A for a `column_index` of 0, and AA for 26."""
    prefix = format_column_letter(column_index // 26 - 1) if column_index >= 26 else ""
    return prefix + chr(ord("A") + column_index % 26)


def format_cell_reference(row_number: int, column_index: int) -> str:
    return f"{format_column_letter(column_index)}{row_number}"


def compute_shape(cell: str) -> str:
    """Return `cell` with A for each alphabetic run and 9 for each numeric run: A-9 for both V-204 and PU-17."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "A", cell))
