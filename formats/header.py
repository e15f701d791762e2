"""Detects a table's header row, below any title, and its column of codes, from a sample of its first rows."""

from __future__ import annotations

import re
import unicodedata
from typing import Sequence

from signscout.formats.tables.cells import Row, compute_shape, get_cell

SAMPLE_ROW_COUNT = 200
_HEADER_SEARCH_ROWS = 30
_CODE_COLUMN_NAME = re.compile(
    r"((asset|item|part|stock|storage|product|licen[cs]e|number|bin|equipment|ear|pallet|container)[ _-]?)?"
    r"(asset|tag|code|id|sku|serial|barcode|label|plate|bin|location|container|wagon|bib|registration|sscc|gtin|ean|upc"
    r"|vin|kennzeichen|kennung)s?([ _-]?(no|nr|number|id|code|#))?"
)
# These names distinguish a header from a row of codes, but do not select the column of codes.
_GENERIC_COLUMN_NAME = re.compile(
    r"(position|place|slot|pallet|item|article|product|part|equipment|room|sign|word|name|no|number|ref|reference"
    r"|description|contents?|notes?|remarks?|comments?|type|model|qty|quantity|count|date|status|weight|owner|nr"
    r"|nummer|lagerplatz|platz|ort|standort|artikel|bezeichnung|menge|emplacement|référence|numéro|désignation"
    r"|quantité|código|codigo|ubicación|número|descripción|cantidad|codice|ubicazione|locatie|kod|код|номер|артикул"
    r"|コード|番号|编号|编码)s?\.?([ _-]?(no|nr|number|nummer|name|id|code|#))?"
)
_QUANTITY_COLUMN_NAME = re.compile(r"(?i)(qty|quantity|count|weight|price|amount|menge|quantité|cantidad)\b")
_MIN_SERIAL_DIGITS = 5  # a column of such numbers is as likely to be the codes as an alphanumeric column is
_DATE = re.compile(r"\W*((19|20)\d\d([-./]\d\d?){2}|\d\d?[-./ ](\d\d?|[A-Za-z]{3})[-./ ](19|20)\d\d)([ T][\d:]+)?\W*")
_DIGIT = re.compile(r"\d")
_COMPOUND_WORD = re.compile(r"[^\W_]+([-_/.][^\W_]+)+")


def is_code(cell: str) -> bool:
    """Return whether `cell` has a digit and is neither a date nor prose (`Assets of 2024`), or is like DOCK-A."""
    if not has_digit(cell):
        return cell.isupper() and bool(_COMPOUND_WORD.fullmatch(cell))
    words = cell.split()
    has_long_word = any(len(word) > 3 and word.rstrip(":").isalpha() for word in words)
    return not (len(words) > 4 or (len(words) > 1 and has_long_word) or is_date(cell))


def has_digit(cell: str) -> bool:
    return bool(_DIGIT.search(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


class CodeShapes:
    """The shapes of the example `codes`. For an integer, that includes its length."""

    def __init__(self, codes: Sequence[str]) -> None:
        self._shapes = set(map(compute_shape, codes))
        self._integer_lengths = {len(code) for code in codes if code.isdigit()}

    def is_similar(self, cell: str) -> bool:
        if cell.isdigit():
            return len(cell) in self._integer_lengths
        return compute_shape(cell) in self._shapes and is_code(cell)


def normalize_column_name(name: str) -> str:
    """Return `name` in a form in which `Tag no.:` and `TAG NO *` are equal."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split()).strip(" .:*") or name


def is_common_column_name(cell: str) -> bool:
    return is_code_column_name(cell) or bool(_GENERIC_COLUMN_NAME.fullmatch(normalize_column_name(cell)))


def is_code_column_name(cell: str) -> bool:
    return bool(_CODE_COLUMN_NAME.fullmatch(normalize_column_name(cell)))


def is_name_variant(name: str, base_name: str) -> bool:
    """Return whether `name` extends `base_name`, as `Tag no.` and `Tag (continued)` extend `Tag`."""
    return normalize_column_name(name).startswith(f"{normalize_column_name(base_name)} ")


def collect_cells(rows: Sequence[Row], column_index: int) -> list[str]:
    """Return the non-empty cells of `rows` in column `column_index`."""
    return [row[column_index] for row in rows if column_index < len(row) and row[column_index]]


def find_header_index(sample: Sequence[Row], column_name: str | None = None) -> int | None:
    """Return the index of the header in `sample`: the best row that has `column_name`, if that is specified.

    Otherwise a row needs a minimum score, because a code may be an ordinary word.
    """
    scores = {
        index: _score_header(sample, index)
        for index, row in enumerate(sample[:_HEADER_SEARCH_ROWS])
        if column_name is None or normalize_column_name(column_name) in map(normalize_column_name, row)
    }
    best_index = max(scores, key=scores.__getitem__, default=None)
    if best_index is None or (column_name is None and scores[best_index] < 2):
        return None
    # Assets above Tag is a title, but BIN below Tag is a code.
    is_title = scores.get(best_index + 1) == scores[best_index] and not "".join(sample[best_index + 1]).isupper()
    return next(index for index, row in enumerate(sample) if set(row) == set(sample[best_index + is_title]))


def _score_header(sample: Sequence[Row], row_index: int) -> int:
    header = sample[row_index]
    score, body = 0, [row for row in sample[row_index + 1 :][:_HEADER_SEARCH_ROWS] if row != header]
    for column_index, name in enumerate(header):
        cells = collect_cells(body, column_index)
        if not name or name in cells:
            continue
        if is_common_column_name(name):
            score += 4 if _is_code_column(cells) else 2
        elif is_code(name):
            score -= 3 * (not name.isdigit() and any(is_code(cell) and not cell.isdigit() for cell in cells))
        elif not has_digit(name):
            score += 2 * sum(map(has_digit, cells)) > len(cells)  # a word above cells with digits
    return score


def find_code_columns(column_names: Row, body: Sequence[Row]) -> list[int]:
    """Return the indexes of the columns of `body` that may be its column of codes."""
    width = max(map(len, body), default=0)
    columns = {index: cells for index in range(width) if (cells := collect_cells(body, index))}
    if len(columns) == 1 and sum(map(bool, column_names)) <= 1:
        return list(columns)
    names = {index: get_cell(column_names, index) for index in columns}
    candidates = [index for index in columns if not _is_quantity_or_counter(names[index], columns[index])]
    by_content = [index for index in candidates if _is_code_column(columns[index])]
    by_name = [index for index in candidates if is_code_column_name(names[index])]
    if by_both := [index for index in by_name if index in by_content]:
        return [index for index in by_content if index in by_both or is_name_variant(names[index], names[by_both[0]])]
    return [index for index in by_content if has_identifiers(columns[index])] or by_name + by_content


def _is_code_column(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_code, cells)) > len(cells)


def _is_quantity_or_counter(column_name: str, cells: Sequence[str]) -> bool:
    return bool(_QUANTITY_COLUMN_NAME.match(column_name)) or cells == list(map(str, range(1, len(cells) + 1)))


def has_identifiers(cells: Sequence[str]) -> bool:
    """Return whether `cells` are serial numbers or have an alphabetic character, unlike quantities."""
    is_serial_column = all(cell.isdigit() and len(cell) >= _MIN_SERIAL_DIGITS for cell in cells)
    return is_serial_column or any(map(str.isalpha, "".join(cells)))
