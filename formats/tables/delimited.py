"""Streams the rows of a CSV file, and detects its delimiter."""

from __future__ import annotations

import csv
import re
from collections import Counter
from itertools import chain, islice
from typing import Iterator

from signscout.formats.tables.cells import Row, compute_shape
from signscout.pipeline.errors import InputError

_DELIMITERS = "\t;|,"  # in order of precedence: a comma may be part of a number
_SAMPLE_LINE_COUNT = 200
_BYTE_ORDER_MARK = "\ufeff"
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?\s*')  # Excel's optional first line


def read_rows(lines: Iterator[str], source: str, strict: bool) -> Iterator[Row]:
    """Yield the rows in `lines`. With `strict`, an unbalanced quote, which would join rows, raises InputError."""
    sample, line_number = list(islice(lines, _SAMPLE_LINE_COUNT)), 1
    if declaration := _DELIMITER_DECLARATION.fullmatch(sample[0]) if sample else None:
        sample[0] = "\n"
    try:
        delimiter = declaration[1] if declaration else _detect_delimiter([line for line in sample if line.strip()])
        reader = csv.reader(chain(sample, lines), delimiter=delimiter, skipinitialspace=True, strict=strict)
        width = _find_modal_width(sample, delimiter)[0]
        for row in reader:
            is_irregular = reader.line_num > line_number or len(row) < width
            if strict and (delimiter in row or (is_irregular and _has_joined_cells(row, delimiter, width))):
                raise csv.Error("a quoted cell includes the cells after it")
            cells = list(map(str.strip, row))
            text = "".join(cells)
            yield list(map(_unwrap_cell, cells)) if '="' in text or _BYTE_ORDER_MARK in text else cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{source}, line {line_number}: {error}; is there a stray quote, or a ditto mark?") from error


def _unwrap_cell(cell: str) -> str:
    """Return `cell` without the ="..." that protects leading zeros, or the byte order mark of a concatenated file."""
    cell = cell.lstrip(_BYTE_ORDER_MARK)
    return cell[2:-1] if cell[:2] == '="' and cell[-1] == '"' else cell


def _has_joined_cells(row: Row, delimiter: str, width: int) -> bool:
    """Return whether quotes that were typed as ditto or inch marks have joined several cells of `row` into one.

    A remark may also contain `delimiter` and line breaks. But it does not start with either, it has a space after a
    comma, and its last line does not have the shape of a row of `width` cells.
    """
    for index, cell in enumerate(row):
        if delimiter not in cell and not cell.endswith(("\r", "\n")):
            continue
        # If the quotes were literal text, the record's first and last lines would be these two rows.
        lines = [line.split(delimiter) for line in re.split(r"\r\n|[\r\n]", cell)]
        first_row, last_row = row[:index] + lines[0], lines[-1] + row[index + 1 :]
        is_prose = f"{delimiter} " in cell
        if len(lines) == 1:
            is_joined = (
                not is_prose and len(row) + len(lines[0]) - 1 == width > len(row) and any(map(str.isalpha, cell))
            )
        else:
            shapes = ([compute_shape(text.strip()) for text in pair] for pair in zip(first_row, last_row))
            has_row_shape = any(upper == lower and upper not in ("", "A") for upper, lower in shapes)
            is_irregular = not lines[0][0].strip() or (len(first_row) == len(last_row) and not is_prose)
            is_joined = has_row_shape or (is_irregular and delimiter in cell)
        if is_joined:
            return True
    return False


def _find_modal_width(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return the most frequent cell count above 1 in `lines`, and its frequency."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most `lines` into equal numbers of cells."""
    delimiter = max(_DELIMITERS, key=lambda candidate: _find_modal_width(lines, candidate)[1])
    has_only_numeric_commas = not any(re.search(r",(?!\d)|(?<!\d),", line) for line in lines)
    if delimiter == "," and has_only_numeric_commas and not all("," in line for line in lines):
        return "\t"  # a single column that contains 12,5 or 10,000
    return delimiter
