"""Streams an Excel workbook through openpyxl's parsers, and returns each cell as Excel displays it.

`load_workbook` is not enough. It loads every cell into memory or, in read-only mode, omits merged ranges and returns an
uncalculated formula as an empty cell. It also rejects a workbook for an invalid font or filter.
"""

from __future__ import annotations

import io
import re
from typing import Any, Iterator
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils import column_index_from_string
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_STYLE, REL_NS, SHEET_MAIN_NS

from signscout.formats.tables.cells import MergedRange, NumberedRow, Row, mark_merged_cells
from signscout.formats.tables.number_formats import (
    GENERAL,
    format_date,
    format_error,
    format_formula_result,
    format_number,
    format_text,
)
from signscout.formats.tables.zipped_xml import read_chunks, read_elements, strip_namespace

_EAST_ASIAN_DATE_FORMATS = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)" */?>')
_MAX_MERGED_RANGE_BYTES = 64
_STRICT_PREFIX = b"http://purl.oclc.org/ooxml/"
_TRANSITIONAL_NAMESPACES = {b"spreadsheetml/main": SHEET_MAIN_NS, b"officeDocument/relationships": REL_NS}


class _Package(ZipFile):
    """Adds what openpyxl lacks: part names are case-insensitive, and Strict Open XML has its own namespaces."""

    def find_member(self, part_name: str) -> str | None:
        return next((member for member in self.namelist() if member.lower() == part_name.lower()), None)

    def open(self, name: Any, *args: Any, **kwargs: Any) -> Any:
        stream: Any = super().open(self.find_member(name) or name, *args, **kwargs)
        if _STRICT_PREFIX not in stream.peek(512):
            return stream
        xml = stream.read()
        for suffix, namespace in _TRANSITIONAL_NAMESPACES.items():
            xml = xml.replace(_STRICT_PREFIX + suffix, namespace.encode())
        return io.BytesIO(xml)


class Workbook:
    def __init__(self, data: bytes) -> None:
        self._reader = ExcelReader(io.BytesIO(data), keep_links=False)
        self._package = self._reader.archive = _Package(io.BytesIO(data))
        self._reader.read_manifest()
        self._reader.read_strings()
        self._reader.read_workbook()
        self._is_1904_epoch = self._reader.wb.epoch.year == 1904
        self._formats_by_style = self._read_number_formats() if self._package.find_member(ARC_STYLE) else {}

    def read_sheets(self) -> Iterator[tuple[str, Iterator[NumberedRow]]]:
        """Yield the name and the rows of each visible worksheet."""
        for sheet in self._reader.parser.sheets:
            if sheet.state != "visible" or not sheet.id:  # a legacy VBA module is a sheet without a relationship
                continue
            if (link := self._reader.parser.rels[sheet.id]).Type.endswith("/worksheet"):
                yield sheet.name, mark_merged_cells(self._read_rows(link.target), self._read_merged_ranges(link.target))

    def _read_number_formats(self) -> dict[int, str]:
        """Return the number format of each cell style that is not General, by the style's index."""
        elements = read_elements(self._package, ARC_STYLE, ["numFmts", "cellXfs"])
        lists = {strip_namespace(element.tag): element for element in elements}
        custom = {int(entry.attrib["numFmtId"]): entry.attrib["formatCode"] for entry in lists.get("numFmts", ())}
        formats = {**BUILTIN_FORMATS, **_EAST_ASIAN_DATE_FORMATS, **custom}
        format_ids = enumerate(int(style.get("numFmtId", 0)) for style in lists.get("cellXfs", ()))
        return {index: formats.get(key, f"[built-in {key}]") for index, key in format_ids if key}

    def _read_rows(self, part_name: str) -> Iterator[NumberedRow]:
        parser = WorkSheetParser(None, self._reader.shared_strings, data_only=True)
        for row_element in read_elements(self._package, part_name, ["row"]):
            row_number, cells = parser.parse_row(row_element)
            parser.row_dimensions.clear()  # it would retain the height of every row
            row: Row = []
            for cell, element in zip(cells, row_element):
                if text := self._format_cell(cell, element):
                    row += [""] * (cell["column"] - len(row))
                    row[cell["column"] - 1] = text
            yield row_number, row

    def _read_merged_ranges(self, part_name: str) -> Iterator[MergedRange]:
        """Yield the merged ranges. They follow the rows in `part_name`, and a search is 20 times as fast as a parse."""
        xml = b""
        for chunk in read_chunks(self._package, part_name):
            xml = xml[xml.rfind(b">") + 1 :][-_MAX_MERGED_RANGE_BYTES:] + chunk
            for column, first_row, last_row in _MERGED_RANGE.findall(xml):
                yield MergedRange(column_index_from_string(column.decode()) - 1, int(first_row), int(last_row))

    def _format_cell(self, cell: dict[str, Any], element: Element) -> str:
        """Return the displayed text of `cell`, which openpyxl parsed from `element`."""
        value, data_type, number_format = cell["value"], cell["data_type"], self._formats_by_style.get(cell["style_id"])
        is_formula = element.find(FORMULA_TAG) is not None
        if value is None:
            is_empty_string = data_type == "str" and element.find(VALUE_TAG) is not None
            return format_formula_result("", None) if is_formula and not is_empty_string else ""
        if data_type == "n":
            text = format_number(value, number_format or GENERAL, self._is_1904_epoch)
            return format_formula_result(text, value) if is_formula else text
        if data_type == "e":
            return format_error(value)
        if data_type == "d":
            return format_date(str(value))
        text = str(value).upper() if data_type == "b" else (unescape(value) if "_x" in value else value).strip()
        return format_text(text, number_format) if number_format else text
