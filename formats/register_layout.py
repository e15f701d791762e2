"""Locates the columns of codes and items in one sheet of a register, and skips its titles and headers."""

from __future__ import annotations

from itertools import chain, islice, takewhile
from typing import Iterator, NamedTuple, Sequence, Tuple

from signscout.formats.header import (
    SAMPLE_ROW_COUNT,
    CodeShapes,
    collect_cells,
    find_code_columns,
    find_header_index,
    has_digit,
    is_code,
    is_common_column_name,
    normalize_column_name,
)
from signscout.formats.tables import Sheet
from signscout.formats.tables.cells import Row, format_cell_reference, format_column_letter, get_cell
from signscout.pipeline.errors import InputError

_MAX_CHOICES = 30
Record = Tuple[int, int, Row]  # the row number, the column index of the first cell, and the cells


class KeyColumn(NamedTuple):
    """The column of codes, or of items."""

    column_index: int
    option: str  # that selects it
    examples: Sequence[str]  # its first non-empty cells
    is_detected: bool  # the user did not select it
    is_selected_by_letter: bool  # then codes in other columns are excluded on purpose


class Layout(NamedTuple):
    source: str  # the sheet, as messages name it
    column_names: Row  # "" for an unnamed column
    code: KeyColumn
    item: KeyColumn | None
    records: Iterator[Record]  # without titles and headers

    def build_error(self, record: Record, column_index: int, reason: str) -> InputError:
        return _build_cell_error(self.source, record, column_index, reason)

    def get_column_name(self, column_index: int) -> str:
        return get_cell(self.column_names, column_index) or format_column_letter(column_index)


class Table:
    """A sheet, with the structure that its first rows indicate."""

    def __init__(self, sheet: Sheet, source: str) -> None:
        self.name, self._remaining_records = (
            sheet.name,
            ((row_number, 0, row) for row_number, row in sheet.numbered_rows),
        )
        self._source = f"the sheet {sheet.name!r} of {source}" if sheet.name else source
        self._sample_records = list(islice(self._remaining_records, SAMPLE_ROW_COUNT))
        self.sample = [row for _, _, row in self._sample_records]
        self._is_header_confirmed = False
        self._columns_selected_by_letter: set[int] = set()
        self._set_header(find_header_index(self.sample))

    def _set_header(self, row_index: int | None) -> None:
        self._titles, self.header = ([], []) if row_index is None else (self.sample[:row_index], self.sample[row_index])
        self.body = self.sample[0 if row_index is None else row_index + 1 :]
        self._block_width = _find_block_width(self.header)
        self.column_names = [" ".join(cell.split()) for cell in self.header[: self._block_width]]

    def find_column_by_name(self, name: str) -> int | None:
        """Return the index of the column `name`. The row that contains `name` becomes the header."""
        key, may_be_letter = normalize_column_name(name), len(name.strip()) == 1 and name.isascii()
        if key not in map(normalize_column_name, self.column_names):
            if may_be_letter or (row_index := find_header_index(self.sample, name)) is None:
                return None
            self._set_header(row_index)
        indexes = [index for index, cell in enumerate(self.column_names) if normalize_column_name(cell) == key]
        if len(indexes) > 1:
            columns = " and ".join(map(format_column_letter, indexes))
            raise InputError(f"{self._source} has the name {name!r} in columns {columns}; choose one by its letter")
        self._is_header_confirmed = True
        return indexes[0]

    def find_column_by_letter(self, letter: str) -> int | None:
        columns = list(map(format_column_letter, range(max(map(len, self.sample)))))
        if letter.upper() not in columns:
            return None
        index = columns.index(letter.upper()) % (self._block_width or len(columns))
        self._columns_selected_by_letter.add(index)
        return index

    def find_column(self, name: str) -> int | None:
        return self.find_column_by_letter(name) if (index := self.find_column_by_name(name)) is None else index

    def detect_code_column(self, item: str | None) -> int | None:
        """Return the index of the only column that may have the codes, apart from the column `item`."""
        item_column = None if item is None else self.find_column(item)
        first_block = (row[: self._block_width] for row in self.body)
        body = [["" if index == item_column else cell for index, cell in enumerate(row)] for row in first_block]
        indexes = find_code_columns(self.column_names, body)
        return indexes[0] if len(indexes) == 1 else None

    def build_layout(self, code_column: int, item: str | None, is_detected: bool) -> Layout:
        item_column = None if item is None else self.find_column(item)
        if item is not None and item_column is None:
            raise InputError(f"{self._source} has no column {item!r}; {describe_choices([self], '--item')}")
        if item_column == code_column:
            raise InputError(f"the locations and the items of {self._source} cannot both be in its column {item!r}")
        self._validate_header(code_column)
        first_indexes = {name: index for index, name in reversed(list(enumerate(self.column_names)))}
        unique_names = [
            f"{name} {format_column_letter(index)}" if name and first_indexes[name] < index else name
            for index, name in enumerate(self.column_names)
        ]
        code_key = self._build_key_column(code_column, "--column", is_detected)
        item_key = None if item_column is None else self._build_key_column(item_column, "--item", False)
        return Layout(self._source, unique_names, code_key, item_key, self._read_records(code_column, item_column))

    def _build_key_column(self, index: int, option: str, is_detected: bool) -> KeyColumn:
        examples = [cell for cell in collect_cells(self.body, index) if cell != get_cell(self.header, index)]
        return KeyColumn(index, option, examples, is_detected, index in self._columns_selected_by_letter)

    def _validate_header(self, code_column: int) -> None:
        """Raise InputError if the header, or a title above it, may be a code of `code_column`."""
        cells = collect_cells(self.body, code_column)
        shapes = CodeShapes(cells)
        for row_index, title in enumerate(get_cell(row, code_column) for row in self._titles):
            # DOCK-A is a code, but a title may be a number or WH-2031, unless it is below a column name.
            is_below_name = any(map(_is_column_name, collect_cells(self._titles[:row_index], code_column)))
            if shapes.is_similar(title) or (is_code(title) and (is_below_name or not has_digit(title))):
                reason = "it is above the header; move it below, or delete it"
                raise _build_cell_error(self._source, self._sample_records[row_index], code_column, reason)
        if name := self._find_ambiguous_name(code_column, cells):
            record = next(record for record in self._sample_records if name in record[2])
            reason = (
                "it may be a column name or a code; pass it as --column if it is a name, or add a header such as Code"
            )
            raise _build_cell_error(self._source, record, record[2].index(name), reason)

    def _find_ambiguous_name(self, code_column: int, cells: Sequence[str]) -> str | None:
        """Return the cell at the top of `code_column` that may be either its name or a code."""
        if not self.header:
            leading_words = takewhile(lambda cell: not is_code(cell), cells if any(map(is_code, cells)) else ())
            return next((cell for cell in reversed(list(leading_words)) if not cell.isupper()), None)
        if self._is_header_confirmed:
            return None
        name = get_cell(self.header, code_column)
        has_common_names = len(set(filter(is_common_column_name, self.header))) > 1
        if self._has_earlier_header(code_column, has_common_names):
            return name or max(self.header)
        is_distinct = not name.isupper() and not self._titles and all(map(is_code, cells))
        is_evident = is_common_column_name(name) or ((has_common_names or is_distinct) and not is_code(name))
        return None if is_evident else name or max(self.header)

    def _has_earlier_header(self, code_column: int, has_common_names: bool) -> bool:
        """Return whether the titles may be a header and codes, and the header one more code, such as CONTAINER."""
        titles = [row for row in self._titles if get_cell(row, code_column)]
        if not titles:
            return False
        name, last_title = get_cell(self.header, code_column), titles[-1][code_column]
        if (
            name.isupper()
            and not has_common_names
            and (len(last_title.split()) == 1 or is_common_column_name(last_title))
        ):
            return True
        if last_title.lower().endswith("s"):  # Assets directly above Tag is a title
            titles.pop()
        return any(
            _is_column_name(row[code_column]) and _count_cells(row) >= _count_cells(self.header) for row in titles
        )

    def _read_records(self, code_column: int, item_column: int | None) -> Iterator[Record]:
        """Yield the records below the header, without the titles and the header that each printed page repeats."""
        records: Iterator[Record] = chain(
            self._sample_records[len(self.sample) - len(self.body) :], self._remaining_records
        )
        titles = {"".join(title[: self._block_width]) for title in self._titles}
        name = normalize_column_name(get_cell(self.header, code_column))
        pending_records: list[Record] = []  # they are titles only if a header follows
        for record in _stack_blocks(records, self._block_width) if self._block_width else records:
            row = record[2]
            cell = get_cell(row, code_column)
            may_be_header = not has_digit(cell) or (name and cell.casefold().startswith(name))
            if may_be_header and self._is_header(row, code_column, item_column):
                self._validate_repeated_header(record)
                pending_records.clear()
                continue
            pending_records.append(record)
            if not titles or "".join(row) not in titles:
                yield from pending_records
                pending_records.clear()
        yield from pending_records

    def _is_header(self, row: Row, code_column: int, item_column: int | None) -> bool:
        """Return whether `row`, which is below the first header, consists of column names."""
        cell, name = get_cell(row, code_column), get_cell(self.header, code_column)
        keys = [normalize_column_name(text) for text in row if text]
        if name and normalize_column_name(name) in (keys if len(keys) == 1 else [normalize_column_name(cell)]):
            return True
        if len(keys) < 2 or (item_column is not None and is_code(get_cell(row, item_column))):
            return False
        header_keys = list(map(normalize_column_name, self.header))
        key_names = {get_cell(header_keys, index) for index in (code_column, item_column) if index is not None}
        is_renamed = is_common_column_name(cell) and cell.isupper() <= name.isupper()  # CONTAINER may be a code
        name_count = sum(key in header_keys or is_common_column_name(key) for key in keys)
        return (is_renamed or not key_names.isdisjoint(keys)) and name_count >= 2

    def _validate_repeated_header(self, record: Record) -> None:
        """Raise InputError unless each column name in `record` is where the first header has it."""
        row = record[2]
        for index, cell in enumerate(row):
            name = get_cell(self.header, index)
            # TAG alone, below Tag, may be a code.
            is_equal = cell == name or (
                _count_cells(row) > 1 and normalize_column_name(cell) == normalize_column_name(name)
            )
            if cell and not is_equal:
                reason = "it may be a second header, which differs from the first; give each table a sheet of its own"
                raise _build_cell_error(self._source, record, index, reason)


def _is_column_name(title: str) -> bool:
    return is_common_column_name(title) and not title.endswith(":")  # as in `Location:, Hall 3`


def _count_cells(row: Row) -> int:
    return sum(map(bool, row))


def _build_cell_error(source: str, record: Record, column_index: int, reason: str) -> InputError:
    row_number, column_offset, row = record
    reference = format_cell_reference(row_number, column_offset + column_index)
    return InputError(f"{source} has {get_cell(row, column_index)[:60]!r} in cell {reference}: {reason}")


def describe_choices(tables: Sequence[Table], option: str = "--column") -> str:
    names = dict.fromkeys(name for table in tables for name in table.column_names or table.sample[0] if name)
    return f"choose with {option} among {', '.join(map(repr, islice(names, _MAX_CHOICES)))}, or by a column's letter"


def _find_block_width(header: Row) -> int | None:
    """Return the period with which `header` repeats its column names to the right, as a printout does."""
    names = {index: cell for index, cell in enumerate(header) if cell}
    start = min(names, default=0)
    width = next((index - start for index, cell in names.items() if index > start and cell == names[start]), None)
    if not width or start >= width:
        return None
    blocks = [header[offset : offset + width] for offset in range(0, max(names) + 1, width)]
    return width if all(block + [""] * (width - len(block)) == blocks[0] for block in blocks) else None


def _stack_blocks(records: Iterator[Record], width: int) -> Iterator[Record]:
    """Yield the records of the leftmost block of `width` columns, and then those of each block to its right."""
    records_by_offset: dict[int, list[Record]] = {}
    for row_number, _, row in records:
        for offset in range(0, len(row), width):
            if not any(cells := row[offset : offset + width]):
                continue
            if offset:
                records_by_offset.setdefault(offset, []).append((row_number, offset, cells))
            else:
                yield row_number, offset, cells
    for offset in sorted(records_by_offset):
        yield from records_by_offset[offset]
