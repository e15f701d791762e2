"""Writes a workbook of one large sheet.

XlsxWriter writes the package, the styles and the header. The rows are streamed into it as XML, because its API takes
one call for each cell, which is five times slower.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from signscout.formats.extras import require_extra
from signscout.formats.ownership import SUBTITLE_SIGNATURE

MAX_ROWS = 1_048_575  # Excel's limit, less the header
_MAX_CELL_LENGTH = 32_767
_SHEET_PART = "xl/worksheets/sheet1.xml"
# ECMA-376 escapes a character that XML lacks as _xHHHH_, and so also an underscore that would start such an escape.
_NEEDS_ESCAPING = re.compile("[&<>\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class Workbook:
    def __init__(self, widths: Mapping[str, int], row_count: int, colours: Iterable[str]) -> None:
        """`widths` has each column's name and width in characters. `colours` are the fills that cells may have."""
        self._skeleton, last_column = io.BytesIO(), len(widths) - 1
        with import_xlsxwriter().Workbook(self._skeleton, {"in_memory": True}) as book:
            sheet, bold = book.add_worksheet("Check"), book.add_format({"bold": True})
            fills = {colour: book.add_format({"bg_color": colour}) for colour in colours}
            for column, width in enumerate(widths.values()):
                sheet.set_column(column, column, width)
            # These placeholders give the styles their indices, and the sheet its dimension.
            for column, style in enumerate([bold, *fills.values()]):
                sheet.write_blank(0, column, None, style)
            sheet.write_blank(row_count, last_column, None, bold)
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, row_count, last_column)
        self.style_by_colour: dict[str, int] = {colour: style.xf_index for colour, style in fills.items()}
        self._header = "".join(format_cell(name, bold.xf_index) for name in widths)

    def write_rows(self, file: IO[bytes], batches: Iterable[Sequence[str]]) -> None:
        """Write the workbook to `file`. Each of `batches` has rows, and a row is its cells from `format_cell`."""
        buffer = io.BytesIO()  # `file` may be a pipe
        with ZipFile(self._skeleton) as skeleton, ZipFile(buffer, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.comment = SUBTITLE_SIGNATURE.encode()  # a signature at the end of the file, until Excel saves it
            for name in skeleton.namelist():
                if name != _SHEET_PART:
                    archive.writestr(name, skeleton.read(name))
            head, _, tail = re.split(b"</?sheetData>", skeleton.read(_SHEET_PART))
            with archive.open(_SHEET_PART, "w") as part:
                part.write(head + f'<sheetData><row r="1">{self._header}</row>'.encode())
                start = 2
                for rows in batches:
                    part.write(
                        "".join([f'<row r="{number}">{row}</row>' for number, row in enumerate(rows, start)]).encode()
                    )
                    start += len(rows)
                part.write(b"</sheetData>" + tail)
        file.write(buffer.getbuffer())


def format_cell(value: object, style: int = 0) -> str:
    """Return the XML of a cell. A string is always a text cell, so Excel neither evaluates nor converts it."""
    if value is None or value == "":
        return "<c/>"
    if isinstance(value, str):
        text = _NEEDS_ESCAPING.sub(_escape_character, value[:_MAX_CELL_LENGTH])
        space = "" if text == text.strip() else ' xml:space="preserve"'
        return f'<c s="{style}" t="inlineStr"><is><t{space}>{text}</t></is></c>'
    return f'<c t="b"><v>{value:d}</v></c>' if isinstance(value, bool) else f"<c><v>{value}</v></c>"


format_cell_cached = lru_cache(maxsize=4096, typed=True)(format_cell)


def import_xlsxwriter() -> Any:
    with require_extra("stock", "writing a workbook"):
        import xlsxwriter
    return xlsxwriter


def _escape_character(match: re.Match[str]) -> str:
    return _ENTITIES.get(match[0]) or f"_x{ord(match[0]):04X}_"
