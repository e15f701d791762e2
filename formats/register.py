"""Reads a register. Every non-empty cell of its column of codes is read, or InputError gives the reason."""

from __future__ import annotations

import logging
import re
from itertools import chain, islice, product
from pathlib import Path
from typing import Callable, Iterator, Sequence

from signscout.formats.register_cells import CellError, CellParser, is_simple_code
from signscout.formats.register_columns import CELL_SEPARATOR, ExtraColumns
from signscout.formats.register_layout import Layout, Record
from signscout.formats.register_sheets import detect_layouts
from signscout.formats.string_array import StringArray
from signscout.formats.tables import MAX_ROWS, read_sheets
from signscout.formats.tables.cells import MergedCell, get_cell
from signscout.pipeline.errors import InputError

_LIMIT_MB = 128
_MAX_REPORTED_DUPLICATES = 5
_TOTAL_LABEL = re.compile(r"(?i)(grand |sub-?)?(totals?|sum|summe|gesamt):?")
log = logging.getLogger("signscout")


class Register:
    """A register's rows, stored by column so that a million of them need little memory."""

    def __init__(self, codes: Sequence[str], items: list[str] | None = None, column_names: Sequence[str] = ()) -> None:
        self.codes = codes
        self.items = items  # the expected item of each row, or "" for an empty location. None without an item column
        self.column_names = list(column_names)  # of the extra columns, which have neither codes nor items
        self.extra_cells = StringArray()

    def get_extra_fields(self, row_index: int) -> dict[str, str]:
        """Return the extra cells of row `row_index`, by column name."""
        if not self.column_names:
            return {}
        return dict(zip(self.column_names, self.extra_cells[row_index].split(CELL_SEPARATOR)))


def read_register(
    path: Path,
    column: str | None = None,
    role: str = "register",
    *,
    item: str | None = None,
    encoding: str | None = None,
) -> Register:
    """Return the rows of every sheet of `path` that has `column` and `item`, each a column's name or letter."""
    for name, value in {"column": column, "item": item, "encoding": encoding}.items():
        if value is not None and not (isinstance(value, str) and value.strip()):
            raise InputError(f"{name} must be a non-empty string, got {value!r}")
    source, sheets = f"the {role} {path}", read_sheets(path, role, _LIMIT_MB, encoding=encoding)
    if not sheets:
        raise InputError(f"{source} is empty")
    layouts = detect_layouts(sheets, column, item, source)
    builder = _RegisterBuilder(source, item is not None, sheets[0].is_encoding_guessed)
    for layout in layouts:
        builder.add_sheet(layout)
    register, column_name = builder.register, layouts[0].get_column_name(layouts[0].code.column_index)
    if not register.codes:
        raise InputError(f"{source} has no codes in its column {column_name!r}")
    log.info("the codes of %s are in its column %r: %s in all", path, column_name, f"{len(register.codes):,}")
    if builder.skipped_row_count:
        log.warning("%d of the rows of %s have no code, and are skipped", builder.skipped_row_count, source)
    if sheets[0].is_encoding_guessed:
        log.warning("%s is not Unicode, so its other columns were read as Western European", source)
    _log_duplicates(register, source)
    register.codes = StringArray(register.codes)
    return register


class _RegisterBuilder:
    def __init__(self, source: str, has_items: bool, is_encoding_guessed: bool) -> None:
        self._codes: list[str] = []
        self.register = Register(self._codes, [] if has_items else None)
        self._source, self._is_encoding_guessed = source, is_encoding_guessed
        self.skipped_row_count = self._expanded_length = 0

    def add_sheet(self, layout: Layout) -> None:
        self.register.extra_cells.extend(self._add_rows(layout))

    def _add_rows(self, layout: Layout) -> Iterator[str]:
        """Append each code and item of `layout` to the register, and yield the joined extra cells of its row."""
        extra_columns = ExtraColumns(layout, self.register.column_names)
        code_parser, item_parser = (
            CellParser(key.examples, self._is_encoding_guessed, key.is_selected_by_letter)
            for key in (layout.code, layout.item or layout.code)
        )
        for record in self._skip_total_row(layout):
            extra_text, cell = extra_columns.join_cells(record), get_cell(record[2], layout.code.column_index)
            if layout.item is None and is_simple_code(cell):
                self._codes.append(cell)
                yield extra_text
                continue
            codes, items = _parse_record(record, layout, code_parser, item_parser)
            self.skipped_row_count += not codes and not isinstance(cell, MergedCell)
            if len(codes) > 1 or len(items) > 1:
                self._check_limits(len(codes) * max(1, len(items)), extra_text)
            for code, item in product(codes, items or [""]):
                self._codes.append(code)
                if self.register.items is not None:
                    self.register.items.append(item)
                yield extra_text

    def _check_limits(self, row_count: int, extra_text: str) -> None:
        """Raise InputError if expanding a row into `row_count` rows, each with `extra_text`, exceeds a limit."""
        self._expanded_length += row_count * len(extra_text)
        if len(self._codes) + row_count > MAX_ROWS or self._expanded_length > _LIMIT_MB * 2**20:
            raise InputError(f"with a row for each code, {self._source} exceeds {MAX_ROWS:,} rows or {_LIMIT_MB} MB")

    def _skip_total_row(self, layout: Layout) -> Iterator[Record]:
        """Yield the records of `layout`, except a last one such as `Total, 57`."""
        if (last_record := next(layout.records, None)) is None:
            return
        for record in layout.records:
            yield last_record
            last_record = record
        label = get_cell(last_record[2], layout.code.column_index)
        if _TOTAL_LABEL.fullmatch(label) and any(map(str.isdigit, chain(*last_record[2]))):
            log.info("skipping the last row of %s, %r, which is a total and not a code", self._source, label)
        else:
            yield last_record


def _parse_record(
    record: Record, layout: Layout, code_parser: CellParser, item_parser: CellParser
) -> tuple[list[str], list[str]]:
    """Return the codes and the items of `record`. A merged location or item applies to each row that it spans."""

    def parse_cell(parse: Callable[[str], list[str]], cell: str, column_index: int) -> list[str]:
        try:
            return parse(cell)
        except CellError as error:
            raise layout.build_error(record, column_index, str(error)) from error

    code_column = layout.code.column_index
    code = get_cell(record[2], code_column)
    if layout.item is None:
        return parse_cell(code_parser.parse_codes, code, code_column), []
    item_column = layout.item.column_index
    item = get_cell(record[2], item_column)
    if isinstance(code, MergedCell) and item and code.anchor_text != layout.get_column_name(code_column):
        code = code.anchor_text
    elif isinstance(item, MergedCell) and code:
        item = item.anchor_text
    codes = parse_cell(code_parser.parse_codes, code, code_column)
    items = parse_cell(item_parser.parse_items, item, item_column)
    if items and not codes:
        raise layout.build_error(record, item_column, "it is in a row without a location; fill that in")
    return codes, items


def _log_duplicates(register: Register, source: str) -> None:
    """Warn of repeated codes, which one label makes `seen`. With items, only they must be unique."""
    values = register.codes if register.items is None else list(filter(None, register.items))
    if len(set(values)) < len(values):
        values = sorted(values)
        duplicates = list(dict.fromkeys(left for left, right in zip(values, islice(values, 1, None)) if left == right))
        omitted_count = len(duplicates) - _MAX_REPORTED_DUPLICATES
        names = ", ".join(map(repr, duplicates[:_MAX_REPORTED_DUPLICATES]))
        suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
        log.warning("%s lists these codes more than once: %s%s", source, names, suffix)
