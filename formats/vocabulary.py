"""Reads the expected words from a word list or a register."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path
from typing import Iterable, Union

from signscout.formats.header import is_date
from signscout.formats.register import read_register
from signscout.formats.tables import read_sheets
from signscout.formats.tables.cells import Row
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import validate_strings

Vocabulary = Union[str, "os.PathLike[str]", Iterable[str]]  # a file, or its entries
MAX_ENTRIES = 100_000
_MAX_WORDS = 500_000  # distinct words; indexing more would exceed a short video's time limit
_MAX_HEADER_ROWS = 10  # allowed beyond MAX_ENTRIES, for a register's title and column names
_MAX_GROUPS = 4  # of a code; a cell with more words is prose
_LIMIT_MB = 32
_CELL_DELIMITER = re.compile(r"[;|]|,(?!\d)|(?<!\d),")  # word delimiters, except in 10,000 or 12,5
log = logging.getLogger("signscout")


def load_vocabulary(vocabulary: Vocabulary, column: str | None = None, only: bool = False) -> set[str]:
    """Return the words of `vocabulary`. Without `column`, all columns count, with a warning if `only` is set."""
    if not isinstance(vocabulary, (str, os.PathLike)):
        entries = validate_strings(vocabulary, "vocabulary")
        if len(entries) > MAX_ENTRIES:
            raise InputError(f"the vocabulary has {len(entries):,} entries, and the limit is {MAX_ENTRIES:,}")
        return {word for entry in entries for word in _split_entry(entry)}
    words: set[str] = set()
    rows = _read_rows(Path(vocabulary), column)
    if only and sum(sum(map(bool, row)) > 1 for row in rows) > 1:
        log.warning("%s has several columns, and the words of all are used; choose one with --column", vocabulary)
    for row in rows:
        # Dates are excluded: signs do not show them, and they would make every small number an expected word.
        cells = [cell for cell in row if cell and not is_date(cell)] if sum(map(bool, row)) > 1 else row
        words.update(word for part in _CELL_DELIMITER.split(";".join(cells)) for word in _split_entry(part))
        if len(words) > _MAX_WORDS:
            raise InputError(
                f"the vocabulary {vocabulary} has over {_MAX_WORDS:,} different words; choose one column with --column"
            )
    return words


def _split_entry(entry: str) -> list[str]:
    """Return the words of `entry`, and also their concatenation if it is a grouped code such as TCLU 158264 5."""
    words = entry.split()
    return [*words, " ".join(words)] if 1 < len(words) <= _MAX_GROUPS and any(map(str.isdigit, entry)) else words


def _read_rows(path: Path, column: str | None) -> list[Row]:
    if column is None:
        rows = [row for sheet in read_sheets(path, "vocabulary", _LIMIT_MB, strict=False) for row in sheet.rows]
    else:
        rows = [[code] for code in read_register(path, column, "vocabulary").codes]
    if len(rows) > MAX_ENTRIES + _MAX_HEADER_ROWS:
        raise InputError(f"the vocabulary {path} has {len(rows):,} rows, and the limit is {MAX_ENTRIES:,}")
    return rows
