"""Reads a workbook of Excel 97 to 2003 with xlrd, and returns each cell as Excel displays it."""

from __future__ import annotations

import io
from typing import Any, Iterator

from signscout.formats.extras import require_extra
from signscout.formats.tables.cells import MergedRange, NumberedRow, mark_merged_cells
from signscout.formats.tables.number_formats import GENERAL, format_error, format_number, format_text


def read_sheets(data: bytes) -> Iterator[tuple[str, Iterator[NumberedRow]]]:
    """Yield the name and the rows of each visible sheet of the workbook `data`."""
    with require_extra("stock", "reading an .xls file"):
        import xlrd
    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception as error:  # xlrd raises many exception types for a corrupt file
        raise ValueError(error) from error

    def format_cell(cell: Any) -> str:
        number_format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str or GENERAL
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return format_number(cell.value, number_format, bool(book.datemode))
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return format_error(xlrd.error_text_from_code[cell.value])
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return str(bool(cell.value)).upper()
        return format_text(cell.value.strip(), number_format)

    for sheet in book.sheets():
        if not sheet.visibility:
            rows = (list(map(format_cell, cells)) for cells in sheet.get_rows())
            merged_ranges = [MergedRange(left, top + 1, bottom) for top, bottom, left, _ in sheet.merged_cells]
            yield sheet.name, mark_merged_cells(enumerate(rows, 1), merged_ranges)
