"""Reads an OpenDocument spreadsheet, which stores the displayed text of each cell."""

from __future__ import annotations

import re
from typing import Iterator
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from signscout.formats.tables.cells import InvalidCell, MergedRange, NumberedRow, Row, mark_merged_cells
from signscout.formats.tables.number_formats import format_date, format_error, format_formula_result, format_number
from signscout.formats.tables.zipped_xml import read_elements, strip_namespace

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_EXTENDED_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_GROUPED_DIGITS = re.compile(r"(?<!\d)\d{1,3}([,.'\u2019\s])(\d{2,3}\1)*\d{3}(?!\d)")
_MAX_COLUMNS = 16_384
_WHITESPACE_BY_TAG = {f"{_TEXT}s": " ", f"{_TEXT}tab": " ", f"{_TEXT}line-break": "\n"}


def read_sheets(archive: ZipFile, max_cells: int) -> Iterator[tuple[str, Iterator[NumberedRow]]]:
    """Return the name and the rows of each visible sheet of `archive`."""
    invisible_styles, cell_count = set(), 0
    tables: list[_Table] = []
    for element in read_elements(archive, "content.xml", ["style", "table", "table-row"]):
        if (name := strip_namespace(element.tag)) == "table":
            tables.append(_Table(element.get(f"{_TABLE}name", ""), element.get(f"{_TABLE}style-name")))
        elif name == "style":
            if any(child.get(f"{_TABLE}display") == "false" for child in element):
                invisible_styles.add(element.get(f"{_STYLE}name"))
        elif (cell_count := cell_count + len(tables[-1].add_row(element))) > max_cells:
            raise ValueError(f"it has over {max_cells:,} cells")
    return ((table.name, table.expand_rows()) for table in tables if table.style not in invisible_styles)


class _Table:
    """A sheet whose rows stay run-length encoded, as in the file, until they are read."""

    def __init__(self, name: str, style: str | None) -> None:
        self.name, self.style, self._next_row_number = name, style, 1
        self._row_runs: list[tuple[range, Row]] = []
        self._merged_ranges: list[MergedRange] = []

    def add_row(self, row_element: Element) -> Row:
        row: Row = []
        column_index, row_number = 0, self._next_row_number
        for cell in row_element:
            repeat_count = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if text := _format_cell(cell):
                if column_index + repeat_count > _MAX_COLUMNS:
                    raise ValueError(f"it has over {_MAX_COLUMNS:,} columns")
                row += [""] * (column_index - len(row)) + [text] * repeat_count
                if row_span := cell.get(f"{_TABLE}number-rows-spanned"):
                    self._merged_ranges.append(MergedRange(column_index, row_number, row_number + int(row_span) - 1))
            column_index += repeat_count
        self._next_row_number += int(row_element.get(f"{_TABLE}number-rows-repeated", 1))
        if row:
            self._row_runs.append((range(row_number, self._next_row_number), row))
        return row

    def expand_rows(self) -> Iterator[NumberedRow]:
        numbered_rows = ((row_number, row) for row_numbers, row in self._row_runs for row_number in row_numbers)
        return mark_merged_cells(numbered_rows, self._merged_ranges)


def _format_cell(cell: Element) -> str:
    text = "\n".join(map(_extract_text, cell.findall(f"{_TEXT}p"))).strip()
    if cell.get(f"{_OFFICE}value-type") in ("date", "time"):
        return format_date(cell.get(f"{_OFFICE}date-value") or text)
    if cell.get(_EXTENDED_TYPE) == "error":
        return format_error(text or "(error)")
    is_formula = f"{_TABLE}formula" in cell.attrib
    if not (stored_value := cell.get(f"{_OFFICE}value")):
        has_result = text or f"{_OFFICE}string-value" in cell.attrib or cell.find(f"{_TEXT}p") is not None
        return format_formula_result(text, None) if is_formula and not has_result else text
    value = float(stored_value)
    general_text = format_number(value)
    if isinstance(general_text, InvalidCell) or not text.strip("#") or "E+" in text:
        text = general_text
    elif (match := _GROUPED_DIGITS.search(text)) and (digits := re.sub(r"\D", "", match[0])) == str(abs(int(value))):
        text = text.replace(match[0], digits)  # as format_number omits thousands separators
    return format_formula_result(text, value) if is_formula else text


def _extract_text(element: Element) -> str:
    parts = (_WHITESPACE_BY_TAG.get(child.tag, "") + _extract_text(child) + (child.tail or "") for child in element)
    return (element.text or "") + "".join(parts)
