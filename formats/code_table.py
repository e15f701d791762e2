"""Reads a code table: a CSV file or spreadsheet whose rows give a file and a code that it shows."""

from __future__ import annotations

import logging
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Sequence

from signscout.formats.media_discovery import find_media_files
from signscout.formats.tables import read_sheets
from signscout.formats.tables.cells import (
    InvalidCell,
    MergedCell,
    NumberedRow,
    Row,
    format_cell_reference,
    format_column_letter,
    get_cell,
)
from signscout.pipeline.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_LIMIT_MB = 20
_CODE_COLUMN_NAME = re.compile(r"(?i)\b(codes?|expected|truth|text|labels?)(\b|_|\d)")
_CODE_SEPARATOR = re.compile(r"\s*[;\r\n]\s*")
_FILE_NAME = re.compile(r".*\.\w{3,4}|\S*\d\S*")  # a cell with a suffix or a digit is not a column's name
log = logging.getLogger("signscout")


class _FileIndex:
    """Finds files by any trailing part of their path, ignoring case, with or without the suffix."""

    def __init__(self, paths: Sequence[Path], table_directory: Path) -> None:
        self._table_directory = table_directory.absolute()
        self._paths_by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for path in paths:
            for name in {path.name.lower(), path.stem.lower()}:
                self._paths_by_name[name].append(path)

    def find_files(self, cell: str) -> list[Path]:
        """Return the files that share the most trailing directories with `cell`, preferring the table's directory."""
        *directories, name = re.split(r"[/\\]+", cell.lower())

        def rank_path(path: Path) -> tuple[int, bool]:
            pairs = zip(reversed(directories), reversed(path.absolute().parent.parts))
            shared_count = [*(expected == actual.lower() for expected, actual in pairs), False].index(False)
            return shared_count, path.absolute().parent == self._table_directory

        candidates = self._paths_by_name.get(name, [])
        best_rank = max(map(rank_path, candidates), default=None)
        return [path for path in candidates if rank_path(path) == best_rank]


def read_code_table(table: Path, sources: Sequence[Path], column: str | None = None) -> dict[Path, list[str]]:
    """Return the expected codes of each file that `table` lists, in its order.

    The files are searched for in `sources`, or beside `table` if there are none. `column` selects the code column.
    """
    sheets = read_sheets(table, "code table", _LIMIT_MB)
    if missing := next((source for source in sources if not source.exists()), None):
        raise InputError(f"cannot read the photos {missing}: No such file or directory")
    paths = find_media_files(sources or [table.parent])
    file_index, codes_by_file = _FileIndex(paths, table.parent), defaultdict[Path, list[str]](list)
    for sheet in sheets:
        location = f"{table}, sheet {sheet.name}" if sheet.name else str(table)
        rows = list(sheet.numbered_rows)
        pairs = _parse_rows(rows, file_index, column, location)
        if not pairs and not sheet.name:  # without a header, the semicolons between codes are taken for the delimiter
            rows = [(row_number, ";".join(row).split(",")) for row_number, row in rows]
            pairs = _parse_rows(rows, file_index, column, location)
        for path, code in pairs:
            if code not in codes_by_file[path]:
                codes_by_file[path].append(code)
    if not codes_by_file:
        raise InputError(f"no row of {table} has both a code and the name of a file, such as {paths[0].name}")
    if unlisted := [path for path in paths if path not in codes_by_file]:
        log.warning("skipping the files without a code in %s: %d, such as %s", table, len(unlisted), unlisted[0])
    return dict(codes_by_file)


def _parse_rows(
    rows: list[NumberedRow], file_index: _FileIndex, column: str | None, location: str
) -> list[tuple[Path, str]]:
    """Return each file and code of one sheet. The file column is the one whose cells name the most files."""
    file_counts = Counter(index for _, row in rows for index, cell in enumerate(row) if file_index.find_files(cell))
    if not file_counts:
        return []
    file_column, pairs = file_counts.most_common(1)[0][0], []
    names = [_resolve_merged_cell(get_cell(row, file_column)) for _, row in rows]
    first_index = next(i for i, name in enumerate(names) if file_index.find_files(name) or _FILE_NAME.fullmatch(name))
    header = rows[first_index - 1][1] if first_index else []
    code_columns = _select_code_columns(header, rows[first_index][1], file_column, column, location)
    for (row_number, row), name in zip(rows[first_index:], names[first_index:]):
        cells = {index: _resolve_merged_cell(get_cell(row, index)) for index in code_columns}
        for index, cell in cells.items():
            if isinstance(cell, InvalidCell):
                raise InputError(f"{location}, cell {format_cell_reference(row_number, index)}: {cell.reason}")
        codes = [code for cell in cells.values() for code in _CODE_SEPARATOR.split(cell) if any(map(str.isalnum, code))]
        paths = file_index.find_files(name)
        if codes and not paths:
            raise InputError(f"{location}, row {row_number}: the file {name!r} is not among the photos")
        if codes and len(paths) > 1:
            raise InputError(f"{location}, row {row_number}: {name!r} may be {paths[0]} or {paths[1]}; give its path")
        pairs += [(paths[0], code) for code in codes]
    return pairs


def _select_code_columns(header: Row, first_row: Row, file_column: int, column: str | None, location: str) -> list[int]:
    """Return the indices of the code columns. Without a `header`, the code is in the first other column."""
    indices = [index for index in range(max(2, len(header), len(first_row))) if index != file_column]
    if column:
        by_name = [index for index in indices if get_cell(header, index).lower() == column.lower()]
        if selected := by_name or [index for index in indices if format_column_letter(index) == column.upper()]:
            return selected
        raise InputError(f"{location} has no code column {column!r}")
    if not header:
        return indices[:1]
    named = [index for index in indices if get_cell(header, index)]
    selected = [index for index in named if _CODE_COLUMN_NAME.search(header[index])] or named
    if len({re.sub(r"[\W\d_]", "", header[index]).lower() for index in selected}) > 1:  # Code 1 and Code 2 are alike
        names = ", ".join(header[index] for index in selected)
        raise InputError(f"{location} may have its codes in any of the columns {names}; select one with --column")
    return selected or indices[:1]


def _resolve_merged_cell(cell: str) -> str:
    return cell.anchor_text if isinstance(cell, MergedCell) else cell
