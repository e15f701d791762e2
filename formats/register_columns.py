"""Collects a register's extra columns, which have neither its codes nor its items, and rejects a code among them."""

from __future__ import annotations

import re
import sys
from itertools import compress, count
from typing import Callable

from signscout.formats.header import CodeShapes, has_identifiers, is_code, normalize_column_name
from signscout.formats.register_layout import KeyColumn, Layout, Record
from signscout.formats.tables.cells import format_column_letter, get_cell

CELL_SEPARATOR = "\0"  # neither XML nor an accepted CSV file can contain it
_ORDINAL_SUFFIX = re.compile(r"([\W_]*\d+|[\W_]+([a-z]|i+|cont(inued|'?d)?))\W*$")  # Location2, Location (cont.)


class ExtraColumns:
    """The extra columns of one sheet. An unnamed one is added at its first non-empty cell."""

    def __init__(self, layout: Layout, register_names: list[str]) -> None:
        """The names of the extra columns of `layout` are appended to `register_names`."""
        self._layout, self._register_names = layout, register_names
        self._shapes = [(key, CodeShapes(key.examples)) for key in (layout.code, layout.item) if key]
        self._key_columns = {key.column_index for key, _ in self._shapes}
        self._used_columns = set(self._key_columns)
        self._detectors: list[tuple[int, KeyColumn, Callable[[str], bool]]] = []
        self._add_columns(set(compress(count(), layout.column_names)) - self._key_columns)

    def join_cells(self, record: Record) -> str:
        """Return the extra cells of `record` in the register's column order. Raise InputError if one may be a code."""
        row = record[2]
        width = len(row)
        if width > self._first_unused_column and (new_columns := set(compress(range(width), row)) - self._used_columns):
            self._add_columns(new_columns)
        for index, key, is_misplaced in self._detectors:
            if index < width and row[index] and is_misplaced(row[index]):
                letter = format_column_letter(key.column_index)
                remedy = f"move it there, or give {key.option} {letter} to check only that column"
                raise self._layout.build_error(record, index, f"it may belong in column {letter}; {remedy}")
        return CELL_SEPARATOR.join([row[index] if index < width else "" for index in self._column_order])

    def _add_columns(self, column_indexes: set[int]) -> None:
        self._used_columns |= column_indexes
        self._detectors += [
            (index, key, detector)
            for index in sorted(column_indexes)
            for key, shapes in sorted(self._shapes, key=lambda pair: abs(pair[0].column_index - index))  # nearest first
            if not (key.is_selected_by_letter or self._is_excluded(index))
            and (detector := self._choose_detector(index, key, shapes))
        ]
        extra_columns = sorted(self._used_columns - self._key_columns)
        index_by_name = {self._layout.get_column_name(index): index for index in extra_columns}
        self._register_names[:] = dict.fromkeys([*self._register_names, *index_by_name])
        self._column_order = [index_by_name.get(name, sys.maxsize) for name in self._register_names]
        self._first_unused_column = next(index for index in count() if index not in self._used_columns)

    def _may_be_merged(self, index: int, key: KeyColumn) -> bool:
        """Return whether the name of `key` may span the unnamed column `index`, to its right."""
        return index > key.column_index and not any(self._layout.column_names[key.column_index + 1 : index + 1])

    def _is_excluded(self, index: int) -> bool:
        """Return whether the user has excluded column `index` from a merged name, by selecting a letter."""
        return any(key.is_selected_by_letter and self._may_be_merged(index, key) for key, _ in self._shapes)

    def _choose_detector(self, index: int, key: KeyColumn, shapes: CodeShapes) -> Callable[[str], bool] | None:
        """Return a predicate for the cells of column `index` that may belong in `key`, or None if none can."""
        names = self._layout.column_names
        name, key_name = (normalize_column_name(get_cell(names, column)) for column in (index, key.column_index))
        key_stem = _ORDINAL_SUFFIX.sub("", key_name)
        if key_stem and (self._may_be_merged(index, key) or _ORDINAL_SUFFIX.sub("", name) == key_stem):
            if key.examples and not any(map(is_code, key.examples)):  # the codes are ordinary words
                return str.isalpha
            return lambda cell: shapes.is_similar(cell) or (is_code(cell) and has_identifiers([cell]))
        if not name and index > key.column_index:
            return shapes.is_similar
        if not name or (key.is_detected and key_stem in re.split(r"[\W_]+", name)):
            return lambda cell: not cell.isdigit() and shapes.is_similar(cell)  # an integer may be a counter
        return None
