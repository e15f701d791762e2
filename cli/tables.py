"""Prints a table of any length. Rows are spooled to a temporary file until the column widths are known."""

from __future__ import annotations

import marshal
import sys
from itertools import islice, zip_longest
from tempfile import SpooledTemporaryFile
from typing import Iterable, Iterator, Mapping, Sequence

from signscout.formats.sign_list import replace_control_characters

_ROWS_PER_BATCH, _IN_MEMORY_BYTES = 5000, 2**24


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]], alignment: str) -> None:
    """Print `rows` under `titles`, without the columns that no row fills. A row may end early."""
    sys.stdout.writelines(_generate_text(titles, rows, alignment, [0] * len(titles)))
    sys.stdout.flush()


def format_table(rows: Sequence[Sequence[str]], alignment: str) -> str:
    """Return `rows` as aligned text, with every column."""
    return "".join(_generate_text(rows[0], rows[1:], alignment, list(map(len, rows[0]))))[:-1]


def _generate_text(
    titles: Sequence[str], rows: Iterable[Sequence[str]], alignment: str, widths: list[int]
) -> Iterator[str]:
    """Yield the table in batches. `alignment` has a < or a > for each column, and `widths` its minimum width."""
    sizes, remaining_rows = [], iter(rows)
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        while batch := list(islice(remaining_rows, _ROWS_PER_BATCH)):
            all_columns = enumerate(zip_longest(*batch, fillvalue=""))
            columns = {index: _remove_line_breaks(column) for index, column in all_columns if any(column)}
            for index, column in columns.items():
                widths[index] = max(widths[index], len(titles[index]), *map(len, column))
            sizes.append(spool.write(marshal.dumps((columns, len(batch)))))
        formats = {index: f"%{'-' * (alignment[index] == '<')}{width}s" for index, width in enumerate(widths) if width}
        if formats:
            yield _format_batch({index: [titles[index]] for index in formats}, 1, formats)
        spool.seek(0)
        for size in sizes:
            columns, row_count = marshal.loads(spool.read(size))
            yield _format_batch(columns, row_count, formats)


def _format_batch(columns: Mapping[int, Sequence[str]], row_count: int, formats: Mapping[int, str]) -> str:
    indices = [index for index in formats if index <= max(columns, default=0)]
    line_format = "  ".join(formats[index] for index in indices)
    rows = zip(*(columns.get(index) or [""] * row_count for index in indices))
    return "\n".join([*map(str.rstrip, map(line_format.__mod__, rows)), ""])


def _remove_line_breaks(column: Sequence[str]) -> Sequence[str]:
    return column if "".join(column).isprintable() else list(map(replace_control_characters, column))
