"""Writes a register's check as CSV, JSON, GeoJSON or a workbook, a row at a time."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice, repeat, starmap
from operator import attrgetter
from typing import IO, Any

from signscout.formats.files import ShortNames
from signscout.formats.register import Register
from signscout.formats.sign_list import escape_cell
from signscout.pipeline.errors import InputError
from signscout.stock import workbook
from signscout.stock.results import DOUBTFUL, FAILING_STATUSES, MISSING, Check, CheckedCode
from signscout.stock.workbook import format_cell, format_cell_cached

FORMAT = 1
_OBSERVATION_FIELDS = CheckedCode._fields[CheckedCode._fields.index("video") : CheckedCode._fields.index("columns")]
_FORMULA = re.compile("\0[-=+@\t\r]")  # in cells that are joined by NUL
_NEEDS_ESCAPING = re.compile('[,"\r\n]|\0[-=+@\t]')
_ROWS_PER_BATCH = 500
_FILLS = {**dict.fromkeys(FAILING_STATUSES, "#ffd7d5"), DOUBTFUL: "#fff1b8"}
_WIDTHS = {"code": 18, "expected": 20, "found": 20, "video": 24, "seen_at": 22, "status_reason": 60}  # in characters


def write_csv(file: IO[str], check: Check, register: str, names: ShortNames) -> None:
    column_names, build_cells = _build_table(check, names)
    writer, flag_column = csv.writer(file), column_names.index("in_register")
    writer.writerow(map(escape_cell, column_names))
    for status, indexes in _iter_batches(check):
        if (
            status == MISSING
            and check.register
            and (lines := _format_missing_rows(check.register, indexes, flag_column))
        ):
            file.write(lines)
            continue
        for row in map(build_cells, map(check.codes.__getitem__, indexes)):
            row[flag_column] = escape_cell(row[flag_column])
            # One regex search per row avoids a function call per cell.
            is_plain = not _FORMULA.search("\0".join(["", *[cell for cell in row if isinstance(cell, str)]]))
            writer.writerow(row if is_plain else map(escape_cell, row))


def _iter_batches(check: Check) -> Iterator[tuple[str, list[int]]]:
    """Yield the row indexes of `check` in batches of consecutive rows, each with the status that its rows share."""
    for status, group in groupby(range(len(check.codes)), check.list_statuses().__getitem__):
        while indexes := list(islice(group, _ROWS_PER_BATCH)):
            yield status, indexes


def _format_missing_rows(register: Register, indexes: Sequence[int], flag_column: int) -> str:
    """Return the CSV lines of the missing codes at `indexes` of `register`, or "" if any cell needs escaping."""
    start, stop = indexes[0], indexes[-1] + 1
    codes, extra_cells = register.codes[start:stop], register.extra_cells[start:stop]
    cells = "\0".join(["", *codes, *extra_cells])
    if _NEEDS_ESCAPING.search(cells) or cells.count("\0") != len(codes) * (1 + max(1, len(register.column_names))):
        return ""
    middle = f",{MISSING}{',' * (flag_column - 1)}true{',' if register.column_names else ''}"
    return ",\r\n".join([*map(middle.join, zip(codes, extra_cells)), ""]).replace("\0", ",")


def write_json(file: IO[str], check: Check, register: str, names: ShortNames | None = None) -> None:
    """Write `check` to `file` as JSON. Paths are absolute, since its consumers run on the same machine."""
    fields = [*_list_fields(check), "columns", *_list_trailing_fields(check)]
    get_values = attrgetter(*fields)
    entries = (dict(zip(fields, get_values(code))) for code in check.codes)
    _write_listing(file, _build_header(check, register, check.incomplete), "codes", entries)


def write_geojson(file: IO[str], check: Check, register: str, names: ShortNames) -> None:
    """Write `check` to `file` as GeoJSON. Points are 2D, since GeoJSON's heights are above the ellipsoid."""

    def build_feature(row: dict[str, Any]) -> dict[str, Any]:
        point = {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]}
        geometry = None if row["latitude"] is None else point
        return {"type": "Feature", "geometry": geometry, "properties": {**row, "position_of": "drone"}}

    column_names, build_cells = _build_table(check, names)
    incomplete = {names[video]: names.shorten_paths_in(reason, video) for video, reason in check.incomplete.items()}
    header = {**_build_header(check, register, incomplete), "type": "FeatureCollection"}
    features = (build_feature(dict(zip(column_names, row))) for row in map(build_cells, check.codes))
    _write_listing(file, header, "features", features)


def write_xlsx(file: IO[str], check: Check, register: str, names: ShortNames) -> None:
    """Write `check` to `file` as a workbook. Codes are text cells, so Excel neither evaluates nor converts them."""
    if len(check.codes) > workbook.MAX_ROWS:
        raise InputError(f"the check has {len(check.codes):,} rows, above the .xlsx limit; write it as .csv")
    column_names, build_cells = _build_table(check, names)
    widths = {name: _WIDTHS.get(name, min(40, max(10, len(name) + 3))) for name in column_names}
    book = workbook.Workbook(widths, len(check.codes), dict.fromkeys(_FILLS.values()))
    flag_cells = "".join(map(format_cell, [*[None] * (column_names.index("in_register") - 2), True]))

    @lru_cache(maxsize=4096)
    def format_register_cells(cells: str) -> str:
        return "".join(map(format_cell, cells.split("\0")[: len(check.column_names)]))

    def format_batch(status: str, indexes: list[int]) -> list[str]:
        style = book.style_by_colour.get(_FILLS.get(status, ""), 0)
        status_cell = format_cell_cached(status, style)
        if status == MISSING and check.register:
            batch = slice(indexes[0], indexes[-1] + 1)
            pairs = zip(
                check.register.codes[batch], map(format_register_cells, check.register.extra_cells[batch] or repeat(""))
            )
            return [f"{format_cell(code, style)}{status_cell}{flag_cells}{cells}" for code, cells in pairs]
        rows = map(build_cells, map(check.codes.__getitem__, indexes))
        return ["".join([format_cell(row[0], style), status_cell, *map(format_cell_cached, row[2:])]) for row in rows]

    book.write_rows(file.buffer, starmap(format_batch, _iter_batches(check)))  # type: ignore[attr-defined]


def _list_fields(check: Check) -> list[str]:
    item_fields = ("expected", "found", "belongs_at") if check.is_location_check else ()
    verdict_fields = ("machine_status", "verdict", "correction") if check.has_verdicts else ()
    return ["code", "status", *item_fields, *verdict_fields, *_OBSERVATION_FIELDS]


def _list_trailing_fields(check: Check) -> list[str]:
    """Return the fields that follow the register's columns, so that programs can read the others by position."""
    return [*["found_at"] * check.is_location_check, "status_reason"]


def _build_table(check: Check, names: ShortNames) -> tuple[list[str], Callable[[CheckedCode], list[Any]]]:
    """Return the column names of `check` and a row builder. Clashing register columns get the prefix `register_`."""
    fields, register_columns = _list_fields(check), check.column_names
    trailing_fields = _list_trailing_fields(check)
    get_values, video_column = attrgetter(*fields, *trailing_fields), fields.index("video")

    def build_cells(code: CheckedCode) -> list[Any]:
        row = [*get_values(code)]
        row[len(fields) : len(fields)] = map((code.columns or {}).get, register_columns)
        row[video_column] = code.video and names[code.video]
        return row

    column_names = list(fields)
    for column_name in register_columns:
        name = column_name
        while (
            name.lower() in fields + trailing_fields
            or name in column_names
            or (name != column_name and name in register_columns)
        ):
            name = f"register_{name}"
        column_names.append(name)
    return column_names + trailing_fields, build_cells


def _build_header(check: Check, register: str, incomplete: dict[str, str]) -> dict[str, Any]:
    summary = {"register": register, "counts": check.counts, "complete": not incomplete, "incomplete": incomplete}
    return {"format": FORMAT, **summary, **({"learnt": check.learnt} if check.is_location_check else {})}


def _write_listing(file: IO[str], header: dict[str, Any], name: str, entries: Iterator[dict[str, Any]]) -> None:
    file.write(f'{json.dumps(header)[:-1]}, "{name}": [')
    file.writelines(f"{',' if index else ''}\n{json.dumps(entry)}" for index, entry in enumerate(entries))
    file.write("\n]}\n")


WRITER_BY_SUFFIX: dict[str, Callable[[IO[str], Check, str, ShortNames], None]] = {
    ".csv": write_csv,
    ".json": write_json,
    ".xlsx": write_xlsx,
    ".geojson": write_geojson,
}
