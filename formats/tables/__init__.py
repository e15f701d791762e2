"""Reads a spreadsheet or a CSV file into rows of text. The rows are read lazily."""

from __future__ import annotations

import io
import json
import logging
import re
import zlib
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple
from zipfile import BadZipFile, ZipFile

from signscout.formats.files import detect_document_type, read_bytes
from signscout.formats.tables import delimited, ods, xls
from signscout.formats.tables.cells import NumberedRow, Row
from signscout.pipeline.errors import InputError

MAX_ROWS = 1_000_000
_MAX_HEADER_ROWS = 100  # in addition to MAX_ROWS
_MAX_LINE_LENGTH = 2**16  # header detection is still fast on a line of this many delimiters
_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MAX_EXPANSION = 4  # of the size limit, for a decompressed workbook, which is mostly markup
_ARCHIVE_ERRORS = (BadZipFile, EOFError, OSError, RuntimeError, zlib.error)
_CONTENT_ERRORS = (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError)
_RULE_CHARACTERS = " -=_:+|*`\u2013\u2014\x1a"  # of a horizontal rule, and the end-of-file character of DOS
# Exports that are named .xls or .csv may be HTML fragments, MHTML, JSON or SYLK. A quoted cell may contain markup.
_MARKUP = re.compile(
    r'(?i)\s*(<[a-z!?][^<>]*>\s*<|MIME-Version:|[\[{]\s*[\[{"]|ID;P\w*(;[NE])*\s+[BFP];)|[^"]*<(table|tr)[\s>]'
)
log = logging.getLogger("signscout")


class Sheet(NamedTuple):
    name: str  # empty for a CSV file
    numbered_rows: Iterator[NumberedRow]  # without the empty ones
    is_encoding_guessed: bool = False  # the file is not Unicode, and was decoded as cp1252

    @property
    def rows(self) -> Iterator[Row]:
        return (row for _, row in self.numbered_rows)


def read_sheets(path: Path, role: str, limit_mb: int, strict: bool = True, encoding: str | None = None) -> list[Sheet]:
    """Return the non-empty sheets of `path`, which messages call `role`. Without `strict`, any text is accepted."""
    data, source = read_bytes(path, role, limit_mb), f"the {role} {path}"
    if data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE)):
        sheets = _read_workbook(data, source, limit_mb * 2**20)
    else:
        sheets = [_read_text_sheet(data, source, strict, encoding)]
    row_counter = count(1)

    def skip_empty_rows(rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
        for row_number, row in rows:
            if "".join(row).strip(_RULE_CHARACTERS):
                if next(row_counter) > MAX_ROWS + _MAX_HEADER_ROWS:
                    raise InputError(f"{source} has more rows than the limit of {MAX_ROWS:,}")
                yield row_number, row

    nonempty_sheets = []
    for sheet in sheets:
        if first_row := next(rows := skip_empty_rows(sheet.numbered_rows), None):
            nonempty_sheets.append(sheet._replace(numbered_rows=chain([first_row], rows)))
    return nonempty_sheets


def _read_text_sheet(data: bytes, source: str, strict: bool, encoding: str | None) -> Sheet:
    # json.detect_encoding identifies each Unicode encoding, with or without a byte order mark.
    codec, is_encoding_guessed = encoding or json.detect_encoding(data), False
    try:
        text = data.decode(codec)
    except LookupError as error:
        raise InputError(f"encoding must name a codec, such as cp1251, cp932 or gb18030, got {encoding!r}") from error
    except UnicodeError as error:
        if encoding:
            raise InputError(f"{source} is not in the encoding {encoding}: {error}") from error
        codec, is_encoding_guessed = "cp1252", True
        text = data.decode(codec, "replace")
    if document_type := detect_document_type(text):
        raise InputError(f"{source} is {document_type}; save it as CSV")
    if _MARKUP.match(text[:_MAX_LINE_LENGTH]):
        raise InputError(f"{source} is a web page or other markup; open it in a spreadsheet, and save it as CSV")
    if "\0" in text:
        raise InputError(f"{source} is neither a spreadsheet nor text: it has NUL bytes; save it as CSV in UTF-8")
    blocks = (text[end - _MAX_LINE_LENGTH : end] for end in range(_MAX_LINE_LENGTH, len(text), _MAX_LINE_LENGTH))
    if strict and any("\n" not in block and "\r" not in block for block in blocks):
        raise InputError(f"{source} has a line of over {_MAX_LINE_LENGTH:,} characters, so it is not a table")
    if is_encoding_guessed and not strict:
        log.warning("%s is not Unicode, and was read as Western European; if it is not, save it as UTF-8", source)
    lines = io.TextIOWrapper(io.BytesIO(data), codec, "replace", newline="")
    if text.startswith("\ufeff"):
        lines.read(1)
    return Sheet("", enumerate(delimited.read_rows(lines, source, strict), 1), is_encoding_guessed)


def _read_workbook(data: bytes, source: str, limit_bytes: int) -> list[Sheet]:
    remaining_bytes = limit_bytes  # a shared string is stored once, so the file's size does not bound the text's

    def limit_text(rows: Iterator[NumberedRow]) -> Iterator[NumberedRow]:
        nonlocal remaining_bytes
        with _translate_errors(source):
            for row_number, row in rows:
                if (remaining_bytes := remaining_bytes - len(row) - len("".join(row))) < 0:
                    raise InputError(f"{source} has more text than the limit of {limit_bytes >> 20} MB")
                yield row_number, row

    with _translate_errors(source):
        return [Sheet(name, limit_text(rows)) for name, rows in _open_workbook(data, source, limit_bytes)]


def _open_workbook(data: bytes, source: str, limit_bytes: int) -> Iterable[tuple[str, Iterator[NumberedRow]]]:
    if data.startswith(_XLS_SIGNATURE):
        return xls.read_sheets(data)
    archive, max_bytes = ZipFile(io.BytesIO(data)), _MAX_EXPANSION * limit_bytes
    if sum(member.file_size for member in archive.infolist()) > max_bytes:
        raise InputError(f"{source} unpacks to more than the limit of {max_bytes >> 20} MB")
    if "content.xml" in archive.namelist():
        return ods.read_sheets(archive, max_cells=limit_bytes // 8)
    try:
        from signscout.formats.tables.xlsx import Workbook  # openpyxl is slow to import, and is not in the bundle
    except ModuleNotFoundError as error:
        raise InputError(f"reading {source} needs the Python package {error.name}; install it, or use CSV") from error
    return Workbook(data).read_sheets()


@contextmanager
def _translate_errors(source: str) -> Iterator[None]:
    """Raise InputError for the exceptions that a corrupt workbook causes."""
    try:
        yield
    except InputError:
        raise
    except _ARCHIVE_ERRORS + _CONTENT_ERRORS as error:
        raise InputError(f"cannot read {source}: {error}; save it as .xlsx without a password, or as CSV") from error
