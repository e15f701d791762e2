"""Selects the column of codes in each sheet of a register."""

from __future__ import annotations

import logging
from typing import NamedTuple, Sequence

from signscout.formats.header import CodeShapes, collect_cells, is_code, is_code_column_name, is_name_variant
from signscout.formats.register_layout import Layout, Table, describe_choices
from signscout.formats.tables import Sheet
from signscout.formats.tables.cells import get_cell
from signscout.pipeline.errors import InputError

log = logging.getLogger("signscout")


class _Column(NamedTuple):
    table: Table
    column_index: int

    @property
    def name(self) -> str:
        return get_cell(self.table.header, self.column_index)

    @property
    def cells(self) -> list[str]:
        return collect_cells(self.table.body, self.column_index)

    def has_similar_codes(self, column: _Column) -> bool:
        return CodeShapes(column.cells).is_similar(self.cells[-1])

    def is_continuation(self, column: _Column) -> bool:
        """Return whether this has a variant of the name of `column`, or has no name and starts with similar codes."""
        if not self.name:
            return is_code(self.cells[0]) and self.has_similar_codes(column)
        return is_name_variant(self.name, column.name) or is_name_variant(column.name, self.name)


def detect_layouts(sheets: Sequence[Sheet], column: str | None, item: str | None, source: str) -> list[Layout]:
    """Return the layout of each of `sheets` that has the column of codes, which is detected if `column` is None."""
    tables = [Table(sheet, source) for sheet in sheets]
    columns = dict(_infer_columns(tables, item, source) if column is None else _select_columns(tables, column, item))
    if not columns:
        raise InputError(f"{source} has no column {column!r}; {describe_choices(tables)}")
    if skipped_names := ", ".join(repr(table.name) for table in tables if table not in columns):
        log.warning("skipping the sheets of %s that lack the code column: %s", source, skipped_names)
    return [table.build_layout(columns[table], item, column is None) for table in tables if table in columns]


def _select_columns(tables: Sequence[Table], name: str, item: str | None) -> list[_Column]:
    """Return the columns that have the name or letter `name`, and their continuations on other sheets."""
    if not (named_columns := _find_named_columns(tables, name)):
        return [_Column(table, index) for table in tables if (index := table.find_column_by_letter(name)) is not None]
    candidates = _detect_code_columns([table for table in tables if table not in dict(named_columns)], item)
    return named_columns + [column for column in candidates if column.is_continuation(named_columns[0])]


def _infer_columns(tables: Sequence[Table], item: str | None, source: str) -> list[_Column]:
    """Return the most evident column of codes, and those of other sheets that have its name or similar codes."""
    if not (candidates := _detect_code_columns(tables, item)):
        if all(len(table.sample) == 1 for table in tables):
            raise InputError(f"{source} has only one row; expected a header row, and then a row for each code")
        raise InputError(f"cannot detect the code column of {source}; {describe_choices(tables)}")
    main = max(candidates, key=lambda column: (is_code_column_name(column.name), len(column.table.body)))
    similar_columns = [
        column
        for column in candidates
        if column is main or column.is_continuation(main) or column.has_similar_codes(main)
    ]
    remaining_tables = [table for table in tables if table is not main.table]
    return similar_columns + (_find_named_columns(remaining_tables, main.name) if main.name else [])


def _find_named_columns(tables: Sequence[Table], name: str) -> list[_Column]:
    return [_Column(table, index) for table in tables if (index := table.find_column_by_name(name)) is not None]


def _detect_code_columns(tables: Sequence[Table], item: str | None) -> list[_Column]:
    return [_Column(table, index) for table in tables if (index := table.detect_code_column(item)) is not None]
